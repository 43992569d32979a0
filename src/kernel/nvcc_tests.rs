//! Sources that nvcc takes, given PyCUDA's or CuPy's headers. These need an NVRTC and the toolkit's
//! headers, but no GPU. `.ci/run` runs them with 11.8 and with 13.0.

use ndarray::Ix2;
use num_complex::Complex;

use super::tests::assert_error;
use super::*;
use crate::ErrorKind::{Compile, NotFound, TypeMismatch};

fn compiles(before: &str, body: &str) -> Result<()> {
    let text = format!("{before}\n__global__ void k(float* out) {{ float x = *out; {body}; }}");
    Source::new(text).check::<(Out<f32>,)>("k")
}

fn nvrtc() -> crate::Version {
    crate::diagnostics::nvrtc().unwrap().version()
}

#[test]
#[ignore = "needs NVRTC"]
fn names_need_no_include() -> Result<()> {
    compiles(
        "struct S { uint8_t a; int64_t b; };",
        "uint a = INT_MAX; ushort b = UINT16_MAX; *out = a * b * M_PI + INFINITY + INT_MIN + FLT_MAX \
         + offsetof(S, b) + RAND_MAX + std::sqrt(x) + std::uint32_t(1) + std::max(x, 1.f)",
    )
}

#[test]
#[ignore = "needs NVRTC"]
fn a_source_keeps_its_own_definitions_of_those_names() -> Result<()> {
    let own = "typedef unsigned long uint64_t; struct uint { int a; }; constexpr float M_PI = 3;
        __device__ float pow(float x, double y) { return x; }
        #ifndef INT_MAX\n#define INT_MAX 5\n#endif\nstatic_assert(INT_MAX == 5 && M_PI == 3);";
    compiles(own, "*out = pow(x, 2.0) + uint{1}.a")?;
    compiles(own, "*out = pow(x, 2.0) + sqrt(2) + M_E + uint8_t(1) + uint64_t(1)")
}

#[test]
#[ignore = "needs NVRTC"]
fn mixed_arguments_are_computed_in_double() -> Result<()> {
    compiles(
        "#include <cmath>",
        "*out = pow(x, 2.0) + pow(2, threadIdx.x) + std::pow(2, x) + atan2(1, x) + fmax(x, 0.0) \
         + floor(threadIdx.x) + log(2) + isnan(1) + fma(x, 2, 1.0) + min(size_t(1), 2);
         static_assert(sizeof(pow(x, 2.0)) == 8 && sizeof(pow(x, x)) == 4 && sizeof(sqrt(x)) == 4)",
    )
}

#[test]
#[ignore = "needs NVRTC"]
fn cuda_h_gives_the_version_and_the_real_header_when_needed() -> Result<()> {
    let version = format!(
        "#include <cuda.h>\n#if CUDA_VERSION / 1000 != {}\n#error\n#endif",
        nvrtc().major()
    );
    compiles(&version, "")?;
    compiles(&version, "CUdeviceptr address = CUDA_SUCCESS; *out = address")?;
    compiles("#include <cuda_runtime.h>", "*out = cudaMemcpyDeviceToDevice + CUDA_R_32F")
}

#[test]
#[ignore = "needs NVRTC"]
fn the_toolkits_headers_are_found() -> Result<()> {
    let includes =
        |names: &str| String::from_iter(names.split(' ').map(|it| format!("#include <{it}>\n")));
    compiles(
        &includes("cuComplex.h cuda_fp16.h cooperative_groups.h math_constants.h curand_kernel.h"),
        "curandState state; curand_init(1, 0, 0, &state); cooperative_groups::this_thread_block().sync();
         *out = cuCabsf(make_cuComplex(x, CUDART_PI_F)) + __half2float(__float2half(x)) + curand_uniform(&state)",
    )?;
    compiles(
        &includes("cub/cub.cuh cub/warp/warp_reduce.cuh cub/block/block_scan.cuh"),
        "using Warp = cub::WarpReduce<float>; using Block = cub::BlockScan<float, 64>;
         __shared__ Warp::TempStorage warp; __shared__ Block::TempStorage block;
         Block(block).InclusiveSum(Warp(warp).Sum(x), *out)",
    )
}

