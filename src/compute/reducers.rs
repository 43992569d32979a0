//! The built-in reducers: their kernels, and what they compute on the CPU.
//! cuda/compute/reducers.cuh has the card's, under the same names.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;

use super::cpu::{Folds, HostFunctor, Source, Terms, Total, Work};
use super::extremes::Extremes;
use super::guarded::Guarding;
use super::{Form, Kernel};
use crate::driver::embedded::{ARG, COUNT, DOT, Embedded, PRODUCT, RANGE, SUM, VARIANCE};
use crate::driver::{Grid, Stream};
use crate::dtype::{DType, vector_of};
use crate::number::sealed::Number as _;
use crate::{Number, Real, Result, host};

/// What a pass writes for a total; `Finish` in cuda/compute/reducers.cuh.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Finish {
    Total,
    /// The total over the count.
    Divided,
    /// The same, in single precision.
    Narrowed,
    Any,
    All,
    Index,
    Least,
    Greatest,
    /// The least, and then the greatest.
    Range,
    /// The square root of a variance.
    Deviation,
}

/// What is to become of one output's totals; `Goal` in cuda/compute/reduce.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Goal {
    /// From the total of one chunk to that of the next.
    pub(super) chunk_byte_stride: i64,
    /// What a mean divides by, and what `all` must reach.
    pub(super) count: u64,
    pub(super) finish: u32,
    /// These three describe the elements.
    pub(super) value_size: u8,
    pub(super) is_signed: u8,
    pub(super) is_float: u8,
    pub(super) seeks_least: u8,
}

impl Goal {
    pub(super) fn is(&self, finish: Finish) -> bool {
        self.finish == finish as u32
    }

    /// Its initialiser in CUDA C. `count` gives the expression for a count that is not 1.
    pub fn in_cuda(&self, count: impl FnOnce(u64) -> String) -> String {
        let Self { finish, value_size, is_signed, is_float, seeks_least, .. } = self;
        let count = if self.count == 1 { "1".to_owned() } else { count(self.count) };
        format!("{{0, {count}, {finish}, {value_size}, {is_signed}, {is_float}, {seeks_least}}}")
    }
}

/// A reducer's second operand.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Second {
    None,
    Array,
    /// The index of each element within its line.
    Index,
}

/// How terms are made and merged.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Merge {
    Sum,
    /// A sum of integers that cannot wrap.
    Mean,
    Dot,
    Count,
    Range,
    Arg,
    Variance,
    Product,
}

impl Merge {
    /// That of its template in cuda/compute/reducers.cuh, and the start of its kernels' names.
    pub fn name(self) -> &'static str {
        ["sum", "mean", "dot", "count", "range", "arg", "variance", "product"][self as usize]
    }
}

pub(crate) struct Reducer {
    pub merge: Merge,
    /// It is chosen at compile time, so that a program links the kernels of only its own reducers.
    module: &'static Embedded,
    pub element: DType,
    /// Whether its inputs are another reducer's totals, and not numbers.
    takes_totals: bool,
    input_size: usize,
    pub second: Second,
    pub total_size: usize,
    /// The reducer whose inputs are this one's totals.
    pub of_totals: fn() -> &'static Reducer,
    pub on_host: Folds,
}

impl Reducer {
    pub(super) const fn new<R: Terms>(merge: Merge, element: DType) -> Self {
        let second = match merge {
            Merge::Dot => Second::Array,
            Merge::Arg => Second::Index,
            _ => Second::None,
        };
        let module = match merge {
            Merge::Sum | Merge::Mean => &SUM,
            Merge::Dot => &DOT,
            Merge::Count => &COUNT,
            Merge::Range => &RANGE,
            Merge::Arg => &ARG,
            Merge::Variance => &VARIANCE,
            Merge::Product => &PRODUCT,
        };
        Self {
            merge,
            module,
            element,
            takes_totals: false,
            input_size: size_of::<R::Input>(),
            second,
            total_size: size_of::<R::Total>(),
            of_totals: R::Total::reducer,
            on_host: Folds::of::<R>(),
        }
    }

    /// One that merges totals whose words are of this type.
    pub(super) const fn for_totals<R: Terms>(merge: Merge, word: DType) -> Self {
        Self { takes_totals: true, second: Second::None, ..Self::new::<R>(merge, word) }
    }

    /// For an array and its second operand.
    pub(super) fn on_cpu(&'static self) -> HostFunctor {
        let second = match self.second {
            Second::None => None,
            Second::Array => Some(Source::Array(1)),
            Second::Index => Some(Source::Indices(1)),
        };
        HostFunctor { sources: [Some(Source::Array(0)), second, None], work: Work::Reducer(self) }
    }
}

impl Kernel for Reducer {
    fn vector(&self) -> usize {
        vector_of(self.input_size)
    }

