//! Kernels made from snippets of C.

mod elementwise;
mod indexed;
mod parameters;
mod reduction;
mod scan;

use std::borrow::Cow;

use bytemuck::Zeroable;
use smallvec::SmallVec;

pub use elementwise::Elementwise;
pub use indexed::{IndexedElementwise, IndexedReduction};
pub use reduction::Reduction;
pub use scan::Scan;

use super::description::{self, Description};
use super::signature::{Operands, Passed};
use super::{Module, Source, prelude, probe};
use crate::compute::{Arrays, Form, Functor, Goal, Kernel, Output, Scope, reduce_once};
use crate::driver::{BLOCK, Function, Grid, Stream, UserCompiler};
use crate::layout::Layout;
use crate::{Device, Result};

const STANDARD_HEADERS: &str =
    "#include <float.h>\n#include <limits.h>\n#include <math.h>\n#include <stdint.h>\n";

/// A kernel's two forms: for arrays that are all contiguous and aligned, and for any.
const FORMS: [(&str, bool); 2] = [("packed", true), ("strided", false)];

/// The parameters that a reduction and a scan add to the map's, for a walk of that many arrays.
fn plan_parameters(arrays: usize) -> String {
    format!(", warpline::Chunks<{arrays}> warpline_plan, warpline::Goal warpline_goal")
}

/// The vector length for arrays whose widest element has this size.
fn vector_for(element_size: usize) -> usize {
    (16 / element_size.next_power_of_two()).max(1)
}

/// The text of a module: the user's preamble, then code that holds the snippets.
struct Program {
    source: Source,
    /// The name and the vector length of each kernel, which has two [`FORMS`].
    kernels: Vec<(&'static str, usize)>,
    /// The preamble alone.
    preamble: Source,
    /// Parameters in C that must fit these types.
    signatures: Vec<(String, Vec<Description>)>,
}

impl Program {
    fn new(mut source: Source, types: impl IntoIterator<Item = Description>) -> Self {
        source.declared.extend(types);
        let structs = Description::structs_in(&source.declared);
        let pointer = |it: &&Description| {
            Description::new::<u64>(description::Form::Pointer(
                description::Access::Out,
                (*it).clone().into(),
            ))
        };
        let pointers = Vec::from_iter(structs.iter().map(pointer));
        let may_define_structs = !pointers.is_empty() && !source.text.is_empty();
        source.text =
            format!("{STANDARD_HEADERS}#line 1\n{}\n\n#line 1 \"warpline\"\n", source.text);
        source.library = prelude::SNIPPETS;
        let preamble = source.clone();
        let mut program = Self { source, kernels: Vec::new(), preamble, signatures: Vec::new() };
        if may_define_structs {
            let parameters = Vec::from_iter(pointers.iter().map(Description::c_name)).join(", ");
            program.expect_signature(&parameters, pointers);
        }
        program
    }

    /// Adds a function whose body is a snippet. Errors in it show `label` as their file. The
    /// inner block lets it declare an `n` or an `i` of its own.
    fn function(&mut self, head: &str, label: &str, body: &str) {
        self.source.text += &format!(
            "__device__ __forceinline__ {head} {{ {{\n#line 1 \"{label}\"\n{body}\n;}} }}\n\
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
            "struct warpline_combine {{\n\
             static __device__ {value} warpline_merge({value} a, {value} b) {{ return warpline_pair(a, b); }}\n\
             static __device__ {value} warpline_start() {{ return warpline_neutral(); }}\n}};\n"
        );
    }

    /// Adds a kernel over a walk of that many arrays. It calls the library's function `name`, with
    /// the template arguments and the arguments that follow the first.
    fn kernel(
        &mut self,
        name: &'static str,
        (arrays, vector): (usize, usize),
        parameters: &str,
        [types, arguments]: [&str; 2],
    ) {
        for (form, is_packed) in FORMS {
            self.source.text += &format!(
                "extern \"C\" __global__ void __launch_bounds__({BLOCK}) \
                 warpline_{name}_{form}(warpline::Sites<{arrays}> warpline_sites{parameters}) \
                 {{ warpline::{name}<{vector}, {is_packed}, {types}>(warpline_sites, {arguments}); }}\n"
            );
        }
        self.kernels.push((name, vector));
    }

    /// Adds a kernel that reduces the first of two arrays, which holds `value`s.
    fn totals_kernel(&mut self, value: &str, vector: usize) {
        let call = [&format!("{value}, warpline_combine")[..], "warpline_plan, warpline_goal"];
        self.kernel("values_of", (3, vector), &plan_parameters(3), call);
    }

