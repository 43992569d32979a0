//! The built-in reductions: a reducer each, and what becomes of its totals.

use std::hash::{Hash, Hasher};

use ndarray::Axis;

use super::cpu::reduce_short;
use super::moments::variance;
use super::reduce::Unfinished;
use super::reducers::{Finish, Reducer, arg, count, dot, mean, product, range, sum};
use super::{Functor, Goal, Output, Scope, Second, reduce_once};
use crate::device::Backend;
use crate::dtype::{DType, Scalar, with_type};
use crate::error::{Result, ensure};
use crate::layout::{Axes, Layout};
use crate::{Device, Float, Number, Number as Wide, Real};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Statistic {
    Sum,
    Mean,
    Dot,
    Any,
    All,
    CountNonzero,
    Min,
    Max,
    MinMax,
    Argmin,
    Argmax,
    Var,
    Std,
    Product,
}

#[derive(Clone, Copy)]
pub(crate) struct Reduction {
    pub name: &'static str,
    pub statistic: Statistic,
    pub reducer: &'static Reducer,
    /// The type of its result.
    pub output: DType,
    finish: Finish,
    /// What a variance takes from its count.
    ddof: usize,
}

impl Reduction {
    fn identity(&self) -> (Statistic, DType, DType, usize) {
        (self.statistic, self.reducer.element, self.output, self.ddof)
    }
}

impl PartialEq for Reduction {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Reduction {}

impl Hash for Reduction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// Each entry gives a reduction's bound, its result, its reducer and its finish.
macro_rules! reductions {
    ($($name:ident<$bound:ident>($($ddof:ident)?) -> $out:ty: $statistic:ident, $reducer:ident, $finish:expr;)*) => {
        impl Reduction {$(
            #[inline(never)]
            pub fn $name(element: DType $(, $ddof: usize)?) -> Self {
                fn of<T: $bound>() -> Reduction {
                    Reduction {
                        name: stringify!($name),
                        statistic: Statistic::$statistic,
                        reducer: $reducer::<T>(),
                        output: DType::of::<$out>(),
                        finish: $finish,
                        ddof: 0,
                    }
                }
                Self { $($ddof,)? ..with_type!(element, |T: $bound| of::<T>()) }
            }
        )*}
    };
}

reductions! {
    sum<Number>() -> T::Sum: Sum, sum, of_sum::<T::Sum>();
    mean<Number>() -> T::Mean: Mean, mean, of_sum::<T::Mean>();
    dot<Number>() -> T::Sum: Dot, dot, of_sum::<T::Sum>();
    any<Number>() -> u8: Any, count, Finish::Any;
    all<Number>() -> u8: All, count, Finish::All;
    count_nonzero<Number>() -> u64: CountNonzero, count, Finish::Total;
    min<Real>() -> T: Min, range, Finish::Least;
    max<Real>() -> T: Max, range, Finish::Greatest;
    min_max<Real>() -> T: MinMax, range, Finish::Range;
    argmin<Real>() -> u64: Argmin, arg, Finish::Index;
    argmax<Real>() -> u64: Argmax, arg, Finish::Index;
    product<Wide>() -> T: Product, product, Finish::Total;
    var<Float>(ddof) -> T: Var, variance, Finish::Divided;
    std<Float>(ddof) -> T: Std, variance, Finish::Deviation;
}

/// The finish that makes an `O` of a sum.
pub(super) fn of_sum<O: Number>() -> Finish {
    match O::DTYPE {
        DType::F32 | DType::C32 => Finish::Narrowed,
        DType::F64 | DType::C64 => Finish::Divided,
        _ => Finish::Total,
    }
}

impl Reduction {
    /// The shape that it leaves of this one.
    ///
    /// # Errors
    /// If there is no such axis, or as for [`expect_length`](Self::expect_length).
    pub fn result_shape(&self, input: &Layout, axis: Option<Axis>) -> Result<Axes<usize>> {
        let axis = axis.map(|axis| input.expect_axis(axis)).transpose()?;
        self.expect_length(&input.shape, line_length(&input.shape, axis), axis)?;
        Ok(axis.map(|axis| input.without_axis(axis).shape).unwrap_or_default())
    }

    /// Fails if it needs more elements than the lines of this shape have. `axis` is for the message.
    pub fn expect_length(&self, shape: &[usize], length: usize, axis: Option<usize>) -> Result<()> {
        use Statistic::*;
        ensure!(
            length > 0 || matches!(self.statistic, Sum | Dot | Any | All | CountNonzero | Product),
            Empty,
            "shape {shape:?} has no elements{}",
            axis.map(|axis| format!(" along axis {axis}")).unwrap_or_default()
        );
        let ddof = self.ddof;
        ensure!(
            ddof == 0 || ddof < length,
            InvalidArgument,
            "ddof is {ddof}, but must be less than the number of elements, {length}"
        );
        Ok(())
    }

    /// What is to become of the totals of lines of this length.
    pub fn goal(&self, length: usize) -> Goal {
        use Statistic::*;
        let element = self.reducer.element;
        let is_counted = matches!(self.statistic, Mean | All | Var | Std);
        Goal {
            chunk_byte_stride: 0,
            count: if is_counted { (length - self.ddof) as u64 } else { 1 },
            finish: self.finish as u32,
            value_size: element.size() as u8,
            is_signed: (!element.is_unsigned()).into(),
            is_float: element.is_float().into(),
            seeks_least: (self.statistic == Argmin).into(),
        }
    }

    /// Its result for no elements, if it [takes](Self::expect_length) none.
    pub fn of_nothing(&self) -> Scalar {
        Scalar::of_f64(
            self.output,
            f64::from(matches!(self.statistic, Statistic::All | Statistic::Product)),
        )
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
            (axis.map_or(Scope::All, Scope::Axis), self.goal(line_length(&first.shape, axis)));
        // SAFETY: the caller vouches for the arrays.
        unsafe { self.reducer.reduce(device, [first.clone(), second], scope, goal, out) }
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
        let functor = match device.backend() {
            Backend::Cpu(_) => {
                // SAFETY: the caller vouches for the arrays.
                if scope == Scope::All && unsafe { reduce_short(self, &inputs, out, &goal) } {
                    return Ok(());
                }
                Functor::Cpu(self.on_cpu())
            }
            Backend::Cuda(stream) => Functor::Cuda(stream, self),
        };
        let output = Output { array: out, goal, total_size: self.total_size };
        // SAFETY: the caller vouches for the arrays, and the rest is this pass's.
        unsafe {
            let rest = reduce_once(device, functor, inputs.into_iter().collect(), scope, &output)?;
            rest.map_or(Ok(()), |rest| self.finish(device, &rest, goal))
        }
    }

    /// Does what a first pass has left.
    ///
    /// # Safety
    /// The pass that left it had this reducer and this goal, on `device`, and its output may still be
    /// written.
    unsafe fn finish(&self, device: &Device, rest: &Unfinished, goal: Goal) -> Result<()> {
        let totals = [rest.totals.layout.clone(), rest.totals.layout.clone()];
        // SAFETY: the totals are of that reducer's type, and the caller vouches for the output.
        unsafe { (self.of_totals)().reduce(device, totals, rest.scope, goal, &rest.array) }
    }
}

fn line_length(shape: &[usize], axis: Option<usize>) -> usize {
    axis.map_or(shape.iter().product(), |axis| shape[axis])
}
