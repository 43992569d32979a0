//! SciPy's .npz files.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use warpline::ndarray::{Array2, array};

use crate::files::{encode, npy, npy_of, raw_npy};
use crate::matmul::matrix_seen_in;
use crate::support::Sandbox;

/// Each array's name and .npy file.
type Arrays = BTreeMap<&'static str, Vec<u8>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    Stored,
    Deflated,
    /// Deflated, with a directory that claims this size for every array.
    Claiming(u64),
}

/// An archive whose sizes are all in zip64 fields, as those of a large one are.
pub fn npz(arrays: &Arrays, packing: Packing) -> Vec<u8> {
    let fields = |fields: &[(u64, usize)]| -> Vec<u8> {
        fields
            .iter()
            .flat_map(|&(value, size)| value.to_le_bytes().into_iter().take(size))
            .collect()
    };
    let (mut file, mut directory) = (Vec::new(), Vec::new());
    for (name, content) in arrays {
        let mut deflater = DeflateEncoder::new(Vec::new(), Compression::fast());
        deflater.write_all(content).unwrap();
        let (method, packed, size) = match packing {
            Packing::Stored => (0, content.clone(), content.len() as u64),
            Packing::Deflated => (8, deflater.finish().unwrap(), content.len() as u64),
            Packing::Claiming(size) => (8, deflater.finish().unwrap(), size),
        };
        let mut checksum = Crc::new();
        checksum.update(content);
        let name = format!("{name}.npy").into_bytes();
        let zip64 = fields(&[(1, 2), (16, 2), (size, 8), (packed.len() as u64, 8)]);
        let common = [
            fields(&[(45, 2), (0, 2), (method, 2), (0, 4), (checksum.sum().into(), 4)]),
            fields(&[(u64::MAX, 8), (name.len() as u64, 2), (zip64.len() as u64, 2)]),
        ]
        .concat();
        let place = fields(&[(0, 6), (0, 4), (file.len() as u64, 4)]);
        directory.extend([&b"PK\x01\x02\x2D\0"[..], &common, &place, &name, &zip64].concat());
        file.extend([&b"PK\x03\x04"[..], &common, &name, &zip64, &packed].concat());
    }
    let (count, size, start) = (arrays.len() as u64, directory.len() as u64, file.len() as u64);
    let end = fields(&[(0, 4), (count, 2), (count, 2), (size, 4), (start, 4), (0, 2)]);
    [&file[..], &directory, b"PK\x05\x06", &end].concat()
}

fn vector(descr: &str, values: &[f64]) -> Vec<u8> {
    npy_of(descr, &format!("({},)", values.len()), values)
}

fn format(name: &str) -> Vec<u8> {
    npy("|S3", "()", name.as_bytes())
}

/// A matrix whose values are 1, 2, 3 and so on.
pub fn csr(index_type: &str, starts: &[f64], indices: &[f64], shape: [f64; 2]) -> Arrays {
    let values: Vec<_> = (1..=indices.len()).map(|value| value as f64).collect();
    Arrays::from([
        ("format", format("csr")),
        ("shape", vector("<i8", &shape)),
        ("data", vector("<f8", &values)),
        ("indptr", vector(index_type, starts)),
        ("indices", vector(index_type, indices)),
    ])
}

