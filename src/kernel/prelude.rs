//! The headers that users' code is compiled with.

use crate::driver::embedded::HEADERS;

macro_rules! headers {
    ($($($name:literal)* => $file:literal,)*) => {
        &[$($(($name, include_str!(concat!("../../cuda/user/", $file))),)*)*]
    };
}

/// What NVRTC lacks of the headers that kernels commonly include.
pub(super) const STANDARD: &[(&str, &str)] = headers! {
    "float.h" "cfloat" => "std/float.h",
    "limits.h" "climits" => "std/limits.h",
    "math.h" "cmath" => "std/math.h",
    "stddef.h" "cstddef" => "std/stddef.h",
    "stdint.h" "cstdint" => "std/stdint.h",
    "cuda.h" => "std/cuda.h",
    "assert.h" "cassert" "stdio.h" "cstdio" "stdlib.h" "cstdlib" "string.h" "cstring" "stdbool.h"
    "cuda_runtime.h" "device_launch_parameters.h" => "std/built_in.h",
};

/// The further headers of a source that needs the toolkit's. They replace [`STANDARD`]'s of the
/// same name.
pub(super) const SYSTEM: &[(&str, &str)] = headers! {
    "cuda.h" => "system/cuda.h",
    "cuda_runtime.h" "cuda_runtime_api.h" => "system/cuda_runtime.h",
    "inttypes.h" "cinttypes" => "system/inttypes.h",
    "limits" => "system/limits.h",
    "type_traits" => "system/type_traits.h",
    "utility" "algorithm" "iterator" => "system/utility.h",
    "pycuda-complex.hpp" "thrust/complex.h" => "system/complex.h",
    "cupy/complex.cuh" => "system/cupy_complex.h",
    "cufft.h" => "system/cufft.h",
    "cub/cub.cuh" => "system/cub.h",
    "device_functions.h" "device_atomic_functions.h" "math_functions.h" "vector_types.h"
    "vector_functions.h" "memory.h" "sys/types.h" => "std/built_in.h",
    "iostream" "fstream" "sstream" "iomanip" "string" "vector" "complex" "complex.h" "time.h"
    "ctime" "sys/time.h" "unistd.h" => "system/host_only.h",
};

/// Replaces those of Thrust's headers that are for host code, once the real ones have failed.
pub(super) const THRUST: &[(&str, &str)] = headers! {
    "thrust/adjacent_difference.h" "thrust/binary_search.h" "thrust/copy.h" "thrust/count.h"
    "thrust/device_allocator.h" "thrust/device_free.h" "thrust/device_malloc.h"
    "thrust/device_new.h" "thrust/device_ptr.h" "thrust/device_vector.h" "thrust/equal.h"
    "thrust/execution_policy.h" "thrust/extrema.h" "thrust/fill.h" "thrust/find.h"
    "thrust/for_each.h" "thrust/gather.h" "thrust/generate.h" "thrust/host_vector.h"
    "thrust/inner_product.h" "thrust/logical.h" "thrust/merge.h" "thrust/mismatch.h"
    "thrust/partition.h" "thrust/random.h" "thrust/reduce.h" "thrust/remove.h" "thrust/replace.h"
    "thrust/reverse.h" "thrust/scan.h" "thrust/scatter.h" "thrust/sequence.h"
    "thrust/set_operations.h" "thrust/shuffle.h" "thrust/sort.h" "thrust/system_error.h"
    "thrust/tabulate.h" "thrust/transform.h" "thrust/transform_reduce.h" "thrust/transform_scan.h"
    "thrust/unique.h" "thrust/universal_vector.h" "thrust/system/cuda/execution_policy.h"
    => "system/thrust.h",
};

pub(super) const TYPES: &str = include_str!("../../cuda/user/types.h");
pub(super) const COMPLEX: &str = include_str!("../../cuda/user/complex.h");
pub(super) const NAMES: &str = include_str!("../../cuda/user/names.h");
pub(super) const OVERLOADS: &str = include_str!("../../cuda/user/overloads.h");
pub(super) const VECTOR_FIELDS: &str = include_str!("../../cuda/user/vector_fields.h");
pub(super) const REPAIRS: &str = include_str!("../../cuda/user/repairs.h");
pub(super) const SNIPPETS: &str = include_str!("../../cuda/user/snippets.h");
pub(super) const PROBE: &str = include_str!("../../cuda/user/probe.h");

/// Code of ours with its includes written out, in a namespace and with no macro left defined. So
/// none of our names, of files or in C, can meet one of the user's.
pub(super) fn in_namespace(text: &str) -> String {
    let mut code = String::from("namespace warpline {\n");
    write_out(text, &mut code, &mut Vec::new());
    code + "}\n#undef DEVICE\n#undef KERNEL\n#undef KERNEL_BOUNDS\n"
}

fn write_out<'a>(text: &'a str, code: &mut String, included: &mut Vec<&'a str>) {
    for line in text.lines().filter(|&line| line != "#pragma once") {
        match line.strip_prefix("#include ").map(|name| name.trim_matches('"')) {
            None => code.extend([line, "\n"]),
            Some(name) if included.contains(&name) => {}
            Some(name) => {
                included.push(name);
                let header = HEADERS.iter().find(|header| header.0 == name);
                write_out(header.expect("our headers include only each other").1, code, included);
            }
        }
    }
}
