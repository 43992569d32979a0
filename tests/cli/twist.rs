//! `warpline twist`: its flags, its report, and points in a .npy.

use std::f64::consts::FRAC_PI_2;

use serde_json::json;
use warpline::ndarray::{Array2, arr2, array};

use crate::files::{encode, npy_of, raw_npy};
use crate::support::{Sandbox, assert_close, assert_mentions};

const POINTS: [[f64; 3]; 3] = [[1.0, 2.0, 3.0], [-4.0, 1.0, 2.0], [2.0, -3.0, 0.0]];

/// A point after a twist about Y, straight from the definition.
pub fn twisted([x, y, z]: [f64; 3], rate: f64) -> [f64; 3] {
    let (sin, cos) = (rate * y).sin_cos();
    [x * cos - z * sin, y, x * sin + z * cos]
}

/// A normal at that point after the twist.
pub fn turned([nx, ny, nz]: [f64; 3], [x, y, z]: [f64; 3], rate: f64) -> [f64; 3] {
    let [new_x, _, new_z] = twisted([nx, y, nz], rate);
    let normal = [new_x, ny + rate * (z * nx - x * nz), new_z];
    let length = normal.iter().map(|part| part * part).sum::<f64>().sqrt();
    normal.map(|part| part / length)
}

fn with_points(descr: &str) -> Sandbox {
    Sandbox::with("in.npy", &npy_of(descr, "(3, 3)", POINTS.as_flattened()))
}

fn points_at(rates: [f64; 3]) -> Array2<f64> {
    arr2(&[0, 1, 2].map(|at| twisted(POINTS[at], rates[at])))
}

#[test]
fn a_quarter_turn_follows_each_axis() {
    for (axis, before, after) in [
        ("x", [1.0, 0.0, 1.0, 7.0], [1.0, 1.0, 0.0, 7.0]),
        ("y", [1.0, 1.0, 0.0, 7.0], [0.0, 1.0, 1.0, 7.0]),
        ("Z", [0.0, 1.0, 1.0, 7.0], [1.0, 0.0, 1.0, 7.0]),
    ] {
        let sandbox = Sandbox::with("in.npy", &npy_of("<f8", "(1, 4)", &before));
        let report =
            sandbox.report(&format!("twist in.npy -o out.NPY --angle {FRAC_PI_2} --axis {axis}"));
        assert_eq!(report, json!({ "device": "cpu", "vertices": 1 }));
        assert_close(&sandbox.load("out.NPY").1, &arr2(&[after]), 1e-15);
    }
}

#[test]
fn only_doubles_give_doubles() {
    for (descr, code, tolerance) in
        [(">f8", "f8", 1e-12), ("<f4", "f4", 1e-5), ("<f2", "f4", 1e-5), (">i8", "f4", 1e-5)]
    {
        let sandbox = with_points(descr);
        sandbox.report("twist in.npy -o in.npy --angle -.5 --envelope -6e-1");
        let (written, points) = sandbox.load("in.npy");
        assert_eq!(written, code);
        assert_close(&points, &points_at([0.3; 3]), tolerance);
    }
}

#[test]
fn fortran_order_gives_the_same_points() {
    let header = "{'descr': '<f8', 'fortran_order': True, 'shape': (2, 3)}";
    let data = encode("<f8", [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    let sandbox = Sandbox::with("in", &raw_npy(1, header, &data));
    sandbox.report("twist in -o out.npy --angle 0");
    assert_eq!(sandbox.load("out.npy").1, array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
}

#[test]
fn no_points_are_no_error() {
    let sandbox = Sandbox::with("in.npy", &npy_of("<f4", "(0, 4)", &[]));
    assert_eq!(sandbox.report("twist in.npy -o out.npy --angle 1")["vertices"], 0);
    assert_eq!(sandbox.load("out.npy").1.dim(), (0, 4));
}

#[test]
fn weights_have_any_type() {
    let sandbox = with_points("<f8");
    for (descr, shape, weights) in [
        ("|b1", "(3,)", [1.0, 0.0, 1.0]),
        (">i2", "(3, 1)", [-2.0, 0.0, 3.0]),
        ("<f2", "(1, 3)", [0.5, 0.25, 1.0]),
        ("<f8", "(3,)", [0.1, 0.2, 0.3]),
    ] {
        sandbox.write("w.npy", &npy_of(descr, shape, &weights));
        sandbox.report("twist in.npy -o out.npy --angle 1 --weights w.npy");
        assert_close(&sandbox.load("out.npy").1, &points_at(weights), 1e-12);
    }
}

#[test]
fn bad_weights_are_blamed_on_their_file() {
    let sandbox = with_points("<f4");
    for (weights, cause) in [
        (npy_of("<f4", "(2,)", &[1.0; 2]), "3 vertices"),
        (npy_of("<f4", "(3,)", &[1.0, f64::NAN, 1.0]), "NaN"),
        (npy_of("<f4", "(3,)", &[1.0]), "truncated"),
        (b"1\n1\n1\n".to_vec(), "not a .npy"),
    ] {
        sandbox.write("w.npy", &weights);
        let arguments = "twist in.npy -o in.npy --angle 1 --weights w.npy";
        sandbox.assert_refuses(arguments, &["error: w.npy: ", cause]);
    }
}

#[test]
fn bad_inputs_are_refused() {
    for (content, cause) in [
        (npy_of("<f4", "(2, 2)", &[0.0; 4]), "[2, 2]"),
        (npy_of("<f4", "(4000000000, 3)", &[0.0; 3]), "truncated"),
        (npy_of("<i4", "(1, 3)", &[0.0, 16_777_217.0, 0.0]), "16777217"),
        (b"<html>Not Found</html>".to_vec(), "not OBJ, PLY, STL or .npy"),
        (b"\xFF\xFEv\0 \0".to_vec(), "UTF-16"),
        (Vec::new(), "empty"),
    ] {
        Sandbox::with("bad", &content)
            .assert_refuses("twist bad -o out.npy --angle 1", &["bad: ", cause]);
    }
}

#[test]
fn the_output_must_have_the_format_of_the_content() {
    let sandbox = Sandbox::with("misnamed.ply", b"v 1 2 3\n");
    sandbox.assert_refuses("twist misnamed.ply -o out.ply --angle 1", &["out.ply", ".obj"]);
    assert_eq!(sandbox.report("twist misnamed.ply -o out.obj --angle 1")["vertices"], 1);
}

#[test]
fn bad_flags_are_wrong_usage() {
    let sandbox = with_points("<f4");
    for (flags, word) in [
        ("-o out.npy", "--angle"),
        ("-o out.npy --angle nan", "--angle"),
        ("-o out.npy --angle 1 --envelope -inf", "--envelope"),
        ("-o out.npy --angle 1 --axis w", "--axis"),
        ("-o out.fbx --angle 1", "out.fbx"),
    ] {
        let message = sandbox.failure(2, &mut sandbox.command(&format!("twist in.npy {flags}")));
        assert_mentions(&message, &[word]);
    }
}

#[test]
fn the_result_and_the_timings_go_to_different_streams() {
    let run = with_points("<f4").run("twist in.npy -o out.npy --angle 1 --timings");
    assert_eq!(run.stdout, "out.npy: 3 vertices on cpu\n");
    assert_mentions(&run.stderr, &["read", "compile", "upload", "run", "download", "write"]);
}
