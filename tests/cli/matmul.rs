//! `warpline matmul`: its operands, its precision and its report.

use serde_json::json;
use warpline::ndarray::{Array2, array};

use crate::files::{complex_npy, encode, npy_of, raw_npy};
use crate::npz::{Packing, csr, npz};
use crate::support::{Sandbox, assert_mentions};

const A: &[u8] = b"%%MatrixMarket matrix coordinate real general\n3 2 3\n1 1 1\n1 2 2\n3 2 -3\n";

/// The matrix that the command finds in a sparse file of this many columns.
#[track_caller]
pub fn matrix_seen_in(file: &[u8], columns: usize) -> Array2<f64> {
    let sandbox = Sandbox::with("a", file);
    let identity = Array2::eye(columns);
    let shape = format!("({columns}, {columns})");
    sandbox.write("b", &npy_of("<f8", &shape, identity.as_slice().unwrap()));
    sandbox.report("matmul a b -o out.npy");
    sandbox.load("out.npy").1
}

#[test]
fn a_vector_gives_a_vector() {
    let sandbox = Sandbox::with("a.mtx", A);
    sandbox.write("b.npy", &npy_of("<f8", "(2,)", &[10.0, 1.0]));
    let report = sandbox.report("matmul a.mtx b.npy -o b.npy");
    assert_eq!(report, json!({ "device": "cpu", "shape": [3] }));
    assert_mentions(&String::from_utf8_lossy(&sandbox.read("b.npy")), &["'shape': (3,)"]);
    assert_eq!(sandbox.load("b.npy").1, array![[12.0], [0.0], [-3.0]]);
}

#[test]
fn b_may_be_in_fortran_order() {
    let sandbox = Sandbox::with("a.mtx", A);
    let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}";
    sandbox.write("b.npy", &raw_npy(1, header, &encode(">i2", [1.0, 3.0, 2.0, 4.0])));
    let run = sandbox.run("matmul a.mtx b.npy -o out.npy");
    assert_eq!(run.stdout, "out.npy: a product of shape [3, 2] on cpu\n");
    assert_eq!(sandbox.load("out.npy").1, array![[7.0, 10.0], [0.0, 0.0], [-9.0, -12.0]]);
}

#[test]
fn precision_is_single_only_if_both_are() {
    for (a, b, product) in
        [("<f4", ">f4", "f4"), ("<f4", "<f8", "f8"), ("<f8", "<f4", "f8"), ("|u1", "<f4", "f8")]
    {
        let mut arrays = csr("<i4", &[0.0, 1.0], &[0.0], [1.0, 1.0]);
        arrays.insert("data", npy_of(a, "(1,)", &[3.0]));
        let sandbox = Sandbox::with("a.npz", &npz(&arrays, Packing::Stored));
        sandbox.write("b.npy", &npy_of(b, "(1, 1)", &[0.5]));
        sandbox.report("matmul a.npz b.npy -o out.npy");
        assert_eq!(sandbox.load("out.npy"), (product.into(), array![[1.5]]));
    }
}

#[test]
fn a_may_be_dense() {
    let sandbox = Sandbox::with("a.mtx", b"%%MatrixMarket matrix array real general\n1 2\n1\n2\n");
    sandbox.write("b.npy", &npy_of("<f4", "(2, 2)", &[1.0, 2.0, 3.0, 4.0]));
    sandbox.report("matmul a.mtx b.npy -o out.npy");
    assert_eq!(sandbox.load("out.npy"), ("f8".into(), array![[7.0, 10.0]]));
    sandbox.report("matmul b.npy b.npy -o out.npy");
    assert_eq!(sandbox.load("out.npy"), ("f4".into(), array![[7.0, 10.0], [15.0, 22.0]]));
}