/// [`sample_matrix`], with an unsorted row, an empty one and a repeat.
fn sample(changes: impl IntoIterator<Item = (&'static str, Vec<u8>)>) -> Arrays {
    let mut arrays = csr("<i4", &[0.0, 2.0, 2.0, 4.0], &[1.0, 0.0, 1.0, 1.0], [3.0, 2.0]);
    arrays.extend(changes);
    arrays
}

fn sample_matrix() -> Array2<f64> {
    array![[2.0, 1.0], [0.0, 0.0], [0.0, 7.0]]
}

#[track_caller]
fn assert_refused(file: &[u8], words: &[&str]) {
    let sandbox = Sandbox::with("bad.npz", file);
    sandbox.write("b.npy", &vector("<f8", &[1.0; 2]));
    sandbox.assert_refuses("matmul bad.npz b.npy -o b.npy", &[&["bad.npz: "], words].concat());
}

#[test]
fn every_layout_gives_the_same_matrix() {
    let (rows, columns) = ([0.0, 0.0, 2.0, 2.0], [1.0, 0.0, 1.0, 1.0]);
    for descr in ["<i4", ">i4", "<i8", "<u2"] {
        let header = format!("{{'descr': '{descr}', 'fortran_order': True, 'shape': (2, 4)}}");
        let pairs = encode(descr, rows.into_iter().zip(columns).flat_map(<[_; 2]>::from));
        for arrays in [
            sample([("indices", vector(descr, &columns))]),
            sample([
                ("format", format("csc")),
                ("data", vector("<f8", &[2.0, 3.0, 1.0, 4.0])),
                ("indptr", vector(descr, &[0.0, 1.0, 4.0])),
                ("indices", vector(descr, &[0.0, 2.0, 0.0, 2.0])),
            ]),
            sample([
                ("format", npy("<U3", "()", b"c\0\0\0o\0\0\0o\0\0\0")),
                ("row", vector(descr, &rows)),
                ("col", vector(descr, &columns)),
            ]),
            sample([
                ("format", format("coo")),
                ("coords", npy_of(descr, "(2, 4)", &[rows, columns].concat())),
            ]),
            sample([("format", format("coo")), ("coords", raw_npy(1, &header, &pairs))]),
        ] {
            for packing in [Packing::Stored, Packing::Deflated] {
                assert_eq!(matrix_seen_in(&npz(&arrays, packing), 2), sample_matrix());
            }
        }
    }
}

#[test]
fn values_have_any_real_type() {
    for descr in ["|i1", ">u2", "<i8", "<f2", ">f4"] {
        let arrays = sample([("data", vector(descr, &[1.0, 2.0, 3.0, 4.0]))]);
        assert_eq!(matrix_seen_in(&npz(&arrays, Packing::Stored), 2), sample_matrix(), "{descr}");
    }
}

#[test]
fn a_bad_index_is_named_with_its_place() {
    for index in [5_i64, -1, (1 << 32) + 1] {
        let (value, indices) = (index.to_string(), vector("<i8", &[0.0, 0.0, 0.0, index as f64]));
        let by_row = sample([("indices", indices.clone())]);
        assert_refused(&npz(&by_row, Packing::Stored), &["row 2", &value]);
        let by_column = sample([
            ("format", format("csc")),
            ("indptr", vector("<i8", &[0.0, 1.0, 4.0])),
            ("indices", indices.clone()),
        ]);
        assert_refused(&npz(&by_column, Packing::Stored), &["column 1", &value]);
        let listed = sample([
            ("format", format("coo")),
            ("row", vector("<i8", &[2.0; 4])),
            ("col", indices),
        ]);
        assert_refused(&npz(&listed, Packing::Stored), &["row 2", &value]);
    }
}

#[test]
fn arrays_that_make_no_matrix_are_refused() {
    let csc = |starts| sample([("format", format("csc")), ("indptr", vector("<i4", starts))]);
    for (arrays, cause) in [
        (sample([("format", format("bsr"))]), "'bsr'"),
        (Arrays::from([("format", format("dia"))]), "'dia'"),
        (Arrays::from([("arr_0", vector("<f8", &[1.0]))]), "save_npz"),
        (Arrays::from([("arr_0", vector("<f8", &[1.0]))]), r#"has ["arr_0.npy"]"#),
        (sample([("shape", vector("<i8", &[3.0, 2.0, 1.0]))]), "2 axes"),
        (sample([("shape", vector("<i8", &[-3.0, 2.0]))]), "-3"),
        (sample([("data", npy("<c8", "(4,)", &[0; 32]))]), "complex"),
        (sample([("data", npy("<f8", "(4000000000,)", &[0; 32]))]), "truncated"),
        (sample([("data", vector("<f8", &[1.0; 3]))]), "3"),
        (sample([("indices", vector("<f8", &[0.5; 4]))]), "floats"),
        (sample([("indices", npy("<u8", "(4,)", &[0xFF; 32]))]), "18446744073709551615"),
        (csc(&[0.0, 4.0]), "2 columns"),
        (csc(&[0.0, 1.0, 3.0]), "4 entries"),
        (csc(&[0.0, 9.0, 4.0]), "column 0 at 9"),
    ] {
        assert_refused(&npz(&arrays, Packing::Deflated), &[cause]);
    }
}

#[test]
fn damaged_archives_are_refused() {
    let mut file = npz(&sample([]), Packing::Stored);
    assert_refused(&file[..file.len() / 2], &["truncated"]);
    assert_refused(&npz(&sample([]), Packing::Claiming(4_000_000_000)), &["too few"]);

    let value = file.windows(8).position(|bytes| bytes == 3.0_f64.to_le_bytes()).unwrap();
    file[value] ^= 1;
    assert_refused(&file, &["'data'", "checksum"]);
}
