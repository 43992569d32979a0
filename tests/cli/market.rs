//! Matrix Market files, on either side of a product.

use warpline::ndarray::{Array2, array};

use crate::matmul::matrix_seen_in;
use crate::support::Sandbox;

fn market(text: &str) -> Vec<u8> {
    format!("%%MatrixMarket matrix {text}").into_bytes()
}

/// The matrix that the command finds in a B of this many rows.
fn seen_as_b(file: &[u8], rows: usize) -> Array2<f64> {
    let diagonal: String = (1..=rows).map(|row| format!("{row} {row}\n")).collect();
    let identity = market(&format!("coordinate pattern general\n{rows} {rows} {rows}\n{diagonal}"));
    let sandbox = Sandbox::with("a", &identity);
    sandbox.write("b", file);
    sandbox.report("matmul a b -o out.npy");
    sandbox.load("out.npy").1
}

#[test]
fn coordinates_serve_as_a_and_as_b() {
    for (text, want) in [
        ("real general\n2 3 3\n2 1 -4\n1 3 .5\n1 3 2\n", array![[0.0, 0.0, 2.5], [-4.0, 0.0, 0.0]]),
        ("integer symmetric\n2 2 2\n2 2 5\n2 1 7\n", array![[0.0, 7.0], [7.0, 5.0]]),
        ("real skew-symmetric\n2 2 1\n2 1 7\n", array![[0.0, -7.0], [7.0, 0.0]]),
        ("pattern symmetric\n2 2 2\n1 1\n1 2\n", array![[1.0, 1.0], [1.0, 0.0]]),
        ("real general\n1 2 0\n", array![[0.0, 0.0]]),
    ] {
        let file = market(&format!("coordinate {text}"));
        assert_eq!(matrix_seen_in(&file, want.ncols()), want, "{text}");
        assert_eq!(seen_as_b(&file, want.nrows()), want, "{text}");
    }
}

#[test]
fn arrays_run_down_their_columns() {
    for (text, want) in [
        ("integer general\n2 3\n1\n2\n3\n4\n5\n6", array![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]),
        ("real symmetric\n2 2\n4\n5\n6\n", array![[4.0, 5.0], [5.0, 6.0]]),
        (
            "real skew-symmetric\n3 3\n4\n5\n6\n",
            array![[0.0, -4.0, -5.0], [4.0, 0.0, -6.0], [5.0, 6.0, 0.0]],
        ),
    ] {
        assert_eq!(seen_as_b(&market(&format!("array {text}")), want.nrows()), want, "{text}");
    }
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let clean = "%%MatrixMarket matrix coordinate real general\n% note\n2 2 2\n1 2 15\n2 1 -3\n";
    for text in [
        format!("\u{FEFF}{}\x1A", clean.replace('\n', "\r\n\r\n")),
        clean.replace('\n', "\r"),
        clean.to_uppercase().replace(' ', " \t").trim_end().into(),
        clean.replace("%%", "\n%"),
        clean.replace("15", "+1.5D+01 % remark\n% another"),
        clean.replace("1 2 ", "1.000e+00 2.000e+00 "),
    ] {
        assert_eq!(
            matrix_seen_in(text.as_bytes(), 2),
            array![[0.0, 15.0], [-3.0, 0.0]],
            "{text:?}"
        );
    }
}

#[test]
fn errors_name_the_line_and_the_value() {
    for (text, causes) in [
        ("rational general\n2 2 0\n", ["line 1", "'rational'"]),
        ("real general\n% no more\n", ["truncated", "size line"]),
        ("real general\n2 -2 0\n", ["line 2", "'-2'"]),
        ("real symmetric\n2 3 0\n", ["line 2", "2x3"]),
        ("real general\n2 2 1\n\n0 1 1\n", ["line 4", "row '0'"]),
        ("real general\n2 2 1\n1 4294967297 1\n", ["line 3", "column '4294967297'"]),
        ("real general\n2 2 1\n1.5 1 1\n", ["line 3", "row '1.5'"]),
        ("real general\n2 2 1\n1 1 1,5\n", ["line 3", "'1,5'"]),
        ("real general\n2 2 1\n1 1\n1\n", ["line 3", "value is missing"]),
        ("pattern general\n2 2 1\n1 1 9\n", ["line 3", "'9'"]),
        ("real general\n2 2 1\n1 1 1\n2 2 1\n", ["line 4", "more entries"]),
        ("real general\n2 2 2\n1 1 1.0000\n", ["truncated", "1 of its 2"]),
        ("real general\n2 2 4000000000\n1 1 1\n", ["truncated", "4000000000"]),
    ] {
        let sandbox = Sandbox::with("bad.mtx", &market(&format!("coordinate {text}")));
        sandbox.write("good.mtx", &market("coordinate real general\n2 2 0\n"));
        for operands in ["bad.mtx good.mtx", "good.mtx bad.mtx"] {
            let arguments = format!("matmul {operands} -o out.npy");
            sandbox.assert_refuses(&arguments, &["error: bad.mtx: ", causes[0], causes[1]]);
        }
    }
}

#[test]
fn a_hollow_array_is_refused() {
    let sandbox = Sandbox::with("a.mtx", &market("coordinate real general\n1 60000 0\n"));
    sandbox.write("b.mtx", &market("array real general\n60000 60000\n1\n"));
    sandbox.assert_refuses("matmul a.mtx b.mtx -o out.npy", &["b.mtx", "truncated"]);
}
