//! A formula applied to arrays by itself: on the CPU, or by one of the embedded kernels.

use std::hash::{Hash, Hasher};

use bytemuck::{Pod, Zeroable};

use super::cpu::{Block, HostFunctor, Source, Work};
use super::{Form, Functor, Kernel, map};
use crate::device::Backend;
use crate::driver::embedded::{
    ARITHMETIC, CAST, COMPLEX_MATHS, Embedded, FUNCTIONS, GENERATE, MASKS,
};
use crate::driver::{Grid, Stream};
use crate::dtype::{DType, Scalar};
use crate::layout::{Layout, repeated};
use crate::{Device, Result};

/// The vector of the kernels of cuda/compute/cast.cu.
const CAST_VECTOR: usize = 4;

pub(crate) struct Formula {
    /// Also that of its device function, in cuda/compute.
    pub name: &'static str,
    pub code: u32,
    pub family: Family,
    /// It is chosen at compile time, so that a program links the kernels of only its own formulas.
    module: &'static Embedded,
    /// The type that its kernel is named after.
    pub element: DType,
    pub output: DType,
    pub on_host: unsafe fn(Block),
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Formula {}

impl Hash for Formula {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.identity());
    }
}

/// Which embedded kernel has a formula; `Family` in cuda/compute/formula_kernels.cuh.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    /// Short, with a result of the operands' type.
    Arithmetic,
    /// Long enough to be called.
    Functions,
    /// From a complex number to a real one.
    Parts,
    /// A complex number times a real one.
    Scale,
    Masks,
    IfElse,
    /// Its input is an address, and its result what is there.
    Fetch,
    Cast,
    /// Its first input is an array of indices, and its others are pairs.
    Generate,
}

/// An operand without its type.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Array(&'a Device, &'a Layout),
    Scalar(Scalar),
}

/// The FNV-1a hash, which kernels switch on; `code_of` in cuda/compute/formula_kernels.cuh.
const fn code_of(name: &str) -> u32 {
    let (mut hash, mut rest) = (0x811c_9dc5_u32, name.as_bytes());
    while let [first, others @ ..] = rest {
        (hash, rest) = ((hash ^ *first as u32).wrapping_mul(0x0100_0193), others);
    }
    hash
}

impl Formula {
    pub(super) const fn new(
        name: &'static str,
        family: Family,
        [element, output]: [DType; 2],
        on_host: unsafe fn(Block),
    ) -> Self {
        let module = match family {
            Family::Arithmetic => &ARITHMETIC,
            Family::Functions if !element.is_complex() => &FUNCTIONS,
            Family::Functions | Family::Parts | Family::Scale => &COMPLEX_MATHS,
            Family::Fetch | Family::Masks | Family::IfElse => &MASKS,
            Family::Cast => &CAST,
            Family::Generate => &GENERATE,
        };
        Self { name, code: code_of(name), family, module, element, output, on_host }
    }

    #[inline]
    fn identity(&self) -> u64 {
        u64::from(self.code) << 16 | (self.element as u64) << 8 | self.output as u64
    }

    /// Of one element, as a card with a watchdog counts them.
    pub fn cycles(&self) -> usize {
        match self.family {
            Family::Functions | Family::Parts if self.element.is_complex() => 16_384,
            Family::Functions | Family::Generate if self.element.size() == 8 => 2048,
            Family::Functions | Family::Generate => 256,
            _ => 64,
        }
    }