    unsafe fn launch(
        &self,
        stream: &Stream,
        _: Form,
        grid: Grid,
        arguments: &[&[u8]],
    ) -> Result<()> {
        let of = if self.takes_totals { "_of_totals_" } else { "_" };
        let name = [self.merge.name(), of, self.element.name()].concat();
        // SAFETY: the caller vouches for the arguments.
        unsafe { stream.launch_with_bytes(self.module, &name, grid, arguments) }
    }
}

/// The sum that `R` makes, guarded against overflow where its terms are doubles.
const fn summing<T: Number, R: Terms<Total = T::Wide>>(merge: Merge) -> Reducer {
    match T::DTYPE {
        DType::F64 | DType::C64 => Reducer::new::<Guarding<R>>(merge, T::DTYPE),
        _ => Reducer::new::<R>(merge, T::DTYPE),
    }
}

pub(super) fn sum<T: Number>() -> &'static Reducer {
    &const { summing::<T, Adding<T, T::Wide>>(Merge::Sum) }
}

pub(super) fn mean<T: Number>() -> &'static Reducer {
    if !T::DTYPE.is_integer() {
        return sum::<T>();
    }
    &const { Reducer::new::<Adding<T, f64>>(Merge::Mean, T::DTYPE) }
}

pub(super) fn dot<T: Number>() -> &'static Reducer {
    &const { summing::<T, Multiplying<T>>(Merge::Dot) }
}

pub(super) fn product<W: Number>() -> &'static Reducer {
    &const { Reducer::new::<Product<W>>(Merge::Product, W::DTYPE.without_sign()) }
}

pub(super) fn count<T: Number>() -> &'static Reducer {
    &const { Reducer::new::<Counting<T>>(Merge::Count, T::DTYPE.without_sign()) }
}

pub(super) fn range<T: Real>() -> &'static Reducer {
    &const { Reducer::new::<Ranging<T>>(Merge::Range, T::DTYPE) }
}

pub(super) fn arg<T: Real>() -> &'static Reducer {
    &const { Reducer::new::<Seeking<T>>(Merge::Arg, T::DTYPE) }
}

/// Each entry gives a reducer's operands and its total, and how a term is made.
macro_rules! terms {
    ($(impl[$($generics:tt)*] $reducer:ty:
        |$a:ident: $input:ty, $b:tt: $second:ty, $goal:tt| -> $total:ty $body:block $(with $more:item)?)*) => {$(
        impl<$($generics)*> Terms for $reducer {
            type Input = $input;
            type Second = $second;
            type Total = $total;

            #[inline(always)]
            fn term($a: $input, $b: $second, $goal: &Goal) -> $total $body

            $($more)?
        }
    )*};
}

struct Adding<T, W>(PhantomData<(T, W)>);
struct Multiplying<T>(PhantomData<T>);
struct Counting<T>(PhantomData<T>);
struct Ranging<T>(PhantomData<T>);
struct Seeking<T>(PhantomData<T>);

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Product<W>(W);

/// The inverted rank of the least value, and the rank of the greatest.
#[derive(Clone, Copy)]
#[repr(C)]
struct Ranks<T>([u64; 2], PhantomData<T>);

/// The greater rank wins, and of equals the lesser index.
#[derive(Clone, Copy)]
#[repr(C)]
struct Candidate {
    rank: u64,
    index: u64,
}

terms! {
    impl[T: Number, W: Number] Adding<T, W>: |value: T, _: (), _| -> W { value.converted() }
    impl[T: Number] Multiplying<T>: |a: T, b: T, _| -> T::Wide {
        a.converted::<T::Wide>().times(b.converted())
    }
    impl[T: Number] Counting<T>: |value: T, _: (), _| -> u64 { u64::from(value != T::zeroed()) }
    impl[T: Real] Ranging<T>: |value: T, _: (), _| -> Ranks<T> {
        Ranks([!value.rank(), value.rank()], PhantomData)
    } with
        // Keys are narrower than ranks, so more of them fit in a vector.
        #[inline(always)]
        fn of_line(_: Ranks<T>, values: &[T], _: &[()], _: &Goal) -> Ranks<T> {
            let mut found = Extremes::default();
            for &value in values {
                found = found.with(value);
            }
            Ranks(found.ranks(), PhantomData)
        }
    impl[T: Real] Seeking<T>: |value: T, index: u64, goal| -> Candidate {
        let rank = if value == T::zeroed() { T::zeroed() } else { value }.rank();
        let rank = if goal.seeks_least != 0 { !rank } else { rank };
        Candidate { rank: if T::nan_among([value; 2]).is_some() { u64::MAX } else { rank }, index }
    } with
        // Finding the extreme, and then the few places that have it, both vectorise.
        #[inline(always)]
        fn of_line(mut best: Candidate, values: &[T], indices: &[u64], goal: &Goal) -> Candidate {
            if values.len() < 16 {
                let terms = values.iter().zip(indices).map(|(&it, &at)| Self::term(it, at, goal));
                return terms.fold(best, Candidate::merge);
            }
            let mut found = Extremes::default();
            for &value in values {
                found = found.with(value);
            }
            let Some((least, greatest)) = found.range() else { return best };
            let sought = if goal.seeks_least != 0 { least } else { greatest };
            if Self::term(sought, 0, goal).rank < best.rank {
                return best;
            }
            for (values, indices) in values.chunks(64).zip(indices.chunks(64)) {
                let mut has_it = false;
                for &value in values {
                    has_it |= (value == sought) | T::nan_among([value; 2]).is_some();
                }
                for (&value, &index) in values.iter().zip(indices).take_while(|_| has_it) {
                    best = best.merge(Self::term(value, index, goal));
                }
            }
            best
        }
    impl[T: Real] Ranks<T>: |total: Self, _: (), _| -> Self { total }
    impl[W: Number] Product<W>: |factor: W, _: (), _| -> Self { Self(factor) }
    impl[] Candidate: |total: Self, _: (), _| -> Self { total }
}

