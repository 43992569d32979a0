//! The axes that a reduction within an expression goes along.

use std::ops::RangeFull;

use ndarray::{Axis, Dimension};

use super::Expr;
use crate::Number;
use crate::compute::Reduction;
use crate::error::Result;
use crate::layout::{Axes, Layout};
use crate::plan::Evaluation;

/// An `Axis`, an array or a slice of them, or `..` for all. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name axes",
    note = "write `Axis(1)`, `[Axis(0), Axis(2)]`, or `..` for all"
)]
pub trait Along: sealed::Along {}

mod sealed {
    pub(crate) trait Along {
        /// Nothing stands for all.
        fn axes(&self) -> Option<&[super::Axis]>;
    }
}

macro_rules! along {
    ($(impl[$($generics:tt)*] $type:ty: |$it:pat_param| $axes:expr;)*) => {$(
        impl<$($generics)*> Along for $type {}

        impl<$($generics)*> sealed::Along for $type {
            fn axes(&self) -> Option<&[Axis]> {
                let $it = self;
                $axes
            }
        }
    )*};
}

along! {
    impl[] Axis: |axis| Some(std::slice::from_ref(axis));
    impl[const N: usize] [Axis; N]: |axes| Some(axes);
    impl[] &[Axis]: |axes| Some(axes);
    impl[] RangeFull: |_| None;
}

impl<'a, T: Number, D: Dimension> Expr<'a, T, D> {
    /// `reduction` takes `T`s and gives `O`s.
    pub(crate) fn along<O: Number>(
        &self,
        reduction: Reduction,
        axes: impl Along,
    ) -> Expr<'a, O, D> {
        self.then(reduction.name, |node| {
            let flags = match axes.axes() {
                Some(axes) => node.layout().flag_axes(axes.iter().copied())?,
                None => Axes::from_elem(true, node.shape().len()),
            };
            node.reduced(reduction, flags)
        })
    }

    /// Adds its reduction along an axis, or else altogether, into an output that lacks those axes.
    pub(crate) fn push_reduced(
        &self,
        evaluation: &mut Evaluation,
        reduction: Reduction,
        axis: Option<usize>,
        (device, out): (&crate::Device, &Layout),
    ) -> Result<()> {
        let node = self.node.clone()?;
        let flags =
            Axes::from_iter((0..node.shape().len()).map(|at| axis.is_none_or(|axis| axis == at)));
        let out = (0..flags.len())
            .filter(|&at| flags[at])
            .fold(out.clone(), |out, at| out.with_axis(at, 1, 0));
        evaluation.push(node.reduced(reduction, flags)?, (device, &out))
    }
}