    fn expect_signature(&mut self, parameters: &str, types: Vec<Description>) {
        self.signatures.push((parameters.into(), types));
    }

    fn check_signatures(&self, compiler: &UserCompiler) -> Result<()> {
        self.signatures.iter().try_for_each(|(parameters, types)| {
            let mut source = self.preamble.clone();
            source.text += &format!("__global__ void warpline_signature({parameters}) {{}}\n");
            probe::kernel(compiler, &source, "warpline_signature", types).map(drop)
        })
    }

    fn compile(self, device: &Device, label: String) -> Result<Kernels> {
        let module = Module::compile(device, &self.source)?;
        self.check_signatures(module.loaded().gpu.compiler()?)?;
        let load = |&(name, vector): &(&str, usize)| {
            let [packed, strided] =
                FORMS.map(|(form, _)| module.loaded().function(&format!("warpline_{name}_{form}")));
            Ok(([packed?, strided?], vector))
        };
        let functions = self.kernels.iter().map(load).collect::<Result<_>>()?;
        Ok(Kernels { module, functions, label })
    }
}

/// A [`Program`]'s kernels, in the order in which they were added.
struct Kernels {
    module: Module,
    functions: Vec<([Function; 2], usize)>,
    label: String,
}

impl Kernels {
    /// One of them as a functor, which uses that many arrays and takes these values.
    fn functor<'a>(&'a self, index: usize, arrays: usize, values: &'a [&'a [u8]]) -> Snippet<'a> {
        Snippet { kernels: self, index, arrays, values }
    }

    fn stream<'a>(&self, device: &'a Device) -> Result<&'a Stream> {
        super::stream_on(self.module.loaded().gpu, device)
    }

    /// The queue of the first operand that has one, or else the card's shared queue.
    fn device_of<'a>(&self, operands: &Operands<'a>) -> Result<Cow<'a, Device>> {
        let own = operands.iter().find_map(|operand| match *operand {
            Passed::Array(_, device) | Passed::Texture(_, device) => Some(device),
            _ => None,
        });
        let shared = || Device::cuda(self.module.loaded().gpu.card.ordinal).map(Cow::Owned);
        own.map_or_else(shared, |device| Ok(Cow::Borrowed(device)))
    }

    /// Runs a reduction's first kernel, and then its second on the totals until one is left.
    ///
    /// # Safety
    /// The first kernel may be run on these arrays and values of `device`, and `result` is one of
    /// its results there that may be written.
    unsafe fn reduce(
        &self,
        device: &Device,
        arrays: Arrays,
        values: &[&[u8]],
        result: &Layout,
    ) -> Result<()> {
        let stream = self.stream(device)?;
        let output =
            Output { array: result, goal: Goal::zeroed(), total_size: result.element_size };
        let (first, of_totals) = (self.functor(0, arrays.len(), values), self.functor(1, 1, &[]));
        // SAFETY: the caller vouches for the first kernel, and the second fits its totals.
        let pass = |kernel, arrays| unsafe {
            reduce_once(device, Functor::Cuda(stream, kernel), arrays, Scope::AllInOrder, &output)
        };
        let mut rest = pass(&first, arrays)?;
        while let Some(unfinished) = rest {
            rest = pass(&of_totals, smallvec::smallvec![unfinished.totals.layout.clone(); 2])?;
        }
        Ok(())
    }
}

struct Snippet<'a> {
    kernels: &'a Kernels,
    index: usize,
    arrays: usize,
    values: &'a [&'a [u8]],
}

impl Kernel for Snippet<'_> {
    fn vector(&self) -> usize {
        self.kernels.functions[self.index].1
    }

    unsafe fn launch(
        &self,
        stream: &Stream,
        form: Form,
        grid: Grid,
        arguments: &[&[u8]],
    ) -> Result<()> {
        let is_packed = form.packed_arrays >= self.arrays;
        let function = self.kernels.functions[self.index].0[usize::from(!is_packed)];
        let arguments: SmallVec<[_; 20]> = arguments.iter().chain(self.values).copied().collect();
        // SAFETY: the caller vouches for the arguments, and the form fits the arrays.
        unsafe { stream.enqueue(function, &self.kernels.label, &grid.try_into()?, &arguments) }
    }
}

#[cfg(test)]
mod tests;
