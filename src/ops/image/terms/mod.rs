//! Folds a list of terms, each a sample at some place in the window. That is a convolution in up
//! to three axes, or the least or the greatest over any footprint.

pub(super) mod cpu;
pub(super) mod cuda;

#[derive(Clone, Copy)]
pub(super) enum Fold {
    /// Of the samples times the terms' values. It is `f64` for `f64`, else `f32`. With the address of
    /// `f64`s on a card, the values are the numbers of the weights there.
    Sum { filter: u64 },
    /// The first in the window's order. Terms of a level above zero lie along this axis: 0 across,
    /// 1 down or 2 deep.
    Least { axis: usize },
    /// The first of the samples plus the terms' values, all in `f64`.
    Raised,
}

#[derive(Clone, Copy)]
pub(super) struct Term {
    /// Across, down and deep.
    pub place: [usize; 3],
    /// It stands for the least of 2^level samples from its place on. A list's levels rise.
    pub level: u8,
    pub value: f64,
}
