//! Counts in bins of equal width, and between given edges.

use bytemuck::NoUninit;
use ndarray::{Dimension, Ix1, s};

use super::{Binner, Counts, expect_few_bins, packed, tally};
use crate::driver::Argument;
use crate::dtype::{DType, with_type};
use crate::error::{Result, during, ensure, error};
use crate::layout::Layout;
use crate::number::sealed::Number as _;
use crate::{Device, DeviceArray, Number, Real, Side, Storage, StorageMut, host};

/// `EqualBins` in cuda/ops/array/counting.cu.
///
/// A value's bin is estimated by a product. Only if that is within the margin of a whole number are
/// the edges read from their table, or else computed as NumPy does it, and compared.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct EqualBins {
    low: f64,
    high: f64,
    step: f64,
    scale: f64,
    margin: f64,
    /// The address of the table, which is of `f64`s, or 0.
    edges: u64,
}

struct Histogram {
    bins: EqualBins,
    count: usize,
}

/// An edge, in the precision in which values are compared with it.
#[inline(always)]
fn rounded<T: Real>(edge: f64) -> f64 {
    edge.converted::<T::Mean>().converted()
}

impl Histogram {
    fn equal<T: Real>(count: usize, (low, high): (f64, f64)) -> Result<Self> {
        Self::check::<T>(count, (low, high))?;
        Ok(Self::new::<T>(count, if low == high { (low - 0.5, high + 0.5) } else { (low, high) }))
    }

    fn check<T: Real>(count: usize, (low, high): (f64, f64)) -> Result<()> {
        ensure!(count > 0, InvalidArgument, "there must be at least 1 bin, not 0");
        expect_few_bins(count)?;
        ensure!(
            [rounded::<T>(low), rounded::<T>(high), high - low].iter().all(|it| it.is_finite()),
            InvalidArgument,
            "the range {low:?} to {high:?} is not finite as {}",
            T::Mean::NAME
        );
        ensure!(
            (low..).contains(&high),
            InvalidArgument,
            "the range {low:?} to {high:?} runs backwards"
        );
        Ok(())
    }

    fn new<T: Real>(count: usize, (low, high): (f64, f64)) -> Self {
        let (span, bins) = (high - low, count as f64);
        let (epsilon, tiny) = match size_of::<T::Mean>() {
            4 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
            _ => (f64::EPSILON, f64::MIN_POSITIVE),
        };
        let scale = bins / span;
        // The edges and the estimate are each rounded a few times.
        let margin = 4.0 * epsilon * (low.abs().max(high.abs()).max(tiny) * scale + bins);
        let has_estimate =
            [2.0 * span, scale, margin].iter().all(|&it| rounded::<T>(it).is_finite());
        let (scale, margin) = if has_estimate { (scale, margin) } else { (0.0, 2.0 * bins) };
        Self { bins: EqualBins { low, high, step: span / bins, scale, margin, edges: 0 }, count }
    }

    /// The margin grows by the farthest that an edge lies from that of equal bins. Its table is yet
    /// to be given.
    fn between<T: Real>(edges: &[f64]) -> Result<Self> {
        let &[low, .., high] = edges else {
            return Err(error!(
                InvalidArgument,
                "there must be at least 2 edges, not {}",
                edges.len()
            ));
        };
        for (position, &[lower, upper]) in edges.array_windows().enumerate() {
            ensure!(
                (lower..).contains(&upper),
                InvalidArgument,
                "the edges must rise, but {lower:?}, at position {position}, is followed by {upper:?}"
            );
        }
        Self::check::<T>(edges.len() - 1, (low, high))?;
        let mut histogram =
            Self::new::<T>(edges.len() - 1, (rounded::<T>(low), rounded::<T>(high)));
        let EqualBins { low, scale, margin, .. } = &mut histogram.bins;
        let distance = |(at, &edge)| ((rounded::<T>(edge) - *low) * *scale - at as f64).abs();
        *margin += edges.iter().enumerate().map(distance).fold(0.0, f64::max);
        Ok(histogram)
    }

    #[inline(always)]
    fn edge(&self, index: usize) -> f64 {
        match self.bins.edges {
            0 => index as f64 * self.bins.step + self.bins.low,
            // SAFETY: whoever counts vouches for the table, and a search stays within the bins.
            table => unsafe { *host::pointer_to::<f64>(table).add(index) },
        }
    }

    /// # Safety
    /// The values are readable on the device, and have the type that the bins were made for. Any table
    /// is on the device too.
    unsafe fn count(&self, (device, values): (&Device, &Layout), element: DType) -> Result<Counts> {
        let counts = device.zeros::<u64, _>(self.count)?;
        // SAFETY: the caller vouches for the values, and the counts are new.
        unsafe {
            let values = packed(device, values)?;
            with_type!(element, |T: Real| tally::<T>(
                device,
                &values.layout,
                counts.layout(),
                self
            ))?;
        }
        Ok(counts)
    }
}

/// # Safety
/// The values are of such elements, and readable on the device.
unsafe fn count_between(
    values: (&Device, &Layout),
    element: DType,
    edges: &[f64],
) -> Result<Counts> {
    let mut histogram = with_type!(element, |T: Real| Histogram::between::<T>(edges))?;
    let table = values.0.upload_slice(edges)?;
    histogram.bins.edges = table.layout().start;
    // SAFETY: the caller vouches for the values, and the table has every edge.
    unsafe { histogram.count(values, element) }
}

