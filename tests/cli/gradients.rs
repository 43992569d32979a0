//! What `warpline gradients` computes and reports.

use std::io::Cursor;

use serde_json::json;
use tiff::decoder::DecodingResult;
use warpline::ndarray::Array2;

use crate::files::{encode, npy, png};
use crate::support::{CAMERA_PNG, Run, Sandbox, assert_mentions, gradients_of, grey_of, noise};

/// The width, height and samples of an 8-bit picture, as grey.
fn decode(file: &[u8]) -> (u32, u32, Vec<u8>) {
    if let Ok(mut reader) = png::Decoder::new(Cursor::new(file)).read_info() {
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        return (frame.width, frame.height, pixels);
    }
    if let Ok(mut decoder) = tiff::decoder::Decoder::new(Cursor::new(file)) {
        let (width, height) = decoder.dimensions().unwrap();
        let DecodingResult::U8(pixels) = decoder.read_image().unwrap() else {
            panic!("not an 8-bit TIFF");
        };
        return (width, height, pixels);
    }
    let picture = image::load_from_memory(file).unwrap().into_luma8();
    (picture.width(), picture.height(), picture.into_raw())
}

#[test]
fn a_photo_matches_the_definition() {
    let sandbox = Sandbox::with("camera.png", CAMERA_PNG);
    let report = sandbox.report("gradients camera.png --dx dx.npy --dy dy.npy");
    let photo = Array2::from_shape_vec((512, 512), decode(CAMERA_PNG).2).unwrap();
    for (key, want) in ["dx", "dy"].into_iter().zip(gradients_of(&photo.mapv(f64::from))) {
        assert_eq!(report[key]["min"], want.fold(0.0, |a, &b| b.min(a)));
        assert_eq!(report[key]["max"], want.fold(0.0, |a, &b| b.max(a)));
        assert_eq!(sandbox.load(format!("{key}.npy")), ("i2".into(), want));
    }
}

#[test]
fn each_depth_has_its_own_result_type() {
    let image = grey_of(&noise((7, 33, 1), 255));
    for (descr, result) in [("|u1", "i2"), ("<u2", "i4"), ("<f4", "f4")] {
        let data = encode(descr, image.iter().copied());
        let sandbox = Sandbox::with("in.npy", &npy(descr, "(7, 33)", &data));
        sandbox.report("gradients in.npy --dy dy.npy");
        let [_, dy] = gradients_of(&image);
        assert_eq!(sandbox.load("dy.npy"), (result.into(), dy));
    }
}

#[test]
fn the_report_has_a_text_and_a_json_form_and_writes_no_file() {
    let sandbox = Sandbox::with("row.npy", &npy("|u1", "(1, 3)", &[10, 20, 40]));
    assert_eq!(
        sandbox.run("gradients row.npy").stdout,
        "row.npy: 3x1 on cpu, Dx -30 to 40, Dy -40 to 40\n"
    );
    assert_eq!(
        sandbox.report("gradients row.npy"),
        json!({
            "input": "row.npy", "device": "cpu", "width": 3, "height": 1, "bands": 1,
            "dx": { "min": -30, "max": 40 }, "dy": { "min": -40, "max": 40 },
        })
    );
    assert_eq!(sandbox.contents().len(), 1);
}

#[test]
fn a_range_that_is_not_finite_is_null() {
    for odd in [f64::NAN, f64::INFINITY] {
        let file = npy("<f4", "(1, 2)", &encode("<f4", [1.0, odd]));
        let report = Sandbox::with("in.npy", &file).report("gradients in.npy");
        assert_eq!(report["dx"], json!({ "min": null, "max": null }));
    }
}

#[test]
fn good_inputs_are_done_in_order_around_a_bad_one() {
    let sandbox = Sandbox::with("a.png", CAMERA_PNG);
    sandbox.write("b.png", b"?");
    sandbox.write("12", &png(&noise((2, 3, 1), 255), 8, None, None));
    let run = sandbox.run("gradients a.png b.png 12 --json");
    let inputs: Vec<_> = run.reports().iter().map(|r| r["input"].clone()).collect();
    assert_eq!(inputs, ["a.png", "12"]);
    assert_eq!((run.status, run.stderr.lines().count()), (Some(1), 1));
    assert_mentions(&run.stderr, &["b.png"]);
}

#[test]
fn every_picture_format_shows_zero_as_mid_grey() {
    let sandbox = Sandbox::with("in.npy", &npy("|u1", "(1, 6)", &[0, 0, 100, 100, 50, 50]));
    let want = [128, 128, 1, 1, 192, 192, 192, 192];
    for extension in ["png", "TIF", "bmp", "webp", "pgm", "ppm", "Jpeg"] {
        sandbox.report(&format!("gradients in.npy --dx dx.{extension}"));
        let (width, height, levels) = decode(&sandbox.read(format!("dx.{extension}")));
        let tolerance = if extension == "Jpeg" { 3 } else { 0 };
        let near = |(&got, want): (&u8, u8)| got.abs_diff(want) <= tolerance;
        assert_eq!((width, height), (8, 1));
        assert!(levels.iter().zip(want).all(near), "{extension}: {levels:?}");
    }
}

