//! Operations that can work on an array band by band.

use ndarray::Dimension;

use crate::error::{Result, during};
use crate::{DeviceArray, Element, View, ViewMut};

/// An operation that makes each row of its result from the rows around it, and so can stream
/// through [`Pipeline::apply`](crate::Pipeline::apply): [`Filter`](crate::Filter),
/// [`Median`](crate::Median) or [`Convolve`](crate::Convolve). Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be applied band by band to an array of `{T}` with the axes `{D}`"
)]
pub trait Windowed<T: Element, D: Dimension>:
    Sync + InBands<T, D, <Self as Windowed<T, D>>::Output>
{
    /// The type of the result's elements.
    type Output: Element;
}

pub(crate) trait InBands<T, D, Output> {
    /// The operation's name in errors.
    const NAME: &'static str;

    /// What it needs for an input of this shape, having checked all its parameters against that.
    fn needs(&self, input: D) -> Result<Needs<D>>;

    /// The rows of the result from `first` on, as many as the output has.
    ///
    /// # Safety
    /// `needs` has accepted an input like this but for its rows. The output is on the input's
    /// device, and has the shape that `needs` gave but for its rows, which the result must have.
    unsafe fn run_rows(
        &self,
        input: &View<'_, T, D>,
        first: usize,
        output: &mut ViewMut<'_, Output, D>,
    ) -> Result<()>;
}

pub(crate) struct Needs<D> {
    pub output: D,
    /// The rows of the input that a row of the result is made from, above and below its own number.
    /// They include those that a border mirrors.
    pub halo: (usize, usize),
    /// Whether the halo goes on from one end of the input at the other.
    pub wraps: bool,
    /// The most scratch for each element of the input.
    pub scratch_bytes: usize,
}

/// The whole result, as a new array.
pub(super) fn run<T: Element, D: Dimension, W: Windowed<T, D>>(
    operation: &W,
    input: &View<'_, T, D>,
) -> Result<DeviceArray<W::Output, D>> {
    during(W::NAME, || {
        let mut output = input.device().unwritten(operation.needs(input.raw_dim())?.output)?;
        // SAFETY: the output has just been made as the operation needs it.
        unsafe { operation.run_rows(input, 0, &mut output.view_mut()) }?;
        Ok(output)
    })
}

/// The whole result, into the caller's array.
pub(super) fn run_into<T: Element, D: Dimension, W: Windowed<T, D>>(
    operation: &W,
    input: &View<'_, T, D>,
    output: &mut ViewMut<'_, W::Output, D>,
) -> Result<()> {
    during(W::NAME, || {
        let shape = operation.needs(input.raw_dim())?.output;
        output.expect("the output", input.device(), shape.slice())?;
        // SAFETY: the output has just been checked against what the operation needs.
        unsafe { operation.run_rows(input, 0, output) }
    })
}
