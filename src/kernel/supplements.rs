//! What nvcc gives every source and NVRTC does not.
//!
//! A source is first compiled without any of it, and then gets what the compiler's log shows it to
//! lack. So nothing here can clash with a source that defines such names itself. The cache keeps
//! failures too, so the earlier attempts are not made again.

use super::prelude::{NAMES, OVERLOADS, STANDARD, VECTOR_FIELDS};
use crate::Error;

#[derive(Default)]
pub(super) struct Supplements {
    /// They come before the source, in this order.
    pub definitions: Vec<&'static str>,
    /// The structs that were to be declared for it, but that it defines.
    pub own_structs: Vec<String>,
    /// The toolkit's headers, [`SYSTEM`](super::prelude::SYSTEM), and the complex functions.
    pub has_system_headers: bool,
    /// Whether [`THRUST`](super::prelude::THRUST) is among those.
    pub replaces_thrust: bool,
}

impl Supplements {
    /// Adds what may mend the errors in a log, and says whether there was anything left to add.
    pub fn extend_for(&mut self, log: &str, declared: &[&str]) -> bool {
        let before = (self.definitions.len(), self.own_structs.len());
        for (complaint, name, rest) in complaints(log) {
            let definition = match complaint {
                "identifier " if rest.starts_with(" is undefined") => definition_of(name),
                "more than one instance of overloaded function " => overloads_of(name),
                "namespace " if name == "std" => rest.split('"').nth(1).map(headers_of_member),
                "class " if name.starts_with("warpline::Array<") => Some(VECTOR_FIELDS),
                _ => None,
            };
            self.definitions.extend(definition.filter(|it| !self.definitions.contains(it)));
            let is_redefined = complaint.contains("redeclaration") || rest.contains("already been");
            if is_redefined
                && declared.contains(&name)
                && !self.own_structs.iter().any(|own| own == name)
            {
                self.own_structs.push(name.into());
            }
        }
        before != (self.definitions.len(), self.own_structs.len())
            || !std::mem::replace(&mut self.has_system_headers, true)
            || (log.contains("thrust/") && !std::mem::replace(&mut self.replaces_thrust, true))
    }
}

/// Each error that quotes a name: the words before it, the name, and the words after it.
fn complaints(log: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    log.lines().filter_map(|line| {
        let (complaint, rest) = line.split_once("error: ")?.1.split_once('"')?;
        let (name, rest) = rest.split_once('"')?;
        Some((complaint, name, rest))
    })
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// The line of our headers that defines a name.
fn definition_of(name: &str) -> Option<&'static str> {
    let headers = [NAMES].into_iter().chain(STANDARD.iter().map(|header| header.1));
    headers.flat_map(str::lines).find(|line| match line.split(' ').next() {
        Some("#define") => words(line).nth(1) == Some(name),
        Some("typedef" | "#include") => words(line).skip(2).any(|word| word == name),
        _ => false,
    })
}

fn overloads_of(function: &str) -> Option<&'static str> {
    let name = function.trim_start_matches("std::");
    let is_listed =
        [format!("({name})"), format!(" {name}(A")].iter().any(|it| OVERLOADS.contains(it));
    is_listed.then_some(OVERLOADS)
}

fn headers_of_member(member: &str) -> &'static str {
    match member.contains("int") && member.ends_with("_t") {
        true => "#include <cstdint>",
        false => "#include <cmath>\n#include <cstddef>\n#include <limits>\n#include <utility>",
    }
}

/// Adds the cure for what nvcc, or an older one, takes and this cannot.
pub(super) fn explained(error: Error) -> Error {
    let log = error.to_string();
    let cures = [
        (
            &["texture is not a template", "\"pycuda-helpers.hpp\""][..],
            "Texture references are gone from CUDA 12. Take a `cudaTextureObject_t` parameter, \
             read it with `tex2D<float>(texture, x, y)`, and pass a kernel::Texture",
        ),
        (
            &["device-side kernel launch", "separate compilation mode"],
            "A kernel that launches another needs linking, which is not supported; launch both \
             from the host",
        ),
        (
            &["namespace \"thrust\" has no member", "include/thrust/", "cccl/thrust/"],
            "Thrust's algorithms and containers are host code, which NVRTC cannot compile; take \
             them out, and use CUB's block and warp headers or the methods of DeviceArray",
        ),
        (
            &["has no suitable copy constructor"],
            "NVRTC cannot copy a `volatile` struct, although nvcc passes one by value; take \
             `volatile` off it, or copy each field, as in `make_float3(v.x, v.y, v.z)`",
        ),
    ];
    match cures.iter().find(|(signs, _)| signs.iter().any(|sign| log.contains(sign))) {
        Some((_, cure)) => Error::new(error.kind(), format!("{log}\n{cure}")),
        None => error,
    }
}
