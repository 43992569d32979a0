//! `warpline mandelbrot`.

use serde_json::json;
use warpline::ndarray::array;

use crate::support::Sandbox;

#[test]
fn the_origin_is_at_the_top_left() {
    let sandbox = Sandbox::new();
    let view = "--size 4x2 --origin -1,1 --step 1 --iterations 20";
    let report = sandbox.report(&format!("mandelbrot -o out.npy {view}"));
    assert_eq!(report, json!({ "device": "cpu", "width": 4, "height": 2 }));
    let want = array![[2.0, 20.0, 1.0, 0.0], [20.0, 20.0, 2.0, 1.0]];
    assert_eq!(sandbox.load("out.npy"), ("u4".into(), want));
}

#[test]
fn the_default_view_is_three_wide() {
    let sandbox = Sandbox::new();
    let spelt_out = "mandelbrot --size 24x9 --origin -2,1.5 --step 0.125 --iterations 512";
    assert_eq!(sandbox.result("mandelbrot --size 24x9"), sandbox.result(spelt_out));
}

#[test]
fn a_picture_is_black_exactly_inside() {
    let sandbox = Sandbox::new();
    let (_, counts) = sandbox.result("mandelbrot --size 60x50");
    sandbox.report("mandelbrot --size 60x50 -o out.png");
    let (_, picture) = sandbox.load_picture("out.png");
    assert_eq!(picture.shape(), [50, 60, 3]);
    assert!(counts.iter().any(|&count| count == 512.0));
    for (pixel, &count) in picture.rows().into_iter().zip(&counts) {
        assert_eq!(pixel.sum() == 0.0, count == 512.0);
    }
}

#[test]
fn a_view_that_cannot_be_made_is_refused() {
    let sandbox = Sandbox::with("old.npy", b"precious");
    for flag in ["--origin 1", "--origin 0,inf", "--step nan", "--iterations 0", "--size 0x4"] {
        let name = flag.split(' ').next().unwrap();
        sandbox.assert_wrong_usage(&format!("mandelbrot -o old.npy {flag}"), &[name]);
    }
    sandbox.assert_refuses("mandelbrot -o old.npy --size 9999999999x9999999999", &["old.npy"]);
    sandbox.assert_refuses("mandelbrot -o out.pgm", &["out.pgm", "colour"]);
}
