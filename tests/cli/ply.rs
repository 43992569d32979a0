//! Twisting PLY files.

use warpline::ndarray::aview2;

use crate::files::{encode, npy_of};
use crate::support::{Sandbox, assert_close, assert_mentions};
use crate::twist::{turned, twisted};

/// Each is a position and a normal.
const VERTICES: [[[f64; 3]; 2]; 2] =
    [[[1.0, 2.0, 3.0], [0.0, 0.0, 1.0]], [[-0.5, 1.5, 0.25], [1.0, 0.0, 0.0]]];
pub const POINT: &str = "element vertex 1\nproperty float x\nproperty float y\nproperty float z\n";

fn twisted_vertices(rates: [f64; 2]) -> [[[f64; 3]; 2]; 2] {
    [0, 1].map(|at| {
        let [position, normal] = VERTICES[at];
        [twisted(position, rates[at]), turned(normal, position, rates[at])]
    })
}

/// Faces come first, a vertex has a list, and the first byte of the data is a line feed.
fn header(encoding: &str, real: &str) -> String {
    let reals = ["x", "y", "z", "nx", "ny", "nz"].map(|name| format!("property {real} {name}\n"));
    format!(
        "ply\nformat {encoding} 1.0\ncomment end_header\nelement face 1\nproperty uchar red\n\
         property list ushort int vertex_indices\nelement vertex 2\n\
         property list uint8 int16 tags\n{}end_header\n",
        reals.concat()
    )
}

#[test]
fn binary_files_change_only_in_their_vertices() {
    for (encoding, order) in [("binary_little_endian", '<'), ("binary_big_endian", '>')] {
        for (real, code, line_ending, tolerance) in [
            ("float", "f4", "\n", 1e-6),
            ("float32", "f4", "\r", 1e-6),
            ("double", "f8", "\r\n", 1e-12),
        ] {
            let numbers =
                |code: &str, values: &[f64]| encode(&format!("{order}{code}"), values.to_vec());
            let mut file = header(encoding, real).replace('\n', line_ending).into_bytes();
            file.extend(
                [vec![b'\n'], numbers("u2", &[3.0]), numbers("i4", &[0.0, 1.0, 0.0])].concat(),
            );
            let mut places = Vec::new();
            for (tags, vertex) in VERTICES.iter().enumerate() {
                file.extend([vec![tags as u8], numbers("i2", &vec![-7.0; tags])].concat());
                let start = file.len();
                file.extend(numbers(code, vertex.as_flattened()));
                places.push(start..file.len());
            }

            let sandbox = Sandbox::with("in.ply", &file);
            assert_eq!(sandbox.report("twist in.ply -o out.ply --angle 0.9")["vertices"], 2);
            let mut after = sandbox.read("out.ply");
            for (place, want) in places.into_iter().zip(twisted_vertices([0.9; 2])) {
                let got =
                    after[place.clone()].chunks(place.len() / 6).map(|bytes| decode(order, bytes));
                let got: Vec<_> = got.collect();
                assert_close(
                    &aview2(got.as_chunks::<3>().0).to_owned(),
                    &aview2(&want).to_owned(),
                    tolerance,
                );
                after[place.clone()].copy_from_slice(&file[place]);
            }
            assert_eq!(after, file);
        }
    }
}

fn decode(order: char, bytes: &[u8]) -> f64 {
    let mut bytes = bytes.to_vec();
    if order == '>' {
        bytes.reverse();
    }
    match bytes.len() {
        4 => f32::from_le_bytes(bytes.try_into().unwrap()).into(),
        _ => f64::from_le_bytes(bytes.try_into().unwrap()),
    }
}

#[test]
fn text_keeps_all_but_the_numbers_that_change() {
    let fixed =
        format!("\u{FEFF}{}10 3 0 1 0\n\n0\t1.0 2.0  3.0 0 0 1.\n1 -7 ", header("ascii", "double"));
    let fixed = fixed.replace('\n', "\r\n");
    let sandbox = Sandbox::with("in.ply", format!("{fixed}-.5 1.50 .25 1 0 0").as_bytes());
    sandbox.write("w.npy", &npy_of("|u1", "(2,)", &[0.0, 2.0]));
    sandbox.report("twist in.ply -o in.ply --angle 0.9 --weights w.npy");

    let after = String::from_utf8(sandbox.read("in.ply")).unwrap();
    let words: Vec<_> = after.strip_prefix(&fixed).unwrap().split(' ').collect();
    assert_eq!(words[1], "1.50");
    let got: Vec<f64> = words.iter().map(|word| word.parse().unwrap()).collect();
    let want = twisted_vertices([0.0, 1.8])[1];
    assert_close(&aview2(got.as_chunks::<3>().0).to_owned(), &aview2(&want).to_owned(), 1e-12);
}

#[test]
fn floats_are_written_with_the_digits_of_a_float() {
    let head = format!("ply\nformat ascii 1.0\n{POINT}end_header\n");
    let sandbox = Sandbox::with("in.ply", format!("{head}1 1 0\n").as_bytes());
    sandbox.report("twist in.ply -o in.ply --angle 1");
    assert_eq!(sandbox.read("in.ply"), format!("{head}0.5403023 1 0.84147096\n").as_bytes());
}

#[test]
fn what_cannot_be_turned_is_left_with_a_note() {
    let file = format!(
        "ply\nformat ascii 1.0\n{POINT}element face 1\nproperty float nx\nend_header\n1 1 0\n1\n2 2 2\n"
    );
    let sandbox = Sandbox::with("in.ply", file.as_bytes());
    let run = sandbox.run("twist in.ply -o out.ply --angle 1");
    assert_mentions(&run.stderr, &["normals of 'face'", "6 bytes"]);
    assert!(sandbox.read("out.ply").ends_with(b"\n1\n2 2 2\n"));
}

#[test]
fn damaged_files_are_refused() {
    let faces = "element face 1\nproperty list char int corners\nend_header\n";
    let hollow = POINT.replace('1', "2000000000");
    for (rest, causes) in [
        (format!("ascii 1.0\n{POINT}"), ["truncated", "header"]),
        (format!("utf8 1.0\n{POINT}end_header\n"), ["line 2", "'utf8'"]),
        (format!("ascii 1.0\n{POINT}property real w\nend_header\n"), ["line 7", "'real'"]),
        (format!("ascii 1.0\n{POINT}end_header\n1 two 3\n"), ["line 8", "'two'"]),
        (format!("ascii 1.0\n{POINT}end_header\n1 2 3 4\n"), ["line 8", "do not match"]),
        (format!("ascii 1.0\n{POINT}property float nx\nend_header\n"), ["no property", "ny"]),
        (format!("ascii 1.0\n{}end_header\n", POINT.replace("float y", "int y")), ["y", "float"]),
        (format!("ascii 1.0\n{faces}0\n"), ["no vertex", "header"]),
        (format!("ascii 1.0\n{POINT}{faces}1 2 3\n-1 0\n"), ["line 11", "length -1"]),
        (format!("ascii 1.0\n{hollow}end_header\n1 2 3\n"), ["truncated", "2000000000"]),
        (format!("binary_big_endian 1.0\n{hollow}end_header\n"), ["truncated", "2000000000"]),
        (
            format!("binary_big_endian 1.0\n{POINT}{faces}0123456789ab\x02abcd"),
            ["truncated", "'face'"],
        ),
    ] {
        Sandbox::with("bad.ply", format!("ply\nformat {rest}").as_bytes()).assert_refuses(
            "twist bad.ply -o bad.ply --angle 1",
            &["bad.ply", causes[0], causes[1]],
        );
    }
}