#[test]
fn a_dense_product_is_complex_if_either_is() {
    let hermitian = b"%%MatrixMarket matrix array complex hermitian\n2 2\n1 0\n2 3\n4 0\n";
    let sandbox = Sandbox::with("h.mtx", hermitian);
    sandbox.write("real.npy", &npy_of("<f4", "(2, 2)", &[1.0, 0.0, 0.0, 2.0]));
    sandbox.write("z.npy", &complex_npy(">c8", "(2,)", &[0.0, 1.0, 1.0, 0.0]));
    for (operands, product, parts) in [
        ("real.npy z.npy", "c8", &[0.0, 1.0, 2.0, 0.0][..]),
        ("h.mtx z.npy", "c16", &[2.0, -2.0, 1.0, 2.0]),
        ("h.mtx real.npy", "c16", &[1.0, 0.0, 4.0, -6.0, 2.0, 3.0, 8.0, 0.0]),
    ] {
        sandbox.report(&format!("matmul {operands} -o out.npy"));
        sandbox.assert_complex("out.npy", product, parts);
    }
}

#[test]
fn sides_of_zero_work() {
    let sandbox = Sandbox::with("a", b"%%MatrixMarket matrix coordinate real general\n2 0 0");
    sandbox.write("b", &npy_of("<f8", "(0, 3)", &[]));
    sandbox.report("matmul a b -o out.npy");
    assert_eq!(sandbox.load("out.npy").1, Array2::<f64>::zeros((2, 3)));
}

#[test]
fn operands_that_do_not_suit_are_refused() {
    let sandbox = Sandbox::with("a.mtx", A);
    sandbox.write("tall.npy", &npy_of("<f4", "(5, 1)", &[0.0; 5]));
    sandbox.write("cube.npy", &npy_of("<f4", "(2, 1, 1)", &[0.0; 2]));
    sandbox.write("dense.mtx", b"%%MatrixMarket matrix array real general\n1 3\n1\n2\n3\n");
    sandbox.write("b.npz", &npz(&csr("<i4", &[0.0; 3], &[], [2.0, 2.0]), Packing::Stored));
    sandbox.write("complex.npy", &complex_npy("<c16", "(2,)", &[0.0; 4]));
    sandbox.write("complex.mtx", b"%%MatrixMarket matrix coordinate complex general\n3 3 0\n");
    sandbox.write("table.csv", b"1,2\n3,4\n");
    for (operands, words) in [
        ("a.mtx tall.npy", &["a.mtx", "[3, 2]", "tall.npy", "[5, 1]"][..]),
        ("a.mtx cube.npy", &["cube.npy", "[2, 1, 1]"]),
        ("a.mtx b.npz", &["b.npz", ".npy"]),
        ("a.mtx table.csv", &["table.csv", "%%MatrixMarket"]),
        ("a.mtx missing.npy", &["missing.npy", "cannot open"]),
        ("cube.npy a.mtx", &["cube.npy", "[2, 1, 1]"]),
        ("dense.mtx tall.npy", &["dense.mtx", "[1, 3]", "tall.npy", "[5, 1]"]),
        ("complex.mtx a.mtx", &["complex.mtx", "sparse A cannot be complex"]),
        ("a.mtx complex.npy", &["complex.npy", "dense A"]),
    ] {
        sandbox.assert_refuses(&format!("matmul {operands} -o tall.npy"), words);
    }
    let message = sandbox.failure(2, &mut sandbox.command("matmul a.mtx a.mtx -o out.mtx"));
    assert_mentions(&message, &["out.mtx", ".npy"]);
}

#[cfg(target_pointer_width = "64")]
#[test]
fn a_matrix_too_large_for_memory_is_an_error() {
    let empty = |shape| format!("%%MatrixMarket matrix coordinate real general\n{shape} 0\n");
    let sandbox = Sandbox::with("a.mtx", A);
    sandbox.write("wide.mtx", empty("2 100000000000000000").as_bytes());
    sandbox.write("tall.mtx", empty("100000000000000000 3").as_bytes());
    sandbox.assert_refuses("matmul a.mtx wide.mtx -o out.npy", &["wide.mtx", "memory"]);
    sandbox.assert_refuses("matmul tall.mtx a.mtx -o out.npy", &["tall.mtx"]);
}