#[test]
fn a_flat_result_is_all_mid_grey() {
    let sandbox = Sandbox::with("in.npy", &npy("|u1", "(1, 2)", &[0, 0]));
    sandbox.report("gradients in.npy --dx dx.png");
    assert_eq!(decode(&sandbox.read("dx.png")).2, [128; 4]);
}

#[test]
fn floats_stay_in_tiff_and_are_noted_in_other_pictures() {
    let data = encode("<f4", [0.25, f64::INFINITY]);
    let sandbox = Sandbox::with("in.npy", &npy("<f4", "(1, 2)", &data));
    assert_eq!(sandbox.run("gradients in.npy --dx dx.tif").stderr, "");
    let mut decoder = tiff::decoder::Decoder::new(Cursor::new(sandbox.read("dx.tif"))).unwrap();
    let DecodingResult::F32(values) = decoder.read_image().unwrap() else {
        panic!("not a float TIFF");
    };
    assert_eq!(values, [-0.25, -f32::INFINITY, 0.25, f32::INFINITY]);

    let note = sandbox.run("gradients in.npy --dx dx.png").stderr;
    assert_mentions(&note, &["dx.png", "rounded"]);
    assert_eq!(decode(&sandbox.read("dx.png")).2, [1, 1, 255, 255]);
}

#[test]
fn a_seed_always_gives_the_same_image() {
    // SplitMix64's first outputs for the seed 0.
    let bytes = [0xE220_A839_7B1D_CDAF_u64, 0x6E78_9E6A_A1B9_65F4].map(u64::to_le_bytes);
    let image = Array2::from_shape_fn((3, 5), |(y, x)| bytes.as_flattened()[5 * y + x].into());
    let [want, _] = gradients_of(&image);

    let sandbox = Sandbox::new();
    let dx_with = |flags: &str| {
        let report = sandbox.report(&format!("gradients --random 5x3 --dx dx.npy {flags}"));
        assert!(report["input"].is_null());
        sandbox.load("dx.npy").1
    };
    assert_eq!(dx_with(""), want);
    assert_ne!(dx_with("--seed 1"), want);
    assert_eq!(dx_with("--seed -1"), dx_with("--seed 18446744073709551615"));
}

#[test]
fn a_random_image_too_large_to_finish_is_an_error() {
    let sandbox = Sandbox::new();
    for size in ["2000000000x2000000000", "4000000000x4000000000"] {
        let mut command = sandbox.command(&format!("gradients --random {size}"));
        assert_mentions(&sandbox.failure(1, &mut command), &[size, "2^48"]);
    }
}

#[test]
fn wrong_usage_has_status_2() {
    let sandbox = Sandbox::with("a.png", CAMERA_PNG);
    for arguments in [
        "",
        "a.png --sobel",
        "a.png a.png --dx dx.npy",
        "a.png --random 2x2",
        "a.png --seed 1",
        "a.png --dx dx.docx",
        "a.png --dx dx.pbm",
        "a.png --device cuda:one",
        "--random 12",
        "--random 0x5",
        "--random 2x2 --seed 1.5",
    ] {
        let message = sandbox.failure(2, &mut sandbox.command(&format!("gradients {arguments}")));
        assert!(message.starts_with("error: "), "{message}");
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::with("a.png", CAMERA_PNG);
    for arguments in ["gradients a.png --dx dx.npy", "gradients a.png gone.png"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::of(sandbox.command(arguments).stdout(writer));
        assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""));
    }
    assert_eq!(sandbox.load("dx.npy").1.dim(), (512, 514));
}

#[cfg(target_os = "linux")]
#[test]
fn input_may_come_from_a_pipe() {
    let sandbox = Sandbox::with("a.png", CAMERA_PNG);
    let setup = "mkfifo pipe; (cat a.png > pipe &)";
    let run = Run::of(&mut sandbox.command_after(setup, "gradients pipe a.png --json"));
    let [piped, plain] = run.reports().try_into().unwrap();
    assert_eq!(piped["dx"], plain["dx"]);
}

#[cfg(target_os = "linux")]
#[test]
fn file_names_need_not_be_text() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let [input, output] = [&b"caf\xe9\n\".png"[..], b"\xff.npy"].map(OsStr::from_bytes);
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("gradients --json --dx");
    command.args([output, input]);
    assert_mentions(&sandbox.failure(1, &mut command), &["caf\u{fffd}\\n"]);

    sandbox.write(input, CAMERA_PNG);
    let reports = Run::of(&mut command).reports();
    assert_eq!(reports[0]["input"], "caf\u{fffd}\n\".png");
    assert_eq!(sandbox.load(output).1.dim(), (512, 514));
}