#[test]
#[ignore = "needs NVRTC"]
fn errors_say_what_to_install_or_use() {
    let package = if nvrtc().major() < 13 { "nvidia-curand-cu1" } else { "nvidia-cuda-cccl==13.*" };
    assert_error(compiles("#include <cuda_absent.h>", ""), Compile, package);
    let typo =
        compiles("#include <cuda_fp16.h>", "uint a = typo; *out = a * x").unwrap_err().to_string();
    assert!(
        typo.contains("\"typo\"") && typo.contains("1 error") && !typo.contains("warning"),
        "{typo}"
    );
    assert_error(compiles("#include <pycuda-helpers.hpp>", ""), Compile, "cudaTextureObject_t");
    if nvrtc().major() >= 12 {
        assert_error(compiles("texture<float, 2> image;", ""), Compile, "kernel::Texture");
        assert_error(compiles("__global__ void c() {}", "c<<<1, 1>>>()"), Compile, "linking");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn thrusts_host_headers_may_be_included_but_not_used() -> Result<()> {
    let includes = "#include <thrust/sort.h>\n#include \"thrust/device_vector.h\"
        #include <thrust/complex.h>\nusing namespace thrust;";
    compiles(includes, "*out = abs(complex<float>(x, 1)) * M_PI")?;
    let sorts = compiles(includes, "thrust::sort(thrust::seq, out, out + 9)");
    assert_error(sorts, Compile, "Thrust's algorithms and containers are host code");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn a_volatile_vector_that_is_passed_by_value_gets_its_cure() -> Result<()> {
    let first = "__device__ float first(float3 v) { return v.x; }";
    let passing =
        |it| compiles(first, &format!("volatile float3 v = {{x, x, x}}; *out = first({it})"));
    assert_error(passing("v"), Compile, "cannot copy a `volatile` struct");
    passing("make_float3(v.x, v.y, v.z)")
}

#[test]
#[ignore = "needs NVRTC"]
fn every_header_of_ours_compiles_with_the_others() -> Result<()> {
    let names = prelude::STANDARD.iter().chain(prelude::SYSTEM).map(|header| header.0);
    let includes =
        names.filter(|it| !it.starts_with("cub/")).map(|it| format!("#include <{it}>\n"));
    compiles(
        &format!("extern \"C\" {{\n{}}}\nusing namespace std;", String::from_iter(includes)),
        "using Int = numeric_limits<int>; using Float = numeric_limits<const float>;
         static_assert(Int::max() == INT_MAX && Int::min() == INT_MIN && Int::digits10 == 9);
         static_assert(numeric_limits<uint64_t>::max() == UINT64_MAX && numeric_limits<uint8_t>::min() == 0);
         static_assert(numeric_limits<int64_t>::lowest() == INT64_MIN && numeric_limits<bool>::max());
         static_assert(Float::lowest() == -FLT_MAX && Float::epsilon() == FLT_EPSILON && Float::min_exponent == -125);
         static_assert(is_same_v<common_type_t<int, float, char>, float> && is_same_v<decay_t<const int&>, int>);
         static_assert(is_same<make_unsigned_t<long>, unsigned long>::value && is_signed_v<float>);
         static_assert(is_integral_v<const bool> && !is_unsigned_v<int> && is_pointer_v<int* const>);
         static_assert(is_convertible_v<int, float> && !is_convertible_v<int*, float> && clamp(5, 1, 3) == 3);
         conditional_t<is_floating_point_v<double>, float, void> y = Float::infinity();
         swap(x, y); *out = min(x, y); printf(\"%\" PRIu64, uint64_t(1))",
    )
}

#[test]
#[ignore = "needs NVRTC"]
fn every_complex_class_fits_complex() -> Result<()> {
    type Both = (Out<Complex<f32>>, Complex<f64>);
    for (header, class) in [
        ("pycuda-complex.hpp", "pycuda::complex"),
        ("cupy/complex.cuh", "complex"),
        ("thrust/complex.h", "thrust::complex"),
        ("cuda/std/complex", "cuda::std::complex"),
    ] {
        let source = Source::new(format!(
            "#include <{header}>
             template <class T> __device__ T power({class}<T> z) {{ return norm(z); }}
             __constant__ {class}<float> unit = {{0, 1}};
             __global__ void k({class}<float>* z, {class}<double> w) {{
                 z[1] = exp(*z * unit) / abs(*z) + float(power(w * w));
                 z->real(w.imag());
             }}"
        ));
        source.check::<Both>("k")?;
    }
    let integers = "struct Z { int real() const; int imag() const; private: int a, b; }; __global__ void k(Z) {}";
    assert_error(Source::new(integers).check::<(Complex<f32>,)>("k"), TypeMismatch, "`Z` in C");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn include_paths_override_our_headers_and_the_cache_follows_them() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let header = folder.path().join("pycuda-complex.hpp");
    let text = "#include <cuda_fp16.h>\n#include <pycuda-complex.hpp>\n__global__ void k(Mine) {}";
    let source = Source::new(text).include_path(folder.path());
    assert_error(source.check::<(i32,)>("k"), Compile, "\"Mine\"");
    std::fs::write(&header, "typedef int Mine;").unwrap();
    source.check::<(i32,)>("k")?;
    Source::new(text).flag(format!("-I{}", folder.path().display())).check::<(i32,)>("k")?;
    std::fs::write(&header, "typedef uint Mine;").unwrap();
    source.check::<(u32,)>("k")
}

#[test]
#[ignore = "needs NVRTC"]
fn a_kernel_may_share_its_name_with_device_functions() -> Result<()> {
    let source = Source::new(
        "__device__ float add(float a, float b) { return a + b; } __device__ void add(int) {}
         extern \"C\" __global__ void add(char* a, long b) {}
         template <class T> __device__ void step(T, T) {} __global__ void step(float* x, int n) {}",
    );
    source.check::<(Out<i8>, i64)>("add")?;
    source.check::<(Out<f32>, i32)>("step")?;
    assert_error(source.check::<(Out<i8>, i32)>("add"), TypeMismatch, "`long` in C");
    assert_error(source.check::<(i32,)>("add"), NotFound, "add, step");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn vouched_opaque_and_texture_parameters_are_checked() -> Result<()> {
    let source = Source::new(
        "#include <cuda_fp16.h>\n__global__ void k(float*, const half*, cudaTextureObject_t) {}",
    );
    type Image = Texture<f32, Ix2>;
    source.check::<(ReadOnly<f32>, ReadOnly<Opaque<u16>>, Image)>("k")?;
    let mismatch = |outcome, words| assert_error(outcome, TypeMismatch, words);
    mismatch(source.check::<(ReadOnly<i32>, In<Opaque<u16>>, Image)>("k"), "`ReadOnly<i32>`");
    mismatch(source.check::<(Out<f32>, In<u16>, Image)>("k"), "as 2 bytes, use Opaque");
    mismatch(source.check::<(Out<f32>, In<Opaque<u32>>, Image)>("k"), "C has 2 bytes and Rust 4");
    mismatch(source.check::<(Image, In<Opaque<u16>>, Image)>("k"), "`Texture<f32, _>`");
    Ok(())
}
