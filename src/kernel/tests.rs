//! These need an NVRTC but no GPU. `.ci/run` runs them with 11.8 and with 13.0.

use num_complex::Complex;

use super::*;
use crate::ErrorKind::{self, Compile, NotFound, TypeMismatch};
use crate::driver::{UserCompiler, entries, variables_in_use};

crate::c_struct! {
    struct Pixel { r: u8, g: u8, b: u8 }
    struct Body { mass: f64, corners: [[f32; 2]; 3], colour: Pixel, _gap: [u8; 5], next: u64 }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(8))]
struct Tagged {
    r#type: i32,
    value: f32,
}

crate::c_struct!(impl Tagged { value, r#type });

fn taking<P: Signature>(declarations: &str, parameters: &str) -> Result<()> {
    let text = format!("#include <stdint.h>\n{declarations}\n__global__ void k({parameters}) {{}}");
    Source::new(text).check::<P>("k")
}

#[track_caller]
pub(super) fn assert_error<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let error = outcome.err().expect("it succeeded");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
#[ignore = "needs NVRTC"]
fn matching_signatures_pass() -> Result<()> {
    taking::<()>("", "")?;
    taking::<(Out<f32>, In<f64>, In<u8>, Out<i8>, Out<u8>, In<u16>)>(
        "",
        "float* __restrict__ a, const double b[], const char* const c, volatile int8_t* d, bool* e, const void* f",
    )?;
    taking::<(i64, u64, usize, i32, bool, u16)>(
        "enum Mode { A };",
        "int64_t a, unsigned long long b, size_t c, Mode d, const bool e, uint16_t f",
    )?;
    taking::<(In<[f32; 4]>, In<[i32; 5]>, Out<Complex<f32>>, Complex<f64>, [u8; 7], In<u64>)>(
        "",
        "const float4* a, const int (*b)[5], float2* c, warpline::Complex<double> d, \
         warpline::Array<uint8_t, 7> e, float* const* f",
    )
}

#[test]
#[ignore = "needs NVRTC"]
fn a_mismatch_gives_the_position_and_both_types() {
    let mismatch = |outcome, words| assert_error(outcome, TypeMismatch, words);
    mismatch(
        taking::<(i32, f64)>("", "int, float"),
        "parameter 2 is `float` in C, but `f64` in Rust",
    );
    mismatch(
        taking::<(i32,)>("", "int, float"),
        "parameter 2 is `float` in C, but missing in Rust",
    );
    mismatch(taking::<(i32, u8)>("", "int"), "parameter 2 is missing in C, but `u8` in Rust");
    mismatch(taking::<(i32,)>("", "unsigned"), "`unsigned int` in C, but `i32`");
    mismatch(taking::<(u64,)>("", "float*"), "`float*` in C, but `u64`");
    mismatch(taking::<(Out<i32>,)>("", "float*"), "`float*` in C, but `Out<i32>`");
    mismatch(taking::<(In<f32>,)>("", "float*"), "may write");
    mismatch(taking::<(Out<f32>,)>("", "const float*"), "use In");
    mismatch(taking::<(Whole<f32>,)>("", "const float*"), "for snippets");
    mismatch(taking::<([f32; 2],)>("struct S { float x; int y; };", "S"), "field `y` is `int`");
}

#[test]
#[ignore = "needs NVRTC"]
fn structs_are_declared_from_rust() -> Result<()> {
    let text = "__global__ void k(Body* b, Pixel p, Tagged t) { b->corners[2][1] = p.g + t.type; }";
    let source = Source::new(text).declare::<Body>().declare::<Pixel>().declare::<Tagged>();
    source.check::<(Out<Body>, Pixel, Tagged)>("k")
}

#[test]
#[ignore = "needs NVRTC"]
fn a_struct_of_the_users_is_checked_field_by_field() {
    let check = |pixel: &str, body: &str| {
        taking::<(Out<Body>,)>(&format!("struct Rgb {{ {pixel}; }}; struct B {{ {body}; }};"), "B*")
    };
    let (rgb, body) = ("uint8_t r, g, b", "double mass; float2 corners[3]; Rgb colour; B* next");
    check(rgb, body).unwrap();
    let mismatch = |outcome, words| assert_error(outcome, TypeMismatch, words);
    mismatch(check("uint8_t b, g, r", body), "`r` is at byte 2 in C, but at 0 in Rust");
    mismatch(check("uint8_t r, g, b, a", body), "C has 4 bytes and Rust 3");
    mismatch(check(rgb, &body.replace("mass", "weight")), "C has no field `mass`");
    mismatch(
        check(rgb, &body.replace("double", "int64_t")),
        "`mass` is `long long` in C, but `f64`",
    );
    mismatch(check(rgb, &format!("{body}; int more")), "C has 56 bytes and Rust 48");
}

const KERNELS: &str = "extern \"C\" __global__ void plain(int) {}
    namespace physics { __global__ void step(double* x, char, float3) {} }
    template <class T, int N> __global__ void scale(T* x) { *x *= N; }
    __global__ void twice(int) {} __global__ void twice(float) {}
    __device__ void helper(int) {}";

#[test]
#[ignore = "needs NVRTC"]
fn kernels_are_found_by_their_cpp_names() -> Result<()> {
    let source = Source::new(KERNELS);
    source.check::<(i32,)>("plain")?;
    source.check::<(Out<f64>, i8, [f32; 3])>("physics::step")?;
    source.check::<(Out<u16>,)>("scale<unsigned short, 4>")?;
    assert_error(source.check::<(Out<f32>,)>("scale<double, 1>"), TypeMismatch, "`double*`");
    for name in ["plane", "", "scale", "twice", "helper", "not a name"] {
        assert_error(source.check::<(i32,)>(name), NotFound, "physics::step, plain, twice");
    }
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn cubins_and_ptx_give_the_same_sizes() -> Result<()> {
    for pick in [<[_]>::first, <[_]>::last] {
        let (compiler, source) = (UserCompiler::without_card(pick)?, Source::new(KERNELS));
        let cubin = source.with_unit("", &[], |unit| compiler.compile(unit))?.code;
        let ptx = source.with_unit("", &[], |unit| compiler.translate(unit))?.code;
        for code in [&cubin, &ptx] {
            let mut sizes = Vec::from_iter(entries(code)?.into_iter().map(|it| it.parameter_sizes));
            sizes.sort();
            assert_eq!(sizes, [vec![4], vec![4], vec![4], vec![8, 1, 12]]);
        }
        assert!((0..cubin.len() - 1).step_by(7).all(|len| entries(&cubin[..len]).is_err()));
    }
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn variables_are_checked_and_their_use_is_seen() -> Result<()> {
    let compiler = UserCompiler::without_card(<[_]>::last)?;
    let source = Source::new(
        "namespace a { __constant__ float taps[2][3]; } __device__ const int fixed = 1;
         template <int N> __global__ void k(float* x) { *x = N ? a::taps[1][1] : sinf(*x); }",
    );
    let check = |name, value| probe::variable(&compiler, &source, name, &value);
    assert_eq!(check("a::taps", f32::description())?, ("_ZN1a4tapsE".into(), false));
    assert!(check("a::taps", <[f32; 3]>::description()).is_ok());
    assert!(check("fixed", i32::description())?.1);
    assert_error(check("a::taps", i32::description()), TypeMismatch, "`float` in C, but `i32`");
    assert_error(check("tapz", f32::description()), NotFound, "no `__device__`");

    let parameters = <(Out<f32>,) as signature::sealed::Signature>::parameters();
    let used = |name| {
        probe::kernel(&compiler, &source, name, &parameters).map(|it| variables_in_use(&it.code))
    };
    assert_eq!([used("k<0>")?, used("k<1>")?], [vec![], vec!["_ZN1a4tapsE".to_owned()]]);
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn standard_headers_defines_and_flags_work() -> Result<()> {
    let includes = prelude::STANDARD.iter().map(|header| format!("#include <{}>\n", header.0));
    let text = includes.collect::<String>()
        + "#include \"common.cuh\"
        typedef int u32; struct Complex; constexpr int BLOCK = 1, DEVICE = 2;
        static_assert(MINE + SUM(1, 2) + FLAGGED == 17 && offsetof(float2, y) == 4, \"\");
        __global__ void k(float* x) {
            assert(std::isnan(NAN) && *x < INFINITY);
            printf(NAME, std::uint8_t(UINT8_MAX) * std::sqrt(FLT_MAX) * M_PI + INT_MIN);
        }";
    let source =
        Source::new(text).header("common.cuh", "\u{feff}#define MINE 4").flag("-DFLAGGED=10");
    let source = source.define("NAME", 0).define("NAME", "\"a, %f\"").define("SUM(a, b)", "a +\nb");
    source.check::<(Out<f32>,)>("k")
}

#[test]
#[ignore = "needs NVRTC"]
fn a_flag_can_name_the_architecture() -> Result<()> {
    // NVRTC 11 has no architecture with a suffix.
    let (flag, condition) = match crate::diagnostics::nvrtc()?.version().major() {
        11 => ("-arch=sm_80", "__CUDA_ARCH__ == 800"),
        _ => ("-arch=sm_90a", "__CUDA_ARCH__ == 900 && defined(__CUDA_ARCH_FEAT_SM90_ALL)"),
    };
    let text = format!("#if {condition}\n__global__ void k(int) {{}}\n#endif");
    let (source, compiler) = (Source::new(text), UserCompiler::without_card(<[_]>::first)?);
    let chosen = source.clone().flag(flag);
    chosen.check::<(i32,)>("k")?;
    let cubin = chosen.with_unit("", &[], |unit| compiler.compile(unit))?.code;
    assert!(cubin.starts_with(b"\x7fELF") && entries(&cubin)?.len() == 1);
    assert_error(source.flag("-arch=sm_9").check::<(i32,)>("k"), Compile, "arch");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn files_compile_however_they_were_saved() -> Result<()> {
    let root = tempfile::tempdir().unwrap();
    let (folder, shared) = (root.path().join("mes noyaux é"), root.path().join("en-têtes, 2"));
    [&folder, &shared].map(std::fs::create_dir).into_iter().for_each(Result::unwrap);
    std::fs::write(folder.join("près.h"), "\u{feff}#include <far.h>\r\n").unwrap();
    std::fs::write(shared.join("far.h"), b"typedef float Real; // caf\xe9").unwrap();
    let file = folder.join("mon noyau.cu");
    let check = |bytes: Vec<u8>| {
        std::fs::write(&file, bytes).unwrap();
        Source::from_file(&file)?.include_path(&shared).check::<(f32,)>("k")
    };
    let text = "#include \"près.h\"\r\n__global__ void k(Real) {} // no newline";
    let marked = format!("\u{feff}{text}");
    check(text.into())?;
    check(marked.clone().into())?;
    check(marked.encode_utf16().flat_map(u16::to_le_bytes).collect())?;
    check(marked.encode_utf16().flat_map(u16::to_be_bytes).collect())?;
    check([text.as_bytes(), b", caf\xe9"].concat())?;

    assert_error(check(format!("{text}\n\nint x = y;").into()), Compile, "mon noyau.cu(4): error");
    std::fs::write(shared.join("far.h"), "typedef double Real;").unwrap();
    assert_error(check(text.into()), TypeMismatch, "`double` in C");
    assert_error(Source::from_file(folder.join("absent.cu")), ErrorKind::Io, "absent.cu");
    assert_error(Source::new("\0").check::<()>("k"), ErrorKind::InvalidArgument, "NUL");
    Ok(())
}

/// What each process of the test below runs.
#[test]
#[ignore = "needs NVRTC"]
fn one_check() {
    taking::<(f32,)>("", "float").unwrap();
}

#[test]
#[ignore = "needs NVRTC"]
fn the_cache_survives_many_processes_damage_and_a_bad_home() {
    use std::process::{Command, Stdio};
    let run = |count: usize, set_up: &dyn Fn(&mut Command) -> &mut Command| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "--exact", "kernel::tests::one_check"]).stdout(Stdio::piped());
        command.env_remove("WARPLINE_CACHE_DIR").env_remove("XDG_CACHE_HOME");
        set_up(&mut command);
        for child in Vec::from_iter((0..count).map(|_| command.spawn().unwrap())) {
            let printed = child.wait_with_output().unwrap().stdout;
            assert!(String::from_utf8_lossy(&printed).contains("ok. 1 passed"));
        }
    };
    let folder = tempfile::tempdir().unwrap();
    run(16, &|command| command.env("WARPLINE_CACHE_DIR", folder.path()));
    let entries = Vec::from_iter(folder.path().read_dir().unwrap().map(|it| it.unwrap().path()));
    assert_eq!(entries.len(), 1);
    let whole = std::fs::read(&entries[0]).unwrap();
    std::fs::write(&entries[0], &whole[..whole.len() / 2]).unwrap();
    run(1, &|command| command.env("WARPLINE_CACHE_DIR", folder.path()));
    assert_eq!(std::fs::metadata(&entries[0]).unwrap().len(), whole.len() as u64);
    // Not even the superuser can write below a file.
    run(1, &|command| command.env("HOME", &entries[0]));
    run(1, &|command| command.env_remove("HOME"));
}
