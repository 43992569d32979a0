//! Meshes, matrices and tile sets as exporters, editors and archives leave them.

use std::io::Write;

use flate2::write::GzEncoder;
use warpline::ndarray::array;

use crate::files::{encode, npy_of};
use crate::matmul::matrix_seen_in;
use crate::ply::POINT;
use crate::support::{Sandbox, assert_mentions};
use crate::tile_sets::PIPES;

const MATRIX: &str = "%%MatrixMarket matrix coordinate real general\n% café\n2 2 1\n1 2 5\n";

fn twisted(extension: &str, file: &[u8]) -> (Vec<u8>, String) {
    let sandbox = Sandbox::with("in", file);
    let run = sandbox.run(&format!("twist in -o out.{extension} --angle 1"));
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    (sandbox.read(format!("out.{extension}")), run.stderr)
}

fn twisted_text(extension: &str, text: &str) -> String {
    String::from_utf8(twisted(extension, text.as_bytes()).0).unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf_16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn nan_and_infinity_are_read_as_windows_prints_them() {
    for (word, plain) in [
        ("-nan(ind)", "nan"),
        ("nan(snan)", "nan"),
        ("-NAN(IND)", "nan"),
        ("1.#QNAN0", "nan"),
        ("-1.#IND00e+000", "nan"),
        ("1.#INF", "inf"),
        ("-1.#INF00", "-inf"),
    ] {
        let obj = "v 1 1 0\nv 0 0 @ # far\nvn @ @ @\nf 1//1 1//1 1//1\n";
        let ply = format!("ply\nformat ascii 1.0\n{POINT}end_header\n1 0 @\n");
        for (extension, text) in [("obj", obj), ("ply", &ply)] {
            let [got, want] =
                [word, plain].map(|it| twisted_text(extension, &text.replace('@', it)));
            assert_eq!(got.replace(word, plain), want);
        }
        let matrix = format!("%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 {word}\n");
        let got = matrix_seen_in(matrix.as_bytes(), 1)[[0, 0]];
        assert_eq!(got.to_string().to_lowercase(), plain);
    }
    assert_eq!(twisted_text("obj", "v 2 0 1.#Inner\n"), "v 2 0 1.#Inner\n");
}

#[test]
fn faces_may_name_normals_where_there_are_none() {
    let (vertex, faces) = ("v 1 1 0\n", "f 1//1 1//2 1//3\nf 1/1/-1 1/1/0 1/1/7\n");
    assert_eq!(
        twisted_text("obj", &format!("{vertex}{faces}")),
        twisted_text("obj", vertex) + faces
    );
}

#[test]
fn ply_lines_and_types_that_are_not_needed_are_copied() {
    let head = format!(
        "ply\nformat ascii 1.0\nMade with a modeller\n{POINT}property string tag\n\
         element face 1\nproperty list uchar index corners\nend_header\n"
    );
    let after = twisted_text("ply", &format!("{head}1 1 0 tip\n2 0 0\n"));
    assert_eq!(after, format!("{head}0.5403023 1 0.84147096 tip\n2 0 0\n"));

    let file = |position: [f64; 3]| {
        let head = format!(
            "ply\nformat binary_big_endian 1.0\nTextureFile a.png\n{POINT}property bool seen\n\
             property half mass\nproperty uint8_t red\nelement label 1\nproperty text t\nend_header\n"
        );
        [head.as_bytes(), &encode(">f4", position), b"1234anything"].concat()
    };
    let (after, notes) = twisted("ply", &file([1.0, 1.0, 0.0]));
    assert_eq!(after, file([1_f64.cos(), 1.0, 1_f64.sin()]));
    assert_mentions(&notes, &["'label'", "unchecked"]);
}

#[test]
fn a_ply_line_that_hides_where_the_vertices_lie_is_named() {
    for (line, word) in [("proprety float w", "'proprety'"), ("property real w", "'real'")] {
        let file = format!("ply\nformat binary_big_endian 1.0\n{POINT}{line}\nend_header\n");
        Sandbox::with("in", (file + "xxxxyyyyzzzzwwww").as_bytes())
            .assert_refuses("twist in -o out.ply --angle 1", &["line 7", word]);
    }
}

#[test]
fn a_matrix_may_be_gzipped_or_in_another_encoding() {
    let (head, tail) = MATRIX.as_bytes().split_at(30);
    for file in [
        gzip(MATRIX.as_bytes()),
        [gzip(head), gzip(tail)].concat(),
        MATRIX.chars().map(|letter| letter as u8).collect(),
        utf_16(MATRIX, u16::to_le_bytes),
        gzip(&utf_16(MATRIX, u16::to_be_bytes)),
    ] {
        assert_eq!(matrix_seen_in(&file, 2), array![[0.0, 5.0], [0.0, 0.0]]);
    }
}

#[test]
fn an_archive_that_cannot_be_unpacked_says_why() {
    let whole = gzip(MATRIX.as_bytes());
    let mut damaged = whole.clone();
    damaged[whole.len() - 5] ^= 1;
    for (file, cause) in [
        (&whole[..whole.len() / 2], "truncated"),
        (&whole[..whole.len() - 1], "truncated"),
        (&damaged, "checksum"),
        (b"BZh91AY&SY....", "bzip2"),
        (b"\xFD7zXZ\0....", "xz"),
        (b"\x28\xB5\x2F\xFD....", "Zstandard"),
    ] {
        let sandbox = Sandbox::with("a.mtx", file);
        sandbox.write("b.npy", &npy_of("<f8", "(2,)", &[1.0, 2.0]));
        sandbox.assert_refuses("matmul a.mtx b.npy -o out.npy", &["a.mtx", cause]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_gzip_larger_than_memory_is_an_error() {
    let sandbox = Sandbox::with("in", &gzip(&vec![b' '; 1 << 20]).repeat(500));
    let mut command = sandbox.command_after("ulimit -d 200000", "matmul in in -o out.npy");
    assert_mentions(&sandbox.failure(1, &mut command), &["not enough memory"]);
}

#[test]
fn a_tile_set_may_be_in_utf_16() {
    let json = r#"{"tiles": [{"edges": ["é", "è", 0, 0]}, {"edges": ["è", "\u00e9", 0, 0]}]}"#;
    let xml = format!("<?xml version='1.0' encoding='UTF-16'?>{}", PIPES.replace("blank", "pré"));
    let maps = |file: &[u8]| Sandbox::with("set", file).result("wfc set --size 7x6 --count 4");
    for text in [json, &xml] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(maps(&utf_16(text, order)), maps(text.as_bytes()));
        }
    }
}
