//! Valid files with seeded damage give a result or a one-line failure, and never a crash.

use std::ops::Range;

use fastrand::Rng;

use crate::files::{Tiff, encode, npy_of};
use crate::npz::{Packing, csr, npz};
use crate::support::{Run, Sandbox, assert_mentions, noise};
use crate::tagged::Field::Text;
use crate::tagged::{DESCRIPTION, NO_DATA, pages_of, stack};
use crate::{obj, ply, stl, tile_sets, wfc};

const ROUNDS: usize = 40;
const ODD_NUMBERS: [&str; 8] =
    ["", "0", "-1", "7", "4294967296", "18446744073709551615", "1e308", "nan"];

fn mutated(file: &[u8], random: &mut Rng) -> Vec<u8> {
    let at = random.usize(..file.len());
    let stretch = at..file.len().min(at + random.usize(1..20));
    let (part, with): (Range<usize>, &[u8]) = match random.u8(..6) {
        0 => (at..file.len(), &[]),
        1 => (stretch, &[]),
        2 => (at..at, &file[stretch]),
        3 => (at..at + 1, &[random.u8(..)]),
        _ => {
            let start = at + file[at..].iter().position(u8::is_ascii_digit).unwrap_or(0);
            let digits = file[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            (start..start + digits, random.choice(ODD_NUMBERS).unwrap().as_bytes())
        }
    };
    [&file[..part.start], with, &file[part.end..]].concat()
}

/// `damaged` makes each round's `bad.input` from the `whole` one.
#[track_caller]
fn assert_survives_with(arguments: &str, whole: &[u8], damaged: impl Fn(&mut Rng) -> Vec<u8>) {
    let sandbox = Sandbox::with("bad.input", whole);
    sandbox.write("b.npy", &npy_of("<f8", "(2,)", &[1.0, 2.0]));
    sandbox.report(arguments);
    let mut refusals = 0;
    for seed in 0..ROUNDS as u64 {
        let file = damaged(&mut Rng::with_seed(seed));
        sandbox.write("bad.input", &file);
        let Run { status, stderr, .. } = sandbox.run(arguments);
        if status != Some(0) {
            let found = (status, stderr.lines().count());
            assert_eq!(found, (Some(1), 1), "{stderr}from {}", file.escape_ascii());
            assert_mentions(&stderr, &["bad.input"]);
            refusals += 1;
        }
    }
    assert!(refusals > 0, "no damage was noticed");
}

#[track_caller]
fn assert_survives(arguments: &str, whole: &[u8]) {
    assert_survives_with(arguments, whole, |random| mutated(whole, random));
}

#[test]
fn images() {
    let tiff = Tiff { bits: 4, photometric: 2, planar: true, ..Tiff::default() };
    let marks = [(DESCRIPTION, Text("ImageJ=1\nimages=2\nslices=2\n")), (NO_DATA, Text("7"))];
    let stack = stack("i2", &pages_of([2, 2, 3, 1]), &marks);
    assert_survives("rotate bad.input --degrees 9 --expand -o out.tif", &stack);
    for file in [
        &npy_of(">i2", "(2, 1, 3)", &[1.0; 6])[..],
        &tiff.encode(&noise((7, 3, 5), 15)),
        b"P3 2 1 1000\n1 2 3 4 5 6\n",
        b"P7\nWIDTH 2\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nENDHDR\nabcd",
    ] {
        assert_survives("gradients bad.input", file);
    }
}

#[test]
fn matrices() {
    const PRODUCT: &str = "matmul bad.input b.npy -o out.npy";
    for body in ["coordinate real symmetric\n2 2 2\n1 1 5\n2 1 .5", "array real general\n1 2\n3\n4"]
    {
        assert_survives(PRODUCT, format!("%%MatrixMarket matrix {body}\n").as_bytes());
    }
    let arrays = csr("<i4", &[0.0, 2.0, 3.0], &[1.0, 0.0, 1.0], [2.0, 2.0]);
    let whole = npz(&arrays, Packing::Deflated);
    assert_survives(PRODUCT, &whole);
    // Damage that is done before packing gets past the checksums.
    assert_survives_with(PRODUCT, &whole, |random| {
        let mut arrays = arrays.clone();
        let array = arrays.values_mut().nth(random.usize(..5)).unwrap();
        *array = mutated(array, random);
        npz(&arrays, Packing::Stored)
    });
}

#[test]
fn meshes() {
    assert_survives("twist bad.input --angle 1 -o out.obj", obj::MESH.as_bytes());
    assert_survives("twist bad.input --angle 1 -o out.stl", stl::TEXT.as_bytes());
    let faces = "element face 1\nproperty list uchar uchar vertex_indices\n";
    let binary = [encode("<f4", [1.0, 2.0, 3.0]), vec![2, 0, 0]].concat();
    for (encoding, body) in [("ascii", &b"1 2 3\n2 0 0\n"[..]), ("binary_little_endian", &binary)] {
        let header = format!("ply\nformat {encoding} 1.0\n{}{faces}end_header\n", ply::POINT);
        assert_survives(
            "twist bad.input --angle 1 -o out.ply",
            &[header.as_bytes(), body].concat(),
        );
    }
}

#[test]
fn sets_of_tiles() {
    for set in [wfc::ISLANDS, tile_sets::PIPES] {
        assert_survives("wfc bad.input --size 3x2 -o out.npy", set.as_bytes());
    }
}
