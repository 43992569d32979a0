//! `warpline fft`.

use serde_json::json;

use crate::files::{complex_npy, npy_of};
use crate::support::Sandbox;

#[test]
fn real_input_gives_its_whole_spectrum() {
    for (given, gives) in [("<f4", "c8"), (">f8", "c16"), ("|u1", "c16")] {
        let sandbox = Sandbox::with("in.npy", &npy_of(given, "(4,)", &[1.0, 2.0, 3.0, 4.0]));
        let report = sandbox.report("fft in.npy -o out.npy");
        assert_eq!(report, json!({ "device": "cpu", "shape": [4] }));
        sandbox.assert_complex("out.npy", gives, &[10.0, 0.0, -2.0, 2.0, -2.0, 0.0, -2.0, -2.0]);
    }
}

#[test]
fn the_inverse_is_scaled_and_follows_the_axis() {
    let parts = [4.0, 2.0, 6.0, 0.0, 2.0, 2.0, 0.0, 4.0];
    let sandbox = Sandbox::with("in.npy", &complex_npy(">c8", "(2, 2)", &parts));
    for axis in [0, -2] {
        sandbox.report(&format!("fft in.npy -o out.npy --inverse --axis {axis}"));
        sandbox.assert_complex("out.npy", "c8", &[3.0, 2.0, 3.0, 2.0, 1.0, 0.0, 3.0, -2.0]);
    }
}

#[test]
fn input_that_does_not_suit_is_refused() {
    let sandbox = Sandbox::with("in.npy", &npy_of("<f4", "(1, 2)", &[1.0, 2.0]));
    sandbox.write("scalar.npy", &npy_of("<f4", "()", &[1.0]));
    sandbox.write("cut.npy", &complex_npy("<c16", "(2,)", &[1.0, 2.0, 3.0]));
    for (arguments, words) in [
        ("in.npy --axis 2", ["in.npy", "no axis 2"]),
        ("in.npy --axis -3", ["in.npy", "no axis -3"]),
        ("scalar.npy", ["scalar.npy", "no axis -1"]),
        ("cut.npy", ["cut.npy", "truncated"]),
    ] {
        sandbox.assert_refuses(&format!("fft {arguments} -o in.npy"), &words);
    }
}
