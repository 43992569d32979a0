//! Medians and convolutions from host array to host array.

use std::ops::Range;

use ndarray::{Array, ArrayRef, Axis};

use super::lanes::Need;
use super::{Banding, Pipeline, row_bytes, split};
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::{Convolvable, Convolve, Device, DeviceArray, Element, ImageDim, Median, Sample, array};

/// On one kind of device each form gives exactly what its operation gives in one piece, whatever
/// the border or mode. Where a GPU and the CPU share a convolution, it keeps its tolerance.
impl Pipeline {
    /// The median-filtered image, as a new host array.
    ///
    /// ```
    /// use warpline::{Device, Median, Pipeline, ndarray::Array3};
    ///
    /// let mut photo = Array3::from_elem((900, 700, 3), 80_u8);
    /// photo[[450, 10, 1]] = 255;
    /// let mut pipeline = Pipeline::new([Device::best()]).memory_limit(1 << 20);
    /// assert_eq!(pipeline.median(&Median::new(5), &photo)?[[450, 10, 1]], 80);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn median<T: Sample, D: ImageDim>(
        &mut self,
        median: &Median,
        image: &ArrayRef<T, D>,
    ) -> Result<Array<T, D>> {
        let mut output = during("median", || array::host_zeros(image.raw_dim()))?;
        self.median_into(median, image, &mut output)?;
        Ok(output)
    }

    /// [`median`](Self::median), into a host array of yours.
    pub fn median_into<T: Sample, D: ImageDim>(
        &mut self,
        median: &Median,
        image: &ArrayRef<T, D>,
        output: &mut ArrayRef<T, D>,
    ) -> Result<()> {
        let (radius, bands) = during("median", || {
            let radius = median.checked_radius::<T>(image.shape())?;
            Ok((radius, self.plan_filter(image, output, image.shape(), 2 * radius)?))
        })?;
        let (banding, height) = (Banding::new().halo(radius, radius), image.len_of(Axis(0)));
        let parts = split(output.view_mut(), &bands);
        let outcome = self.execute(&bands, parts, |device, rows, mut part| {
            device.with_output(&mut part, |mut part| {
                if median.wraps() && (rows.start < radius || rows.end + radius > height) {
                    let band = with_wrapped_halo(device, image, rows, radius)?;
                    return median.run_rows(&band, radius, &mut part);
                }
                banding.with_band(device, image, rows, |band| {
                    median.run_rows(band.input(), band.own_rows().start, &mut part)
                })
            })
        });
        outcome.map(drop)
    }

    /// The convolved image, as a new host array.
    ///
    /// ```
    /// use warpline::ndarray::Array2;
    /// use warpline::{Convolve, Device, Pipeline};
    ///
    /// let (image, ones) = (Array2::from_elem((900, 700), 2_u8), Array2::<f32>::ones((3, 3)));
    /// let sums = Pipeline::new([Device::best()]).convolve(&Convolve::new(&ones), &image)?;
    /// assert_eq!((sums[[0, 0]], sums[[450, 10]]), (8.0, 18.0));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn convolve<T: Convolvable, D: ImageDim>(
        &mut self,
        convolve: &Convolve,
        image: &ArrayRef<T, D>,
    ) -> Result<Array<T::Convolved, D>> {
        let mut output = during("convolve", || {
            array::host_zeros(convolve.output_dim::<T, D>(image.raw_dim())?)
        })?;
        self.convolve_into(convolve, image, &mut output)?;
        Ok(output)
    }

    /// [`convolve`](Self::convolve), into a host array of yours.
    pub fn convolve_into<T: Convolvable, D: ImageDim>(
        &mut self,
        convolve: &Convolve,
        image: &ArrayRef<T, D>,
        output: &mut ArrayRef<T::Convolved, D>,
    ) -> Result<()> {
        let (banding, bands) = during("convolve", || {
            let dim = convolve.output_dim::<T, D>(image.raw_dim())?;
            let (above, below) = convolve.halo();
            let bands = self.plan_filter(image, output, dim.slice(), above + below)?;
            Ok((Banding::new().halo(above, below), bands))
        })?;
        let parts = split(output.view_mut(), &bands);
        let outcome = self.execute(&bands, parts, |device, rows, mut part| {
            banding.with_band(device, image, rows, |band| {
                device.with_output(&mut part, |mut part| {
                    convolve.run_rows(band.input(), band.own_rows().start, &mut part)
                })
            })
        });
        outcome.map(drop)
    }

    /// Bands of the output, which must have this shape.
    fn plan_filter<T, U, D: ImageDim>(
        &mut self,
        image: &ArrayRef<T, D>,
        output: &ArrayRef<U, D>,
        shape: &[usize],
        halo: usize,
    ) -> Result<Vec<Range<usize>>> {
        Layout::of_host(output).expect_shape("the output", shape)?;
        let bytes_per_row = row_bytes(image).saturating_add(row_bytes(output));
        self.plan(0..if output.is_empty() { 0 } else { shape[0] }, Need { bytes_per_row, halo })
    }
}

/// These rows of the image and `halo` more on either side, where its top follows its bottom.
pub(super) fn with_wrapped_halo<T: Element, D: ImageDim>(
    device: &Device,
    image: &ArrayRef<T, D>,
    rows: Range<usize>,
    halo: usize,
) -> Result<DeviceArray<T, D>> {
    let (mut dim, height) = (image.raw_dim(), image.len_of(Axis(0)));
    dim[0] = rows.len() + 2 * halo;
    let mut band = device.unwritten(dim.clone())?;
    let (mut from, mut done) = ((rows.start + height - halo % height) % height, 0);
    while done < dim[0] {
        let count = (dim[0] - done).min(height - from);
        let run = image.slice_axis(Axis(0), (from..from + count).into());
        band.rows_mut(done..done + count).copy_from_host(&run)?;
        (from, done) = (0, done + count);
    }
    Ok(band)
}
