//! Gradients from host array to host array.

use std::ops::Range;

use ndarray::{Array, ArrayRef, ArrayViewMut, Dimension};

use super::filters::with_wrapped_halo;
use super::lanes::Need;
use super::{Banding, Pipeline, split};
use crate::compute::Rule;
use crate::compute::ranges::{Ranges, Ranks};
use crate::error::{Result, during};
use crate::layout::{Layout, dimension};
use crate::ops::image::gradient::{self, Plan};
use crate::{
    Device, DeviceArray, Error, Gradient, GradientRanges, Gradients, ImageDim, Sample, View, array,
};

type OnHost<T, D> = Gradients<T, Array<T, D>, D>;
type OnDevice<T, D> = Gradients<T, DeviceArray<T, D>, D>;

/// Each form gives exactly what [`Gradient`] gives for the array in one piece, on any devices. The
/// ranges are on the CPU.
impl Pipeline {
    /// The gradients and their ranges, as new host arrays.
    pub fn gradients<T: Sample, D: ImageDim>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef<T, D>,
    ) -> Result<OnHost<T::Difference, D>> {
        let mut arrays: Vec<_> = during("gradient", || {
            let plan = gradient.plan::<T>(image.shape())?;
            let new = |result| array::host_zeros(dimension::<D>(&plan.shape_of(result)));
            (0..plan.axes.len()).map(new).collect()
        })?;
        let outputs = arrays.iter_mut().map(|array| array.view_mut()).collect();
        let ranges = self.write_gradients(gradient, image, outputs)?;
        Ok(Gradients::new(arrays, ranges))
    }

    /// [`gradients`](Self::gradients) along two axes, into host arrays of yours.
    pub fn gradients_into<T: Sample, D: ImageDim>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef<T, D>,
        dx: &mut ArrayRef<T::Difference, D>,
        dy: &mut ArrayRef<T::Difference, D>,
    ) -> Result<GradientRanges<T::Difference, D>> {
        self.write_gradients(gradient, image, vec![dx.view_mut(), dy.view_mut()])
    }

    /// The ranges alone, so that only the image crosses the bus.
    pub fn gradient_ranges<T: Sample, D: ImageDim>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef<T, D>,
    ) -> Result<GradientRanges<T::Difference, D>> {
        self.write_gradients(gradient, image, Vec::new())
    }

    /// Hands each band of Dx and Dy to `sink` while it is on its device, for results that are too
    /// large for the host too. It returns the ranges of the whole.
    ///
    /// `sink` gets the place along the first axis where the band starts. It is called
    /// concurrently and in any order. Dx has no rows below the image, so the last bands' may be short
    /// or empty.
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
    pub fn gradients_by_band<T: Sample, D: ImageDim, E: From<Error> + Send>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef<T, D>,
        sink: impl Fn(usize, &OnDevice<T::Difference, D>) -> Result<(), E> + Sync,
    ) -> Result<GradientRanges<T::Difference, D>, E> {
        let plan = during("gradient", || gradient.plan::<T>(image.shape()))?;
        let bands = self.plan_gradients::<T>(&plan, plan.axes.len())?;
        let found = self.execute(&bands, vec![(); bands.len()], |device, rows, ()| {
            let edges = with_band(device, &plan, image, rows.clone(), |plan, band| {
                gradient::run(plan, band)
            })?;
            sink(rows.start, &edges)?;
            Ok::<_, E>(edges.ranges().found().read()?)
        })?;
        Ok(merged(plan, found)?)
    }

    fn write_gradients<T: Sample, D: ImageDim>(
        &mut self,
        gradient: &Gradient,
        image: &ArrayRef<T, D>,
        outputs: Vec<ArrayViewMut<'_, T::Difference, D>>,
    ) -> Result<GradientRanges<T::Difference, D>> {
        let plan = during("gradient", || {
            let plan = gradient.plan::<T>(image.shape())?;
            let layouts = Vec::from_iter(outputs.iter().map(|output| Layout::of_host(output)));
            gradient::expect_outputs(&plan, &Vec::from_iter(&layouts)).and(Ok(plan))
        })?;
        let bands = self.plan_gradients::<T>(&plan, outputs.len())?;
        let mut parts = Vec::from_iter(bands.iter().map(|_| Vec::new()));
        for output in outputs {
            parts.iter_mut().zip(split(output, &bands)).for_each(|(all, part)| all.push(part));
        }
        let found = self.execute(&bands, parts, |device, rows, mut parts| {
            with_band(device, &plan, image, rows, |plan, band| {
                with_outputs(device, &mut parts, &[], &|outputs| {
                    // SAFETY: the plan is the band's, and the outputs are that band of its results.
                    unsafe { plan.run(device, band.layout(), outputs) }
                })?
                .read()
            })
        })?;
        merged(plan, found)
    }

    /// Bands along the first axis, with room for that many outputs.
    fn plan_gradients<T: Sample>(
        &mut self,
        plan: &Plan,
        outputs: usize,
    ) -> Result<Vec<Range<usize>>> {
        let bytes_per_position = size_of::<T>() + outputs * size_of::<T::Difference>();
        let lengths = plan.positions.iter().zip(&plan.shape).map(|(it, &all)| it.end.max(all));
        let mut bytes_per_row = lengths.skip(1).fold(bytes_per_position, usize::saturating_mul);
        if !plan.axes.contains(&0) {
            let ranges = plan.shape_of_ranges()[1..].iter().product::<usize>() * plan.axes.len();
            bytes_per_row = bytes_per_row.saturating_add(ranges * size_of::<Ranks>());
        }
        let need = Need { bytes_per_row, halo: plan.halo(0).0 + plan.halo(0).1 };
        during("gradient", || self.plan(plan.positions[0].clone(), need))
    }
}

