//! The forms of .npy that serve as an image.

use warpline::ndarray::array;

use crate::files::{encode, npy, raw_npy};
use crate::support::{
    ROUNDING, Sandbox, assert_close, assert_mentions, grey_of, grey_seen_in, noise, refusal_of,
};

#[test]
fn every_type_is_read_in_both_byte_orders() {
    for code in "b1 u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8".split(' ') {
        let image = grey_of(&noise((3, 5, 1), if code == "b1" { 1 } else { 127 }));
        for descr in [format!("<{code}"), format!(">{code}")] {
            let file = npy(&descr, "(3, 5)", &encode(&descr, image.iter().copied()));
            assert_eq!(grey_seen_in(&file), image, "{descr}");
        }
    }
}

#[test]
fn channels_are_read_in_both_memory_orders() {
    for (descr, channels) in [("|u1", 1), ("<u2", 2), ("<f4", 3), (">i4", 3), ("|u1", 4)] {
        let image = noise((4, 7, channels), 255);
        for (fortran, stored) in [("False", image.view()), ("True", image.t())] {
            let header = format!(
                "{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': (4, 7, {channels})}}"
            );
            let data = encode(descr, stored.iter().map(|&level| level.into()));
            let file = raw_npy(1, &format!("{header:117}"), &data);
            assert_close(&grey_seen_in(&file), &grey_of(&image), ROUNDING);
        }
    }
}

#[test]
fn headers_of_other_writers_are_read_at_any_alignment() {
    let data = encode("<f4", [1.5, -2.0]);
    for (version, header) in [
        (1, "{'descr': '<f4', 'fortran_order': False, 'shape': (1L, 2L), }"),
        (2, r#"{"shape":(1,2,),"descr":"<f4","fortran_order":False}"#),
        (3, "{ 'fortran_order' : True , 'shape' : ( 1, 2 ), 'descr' : '<f4' }"),
    ] {
        for padding in ["", " "] {
            let file = raw_npy(version, &format!("{header}{padding}"), &data);
            assert_eq!(grey_seen_in(&file), array![[1.5, -2.0]]);
        }
    }
}

#[test]
fn wide_integers_and_doubles_lose_nothing() {
    for (descr, value) in
        [("<i8", 255.0), ("<i8", -1.0 - 2_f64.powi(40)), ("<f8", 0.1), ("<f8", 1e300)]
    {
        let sandbox = Sandbox::with("in.npy", &npy(descr, "(1, 1)", &encode(descr, [value])));
        assert_eq!(sandbox.run("gradients in.npy --dx dx.npy").stderr, "");
        assert_eq!(sandbox.load("dx.npy"), ("f8".into(), array![[-value, 0.0, value]]));
        assert_eq!(
            sandbox.result("median in.npy"),
            (descr[1..].into(), array![[value]].into_dyn())
        );
    }
}

#[test]
fn an_integer_that_no_type_holds_is_named() {
    let file = npy("<u8", "(1, 1)", &[0xFF; 8]);
    assert_mentions(&refusal_of(&file), &["18446744073709551615"]);
}

#[test]
fn arrays_that_are_no_image_are_refused_with_the_cause() {
    let typed = |descr| npy(descr, "(2, 2)", &[0; 64]);
    let shaped = |shape| npy("|u1", shape, &[0; 64]);
    let records = "{'descr': [('shape', '<i4')], 'fortran_order': False, 'shape': (1, 1)}";
    for (file, cause) in [
        (typed("<U1"), "'<U1'"),
        (typed("<c32"), "'<c32'"),
        (crate::files::complex_npy("<c8", "(1, 1)", &[0.0; 2]), "complex"),
        (typed("|O"), "'|O'"),
        (raw_npy(1, records, &[0; 4]), "records"),
        (shaped("()"), "HxW"),
        (shaped("(8,)"), "[8]"),
        (shaped("(2, 2, 0)"), "[2, 2, 0]"),
        (shaped("(2, 2, 2, 5)"), "--last-axis"),
        (shaped("(4294967296, 0, 5)"), "no pixels"),
        (shaped("(0, 5)"), "no pixels"),
        (shaped("(-1, 5)"), "damaged"),
        (shaped("(4294967295, 4294967295, 4)"), "truncated"),
        (raw_npy(1, "{}", &[]), "damaged"),
        (raw_npy(4, "{}", &[]), "version 4"),
    ] {
        assert_mentions(&refusal_of(&file), &[cause]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_plain_array_is_not_copied_on_its_way_to_the_device() {
    use crate::support::Run;

    // 64 MiB of zeros: the limit has room for the device's copy, but not for a second one.
    let sandbox = Sandbox::with("big.npy", &npy("|u1", "(8192, 8192)", &[]));
    let setup = "truncate -s +64M big.npy; ulimit -d 120000; export RAYON_NUM_THREADS=2";
    let run = Run::of(&mut sandbox.command_after(setup, "gradients big.npy --json"));
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    assert_eq!(run.reports()[0]["bands"], 1);
}
