//! The built-in reductions: a reducer each, and what becomes of its totals.

use ndarray::Axis;

use super::cpu::reduce_short;
use super::moments::variance;
use super::reduce::Unfinished;
use super::reducers::{self, Finish, Reducer};
use super::{Functor, Goal, Output, Scope, Second, Type, reduce_once};
use crate::device::Backend;
use crate::error::{Result, ensure};
use crate::layout::{Axes, Layout};
use crate::{Device, Number, Real};

#[derive(Clone, Copy)]
pub(crate) struct Reduction {
    pub name: &'static str,
    pub reducer: &'static Reducer,
    finish: Finish,
    /// What a variance takes from its count.
    ddof: usize,
}

/// Each entry gives a reduction's bound, its reducer and its finish.
macro_rules! reductions {
    ($($name:ident<$bound:ident>: $reducer:ident, $finish:expr;)*) => {
        impl Reduction {$(
            pub fn $name<T: $bound>() -> Self {
                let reducer = reducers::$reducer::<T>();
                Self { name: stringify!($name), reducer, finish: $finish, ddof: 0 }
            }
        )*}
    };
}

reductions! {
    sum<Number>: sum, narrowed_or::<T::Sum>(Finish::Total);
    mean<Number>: mean, narrowed_or::<T::Mean>(Finish::Divided);
    dot<Number>: dot, narrowed_or::<T::Sum>(Finish::Total);
    any<Number>: count, Finish::Any;
    all<Number>: count, Finish::All;
    count_nonzero<Number>: count, Finish::Total;
    min<Real>: range, Finish::Least;
    max<Real>: range, Finish::Greatest;
    min_max<Real>: range, Finish::Range;
    argmin<Real>: arg, Finish::Index;
    argmax<Real>: arg, Finish::Index;
}

fn narrowed_or<O: Number>(wide: Finish) -> Finish {
    if size_of::<O>() < size_of::<O::Wide>() { Finish::Narrowed } else { wide }
}

impl Reduction {
    /// It takes the type of `T`'s mean.
    pub fn var<T: Real>(ddof: usize) -> Self {
        Self { name: "var", reducer: variance::<T::Mean>(), finish: Finish::Divided, ddof }
    }

    pub fn std<T: Real>(ddof: usize) -> Self {
        Self { name: "std", finish: Finish::Deviation, ..Self::var::<T>(ddof) }
    }

    /// The shape that it leaves of this one.
    ///
    /// # Errors
    /// If there is no such axis, or it needs elements and there are none.
    pub fn result_shape(&self, input: &Layout, axis: Option<Axis>) -> Result<Axes<usize>> {
        let (axis, shape) =
            (axis.map(|axis| input.expect_axis(axis)).transpose()?, &input.shape[..]);
        let needs_elements =
            self.name == "mean" || ["range", "arg", "variance"].contains(&self.reducer.family);
        ensure!(
            !needs_elements || line_length(shape, axis) > 0,
            Empty,
            "shape {shape:?} has no elements{}",
            axis.map(|axis| format!(" along axis {axis}")).unwrap_or_default()
        );
        let (length, ddof) = (line_length(shape, axis), self.ddof);
        ensure!(
            ddof == 0 || ddof < length,
            InvalidArgument,
            "ddof is {ddof}, but must be less than the number of elements, {length}"
        );
        Ok(axis.map(|axis| input.without_axis(axis).shape).unwrap_or_default())
    }

    /// Its part in a pass over an input of this shape.
    pub fn output<'a>(
        &self,
        shape: &[usize],
        axis: Option<usize>,
        array: &'a Layout,
    ) -> Output<'a> {
        let element: Type = self.reducer.element;
        let goal = Goal {
            chunk_byte_stride: 0,
            count: if ["mean", "all", "var", "std"].contains(&self.name) {
                (line_length(shape, axis) - self.ddof) as u64
            } else {
                1
            },
            finish: self.finish as u32,
            value_size: element.size() as u8,
            is_signed: (!element.is_unsigned()).into(),
            is_float: element.is_float().into(),
            seeks_least: (self.name == "argmin").into(),
        };
        Output { array, goal, total_size: self.reducer.total_size }
    }

    /// Reduces an array, or for a dot product two, along an axis or else altogether.
    ///
    /// # Safety
    /// The inputs have one shape and its type, and `out` has the [`result_shape`](Self::result_shape)
    /// and its result's type. All are on `device`, and `out` may be written.
    pub unsafe fn apply(
        &self,
        device: &Device,
        [first, second]: [&Layout; 2],
        axis: Option<usize>,
        out: &Layout,
    ) -> Result<()> {
        let second = match self.reducer.second {
            Second::Index => Layout::of_indices(&first.shape, axis),
            _ => second.clone(),
        };
        let (scope, goal) =
            (axis.map_or(Scope::All, Scope::Axis), self.output(&first.shape, axis, out).goal);
        // SAFETY: the caller vouches for the arrays.
        unsafe { self.reducer.reduce(device, [first.clone(), second], scope, goal, out) }
    }

    /// Does what a first pass has left.
    ///
    /// # Safety
    /// That pass had this reducer and this goal, on `device`, and its output may still be written.
    pub unsafe fn finish(&self, device: &Device, rest: &Unfinished, goal: Goal) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.reducer.finish(device, rest, goal) }
    }
}

impl Reducer {
    /// # Safety
    /// As for [`Reduction::apply`].
    unsafe fn reduce(
        &'static self,
        device: &Device,
        inputs: [Layout; 2],
        scope: Scope,
        goal: Goal,
        out: &Layout,
    ) -> Result<()> {
        let program;
        let functor = match device.backend() {
            Backend::Cpu(_) => {
                // SAFETY: the caller vouches for the arrays.
                if scope == Scope::All && unsafe { reduce_short(self, &inputs, out, &goal) } {
                    return Ok(());
                }
                program = self.program();
                Functor::Cpu(&program)
            }
            Backend::Cuda(stream) => Functor::Cuda(stream, self),
        };
        let output = [Output { array: out, goal, total_size: self.total_size }];
        // SAFETY: the caller vouches for the arrays, and the rest is this pass's.
        unsafe {
            let rest = reduce_once(device, functor, inputs.into_iter().collect(), scope, &output)?;
            rest.iter().try_for_each(|rest| self.finish(device, rest, goal))
        }
    }

    /// # Safety
    /// As for [`Reduction::finish`].
    unsafe fn finish(&self, device: &Device, rest: &Unfinished, goal: Goal) -> Result<()> {
        let totals = [rest.totals.layout.clone(), rest.totals.layout.clone()];
        // SAFETY: the totals are of that reducer's type, and the caller vouches for the output.
        unsafe { (self.of_totals)().reduce(device, totals, rest.scope, goal, &rest.array) }
    }
}

fn line_length(shape: &[usize], axis: Option<usize>) -> usize {
    axis.map_or(shape.iter().product(), |axis| shape[axis])
}
