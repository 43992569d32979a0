//! `warpline twist` on STL, in binary and in text.

use std::f64::consts::FRAC_PI_2;

use crate::files::{encode, npy_of};
use crate::support::{Sandbox, assert_mentions};

pub const TEXT: &str = "solid facet of a vertex\n  facet normal 0 0 1\n    outer loop\n      \
    vertex 2 1.00 0\n      vertex 0 1 0\n      vertex 0 0 0\n    endloop\n  endfacet\nendsolid part\n";
const BEFORE: [f64; 12] = [0.0, 0.0, 1.0, 2.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0];
/// After a quarter turn for each unit of height.
const AFTER: [f64; 12] = [-1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0];
const REFUSED: &str = "twist in.stl --angle 1 -o in.stl";

fn binary(title: &str, stated: u32, facets: usize) -> Vec<u8> {
    let facet = [encode("<f4", BEFORE), vec![7, 0x80]].concat();
    [format!("{title:80}").as_bytes(), &stated.to_le_bytes(), &facet.repeat(facets)].concat()
}

#[track_caller]
fn twisted(file: &[u8], facets: usize) -> Vec<u8> {
    let sandbox = Sandbox::with("in", file);
    let report = sandbox.report(&format!("twist in --angle {FRAC_PI_2} -o out.STL"));
    assert_eq!(report["vertices"], 3 * facets);
    sandbox.read("out.STL")
}

#[track_caller]
fn assert_near(found: &[f64], want: &[f64]) {
    assert_eq!(found.len(), want.len());
    assert!(found.iter().zip(want).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
}

fn numbers_and_words(text: &[u8]) -> (Vec<f64>, Vec<&str>) {
    let words = || str::from_utf8(text).unwrap().split([' ', '\t', '\r', '\n']);
    let numbers = words().filter_map(|word| word.parse().ok());
    (numbers.collect(), words().filter(|word| word.parse::<f64>().is_err()).collect())
}

#[test]
fn a_binary_file_keeps_its_title_and_colours_and_gets_new_normals() {
    for (title, stated, tail) in
        [("solid part", 2, ""), ("v 1 2 3", 2, ""), ("solid", 0, ""), ("COLOR=", 2, "a signature")]
    {
        let file = [&binary(title, stated, 2), tail.as_bytes()].concat();
        let out = twisted(&file, 2);
        assert_eq!((&out[..84], &out[184..]), (&file[..84], tail.as_bytes()));
        for facet in out[84..184].chunks(50) {
            let floats = facet.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it).into());
            assert_near(&Vec::from_iter(floats), &AFTER);
            assert_eq!(facet[48..], [7, 0x80]);
        }
    }
    assert_eq!(twisted(&binary("empty", 0, 0), 0), binary("empty", 0, 0));
}

#[test]
fn text_changes_only_in_its_numbers_however_it_was_saved() {
    for (text, solids) in [
        (TEXT.to_owned(), 1),
        (format!("\u{FEFF}\r\n{}", TEXT.replace('\n', "\r\n")), 1),
        (TEXT.replace('\n', "\r").replace(' ', "\t"), 1),
        (TEXT.to_uppercase().trim_end().to_owned(), 1),
        (TEXT.replace('\n', " "), 1),
        (TEXT.replace("end", "end "), 1),
        (TEXT.replace("normal 0 0 1", "normal -nan(ind) 1.#QNAN 0"), 1),
        (format!("{TEXT}\u{FEFF}{TEXT}"), 2),
    ] {
        let out = twisted(text.as_bytes(), solids);
        let (numbers, words) = numbers_and_words(&out);
        assert_near(&numbers, &AFTER.repeat(solids));
        let clean = text.replace("-nan(ind) 1.#QNAN", "0 0");
        assert_eq!(words, numbers_and_words(clean.as_bytes()).1);
        assert!(words.len() > 9 && String::from_utf8_lossy(&out).contains("1.00"));
    }
}

#[test]
fn each_corner_has_a_weight_and_a_flat_facet_has_no_normal() {
    let sandbox = Sandbox::with("in.stl", TEXT.replace("vertex 0 0 0", "vertex 4 1 0").as_bytes());
    sandbox.write("w.npy", &npy_of("<f8", "(3,)", &[0.0, 1.0, 2.0]));
    sandbox.report(&format!("twist in.stl --angle {} --weights w.npy -o in.stl", 2.0 * FRAC_PI_2));
    let numbers = numbers_and_words(&sandbox.read("in.stl")).0;
    assert_near(&numbers[3..], &[2.0, 1.0, 0.0, 0.0, 1.0, 0.0, 4.0, 1.0, 0.0]);

    let line = twisted(TEXT.replace("vertex 2 1.00", "vertex 0 2").as_bytes(), 1);
    assert_near(&numbers_and_words(&line).0[..3], &[0.0; 3]);
}

#[test]
fn a_file_that_is_cut_or_damaged_is_refused() {
    let sandbox = Sandbox::new();
    let cuts = (8..TEXT.len() - "solid part\n".len()).step_by(9);
    let cut_text = cuts.map(|length| (TEXT[..length].into(), "truncated"));
    for (file, cause) in cut_text.chain([
        (binary("solid", 2, 2)[..150].to_vec(), "1 of 2 facets"),
        (binary("hollow", u32::MAX, 1), "truncated"),
        (binary("short", 1, 2), "counts 1 facets, but it holds 2"),
        (TEXT.replace("2 1.00", "2 1,00").into(), "line 4: '1,00' is not a number"),
        (TEXT.replace("vertex 0 1 0", "").into(), "2 corners"),
        (TEXT.replace("endloop", "vertex 1 1 1").into(), "more than three"),
        (TEXT.replace("vertex 0 1 0", "vertex 0 1 0 9").into(), "'9' is not a word"),
    ]) {
        sandbox.write("in.stl", &file);
        sandbox.assert_refuses(REFUSED, &["in.stl", cause]);
    }
}

#[test]
fn gltf_is_refused_by_name() {
    for file in [&b"glTF\x02\0\0\0\x0C\0\0\0"[..], br#" {"asset": {"version": "2.0"}}"#] {
        let sandbox = Sandbox::with("in.stl", file);
        sandbox.assert_refuses(REFUSED, &["in.stl", "glTF"]);
        let mut command = sandbox.command("twist in.stl --angle 1 -o out.GLB");
        assert_mentions(&sandbox.failure(2, &mut command), &["glTF"]);
    }
}