    /// # Errors
    /// If an input does not broadcast to the output. That is then not written.
    ///
    /// # Safety
    /// All are on `device` and have the formula's types. `out` may be written, and each input
    /// either is `out` or does not overlap it.
    pub unsafe fn apply(
        &'static self,
        device: &Device,
        out: &Layout,
        inputs: &[Input<'_>],
    ) -> Result<()> {
        if let (Backend::Cpu(_), Some(block)) = (device.backend(), self.one_block(out, inputs)) {
            // SAFETY: the caller vouches for the arrays, and no input is the output.
            unsafe { (self.on_host)(block) };
            return Ok(());
        }
        let operand = |position: usize| match inputs.get(position) {
            Some(Input::Array(_, layout)) => layout.broadcast(&out.shape),
            _ => Ok(repeated(0, out)),
        };
        let arrays = &mut [out.clone(), operand(0)?, operand(1)?, operand(2)?];
        // SAFETY: the arrays now have one shape, and the caller vouches for the rest.
        unsafe {
            match device.backend() {
                Backend::Cpu(_) => map(Functor::Cpu(self.on_cpu(inputs)), arrays),
                Backend::Cuda(stream) => {
                    map(Functor::Cuda(stream, &Call { formula: self, inputs }), arrays)
                }
            }
        }
    }

    /// Short, contiguous arrays of one shape are a block as they are, which spares the planning.
    fn one_block(&self, out: &Layout, inputs: &[Input<'_>]) -> Option<Block> {
        let is_short = (1..=super::cpu::PART).contains(&out.len());
        if !is_short || !out.is_contiguous() || self.family == Family::Generate {
            return None;
        }
        let mut starts = [out.start; 4];
        for (start, input) in starts[1..].iter_mut().zip(inputs) {
            let Input::Array(_, it) = input else { return None };
            let is_alike = it.shape == out.shape && it.is_contiguous() && it.start != out.start;
            *start = is_alike.then_some(it.start)?;
        }
        Some((starts, out.len()))
    }

    fn on_cpu(&'static self, inputs: &[Input<'_>]) -> HostFunctor {
        let sources = [0, 1, 2].map(|at| match inputs.get(at)? {
            Input::Scalar(scalar) => Some(Source::Scalar(*scalar)),
            _ if self.family == Family::Generate && at == 0 => Some(Source::Indices(at + 1)),
            _ => Some(Source::Array(at + 1)),
        });
        HostFunctor { sources, work: Work::Formula(self) }
    }
}

/// `Operation` in cuda/compute/formula_kernels.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Operation {
    scalars: [[u64; 2]; 3],
    formula: u32,
    output_type: u32,
    inputs: u32,
    scalar_mask: u32,
}

struct Call<'a> {
    formula: &'a Formula,
    inputs: &'a [Input<'a>],
}

impl Kernel for Call<'_> {
    fn vector(&self) -> usize {
        if self.formula.family == Family::Cast {
            CAST_VECTOR
        } else {
            self.formula.element.vector()
        }
    }

    fn cycles(&self) -> usize {
        self.formula.cycles()
    }

    unsafe fn launch(
        &self,
        stream: &Stream,
        _: Form,
        grid: Grid,
        arguments: &[&[u8]],
    ) -> Result<()> {
        let Formula { code, family, module, element, output, .. } = *self.formula;
        let mut operation = Operation {
            formula: code,
            output_type: code_of(output.name()),
            inputs: self.inputs.len() as u32,
            // A missing input is a scalar too.
            scalar_mask: !0,
            ..Operation::zeroed()
        };
        for (position, input) in self.inputs.iter().enumerate() {
            match input {
                Input::Scalar(scalar) => operation.scalars[position] = scalar.words(),
                Input::Array(..) => operation.scalar_mask ^= 1 << position,
            }
        }
        let (family, element) = match family {
            Family::Arithmetic => ("arithmetic_", element),
            Family::Functions => ("functions_", element),
            Family::Parts | Family::Scale => ("parts_", element),
            Family::Fetch => ("fetch_", element.as_bits()),
            Family::Masks => ("masks_", element),
            Family::IfElse => ("if_else_", element.as_bits()),
            Family::Cast => ("cast_", element),
            Family::Generate => ("generate_", element.without_sign()),
        };
        let (name, arguments) =
            ([family, element.name()].concat(), [arguments[0], bytemuck::bytes_of(&operation)]);
        // SAFETY: the caller vouches for the sites, whose arrays are the output and the inputs.
        unsafe { stream.launch_with_bytes(module, &name, grid, &arguments) }
    }
}

crate::driver::mirrored! {
    "compute/formula_kernels.cuh" {
        Operation { scalars, formula, output_type, inputs, scalar_mask },
    }
    "compute/cast.cu" { CAST_VECTOR }
}
