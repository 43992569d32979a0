//! Compiles snippets for the oldest card that this NVRTC knows, which under 11.8 is a Kepler.

use num_complex::Complex;

use super::parameters::Parameters;
use super::*;
use crate::driver::{UserCompiler, entries};
use crate::kernel::signature::sealed::Signature as _;
use crate::kernel::{CType, In, Out, ReadOnly, Signature, Whole};

crate::c_struct! {
    struct Pixel { rgb: [u8; 3] }
    struct Best { value: f64, index: i64 }
}

fn compile(program: Program) -> Result<()> {
    let compiler = UserCompiler::without_card(<[_]>::first)?;
    let compiled = program.source.with_unit("", &[], |unit| compiler.compile(unit))?;
    assert_eq!(entries(&compiled.code)?.len(), FORMS.len() * program.kernels.len());
    program.check_signatures(&compiler)
}

fn parameters<P: Signature>(names: &str) -> Parameters {
    Parameters::new(names, P::parameters()).unwrap()
}

#[test]
#[ignore = "needs NVRTC"]
fn elementwise_snippets_compile() -> Result<()> {
    type Mixed = (Out<Pixel>, Out<Complex<f32>>, In<[f64; 2]>, Whole<u8>, bool, [i16; 3], u32);
    let body = "p.rgb[0] = table[i % table.size] + k[1]; if (on) z *= twice(x[1]) * M_PI / n // ok";
    let preamble = Source::new("__device__ float twice(float x) { return V * x; }").define("V", 2);
    let preamble = preamble.define("BLOCK", 7).define("N", 8).flag("-DSIZE=3").flag("-DAXES");
    compile(elementwise::program(preamble, &parameters::<Mixed>("p, z, x, table, on, k, n"), body)?)
}

#[test]
#[ignore = "needs NVRTC"]
fn reductions_and_scans_compile() -> Result<()> {
    let best = ["{double(x), i}", "b.value > a.value ? b : a", "{-INFINITY, INT64_MAX}"];
    let pi = ["4 / (1 + pow((i + 0.5) / n, 2))", "a + b", "0"];
    compile(reduction::program(
        "".into(),
        &parameters::<(In<u8>,)>("x"),
        Best::description(),
        best,
    ))?;
    compile(reduction::program("".into(), &parameters::<()>(""), f64::description(), pi))?;
    compile(scan::program("".into(), u8::description(), "max(a, b)", "0"))?;
    compile(scan::program("".into(), Pixel::description(), "b.rgb[0] ? b : a", "{}"))?;
    compile(scan::program("".into(), Complex::<f64>::description(), "a * b", "1"))
}

#[test]
#[ignore = "needs NVRTC"]
fn snippets_take_what_nvcc_would() -> Result<()> {
    type Mixed = (Out<Complex<f32>>, Out<[f32; 3]>);
    let body = "int n = 3; z = exp(z) * 2.0 + z.real() + norm(z); p.x = p[2] + max(i, 3) + uint(n)";
    compile(elementwise::program("".into(), &parameters::<Mixed>("z, p"), body)?)?;
    compile(scan::program("".into(), Complex::<f32>::description(), "sqrt(a * b)", "1"))
}

#[test]
#[ignore = "needs NVRTC"]
fn a_preamble_may_define_a_struct_of_the_signature() -> Result<()> {
    let with = |preamble: &str| {
        let parameters = parameters::<(Out<Best>, In<Pixel>)>("b, p");
        compile(elementwise::program(preamble.into(), &parameters, "b.value = p.rgb[0]")?)
    };
    with("struct Best { double value; long index; };")?;
    with("typedef struct { unsigned char rgb[3]; } Pixel;")?;
    let swapped = with("struct Best { long index; double value; };").unwrap_err();
    assert!(swapped.to_string().contains("`value` is at byte 8 in C"), "{swapped}");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn pycudas_snippets_compile() -> Result<()> {
    type Mixed = (Out<Complex<f64>>, ReadOnly<Pixel>, u32);
    let signature = || ("pycuda::complex<double> *z, Pixel *p, uint n // ok", Mixed::parameters());
    let body = "#pragma unroll\nfor (int k = 0; k < 3; ++k) z[i % n] *= p[i].rgb[k] * M_PI; // ok";
    compile(indexed::elementwise("".into(), signature(), body))?;
    let sum = ["pow(z[i], 2) / n", "a+b", "0"];
    compile(indexed::reduction("".into(), signature(), Complex::<f64>::description(), sum))?;
    compile(indexed::reduction(
        "".into(),
        ("", Vec::new()),
        i64::description(),
        ["n - i", "max(a,b)", "0"],
    ))
}

#[test]
#[ignore = "needs NVRTC"]
fn an_error_names_its_snippet_and_line() {
    let message = |preamble: &str, body| {
        let program = elementwise::program(preamble.into(), &parameters::<(In<f32>,)>("x"), body);
        compile(program.unwrap()).unwrap_err().to_string()
    };
    assert!(message("", "int y;\nx = 1").contains("body(2): error"));
    assert!(message("\n\nint a = b;", "").contains("kernel.cu(3): error"));
}

#[test]
fn names_must_fit_the_signature() {
    let message = |names| {
        Parameters::new(names, vec![f32::description(); 2]).err().map(|error| error.to_string())
    };
    assert_eq!(message(" x ,y, "), None);
    assert!(message("x").unwrap().contains("2 parameters, but there are 1 names"));
    assert!(message("float* x, y").unwrap().contains("the signature gives the types"));
    assert!(message("x, x").unwrap().contains("twice"));
}
