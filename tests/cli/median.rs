//! `warpline median`.

use serde_json::json;
use warpline::ndarray::{Array3, array};

use crate::files::{exif, npy_of, npy_of_array, png};
use crate::support::{Sandbox, noise};

#[test]
fn a_picture_is_filtered_in_place_at_its_own_depth() {
    let image = noise((6, 9, 3), 65_535);
    let sandbox = Sandbox::with("in.png", &png(&image, 16, None, None));
    let report = sandbox.report("median in.png -o in.png");
    assert_eq!(report, json!({ "device": "cpu", "width": 9, "height": 6 }));

    let want = Array3::from_shape_fn(image.dim(), |(y, x, channel)| {
        let near = |at: usize, step: usize, last| (at + step).saturating_sub(1).min(last);
        let mut window: [_; 9] =
            std::array::from_fn(|k| image[[near(y, k / 3, 5), near(x, k % 3, 8), channel]]);
        window.sort();
        f64::from(window[4])
    });
    assert_eq!(sandbox.load_picture("in.png"), ("u2".into(), want.into_dyn()));
}

#[test]
fn each_border_has_its_own_result() {
    // Five equal rows, so that the middle one has the median of a row of five.
    let row = [9.0, 1.0, 2.0, 3.0, 8.0, 7.0];
    let sandbox = Sandbox::with("in.npy", &npy_of("|u1", "(5, 6)", &row.repeat(5)));
    for (border, want) in [
        ("nearest", [9.0, 3.0, 3.0, 3.0, 7.0, 7.0]),
        ("reflect", [2.0, 3.0, 3.0, 3.0, 7.0, 7.0]),
        ("MIRROR", [2.0, 2.0, 3.0, 3.0, 7.0, 7.0]),
        ("wrap", [7.0, 3.0, 3.0, 3.0, 7.0, 7.0]),
        ("constant", [1.0, 2.0, 3.0, 3.0, 3.0, 3.0]),
        ("constant --fill 5", [5.0, 3.0, 3.0, 3.0, 5.0, 5.0]),
        ("keep", [9.0, 1.0, 3.0, 3.0, 8.0, 7.0]),
    ] {
        let (_, found) = sandbox.result(&format!("median in.npy --size 5 --border {border}"));
        assert_eq!([0, 1, 2, 3, 4, 5].map(|x| found[[2, x]]), want, "{border}");
    }
}

#[test]
fn an_array_keeps_its_axes() {
    let image = noise((3, 4, 1), 255).mapv(f64::from).into_dyn();
    for array in [image.clone(), image.into_shape_with_order(vec![3, 4]).unwrap()] {
        let sandbox = Sandbox::with("in.npy", &npy_of_array(">f4", &array));
        assert_eq!(sandbox.result("median in.npy --size 1"), ("f4".into(), array));
    }
}

#[test]
fn a_turned_photo_comes_out_upright() {
    let file = png(&array![[[1], [2], [3]], [[4], [5], [6]]], 8, None, Some(&exif(6)));
    let sandbox = Sandbox::with("in.png", &file);
    sandbox.report("median in.png --size 1 -o out.png");
    let upright = array![[4.0, 1.0], [5.0, 2.0], [6.0, 3.0]].into_dyn();
    assert_eq!(sandbox.load_picture("out.png").1, upright);
}

#[test]
fn flags_and_input_that_do_not_suit_are_refused() {
    let sandbox = Sandbox::with("in.npy", &npy_of("|u1", "(1, 1)", &[1.0]));
    sandbox.write("row.npy", &npy_of("|u1", "(2,)", &[1.0, 2.0]));
    for size in [-3, 0, 4, 33] {
        sandbox.assert_wrong_usage(&format!("median in.npy -o in.npy --size {size}"), &["odd"]);
    }
    sandbox.assert_wrong_usage("median in.npy -o in.npy --fill 3", &["--border constant"]);
    sandbox.assert_refuses("median in.npy -o in.npy --border constant --fill 256", &["256"]);
    sandbox.assert_refuses("median row.npy -o in.npy", &["row.npy", "[2]"]);
    sandbox.assert_refuses("median absent.png -o in.npy", &["absent.png"]);
}
