//! `warpline wfc`: its flags, its maps and its pictures.

use std::fs;

use serde_json::{Value, json};
use warpline::ndarray::{Array3, ArrayD, Axis, s};

use crate::files::{npy_of, png};
use crate::support::{Sandbox, noise};

pub const ISLANDS: &str = include_str!("../../examples/data/islands.json");
const CHEQUERS: &[u8] = br#"{"tiles": [
    {"edges": [0, 1, 0, 1], "image": "a.png"}, {"edges": [1, 0, 1, 0], "image": "b.png"}
]}"#;

#[track_caller]
fn assert_fits(grid: &ArrayD<f64>, set: &Value, periodic: bool) {
    let label = |tile: f64, side: usize| &set["tiles"][tile as usize]["edges"][side];
    for (axis, side) in (0..grid.ndim()).rev().zip([0, 2, 4]) {
        for line in grid.lanes(Axis(axis)) {
            for at in 0..line.len() - usize::from(!periodic) {
                let (first, second) = (line[at], line[(at + 1) % line.len()]);
                assert!(!label(first, side).is_null());
                assert_eq!(label(first, side + 1), label(second, side));
            }
        }
    }
}

#[test]
fn every_two_neighbours_fit() {
    let sandbox = Sandbox::with("set.json", ISLANDS.as_bytes());
    for (flag, periodic) in [("", false), ("--periodic", true)] {
        let report = sandbox.report(&format!("wfc set.json -o out.npy --size 13x9 {flag}"));
        assert_eq!(report, json!({ "device": "cpu", "shape": [9, 13] }));
        let (code, grid) = sandbox.load_array("out.npy");
        assert_eq!((&*code, grid.shape()), ("u2", &[9, 13][..]));
        assert_fits(&grid, &serde_json::from_str(ISLANDS).unwrap(), periodic);
    }
}

#[test]
fn a_depth_is_the_first_axis() {
    let tile = |bits: u32| json!({ "edges": ([0, 1, 2, 3, 4, 5].map(|side| bits >> side & 1)) });
    let set = json!({ "tiles": (0..64).map(tile).collect::<Vec<_>>() });
    let sandbox = Sandbox::with("set.json", set.to_string().as_bytes());
    let (_, grid) = sandbox.result("wfc set.json --size 5x4x3");
    assert_eq!(grid.shape(), [3, 4, 5]);
    assert_fits(&grid, &set, false);
    sandbox.assert_wrong_usage("wfc set.json --size 5x4x3 -o out.png", &["out.png", ".npy"]);
}

#[test]
fn a_count_takes_consecutive_seeds() {
    let sandbox = Sandbox::with("set.json", ISLANDS.as_bytes());
    let (_, maps) = sandbox.result("wfc set.json --size 6x5 --seed -1 --count 3");
    assert_eq!(maps.shape(), [3, 5, 6]);
    for (map, seed) in maps.outer_iter().zip(-1..) {
        assert_eq!(map, sandbox.result(&format!("wfc set.json --size 6x5 --seed {seed}")).1);
    }
    assert_ne!(maps.slice(s![0, .., ..]), maps.slice(s![1, .., ..]));
    assert_eq!(sandbox.result("wfc set.json --size 6x5 --count 1").1.shape(), [1, 5, 6]);
}

#[test]
fn numbered_pictures_show_their_maps() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("art")).unwrap();
    sandbox.write("art/set.json", CHEQUERS);
    let both = noise((4, 3, 3), 255);
    for (name, rows) in [("art/a.png", 0..2), ("art/b.png", 2..4)] {
        sandbox.write(name, &png(&both.slice(s![rows, .., ..]).to_owned(), 8, None, None));
    }
    let command = "wfc art/set.json --size 3x2 --count 4";
    sandbox.report(&format!("{command} -o map.v1.png"));
    for (number, grid) in sandbox.result(command).1.outer_iter().enumerate() {
        let want = Array3::from_shape_fn((4, 9, 3), |(y, x, channel)| {
            f64::from(both[[grid[[y / 2, x / 3]] as usize * 2 + y % 2, x % 3, channel]])
        });
        assert_eq!(sandbox.load_picture(&format!("map.v1-{number}.png")).1, want.into_dyn());
    }
    assert!(!sandbox.path("map.v1.png").exists());
}

#[test]
fn a_picture_has_what_any_of_its_tiles_needs() {
    let dot = |pixel: &[u16], bits| {
        png(&Array3::from_shape_vec((1, 1, pixel.len()), pixel.to_vec()).unwrap(), bits, None, None)
    };
    let sandbox = Sandbox::with("set.json", CHEQUERS);
    sandbox.write("a.png", &dot(&[1], 8));
    for (other, code, want) in [
        (dot(&[9, 255], 8), "u1", &[1, 9][..]),
        (dot(&[9, 7], 8), "u1", &[1, 255, 9, 7]),
        (dot(&[300, 2, 3], 16), "u2", &[257, 257, 257, 300, 2, 3]),
    ] {
        sandbox.write("b.png", &other);
        sandbox.report("wfc set.json --size 2x1 -o out.png");
        let (found_code, picture) = sandbox.load_picture("out.png");
        let mut found: Vec<_> = picture.iter().map(|&level| level as u16).collect();
        if found[0] != want[0] {
            found.rotate_left(want.len() / 2);
        }
        assert_eq!((&*found_code, &*found), (code, want));
    }
}

#[test]
fn a_picture_that_does_not_suit_is_named() {
    let command = "wfc set.json --size 2x2 --count 2 -o out.png";
    let sandbox = Sandbox::with("set.json", CHEQUERS);
    sandbox.write("a.png", &png(&noise((2, 2, 1), 9), 8, None, None));
    sandbox.assert_refuses(command, &["set.json", "tile 1", "b.png", "cannot open"]);
    sandbox.write("b.png", &png(&noise((2, 3, 1), 9), 8, None, None));
    sandbox.assert_refuses(command, &["tile 1", "b.png", "3x2", "tile 0", "2x2"]);
    sandbox.write("b.png", &npy_of("<f4", "(2, 2)", &[0.5; 4]));
    sandbox.assert_refuses(command, &["b.png", "floats"]);
    sandbox.write("set.json", br#"{"tiles": [{"name": "bare", "edges": [0, 0, 0, 0]}]}"#);
    sandbox.assert_refuses(command, &["'bare'", "no image"]);
}

#[test]
fn no_map_is_a_failure_that_says_why() {
    let sandbox = Sandbox::with("set.json", CHEQUERS);
    sandbox.write("old.npy", b"precious");
    for (flags, words) in [
        ("--size 3x3 --periodic", "any seed"),
        ("--size 3x3 --periodic --budget 0 --seed 5 --count 3", "seed 5 and 2 more"),
        ("--size 2x2x2", "depth"),
        ("--size 9999999999x9999999999", "9999999999"),
    ] {
        sandbox.assert_refuses(&format!("wfc set.json -o old.npy {flags}"), &["set.json", words]);
    }
    for flags in ["--size 4", "--size 4x0", "--size 1x1x1x1", "--size 2x2 --count 0"] {
        sandbox.assert_wrong_usage(&format!("wfc set.json -o old.npy {flags}"), &["invalid value"]);
    }
}