impl<W: Number> Total for W {
    const NEUTRAL: Self = bytemuck::zeroed();

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        self.plus(other)
    }

    fn reducer() -> &'static Reducer {
        sum::<W>()
    }

    unsafe fn finish(self, to: u64, goal: &Goal) {
        let divided = || self.converted::<Complex<f64>>() / goal.count as f64;
        // SAFETY: the caller vouches for `to`, with each of these types.
        unsafe {
            match () {
                () if goal.is(Finish::Total) => *host::pointer_to(to) = self,
                () if goal.is(Finish::Any) => *host::pointer_to(to) = self.converted::<u64>() > 0,
                () if goal.is(Finish::All) => {
                    *host::pointer_to(to) = goal.count == self.converted::<u64>()
                }
                () if goal.is(Finish::Divided) => {
                    *host::pointer_to::<W>(to) = divided().converted()
                }
                () if W::IS_COMPLEX => {
                    *host::pointer_to::<Complex<f32>>(to) = divided().converted()
                }
                () => *host::pointer_to::<f32>(to) = divided().converted(),
            }
        }
    }
}

impl<W: Number> Total for Product<W> {
    const NEUTRAL: Self = Self(W::ONE);

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self(self.0.times(other.0))
    }

    fn reducer() -> &'static Reducer {
        product::<W>()
    }

    unsafe fn finish(self, to: u64, _: &Goal) {
        // SAFETY: the caller vouches for `to`, and a product is its own result.
        unsafe { *host::pointer_to(to) = self };
    }
}

impl<T: Real> Total for Ranks<T> {
    const NEUTRAL: Self = Self([0; 2], PhantomData);

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self([self.0[0].max(other.0[0]), self.0[1].max(other.0[1])], PhantomData)
    }

    fn reducer() -> &'static Reducer {
        &const { Reducer::for_totals::<Self>(Merge::Range, DType::U64) }
    }

    unsafe fn finish(self, to: u64, goal: &Goal) {
        let ends = Extremes::<T>::published(self.0[0], self.0[1]).range();
        // SAFETY: the caller vouches for `to`, with each of these types.
        unsafe {
            match ends.filter(|_| !goal.is(Finish::Total)) {
                None => *host::pointer_to(to) = self,
                Some((least, _)) if goal.is(Finish::Least) => *host::pointer_to(to) = least,
                Some((_, greatest)) if goal.is(Finish::Greatest) => {
                    *host::pointer_to(to) = greatest
                }
                Some(both) => *host::pointer_to::<[T; 2]>(to) = both.into(),
            }
        }
    }
}

impl Total for Candidate {
    const NEUTRAL: Self = Self { rank: 0, index: u64::MAX };

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        if (self.rank, other.index) > (other.rank, self.index) { self } else { other }
    }

    fn reducer() -> &'static Reducer {
        &const { Reducer::for_totals::<Self>(Merge::Arg, DType::U64) }
    }

    unsafe fn finish(self, to: u64, goal: &Goal) {
        // SAFETY: the caller vouches for `to`, with each of these types.
        unsafe {
            match goal.is(Finish::Total) {
                true => *host::pointer_to(to) = self,
                false => *host::pointer_to(to) = self.index,
            }
        }
    }
}

crate::driver::mirrored! {
    "compute/reduce.cuh" {
        Goal { chunk_byte_stride, count, finish, value_size, is_signed, is_float, seeks_least },
    }
    "compute/reducers.cuh" {
        Candidate as "reducer::Candidate<u64>" { rank, index },
        Finish::Total as "TOTAL", Finish::Divided as "DIVIDED", Finish::Narrowed as "NARROWED",
        Finish::Any as "ANY", Finish::All as "ALL", Finish::Index as "INDEX",
        Finish::Least as "LEAST", Finish::Greatest as "GREATEST", Finish::Range as "RANGE",
        Finish::Deviation as "DEVIATION",
    }
}
