//! `warpline rotate`.

use serde_json::json;
use warpline::ndarray::{Array3, array};

use crate::files::{npy_of, npy_of_array, png};
use crate::support::Sandbox;

#[test]
fn quarter_turns_go_anticlockwise() {
    let sandbox = Sandbox::with("in.npy", &npy_of_array("<u2", &array![[1, 2, 3], [4, 5, 6]]));
    for degrees in ["90", "-270", "-2.7e2"] {
        let report =
            sandbox.report(&format!("rotate in.npy -o out.npy --expand --degrees {degrees}"));
        assert_eq!(report, json!({ "device": "cpu", "width": 2, "height": 3 }));
        let want = array![[3.0, 6.0], [2.0, 5.0], [1.0, 4.0]];
        assert_eq!(sandbox.load("out.npy"), ("u2".into(), want));
    }
}

#[test]
fn edges_blend_into_the_fill_unless_the_nearest_pixel_is_taken() {
    let sandbox = Sandbox::with("in.npy", &npy_of("<f4", "(9, 9)", &[8.0; 81]));
    for (flag, blends) in [("", true), ("--nearest", false)] {
        let (_, found) = sandbox.result(&format!("rotate in.npy --degrees 45 --fill -2 {flag}"));
        assert_eq!((found[[0, 0]], found[[4, 4]]), (-2.0, 8.0));
        assert_eq!(found.iter().any(|level| (-1.0..7.0).contains(level)), blends);
    }
}

#[test]
fn alpha_weights_a_picture_but_not_an_array() {
    let (hidden, shown) = ([255, 0], [40, 255]);
    let image = Array3::from_shape_fn((9, 9, 2), |(_, x, c)| if x < 4 { hidden } else { shown }[c]);
    let sandbox = Sandbox::with("in.png", &png(&image, 8, None, None));
    sandbox.write("in.npy", &npy_of_array("|u1", &image));
    for (name, bleeds) in [("in.png", false), ("in.npy", true)] {
        let (_, found) = sandbox.result(&format!("rotate {name} --degrees 30"));
        let is_tainted = found.rows().into_iter().any(|pixel| pixel[1] > 0.0 && pixel[0] > 41.0);
        assert_eq!(is_tainted, bleeds, "{name}");
    }
}

#[test]
fn what_cannot_be_done_is_refused() {
    let sandbox = Sandbox::with("in.npy", &npy_of("|u1", "(1, 1)", &[1.0]));
    sandbox.write("long.npy", &npy_of("|u1", "(1, 30000)", &vec![1.0; 30_000]));
    sandbox.assert_wrong_usage("rotate in.npy -o in.npy --degrees nan", &["--degrees"]);
    sandbox.assert_refuses("rotate in.npy -o in.npy --degrees 5 --fill -1", &["in.npy", "fill"]);
    let expanded = "rotate long.npy -o out.webp --degrees 45 --expand";
    sandbox.assert_refuses(expanded, &["out.webp", "21214x21214"]);
}
