//! The headers that users' code is compiled with.

use crate::driver::embedded::HEADERS;

macro_rules! standard {
    ($($($name:literal)* => $file:literal,)*) => {
        &[$($(($name, include_str!(concat!("../../cuda/user/std/", $file))),)*)*]
    };
}

/// What NVRTC lacks of the headers that kernels commonly include.
pub(super) const STANDARD: &[(&str, &str)] = standard! {
    "float.h" "cfloat" => "float.h",
    "limits.h" "climits" => "limits.h",
    "math.h" "cmath" => "math.h",
    "stddef.h" "cstddef" => "stddef.h",
    "stdint.h" "cstdint" => "stdint.h",
    "assert.h" "cassert" "stdio.h" "cstdio" "stdlib.h" "cstdlib" "string.h" "cstring" "stdbool.h"
    "cuda.h" "cuda_runtime.h" "device_launch_parameters.h" => "built_in.h",
};

pub(super) const TYPES: &str = include_str!("../../cuda/user/types.h");
pub(super) const REPAIRS: &str = include_str!("../../cuda/user/repairs.h");
pub(super) const SNIPPETS: &str = include_str!("../../cuda/user/snippets.h");
pub(super) const PROBE: &str = include_str!("../../cuda/user/probe.h");

/// Code of ours with its includes written out, in a namespace and with no macro left defined. So
/// none of our names, of files or in C, can meet one of the user's.
pub(super) fn in_namespace(text: &str) -> String {
    let mut code = String::from("namespace warpline {\n");
    write_out(text, &mut code, &mut Vec::new());
    code + "}\n#undef DEVICE\n#undef KERNEL\n"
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
