//! What a gradient returns.

use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;

use ndarray::{Dimension, Ix2};

use super::Plan;
use crate::compute::extremes::Extremes;
use crate::compute::ranges::{Ends, Ranges};
use crate::error::{Result, during, ensure, error};
use crate::layout::dimension;
use crate::{DeviceArray, Real};

const NAMES: [&str; 3] = ["Dx", "Dy", "Dz"];

/// Dx, Dy and their ranges: device arrays from [`Gradient::run`](super::Gradient::run), or host
/// arrays from [`Pipeline::gradients`](crate::Pipeline::gradients). A volume has Dz too.
#[derive(Debug)]
pub struct Gradients<T: Real, A = DeviceArray<T, Ix2>, D = Ix2> {
    dx: A,
    dy: A,
    dz: Option<A>,
    ranges: GradientRanges<T, D>,
}

impl<T: Real, A, D: Dimension> Gradients<T, A, D> {
    pub(crate) fn new(mut arrays: Vec<A>, ranges: GradientRanges<T, D>) -> Self {
        Self { dx: arrays.remove(0), dy: arrays.remove(0), dz: arrays.pop(), ranges }
    }

    /// The gradient along each row.
    pub fn dx(&self) -> &A {
        &self.dx
    }

    /// The gradient down each column.
    pub fn dy(&self) -> &A {
        &self.dy
    }

    /// The gradient along the first of three [`axes`](super::Gradient::axes). Two give none.
    pub fn dz(&self) -> Option<&A> {
        self.dz.as_ref()
    }

    /// All the ranges, those of each frame included.
    pub fn ranges(&self) -> &GradientRanges<T, D> {
        &self.ranges
    }

    /// The least and greatest value of Dx; see [`GradientRanges::dx`].
    pub fn dx_range(&self) -> Result<(T, T)> {
        self.ranges.dx()
    }

    /// The least and greatest value of Dy; see [`GradientRanges::dy`].
    pub fn dy_range(&self) -> Result<(T, T)> {
        self.ranges.dy()
    }

    /// Dx and Dy, to keep or to reuse in [`Gradient::run_into`](super::Gradient::run_into).
    pub fn into_arrays(self) -> (A, A) {
        (self.dx, self.dy)
    }

    /// Dx, Dy and Dz, if there is one.
    pub fn into_volumes(self) -> (A, A, Option<A>) {
        (self.dx, self.dy, self.dz)
    }
}

/// The least and greatest values of each gradient, borders included.
///
/// They stay on the device until the first is read, which waits for the queue. A NaN anywhere in a
/// gradient makes both of its ends NaN.
pub struct GradientRanges<T: Real, D = Ix2> {
    /// For each frame and channel, one for each result.
    found: Ranges,
    plan: Plan,
    fetched: OnceLock<[Extremes<T>; 3]>,
    dimension: PhantomData<fn() -> D>,
}

impl<T: Real, D: Dimension> GradientRanges<T, D> {
    pub(crate) fn new(found: Ranges, plan: Plan) -> Self {
        Self { found, plan, fetched: OnceLock::new(), dimension: PhantomData }
    }

    pub(crate) fn found(&self) -> &Ranges {
        &self.found
    }

    /// The least and greatest value of Dx, in all frames and channels.
    ///
    /// # Errors
    /// If the chosen [`rows`](super::Gradient::rows) all lie below the image, where Dx has none.
    pub fn dx(&self) -> Result<(T, T)> {
        self.of_all(0)
    }

    /// The least and greatest value of Dy.
    pub fn dy(&self) -> Result<(T, T)> {
        self.of_all(1)
    }

    /// The least and greatest value of Dz.
    ///
    /// # Errors
    /// Unless three [`axes`](super::Gradient::axes) were named.
    pub fn dz(&self) -> Result<(T, T)> {
        self.of_all(2)
    }

    /// The least and the greatest value of Dx in each frame and channel, with no wait. Both have the
    /// stack's shape, with a length of one along the named axes, so they broadcast against Dx.
    ///
    /// ```
    /// use warpline::{Device, Gradient, ndarray::{Axis, array}};
    ///
    /// let frames = Device::best().upload(&array![[[10_u8, 20, 40]], [[1, 2, 3]]])?;
    /// let edges = Gradient::new().axes([Axis(1), Axis(2)]).run(&frames)?;
    /// let (least, greatest) = edges.ranges().dx_of_each()?;
    /// assert_eq!((least.to_vec()?, greatest.dim()), (vec![-30, -2], (2, 1, 1)));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn dx_of_each(&self) -> Result<(DeviceArray<T, D>, DeviceArray<T, D>)> {
        self.of_each(0)
    }

    /// As [`dx_of_each`](Self::dx_of_each), of Dy.
    pub fn dy_of_each(&self) -> Result<(DeviceArray<T, D>, DeviceArray<T, D>)> {
        self.of_each(1)
    }

    /// As [`dx_of_each`](Self::dx_of_each), of Dz.
    pub fn dz_of_each(&self) -> Result<(DeviceArray<T, D>, DeviceArray<T, D>)> {
        self.of_each(2)
    }

    fn expect_values(&self, result: usize) -> Result<()> {
        ensure!(result < self.plan.axes.len(), InvalidArgument, "Dz needs three named axes");
        let has_values = self.found.layout.len() == 0 || !self.plan.shape_of(result).contains(&0);
        ensure!(has_values, Empty, "{} has none of the chosen rows, so no range", NAMES[result]);
        Ok(())
    }

    fn of_all(&self, result: usize) -> Result<(T, T)> {
        during("gradient", || {
            self.expect_values(result)?;
            let merged = match self.fetched.get() {
                Some(merged) => merged,
                None => {
                    let mut merged = [Extremes::default(); 3];
                    let results = (0..self.plan.axes.len()).cycle();
                    for ([low, high], at) in self.found.read()?.into_iter().zip(results) {
                        merged[at] = merged[at].merge(Extremes::published(low, high));
                    }
                    self.fetched.get_or_init(|| merged)
                }
            };
            merged[result].range().ok_or_else(|| error!(Empty, "there are no frames, so no range"))
        })
    }

    fn of_each(&self, result: usize) -> Result<(DeviceArray<T, D>, DeviceArray<T, D>)> {
        during("gradient", || {
            self.expect_values(result)?;
            let shape = dimension::<D>(&self.plan.shape_of_ranges());
            let new = || self.found.device.unwritten::<T, D>(shape.clone());
            let (least, greatest) = (new()?, new()?);
            let ends = Ends {
                first: result as u64,
                step: self.plan.axes.len() as u64,
                count: least.len() as u64,
                least: least.layout().start,
                greatest: greatest.layout().start,
                group: 1,
                pitch: 1,
            };
            // SAFETY: both arrays are new, with an element for each frame and channel.
            unsafe { self.found.write_ends(T::DTYPE, ends) }?;
            Ok((least, greatest))
        })
    }
}

/// It never waits for the values, so it does not show them.
impl<T: Real, D> fmt::Debug for GradientRanges<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GradientRanges").finish_non_exhaustive()
    }
}
