//! `warpline boxcount`.

use roxmltree::Document;
use serde_json::json;
use warpline::ndarray::{Array2, Array3};

use crate::files::{npy, npy_of, npy_of_array, png};
use crate::support::{Sandbox, assert_mentions};

fn sierpinski() -> Vec<u8> {
    npy_of_array("|b1", &Array2::from_shape_fn((16, 16), |(y, x)| u8::from(x & y == 0)))
}

/// Two equal rows of these pixels.
fn rows_of<const CHANNELS: usize>(pixels: &[[u16; CHANNELS]]) -> Array3<u16> {
    Array3::from_shape_fn((2, pixels.len(), CHANNELS), |(_, x, channel)| pixels[x][channel])
}

/// How many pixels are occupied in each of a file's two equal rows.
#[track_caller]
fn occupied(file: &[u8], flags: &str) -> u64 {
    let report = Sandbox::with("in", file).report(&format!("boxcount in {flags}"));
    report["counts"][0].as_u64().unwrap() / 2
}

#[test]
fn the_triangle_has_its_known_dimension() {
    let sandbox = Sandbox::with("in.npy", &sierpinski());
    let report = sandbox.report("boxcount in.npy");
    assert_eq!(report["sides"], json!([1, 2, 4, 8]));
    assert_eq!(report["counts"], json!([81, 27, 9, 3]));
    assert!((report["dimension"].as_f64().unwrap() - 3_f64.log2()).abs() < 1e-9);
    assert_mentions(&sandbox.run("boxcount in.npy").stdout, &["in.npy", "dimension 1.5850"]);
    assert_eq!(sandbox.contents().len(), 1);
}

#[test]
fn in_a_picture_dark_visible_pixels_are_occupied() {
    let pixels = [[0, 0], [255, 0], [0, 1], [20, 255], [127, 255], [128, 255]];
    let file = png(&rows_of(&pixels), 8, None, None);
    for (flags, want) in
        [("", 3), ("--light", 1), ("--threshold 20", 1), ("--threshold 20 --light", 3)]
    {
        assert_eq!(occupied(&file, flags), want, "{flags}");
    }
    assert_eq!(occupied(&png(&rows_of(&[[200], [32_767], [32_768]]), 16, None, None), ""), 2);
}

#[test]
fn in_an_array_anything_but_zero_is_occupied() {
    let floats = [0.0, -0.0, 1e-300, f64::NAN, -2.0].repeat(2);
    assert_eq!(occupied(&npy_of(">f8", "(2, 5)", &floats), ""), 3);
    let wide = [0.0, 2_f64.powi(40) + 1.0].repeat(2);
    assert_eq!(occupied(&npy_of("<i8", "(2, 2, 1)", &wide), "--light"), 1);
    let colours = rows_of(&[[0, 0, 1, 9], [0, 0, 0, 9], [9, 9, 9, 0]]);
    assert_eq!(occupied(&npy_of_array("|u1", &colours), ""), 1);
}

#[test]
fn a_threshold_makes_an_array_a_picture() {
    let file = npy_of("<f4", "(2, 4)", &[-2.0, 0.25, 3.0, f64::NAN].repeat(2));
    assert_eq!(occupied(&file, "--threshold -1"), 1);
    assert_eq!(occupied(&file, "--threshold -1 --light"), 2);
}

#[test]
fn the_plot_has_a_point_for_each_side_on_the_fitted_line() {
    let name = if cfg!(windows) { "a&b'.npy" } else { "<b>&amp;\"]]>\u{1}\u{FFFF}.npy" };
    let sandbox = Sandbox::with(name, &sierpinski());
    sandbox.report(&format!("boxcount {name} --plot plot.SVG"));
    let text = String::from_utf8(sandbox.read("plot.SVG")).unwrap();
    let plot = Document::parse(&text).unwrap();
    let all = |tag: &'static str| plot.descendants().filter(move |node| node.has_tag_name(tag));
    let title = name.replace('\u{1}', "\\u{1}").replace('\u{FFFF}', "\u{FFFD}");
    assert_eq!(all("text").next().unwrap().text(), Some(&*title));

    let points: Vec<_> =
        all("circle").map(|it| ["cx", "cy"].map(|key| it.attribute(key))).collect();
    let line = all("line").next().unwrap();
    assert_eq!(points.len(), 4);
    assert_eq!(points[0], ["x1", "y1"].map(|key| line.attribute(key)));
    assert_eq!(points[3], ["x2", "y2"].map(|key| line.attribute(key)));
}

#[test]
fn no_dimension_is_null_and_still_has_a_plot() {
    for (file, flags) in [
        (npy_of("|u1", "(4, 4)", &[0.0; 16]), ""),
        (npy_of("|u1", "(2, 3)", &[1.0; 6]), ""),
        (npy("<f8", "(0, 5)", &[]), ""),
        (npy("<i4", "(5, 0, 3)", &[]), "--threshold 1"),
    ] {
        let sandbox = Sandbox::with("in.npy", &file);
        let report = sandbox.report(&format!("boxcount in.npy --plot plot.svg {flags}"));
        assert_eq!(report.get("dimension"), Some(&json!(null)));
        let text = String::from_utf8(sandbox.read("plot.svg")).unwrap();
        assert!(Document::parse(&text).is_ok() && !text.contains("NaN") && !text.contains("inf"));
        assert_mentions(&text, &["no dimension"]);
    }
}

#[test]
fn a_failure_leaves_the_old_plot() {
    let sandbox = Sandbox::with("old.svg", b"precious");
    sandbox.write("cut.npy", &sierpinski()[..200]);
    sandbox.assert_refuses("boxcount cut.npy --plot old.svg", &["cut.npy", "truncated"]);
    sandbox.assert_wrong_usage("boxcount cut.npy --plot plot.png", &[".svg"]);
}