impl<T: Real> Binner<T> for Histogram {
    #[inline(always)]
    fn bin_of(&self, value: T) -> usize {
        let (EqualBins { low, high, scale, margin, .. }, value) = (self.bins, value.to_f64());
        if !(rounded::<T>(low)..=rounded::<T>(high)).contains(&value) {
            return usize::MAX;
        }
        let estimate = (value - low) * scale;
        let [mut first, mut last] =
            [estimate - margin, estimate + margin].map(|it| (it as usize).min(self.count - 1));
        while first < last {
            let middle = (first + last).div_ceil(2);
            let is_above = value >= rounded::<T>(self.edge(middle));
            (first, last) = if is_above { (middle, last) } else { (first, middle - 1) };
        }
        first
    }

    fn kernel(&self) -> (&'static str, DType, &dyn Argument) {
        ("histogram", DType::of::<T>(), &self.bins)
    }
}

impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// How many elements lie in each of so many equal bins of a range. It does not wait.
    ///
    /// As in NumPy, a bin has its lower edge, and the last has its upper edge too. The edges are those
    /// of [`linspace`](crate::Device::linspace), in `f32` for `f32` elements and else in `f64`. NaN and
    /// what lies outside are not counted, and a range of one value is widened by 0.5 on each side.
    ///
    /// ```
    /// let values = warpline::Device::best().upload_slice(&[0.0, 0.5, 0.7, 1.0, 1.5, f64::NAN])?;
    /// assert_eq!(values.histogram(2, (0.0, 1.0))?.to_vec()?, [1, 3]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the range is not finite or runs backwards, or there are no bins or more than 2³¹.
    pub fn histogram(&self, bins: usize, range: (f64, f64)) -> Result<DeviceArray<u64, Ix1>> {
        during("histogram", || self.binned(bins, range))
    }

    /// [`histogram`](Self::histogram), into an array or view that has an element for each bin.
    pub fn histogram_into(
        &self,
        range: (f64, f64),
        out: &mut DeviceArray<u64, Ix1, impl StorageMut>,
    ) -> Result<()> {
        during("histogram", || {
            self.device().expect_same("the output", out.device())?;
            out.copy_from(&self.binned(out.len(), range)?)
        })
    }

    /// How many elements lie between each edge and the next: NumPy's `histogram(a, edges)`.
    ///
    /// The rules are those of [`histogram`](Self::histogram), and for `f32` elements the edges are
    /// rounded to `f32`. Uneven bins cost a search for each element, which nearly equal ones do not.
    ///
    /// ```
    /// let ages = warpline::Device::best().upload_slice(&[4, 17, 18, 40, 120])?;
    /// assert_eq!(ages.histogram_by_edges(&[0.0, 18.0, 65.0, 120.0])?.to_vec()?, [2, 2, 1]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an edge is not finite or is below the one before, or there are no bins or more than 2³¹.
    pub fn histogram_by_edges(&self, edges: &[f64]) -> Result<DeviceArray<u64, Ix1>> {
        // SAFETY: the values are this array's.
        during("histogram", || unsafe { count_between(self.erased(), T::DTYPE, edges) })
    }

    /// [`histogram`](Self::histogram) with the sums of the weights, which have this shape, in place of
    /// the counts. It waits for the queue.
    pub fn histogram_weighted<W: Number>(
        &self,
        bins: usize,
        range: (f64, f64),
        weights: &DeviceArray<W, D, impl Storage>,
    ) -> Result<DeviceArray<W, Ix1>> {
        during("histogram", || {
            let histogram = Histogram::equal::<T>(bins, range)?;
            let (edges, high) = ((0..bins).map(|at| histogram.edge(at)), histogram.bins.high);
            // The last bin has its upper edge. What lies outside gets a bin at either end.
            let places = match T::DTYPE {
                DType::F32 => self.places_among(
                    bins + 1,
                    edges.map(|it| it as f32).chain([(high as f32).next_up()]),
                ),
                _ => self.places_among(bins + 1, edges.chain([high.next_up()])),
            };
            places?.bincount_weighted(bins + 2, weights)?.slice_move(s![1..=bins])
        })
    }

    /// How many of these rising edges each element reaches.
    fn places_among<E: Real>(
        &self,
        count: usize,
        edges: impl Iterator<Item = E>,
    ) -> Result<DeviceArray<u64, D>> {
        let edges = self.device().upload_slice(&host::collected(count, edges)?)?;
        match T::DTYPE == E::DTYPE {
            true => edges.view_as()?.searchsorted(self, Side::Right),
            false => edges.searchsorted(&self.cast()?, Side::Right),
        }
    }

    fn binned(&self, bins: usize, range: (f64, f64)) -> Result<Counts> {
        let histogram = Histogram::equal::<T>(bins, range)?;
        // SAFETY: the values are this array's.
        unsafe { histogram.count(self.erased(), T::DTYPE) }
    }
}

crate::driver::mirrored! {
    "ops/array/counting.cu" { EqualBins { low, high, step, scale, margin, edges } }
}
