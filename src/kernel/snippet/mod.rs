//! Kernels made from snippets of C.

mod elementwise;
mod parameters;
mod reduction;
mod scan;

pub use elementwise::Elementwise;
pub use reduction::Reduction;
pub use scan::Scan;

use super::description::Description;
use super::fold::Stage;
use super::{Module, Source};
use crate::driver::{BLOCK, Function};
use crate::{Device, Result};

const STANDARD_HEADERS: &str =
    "#include <float.h>\n#include <limits.h>\n#include <math.h>\n#include <stdint.h>\n";

/// The text of a module: the user's preamble, then code that holds the snippets.
struct Program {
    source: Source,
    /// The name and the vector length of each kernel.
    kernels: Vec<(String, usize)>,
}

impl Program {
    fn new(mut source: Source, types: impl IntoIterator<Item = Description>) -> Self {
        source.library = "#include \"fold.cuh\"\n";
        source.declared.extend(types);
        source.text =
            format!("{STANDARD_HEADERS}#line 1\n{}\n\n#line 1 \"warpline\"\n", source.text);
        Self { source, kernels: Vec::new() }
    }

    /// Adds a function whose body is a snippet. Errors in it show `label` as their file.
    fn function(&mut self, head: &str, label: &str, body: &str) {
        self.source.text += &format!(
            "__device__ __forceinline__ {head} {{\n#line 1 \"{label}\"\n{body}\n;}}\n\
             #line 1 \"warpline\"\n"
        );
    }

    /// Adds `warpline_combine` and `warpline_neutral()`.
    fn operator(&mut self, value: &str, combine: &str, neutral: &str) {
        let head = format!("{value} warpline_pair(const {value} a, const {value} b)");
        self.function(&head, "combine", &format!("return {combine}"));
        self.function(
            &format!("{value} warpline_neutral()"),
            "neutral",
            &format!("return {neutral}"),
        );
        self.source.text += &format!(
            "struct warpline_combine {{ __device__ {value} operator()({value} a, {value} b) const \
             {{ return warpline_pair(a, b); }} }};\n"
        );
    }

    fn kernel(&mut self, name: &str, vector: usize, parameters: &str, body: &str) {
        self.source.text += &format!(
            "extern \"C\" __global__ void __launch_bounds__({BLOCK}) {name}({parameters}) {{ {body}; }}\n"
        );
        self.kernels.push((name.to_owned(), vector));
    }

    /// Adds a kernel that reduces the first of a walk's `arrays`, which holds `value`s.
    fn totals_kernel(
        &mut self,
        name: &str,
        value: &str,
        arrays: usize,
        (packed, vector): (bool, usize),
    ) {
        self.kernel(
            name,
            vector,
            &format!("warpline::Walk<{arrays}> warpline_walk, {}", totals_parameters(value)),
            &reduce_call(vector, &values_of_first(value, packed)),
        );
    }

    fn compile(self, device: &Device, label: String) -> Result<Kernels> {
        let module = Module::compile(device, self.source)?;
        let load =
            |(name, vector): &(String, usize)| Ok((module.loaded().function(name)?, *vector));
        let functions = self.kernels.iter().map(load).collect::<Result<_>>()?;
        Ok(Kernels { module, functions, label })
    }
}

fn totals_parameters(value: &str) -> String {
    format!("unsigned long long warpline_rounds, {value}* warpline_totals")
}

fn values_of_first(value: &str, packed: bool) -> String {
    format!("warpline::values_of<{value}, {value}, {packed}>(warpline_walk)")
}

fn reduce_call(vector: usize, values: &str) -> String {
    format!(
        "warpline::reduce<{vector}>({values}, warpline_walk.count, warpline_rounds, \
         warpline_combine(), warpline_neutral(), warpline_totals)"
    )
}

/// The two forms of a kernel over arrays: whether they are packed, and the vector length.
fn forms(vector: usize) -> [(&'static str, (bool, usize)); 2] {
    [("packed", (true, vector)), ("strided", (false, 1))]
}

/// A [`Program`]'s kernels, in the order in which they were added.
struct Kernels {
    module: Module,
    functions: Vec<(Function, usize)>,
    label: String,
}

impl Kernels {
    fn stage(&self, index: usize) -> Stage<'_> {
        let (function, vector) = self.functions[index];
        Stage { function, name: &self.label, vector }
    }

    /// The index of the form, among [`forms`], that takes these arrays.
    fn form_for(&self, layouts: &[&crate::layout::Layout]) -> usize {
        usize::from(!super::fold::are_packed(layouts, self.functions[0].1))
    }

    fn stream<'a>(&self, device: &'a Device) -> Result<&'a crate::driver::Stream> {
        super::stream_on(self.module.loaded().gpu, device)
    }
}

#[cfg(test)]
mod tests;
