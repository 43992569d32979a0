//! `warpline convolve`.

use warpline::ndarray::{Array2, array};

use crate::files::{complex_npy, encode, npy_of, npy_of_array, png, raw_npy};
use crate::support::{Sandbox, assert_mentions};

#[test]
fn each_mode_keeps_its_part() {
    let sandbox = Sandbox::with("in.npy", &npy_of_array("|u1", &array![[10, 20, 40]]));
    sandbox.write("f.npy", &npy_of_array("<i8", &array![[-1, 0, 1]]));
    for (flag, want) in [
        ("--mode full", array![[-10.0, -20.0, -30.0, 20.0, 40.0]]),
        ("", array![[-20.0, -30.0, 20.0]]),
        ("--mode valid", array![[-30.0]]),
    ] {
        let found = sandbox.result(&format!("convolve in.npy f.npy {flag}"));
        assert_eq!(found, ("f4".into(), want.into_dyn()));
    }
}

#[test]
fn doubles_stay_doubles_in_any_order() {
    let header = "{'descr': '>f8', 'fortran_order': True, 'shape': (2, 2)}";
    let sandbox =
        Sandbox::with("in.npy", &raw_npy(1, header, &encode(">f8", [0.1, 0.2, 0.3, 0.4])));
    sandbox.write("f.npy", &npy_of("<f4", "(1, 1)", &[2.0]));
    for name in ["out.npy", "out.tif"] {
        let run = sandbox.run(&format!("convolve in.npy f.npy -o {name}"));
        assert_eq!((run.status, &*run.stderr), (Some(0), ""));
    }
    assert_eq!(sandbox.load("out.npy"), ("f8".into(), array![[0.2, 0.6], [0.4, 0.8]]));
    let mut tiff =
        tiff::decoder::Decoder::new(std::io::Cursor::new(sandbox.read("out.tif"))).unwrap();
    let found = tiff.read_image().unwrap();
    assert!(matches!(found, tiff::decoder::DecodingResult::F64(it) if it == [0.2, 0.6, 0.4, 0.8]));
}

#[test]
fn doubles_take_weights_beyond_float32() {
    let sandbox = Sandbox::with("in.npy", &npy_of("<f8", "(1, 1)", &[2.0]));
    sandbox.write("f.npy", &npy_of("<f8", "(1, 1)", &[1e39]));
    assert_eq!(sandbox.result("convolve in.npy f.npy").1, array![[2e39]].into_dyn());
}

#[test]
fn a_picture_has_the_depth_of_the_input() {
    for (bits, code, white) in [(8, "u1", 255.0), (16, "u2", 65_535.0)] {
        let sandbox = Sandbox::with("in.png", &png(&array![[[1], [250], [0]]], bits, None, None));
        sandbox.write("f.npy", &npy_of_array("<f8", &array![[-1.0, 1.75, 300.0]]));
        let run = sandbox.run("convolve in.png f.npy -o out.png");
        assert_mentions(&run.stderr, &["out.png", "rounded", &format!("0..{white}")]);
        let want = array![[0.0, f64::min(738.0, white), white]].into_dyn();
        assert_eq!(sandbox.load_picture("out.png"), (code.into(), want));

        sandbox.report("convolve in.png f.npy -o out.tif");
        let exact = array![[-248.25, 737.5, 75_000.0]].into_dyn();
        assert_eq!(sandbox.load_picture("out.tif"), ("f4".into(), exact));
    }
}

#[test]
fn a_filter_that_does_not_suit_is_named() {
    let sandbox = Sandbox::with("in.npy", &npy_of("|u1", "(1, 1)", &[1.0]));
    for (filter, word) in [
        (npy_of("<f4", "(2,)", &[1.0, 2.0]), "two axes"),
        (npy_of("<f4", "(0, 3)", &[]), "filter"),
        (npy_of_array("<f4", &Array2::<f32>::ones((513, 512))), "262144"),
        (npy_of("<f8", "(1, 2)", &[1.0, f64::NAN]), "(0, 1) is NaN"),
        (npy_of("<f8", "(1, 2)", &[1.0, 1e39]), "(0, 1) is 1e39"),
        (complex_npy("<c8", "(1, 1)", &[1.0, 2.0]), "complex"),
        (b"1 2 1".to_vec(), "not a .npy"),
    ] {
        sandbox.write("weights.npy", &filter);
        sandbox.assert_refuses("convolve in.npy weights.npy -o in.npy", &["weights.npy", word]);
    }
    sandbox.write("weights.npy", &npy_of("<f4", "(1, 2)", &[1.0, 2.0]));
    sandbox.assert_refuses("convolve in.npy weights.npy -o o.npy --mode valid", &["in.npy"]);
}