/// The ranges of the whole, from those of its bands.
fn merged<T: crate::Real, D: Dimension>(
    plan: Plan,
    bands: Vec<Vec<Ranks>>,
) -> Result<GradientRanges<T, D>> {
    let widest = |all: Vec<Ranks>, band: Vec<Ranks>| {
        all.iter().zip(band).map(|(a, b)| [a[0].max(b[0]), a[1].max(b[1])]).collect()
    };
    let ranks = match plan.axes.contains(&0) {
        true => bands.into_iter().reduce(widest).unwrap_or_default(),
        false => bands.concat(),
    };
    Ok(GradientRanges::new(Ranges::on_host(&ranks)?, plan))
}

/// Gives `work` the `lent` arrays, and then one on the device for each of these on the host.
fn with_outputs<T: crate::Real, D: Dimension>(
    device: &Device,
    host: &mut [ArrayViewMut<'_, T, D>],
    lent: &[&Layout],
    work: &dyn Fn(&[&Layout]) -> Result<Ranges>,
) -> Result<Ranges> {
    let Some((first, rest)) = host.split_first_mut() else { return work(lent) };
    device
        .with_output(first, |it| with_outputs(device, rest, &[lent, &[it.layout()]].concat(), work))
}

/// Gives `work` the part of the image that `rows` of the results come from, and the plan that makes
/// just those rows of it.
fn with_band<T: Sample, D: Dimension, R>(
    device: &Device,
    plan: &Plan,
    image: &ArrayRef<T, D>,
    rows: Range<usize>,
    work: impl FnOnce(Plan, &View<'_, T, D>) -> Result<R>,
) -> Result<R> {
    let work = |band: &View<'_, T, D>, own: Range<usize>| {
        let mut plan = plan.clone();
        (plan.shape[0], plan.positions[0]) = (band.shape()[0], own);
        during("gradient", || work(plan, band))
    };
    let ((above, below), height) = (plan.halo(0), plan.shape[0]);
    if plan.rule == Rule::Wrap && above > 0 && (rows.start == 0 || rows.end == height) {
        let band = with_wrapped_halo(device, image, rows.clone(), (above, below))?;
        return work(&band.view(), above..above + rows.len());
    }
    let banding = Banding::new().halo(above, below);
    banding.with_band(device, image, rows, |band| work(band.input(), band.own_rows()))
}
