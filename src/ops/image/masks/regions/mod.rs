//! Measurements of labelled regions.

mod cpu;
mod cuda;
mod job;
mod results;
mod survey;
mod totals;

use ndarray::{Axis, Dimension, Ix1, Ix2};

pub use self::results::{RegionShapes, RegionValues};
use self::survey::Survey;
use crate::error::{Result, during, ensure};
use crate::ops::image::stack::NamedAxes;
use crate::{DeviceArray, Integer, Real, Storage};

/// Measures the regions of an array of labels with up to three axes, and an image within each.
///
/// Every result stays on the device, and has a row for each label. Other labels are passed over, and
/// one that is absent has an area of 0. Scratch grows with the regions, whatever their sizes.
///
/// ```
/// use warpline::{Device, Label, Regions, ndarray::array};
///
/// let image = Device::best().upload(&array![[9_u8, 0, 2], [7, 0, 0]])?;
/// let (labels, count) = Label::new().run(&image)?;
/// let (shapes, values) = Regions::new(count).run_with(&labels, &image)?;
/// assert_eq!(shapes.areas().to_vec()?, [2, 1]);
/// assert_eq!(shapes.centroids().to_host()?, array![[0.5, 0.0], [0.0, 2.0]]);
/// assert_eq!((values.means().to_vec()?, values.maxima().to_vec()?), (vec![8.0, 2.0], vec![9, 2]));
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias = "regionprops", alias = "find_objects", alias = "sum_labels")]
pub struct Regions {
    first: i64,
    count: usize,
    axes: NamedAxes,
}

impl Regions {
    /// For the labels from 1 to `count`, as [`Label`](super::Label) gives them.
    pub fn new(count: usize) -> Self {
        Self { first: 1, count, axes: NamedAxes::default() }
    }

    /// Counts the labels from this one instead, such as 0 to measure the background too.
    pub fn first(self, label: i64) -> Self {
        Self { first: label, ..self }
    }

    /// Measures along these one to three axes. Each frame of the others has `count` rows of its own,
    /// which follow those of the frame before it in row-major order.
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: NamedAxes::new(axes), ..self }
    }

    /// The area, the box and the centroid of each region.
    ///
    /// # Errors
    /// If the axes are not one to three of the array's, or the regions number 2³² - 1 or more.
    pub fn run<L: Integer>(
        &self,
        labels: &DeviceArray<L, impl Dimension, impl Storage>,
    ) -> Result<RegionShapes> {
        during("regions", || {
            let survey = Survey::new(self, labels.erased(), L::DTYPE, None)?;
            Ok(RegionShapes::new(&survey.measure()?))
        })
    }

    /// [`run`](Self::run), and the statistics of `image` in each region.
    ///
    /// # Errors
    /// As for `run`, or if the image has another shape or device than the labels.
    pub fn run_with<T: Real, D: Dimension>(
        &self,
        labels: &DeviceArray<impl Integer, D, impl Storage>,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<(RegionShapes, RegionValues<T>)> {
        during("regions", || {
            let table = self.survey(labels, image)?.measure()?;
            Ok((RegionShapes::new(&table), RegionValues::new(table)))
        })
    }

    /// The median of `image` in each region, or NaN where that is absent. NaN counts as the greatest
    /// value. It reads the arrays twice for each byte of `T`.
    pub fn medians<D: Dimension>(
        &self,
        labels: &DeviceArray<impl Integer, D, impl Storage>,
        image: &DeviceArray<impl Real, D, impl Storage>,
    ) -> Result<DeviceArray<f64, Ix1>> {
        during("medians of regions", || self.survey(labels, image)?.medians())
    }

    /// For each region, the counts of its values between each two of these rising edges. As in NumPy,
    /// a bin holds its lower edge, and the last one holds both.
    pub fn histograms<D: Dimension>(
        &self,
        labels: &DeviceArray<impl Integer, D, impl Storage>,
        image: &DeviceArray<impl Real, D, impl Storage>,
        edges: &[f64],
    ) -> Result<DeviceArray<u64, Ix2>> {
        during("histograms of regions", || {
            ensure!(
                edges.len() >= 2 && edges.is_sorted_by(|a, b| a <= b),
                InvalidArgument,
                "the {} edges must be at least two numbers, in rising order",
                edges.len()
            );
            self.survey(labels, image)?.histograms(edges)
        })
    }

    fn survey<'a, L: Integer, T: Real, D: Dimension>(
        &self,
        labels: &'a DeviceArray<L, D, impl Storage>,
        image: &'a DeviceArray<T, D, impl Storage>,
    ) -> Result<Survey<'a>> {
        image.expect("the image", labels.device(), labels.shape())?;
        Survey::new(self, labels.erased(), L::DTYPE, Some((image.layout(), T::DTYPE)))
    }
}
