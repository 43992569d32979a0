//! Gradients from host array to host array.

use std::ops::Range;

use ndarray::{Array2, ArrayRef2, Ix2};

use super::filters::with_wrapped_halo;
use super::lanes::Need;
use super::{Banding, Pipeline, split};
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::ops::image::gradient::LAG;
use crate::{Border, Device, Error, Gradient, GradientRanges, Gradients, Sample, View, array};

/// Each form gives exactly what [`Gradient`] gives for the image in one piece, on any devices.
impl Pipeline {
    /// Dx, Dy and their ranges, as new host arrays.
    pub fn gradients<T: Sample>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef2<T>,
    ) -> Result<Gradients<T::Difference, Array2<T::Difference>>> {
        let [mut dx, mut dy] = during("gradient", || {
            let [dx, dy] = gradient
                .output_shapes(image.dim())?
                .map(|[rows, columns]| array::host_zeros(Ix2(rows, columns)));
            Ok([dx?, dy?])
        })?;
        let ranges = self.gradients_into(gradient, image, &mut dx, &mut dy)?;
        Ok(Gradients::new(dx, dy, ranges))
    }

    /// [`gradients`](Self::gradients), into host arrays of yours.
    pub fn gradients_into<T: Sample>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef2<T>,
        dx: &mut ArrayRef2<T::Difference>,
        dy: &mut ArrayRef2<T::Difference>,
    ) -> Result<GradientRanges<T::Difference>> {
        during("gradient", || {
            let [dx_shape, dy_shape] = gradient.output_shapes(image.dim())?;
            Layout::of_host(dx).expect_shape("dx", &dx_shape)?;
            Layout::of_host(dy).expect_shape("dy", &dy_shape)?;
            Ok(())
        })?;
        let bands = self.plan_gradients(gradient, image, 2)?;
        let parts = split(dx.view_mut(), &bands).into_iter().zip(split(dy.view_mut(), &bands));
        let ranges = self.execute(&bands, parts.collect(), |device, rows, (mut dx, mut dy)| {
            with_band(device, gradient, image, rows, |gradient, band| {
                device
                    .with_output(&mut dx, |mut dx| {
                        device.with_output(&mut dy, |mut dy| {
                            gradient.run_into(band, &mut dx, &mut dy)
                        })
                    })?
                    .fetched()
            })
        })?;
        GradientRanges::merged(&ranges)
    }

    /// The ranges alone, so that only the image crosses the bus.
    pub fn gradient_ranges<T: Sample>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef2<T>,
    ) -> Result<GradientRanges<T::Difference>> {
        let bands = self.plan_gradients(gradient, image, 0)?;
        let ranges = self.execute(&bands, vec![(); bands.len()], |device, rows, ()| {
            with_band(device, gradient, image, rows, |gradient, band| {
                gradient.ranges(band)?.fetched()
            })
        })?;
        GradientRanges::merged(&ranges)
    }

    /// Hands each band of Dx and Dy to `sink` while it is on its device, for results that are too
    /// large for the host too. It returns the ranges of the whole.
    ///
    /// `sink` gets the row of the whole result that the band starts at. It is called concurrently
    /// and in any order. Dx has no rows below the image, so the last bands' may be short or empty.
    ///
    /// ```
    /// use warpline::{Device, Gradient, Pipeline, ndarray::Array2};
    ///
    /// let image = Array2::from_elem((3000, 500), 7_u8);
    /// let mut pipeline = Pipeline::new([Device::best()]).memory_limit(2 << 20);
    /// let ranges = pipeline.gradients_by_band(&Gradient::new(), &image, |first_row, band| {
    ///     println!("{:?} from row {first_row}", band.dy().to_host()?.dim());
    ///     Ok::<_, warpline::Error>(())
    /// })?;
    /// assert_eq!(ranges.dy()?, (-7, 7));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn gradients_by_band<T: Sample, E: From<Error> + Send>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef2<T>,
        sink: impl Fn(usize, &Gradients<T::Difference>) -> Result<(), E> + Sync,
    ) -> Result<GradientRanges<T::Difference>, E> {
        let bands = self.plan_gradients(gradient, image, 2)?;
        let ranges = self.execute(&bands, vec![(); bands.len()], |device, rows, ()| {
            let edges = with_band(device, gradient, image, rows.clone(), |gradient, band| {
                gradient.run(band)
            })?;
            sink(rows.start, &edges)?;
            Ok::<_, E>(edges.ranges().fetched()?)
        })?;
        Ok(GradientRanges::merged(&ranges)?)
    }

    /// Bands of the result's rows, with room for that many outputs.
    fn plan_gradients<T: Sample>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef2<T>,
        outputs: usize,
    ) -> Result<Vec<Range<usize>>> {
        during("gradient", || {
            gradient.checked_border::<T>()?;
            let bytes_per_column = size_of::<T>() + outputs * size_of::<T::Difference>();
            let bytes_per_row = (image.ncols() + LAG).saturating_mul(bytes_per_column);
            self.plan(gradient.result_rows(image.dim())?, Need { bytes_per_row, halo: LAG })
        })
    }
}

/// Gives `work` the part of the image that `rows` of the result come from, and the gradient that
/// makes just those rows of it.
fn with_band<T: Sample, R>(
    device: &Device,
    gradient: &Gradient,
    image: &ArrayRef2<T>,
    rows: Range<usize>,
    work: impl FnOnce(Gradient, &View<'_, T, Ix2>) -> Result<R>,
) -> Result<R> {
    let ((above, below), height) = (gradient.halo(), image.nrows());
    if gradient.checked_border::<T>()? == Border::Wrap && (rows.start == 0 || rows.end == height) {
        let band = with_wrapped_halo(device, image, rows.clone(), (above, below))?;
        return work(gradient.clone().rows(above..above + rows.len()), &band.view());
    }
    Banding::new().halo(above, below).with_band(device, image, rows, |band| {
        work(gradient.clone().rows(band.own_rows()), band.input())
    })
}
