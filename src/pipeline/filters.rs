//! Operations on windows, from host array to host array.

use std::ops::Range;

use ndarray::{Array, ArrayRef, Axis, Dimension};

use super::lanes::Need;
use super::{Banding, Pipeline, row_bytes, split};
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::{Device, DeviceArray, Element, View, Windowed, array};

/// Each form gives what its operation gives in one piece, whatever the border or mode. Sums keep
/// their tolerance, and on one kind of device a convolution is the same bit for bit.
impl Pipeline {
    /// The result of an operation on windows, as a new host array.
    ///
    /// ```
    /// use warpline::{Device, Filter, Pipeline, ndarray::Array3};
    ///
    /// let mut volume = Array3::<u16>::zeros((200, 60, 70));
    /// volume[[100, 30, 30]] = 9;
    /// let mut pipeline = Pipeline::new([Device::best()]).memory_limit(1 << 20);
    /// let grown = pipeline.apply(&Filter::maximum([5, 3, 3]), &volume)?;
    /// assert_eq!(grown.sum(), 9 * 45);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn apply<T: Element, D: Dimension, W: Windowed<T, D>>(
        &mut self,
        operation: &W,
        input: &ArrayRef<T, D>,
    ) -> Result<Array<W::Output, D>> {
        let mut output =
            during(W::NAME, || array::host_zeros(operation.needs(input.raw_dim())?.output))?;
        self.apply_into(operation, input, &mut output)?;
        Ok(output)
    }

    /// [`apply`](Self::apply), into a host array of yours.
    pub fn apply_into<T: Element, D: Dimension, W: Windowed<T, D>>(
        &mut self,
        operation: &W,
        input: &ArrayRef<T, D>,
        output: &mut ArrayRef<W::Output, D>,
    ) -> Result<()> {
        let (needs, bands) = during(W::NAME, || {
            let needs = operation.needs(input.raw_dim())?;
            Layout::of_host(output).expect_shape("the output", needs.output.slice())?;
            let scratch = (row_bytes(input) / size_of::<T>()).saturating_mul(needs.scratch_bytes);
            let need = Need {
                bytes_per_row: row_bytes(input)
                    .saturating_add(row_bytes(output))
                    .saturating_add(scratch),
                halo: (needs.halo.0 + needs.halo.1).min(input.len_of(Axis(0)).saturating_mul(2)),
            };
            let rows = if output.is_empty() { 0 } else { output.len_of(Axis(0)) };
            Ok((needs, self.plan(0..rows, need)?))
        })?;
        let ((above, below), height) = (needs.halo, input.len_of(Axis(0)));
        // A band with a longer halo holds the whole input, which wraps by itself.
        let (wraps, banding) =
            (needs.wraps && above.min(below) < height, Banding::new().halo(above, below));
        let parts = split(output.view_mut(), &bands);
        let outcome = self.execute(&bands, parts, |device, rows, mut part| {
            let mut run = |band: &View<'_, T, D>, first| {
                device.with_output(&mut part, |mut part| {
                    // SAFETY: the band has the input's shape but for its rows, and the part is the
                    // output's for those of them from `first` on, on the same device.
                    during(W::NAME, || unsafe { operation.run_rows(band, first, &mut part) })
                })
            };
            if wraps && (rows.start < above || rows.end + below > height) {
                return run(&with_wrapped_halo(device, input, rows, (above, below))?.view(), above);
            }
            banding.with_band(device, input, rows, |band| run(band.input(), band.own_rows().start))
        });
        outcome.map(drop)
    }
}

/// These rows of the image with a halo above and below, where its top follows its bottom.
pub(super) fn with_wrapped_halo<T: Element, D: Dimension>(
    device: &Device,
    image: &ArrayRef<T, D>,
    rows: Range<usize>,
    (above, below): (usize, usize),
) -> Result<DeviceArray<T, D>> {
    let (mut dim, height) = (image.raw_dim(), image.len_of(Axis(0)));
    dim[0] = above + rows.len() + below;
    let mut band = device.unwritten(dim.clone())?;
    let (mut from, mut done) = ((rows.start + height - above % height) % height, 0);
    while done < dim[0] {
        let count = (dim[0] - done).min(height - from);
        let run = image.slice_axis(Axis(0), (from..from + count).into());
        band.rows_mut(done..done + count).copy_from_host(&run)?;
        (from, done) = (0, done + count);
    }
    Ok(band)
}
