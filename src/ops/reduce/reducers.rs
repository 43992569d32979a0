//! Each reducer: its kernel, and what it computes on the CPU.

use std::marker::PhantomData;

use num_complex::Complex;

use super::cpu;
use super::pass::{Finish, Pass, Steps};
use crate::driver::embedded::{BEST, COUNT, CUMSUM, DOT, Embedded, SUM};
use crate::number::sealed::Number as _;
use crate::{Number, Real, host};

/// The kernel `<family>_<element>`, and its counterpart on the CPU.
pub(super) struct Program {
    pub module: &'static Embedded,
    pub family: &'static str,
    pub element: &'static str,
    pub method: Method,
    pub on_host: unsafe fn(&Pass),
}

/// How a kernel's threads can share its lines.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// As for `Fold`, and a thread can take neighbouring lines as one vector.
    Add,
    /// A warp or a block can share a line.
    Fold,
    /// At most a warp can.
    Scan,
}

pub(super) struct Reducer {
    pub program: Program,
    pub total_size: usize,
    /// The reducer whose inputs are this one's totals.
    pub of_totals: fn() -> Reducer,
}

fn reducer<R: Terms>(
    module: &'static Embedded,
    family: &'static str,
    element: &'static str,
    method: Method,
) -> Reducer {
    Reducer {
        program: Program { module, family, element, method, on_host: cpu::reduce::<R> },
        total_size: size_of::<R::Total>(),
        of_totals: R::Total::reducer,
    }
}

pub(super) fn sum<T: Number>() -> Reducer {
    reducer::<Adding<T, T::Wide>>(&SUM, "sum", T::NAME, Method::Add)
}

/// A sum that cannot wrap.
pub(super) fn mean<T: Number>() -> Reducer {
    let family = if T::NAME == T::Mean::NAME { "sum" } else { "mean" };
    reducer::<Adding<T, <T::Mean as crate::number::sealed::Number>::Wide>>(
        &SUM,
        family,
        T::NAME,
        Method::Add,
    )
}

pub(super) fn dot<T: Number>() -> Reducer {
    reducer::<Multiplying<T>>(&DOT, "dot", T::NAME, Method::Fold)
}

pub(super) fn count<T: Number>() -> Reducer {
    let unsigned = || ["u8", "u16", "u32", "u64"][size_of::<T>().ilog2() as usize];
    let element = if T::NAME.starts_with('i') { unsigned() } else { T::NAME };
    reducer::<Counting<T>>(&COUNT, "count", element, Method::Add)
}

pub(super) fn best<T: Real>() -> Reducer {
    reducer::<Seeking<T>>(&BEST, "best", T::NAME, Method::Fold)
}

pub(super) fn cumsum<T: Number>() -> Program {
    Program {
        module: &CUMSUM,
        family: "cumsum",
        element: T::NAME,
        method: Method::Scan,
        on_host: cpu::scan::<T>,
    }
}

/// Makes a total from each input.
pub(super) trait Terms {
    type Input: Copy;
    type Total: Total;

    /// Whether the second array is read. If not, its addresses are only the terms' places.
    const IS_PAIR: bool = false;

    fn term(inputs: [Self::Input; 2], place: u64, steps: &Steps) -> Self::Total;
}

pub(super) trait Total: Copy {
    const NEUTRAL: Self;

    fn merge(self, other: Self) -> Self;
    fn reducer() -> Reducer;

    /// # Safety
    /// `to` may be written with what `steps` asks for.
    unsafe fn finish(self, to: u64, steps: &Steps);
}

struct Adding<T, W>(PhantomData<(T, W)>);

impl<T: Number, W: Number> Terms for Adding<T, W> {
    type Input = T;
    type Total = W;

    #[inline(always)]
    fn term([value, _]: [T; 2], _: u64, _: &Steps) -> W {
        value.converted()
    }
}

struct Multiplying<T>(PhantomData<T>);

impl<T: Number> Terms for Multiplying<T> {
    type Input = T;
    type Total = T::Wide;
    const IS_PAIR: bool = true;

    #[inline(always)]
    fn term([a, b]: [T; 2], _: u64, _: &Steps) -> T::Wide {
        a.converted::<T::Wide>().times(b.converted())
    }
}

struct Counting<T>(PhantomData<T>);

impl<T: Number> Terms for Counting<T> {
    type Input = T;
    type Total = u64;

    #[inline(always)]
    fn term([value, _]: [T; 2], _: u64, _: &Steps) -> u64 {
        u64::from(value != T::zeroed())
    }
}

impl<W: Number> Total for W {
    const NEUTRAL: Self = bytemuck::zeroed();

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        self.plus(other)
    }

    fn reducer() -> Reducer {
        sum::<W>()
    }

    unsafe fn finish(self, to: u64, steps: &Steps) {
        let is = |finish: Finish| steps.finish == finish as u32;
        let divided = || self.converted::<Complex<f64>>() / steps.count as f64;
        // SAFETY: the caller vouches for `to`, with each of these types.
        unsafe {
            match () {
                () if is(Finish::Total) => *host::pointer_to(to) = self,
                () if is(Finish::Any) => *host::pointer_to(to) = self.converted::<u64>() > 0,
                () if is(Finish::All) => {
                    *host::pointer_to(to) = steps.count == self.converted::<u64>()
                }
                () if is(Finish::Divided) => *host::pointer_to::<W>(to) = divided().converted(),
                () if W::IS_COMPLEX => {
                    *host::pointer_to::<Complex<f32>>(to) = divided().converted()
                }
                () => *host::pointer_to::<f32>(to) = divided().converted(),
            }
        }
    }
}

/// `Best` in cuda/best.cu. The greater rank wins, and of equals the lesser place.
#[derive(Clone, Copy)]
#[repr(C)]
struct Best {
    rank: u64,
    place: u64,
}

struct Seeking<T>(PhantomData<T>);

impl<T: Real> Terms for Seeking<T> {
    type Input = T;
    type Total = Best;

    #[inline(always)]
    fn term([value, _]: [T; 2], place: u64, steps: &Steps) -> Best {
        let is_merged = steps.merges_zeros != 0 && value == T::zeroed();
        let rank = if is_merged { T::zeroed() } else { value }.rank();
        let rank = if steps.seeks_least != 0 { !rank } else { rank };
        Best { rank: if T::nan_among([value; 2]).is_some() { u64::MAX } else { rank }, place }
    }
}

impl Terms for Best {
    type Input = Self;
    type Total = Self;

    #[inline(always)]
    fn term([best, _]: [Self; 2], _: u64, _: &Steps) -> Self {
        best
    }
}

impl Total for Best {
    const NEUTRAL: Self = Self { rank: 0, place: u64::MAX };

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        if (self.rank, other.place) > (other.rank, self.place) { self } else { other }
    }

    fn reducer() -> Reducer {
        reducer::<Self>(&BEST, "best", "of_best", Method::Fold)
    }

    unsafe fn finish(self, to: u64, steps: &Steps) {
        let (value, size) = (host::pointer_to::<u8>(self.place), steps.value_size as usize);
        // SAFETY: the caller vouches for `to`, and the place of a value is its address.
        unsafe {
            match steps.finish {
                finish if finish == Finish::Total as u32 => *host::pointer_to(to) = self,
                finish if finish == Finish::Place as u32 => *host::pointer_to(to) = self.place,
                _ => value.copy_to_nonoverlapping(host::pointer_to(to), size),
            }
        }
    }
}
