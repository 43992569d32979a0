//! What each format holds of a result, and what it refuses.

use warpline::ndarray::{Array3, ArrayD, Axis, array};

use crate::files::{npy, npy_of, npy_of_array};
use crate::support::{Sandbox, assert_mentions, noise};

const COPY: &str = "median in.npy --size 1 -o";

/// The image with these of its channels, in the shape that a picture is read in.
fn with_channels(image: &Array3<u16>, channels: &[usize]) -> ArrayD<f64> {
    let image = image.select(Axis(2), channels).mapv(f64::from).into_dyn();
    if channels.len() == 1 { image.remove_axis(Axis(2)) } else { image }
}

#[test]
fn lossless_formats_give_back_every_sample() {
    let [grey, grey_alpha, rgb, rgba]: [&[usize]; _] = [&[0], &[0, 1], &[0, 1, 2], &[0, 1, 2, 3]];
    let [grey_as_rgb, grey_as_rgba]: [&[usize]; _] = [&[0, 0, 0], &[0, 0, 0, 1]];
    let all_kept = &[grey, grey_alpha, rgb, rgba][..];
    let all_coloured = &[grey_as_rgb, grey_as_rgba, rgb, rgba][..];
    for (extension, codes, forms) in [
        ("png", &["u1", "u2"][..], all_kept),
        ("TIFF", &["u1", "u2", "f4"], all_kept),
        ("pam", &["u1", "u2"], all_kept),
        ("pnm", &["u1", "u2"], &[grey, rgb]),
        ("pgm", &["u1", "u2"], &[grey]),
        ("ppm", &["u1", "u2"], &[grey_as_rgb, rgb]),
        ("bmp", &["u1"], all_coloured),
        ("webp", &["u1"], all_coloured),
    ] {
        for (&code, form) in codes.iter().flat_map(|code| forms.iter().map(move |it| (code, it))) {
            let channels = form.last().unwrap() + 1;
            let image = noise((5, 7, channels), if code == "u1" { 255 } else { 65_535 });
            let sandbox = Sandbox::with("in.npy", &npy_of_array(&format!("<{code}"), &image));
            let run = sandbox.run(&format!("{COPY} out.{extension}"));
            assert_eq!((run.status, &*run.stderr), (Some(0), ""));
            let found = sandbox.load_picture(&format!("out.{extension}"));
            assert_eq!(found, (code.into(), with_channels(&image, form)), "{extension}");
        }
    }
}

#[test]
fn jpeg_is_close_in_grey_and_in_colour() {
    for form in [&[0][..], &[0, 1, 2]] {
        let level = |(y, x, c)| (3 * y + 4 * x + 20 * c) as u16;
        let ramp = Array3::from_shape_fn((19, 27, form.len()), level);
        let sandbox = Sandbox::with("in.npy", &npy_of_array("|u1", &ramp));
        sandbox.report(&format!("{COPY} out.jpg"));
        let errors = sandbox.load_picture("out.jpg").1 - with_channels(&ramp, form);
        assert!(errors.iter().all(|error| error.abs() <= 4.0), "{errors}");
    }
}

#[test]
fn a_format_that_would_lose_something_is_refused() {
    for (descr, channels, extensions, lack) in [
        ("<u2", 1, &["jpg", "bmp", "webp"][..], "16 bits"),
        ("|u1", 2, &["jpg", "pgm", "ppm", "pnm"], "alpha"),
        ("<f4", 4, &["jpg", "ppm"], "alpha"),
        ("|u1", 3, &["pgm"], "colour"),
    ] {
        let sandbox = Sandbox::with("in.npy", &npy_of_array(descr, &noise((2, 2, channels), 9)));
        for name in extensions.iter().map(|extension| format!("out.{extension}")) {
            sandbox.assert_refuses(&format!("{COPY} {name}"), &[&name, lack]);
        }
        sandbox.assert_wrong_usage(&format!("{COPY} out.gif"), &["out.gif", ".png"]);
    }
}

#[test]
fn floats_are_rounded_and_clamped_with_a_note() {
    let floats = [-3.0, 0.4, 1.6, 255.4, 300.0, f64::NAN];
    let sandbox = Sandbox::with("in.npy", &npy_of("<f4", "(1, 6)", &floats));
    let run = sandbox.run(&format!("{COPY} out.png"));
    assert_mentions(&run.stderr, &["note: out.png", "3 of 6", "0..255"]);
    let levels = array![[0.0, 0.0, 2.0, 255.0, 255.0, 0.0]].into_dyn();
    assert_eq!(sandbox.load_picture("out.png"), ("u1".into(), levels));
}

#[test]
fn an_empty_array_stays_one_and_is_no_picture() {
    for (descr, shape, sides) in [
        ("|u1", "(0, 5)", &[0, 5][..]),
        (">u2", "(5, 0)", &[5, 0]),
        ("<i8", "(0, 5, 3)", &[0, 5, 3]),
        ("<f8", "(5, 0, 1)", &[5, 0, 1]),
    ] {
        let sandbox = Sandbox::with("in.npy", &npy(descr, shape, &[]));
        sandbox.write("one.npy", &npy_of("<f4", "(1, 1)", &[1.0]));
        for command in ["median in.npy", "rotate in.npy --degrees 9", "convolve in.npy one.npy"] {
            assert_eq!(sandbox.result(command).1.shape(), sides);
            sandbox.assert_refuses(&format!("{command} -o out.png"), &["out.png", "no pixels"]);
        }
    }
}

#[test]
fn a_note_waits_for_success() {
    let sandbox = Sandbox::with("in.npy", &npy_of("<f8", "(1, 1, 2)", &[0.1, 0.2]).repeat(2));
    assert_mentions(&sandbox.run(&format!("{COPY} out.npy")).stderr, &["in.npy", "first array"]);
    sandbox.assert_refuses(&format!("{COPY} out.jpg"), &["out.jpg"]);
}
