//! Filters that choose one sample of each window by its rank.

mod cpu;
mod cuda;
mod footprint;
mod median;
mod network;

use std::sync::Arc;

use ndarray::{ArrayD, ArrayRef, ArrayViewD, Axis, Dimension};

use self::footprint::Footprint;
pub use self::median::Median;
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::{self, Axes, Layout};
use crate::ops::image::checked_constant;
use crate::ops::image::order::Order;
use crate::ops::image::spans::{self, Placement, Span};
use crate::ops::image::stack::NamedAxes;
use crate::ops::image::terms::{self, Fold, Term};
use crate::ops::image::window::{Arrangement, Preference, Typed, in_types};
use crate::ops::image::windowed::{self, InBands, Needs};
use crate::{
    Border, Device, DeviceArray, Real, Storage, StorageMut, View, ViewMut, Windowed, host,
};

/// The most elements in a footprint.
const LARGEST: usize = 1 << 24;

/// Replaces each sample by the one of a given rank among those under a footprint: a median, a
/// percentile, or a grey erosion or dilation.
///
/// The footprint has any shape, with up to three sides longer than 1. It is centred as a
/// [`Filter`](crate::Filter)'s window is, and may be larger than the array. The array has any real type.
/// NaN sorts last, but wins as the least too. Every device gives the same values. These are SciPy's
/// filters, but the default [`Border`] is `Nearest`.
///
/// ```
/// use warpline::{Device, Rank, ndarray::array};
///
/// let labels = Device::best().upload(&array![[0_u32, 0, 0], [0, 7, 0], [0, 0, 0]])?;
/// let cross = array![[false, true, false], [true, true, true], [false, true, false]];
/// let grown = Rank::maximum(&cross).run(&labels)?;
/// assert_eq!(grown.to_host()?, array![[0, 7, 0], [7, 7, 7], [0, 7, 0]]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias("rank_filter", "percentile_filter", "grey_erosion", "grey_dilation"))]
pub struct Rank {
    shape: Axes<usize>,
    /// Row-major, and empty if the shape is not allowed.
    footprint: Arc<[bool]>,
    count: usize,
    choice: Choice,
    heights: Option<Arc<ArrayD<f64>>>,
    placement: Placement,
    border: Border,
}

#[derive(Clone, Copy, Debug)]
enum Choice {
    Nth(usize),
    Percentile(f64),
}

impl Rank {
    /// The sample with `rank` lesser ones before it: `scipy.ndimage.rank_filter`.
    pub fn nth<E: Dimension>(rank: usize, footprint: &ArrayRef<bool, E>) -> Self {
        Self::of(Choice::Nth(rank), footprint.view().into_dyn())
    }

    /// The sample with this share of them before it, from 0 to 100 and rounded down:
    /// `scipy.ndimage.percentile_filter`.
    pub fn percentile<E: Dimension>(percent: f64, footprint: &ArrayRef<bool, E>) -> Self {
        Self::of(Choice::Percentile(percent), footprint.view().into_dyn())
    }

    /// The middle sample, or the greater of two: `scipy.ndimage.median_filter`.
    ///
    /// ```
    /// use warpline::{Device, Rank, ndarray::Array3};
    ///
    /// let volume = Device::best().full((9, 20, 20), -1000_i16)?;
    /// let smooth = Rank::median(&Array3::from_elem((3, 3, 3), true)).run(&volume)?;
    /// assert_eq!(smooth.min_max()?, (-1000, -1000));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn median<E: Dimension>(footprint: &ArrayRef<bool, E>) -> Self {
        Self::percentile(50.0, footprint)
    }

    /// The least sample, or erosion: `scipy.ndimage.minimum_filter`. For a box,
    /// [`Filter::minimum`](crate::Filter::minimum) is faster.
    pub fn minimum<E: Dimension>(footprint: &ArrayRef<bool, E>) -> Self {
        Self::percentile(0.0, footprint)
    }

    /// The greatest sample: `scipy.ndimage.maximum_filter`. It is the dilation by the footprint's mirror image.
    pub fn maximum<E: Dimension>(footprint: &ArrayRef<bool, E>) -> Self {
        Self::percentile(100.0, footprint)
    }

    fn of(choice: Choice, mask: ArrayViewD<'_, bool>) -> Self {
        let kept = if mask.len() <= LARGEST { mask.len() } else { 0 };
        let footprint: Arc<[bool]> = mask.iter().take(kept).copied().collect();
        let count = footprint.iter().filter(|&&is_set| is_set).count();
        let (heights, placement, border) = Default::default();
        Self { shape: mask.shape().into(), footprint, count, choice, heights, placement, border }
    }

    /// For a minimum or a maximum, a number to add to the sample at each place of the footprint: a
    /// structuring element that is not flat. The sums are in `f64`, and integers are rounded and clamped.
    pub fn heights<E: Dimension>(self, heights: &ArrayRef<f64, E>) -> Self {
        let kept = match heights.len() <= LARGEST {
            true => heights.to_owned().into_dyn(),
            false => ArrayD::zeros(&[0][..]),
        };
        Self { heights: Some(Arc::new(kept)), ..self }
    }

    /// The axis of the array that each axis of the footprint lies along. Every other is carried along,
    /// as frames or channels. The default is the first ones, and one more may follow for channels.
    pub fn axes(mut self, axes: impl IntoIterator<Item = Axis>) -> Self {
        self.placement.axes = NamedAxes::new(axes);
        self
    }

    /// How much earlier the window starts along each axis of the footprint, as SciPy's `origin`. It
    /// must still hold its own sample.
    pub fn origins(mut self, origins: impl AsRef<[isize]>) -> Self {
        self.placement.origins = Some(origins.as_ref().into());
        self
    }

    /// What the window finds beyond the edges: any [`Border`] but `Keep`.
    pub fn border(self, border: Border) -> Self {
        Self { border, ..self }
    }

    /// The filtered array, of the same shape.
    ///
    /// # Errors
    /// If the footprint has no element set or over 2²⁴ in all, it has no sample of that rank, or the
    /// heights, axes, origins or border do not suit.
    pub fn run<T: Real, D: Dimension>(
        &self,
        input: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        windowed::run(self, &input.view())
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Real, D: Dimension>(
        &self,
        input: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        windowed::run_into(self, &input.view(), &mut output.view_mut())
    }

    /// The job for an array of this shape, having checked all that does not depend on its type.
    fn job(&self, shape: &[usize]) -> Result<Job<'_>> {
        let (sides, count) = (&self.shape[..], self.count);
        spans::expect_window("the footprint", sides, LARGEST)?;
        ensure!(count > 0, InvalidArgument, "the footprint has no element that is set");
        let (rank, is_greatest) = match self.choice {
            Choice::Nth(rank) => (rank, rank > 0),
            Choice::Percentile(percent) => {
                let is_share = (0.0..=100.0).contains(&percent);
                ensure!(
                    is_share,
                    InvalidArgument,
                    "the percentile is {percent:?}, but must be from 0 to 100"
                );
                (((count as f64 * percent / 100.0) as usize).min(count - 1), percent > 0.0)
            }
        };
        ensure!(
            rank < count,
            InvalidArgument,
            "the rank is {rank}, but the footprint has {count} samples"
        );
        let wanted = match rank {
            _ if is_greatest && rank == count - 1 => Wanted::Greatest,
            0 => Wanted::Least,
            _ => Wanted::Nth(rank),
        };
        if let Some(heights) = &self.heights {
            Layout::of_host(heights).expect_shape("the array of heights", sides)?;
            ensure!(
                !matches!(wanted, Wanted::Nth(_)),
                InvalidArgument,
                "heights need a minimum or a maximum, not the rank {rank}"
            );
            let odd = heights
                .iter()
                .zip(&*self.footprint)
                .find(|(it, is_set)| **is_set && !it.is_finite());
            ensure!(
                odd.is_none(),
                InvalidArgument,
                "a height is {}, but must be finite",
                odd.map_or(0.0, |it| *it.0)
            );
        }
        Ok(Job {
            mask: ArrayViewD::from_shape(sides, &self.footprint).expect("there is one for each"),
            count,
            wanted,
            heights: self.heights.as_deref().map(|heights| heights.view()),
            spans: self.placement.spans(shape, sides)?,
            border: self.border,
        })
    }
}

impl<T: Real, D: Dimension> Windowed<T, D> for Rank {
    type Output = T;
}

impl<T: Real, D: Dimension> InBands<T, D, T> for Rank {
    const NAME: &'static str = "rank filter";

    fn needs(&self, input: D) -> Result<Needs<D>> {
        let spans = self.job(input.slice())?.spans.into_iter().map(|span| (span, self.border));
        checked_constant::<T>(self.border)?;
        let is_converted = self.heights.is_some() && T::DTYPE != DType::F64;
        Ok(spans::needs(input, spans, if is_converted { 2 * size_of::<f64>() } else { 0 }))
    }

    unsafe fn run_rows(
        &self,
        input: &View<'_, T, D>,
        first: usize,
        output: &mut ViewMut<'_, T, D>,
    ) -> Result<()> {
        let (job, source) = (self.job(input.shape())?, (input.layout(), T::DTYPE));
        // SAFETY: the input is borrowed, and the output exclusively. The caller vouches for its shape.
        unsafe { job.run(input.device(), source, first, output.layout()) }
    }
}

#[derive(Clone, Copy)]
enum Wanted {
    Least,
    Greatest,
    Nth(usize),
}

/// One validated call. The mask has `count` samples set, and a span for each of its axes.
struct Job<'a> {
    mask: ArrayViewD<'a, bool>,
    count: usize,
    wanted: Wanted,
    heights: Option<ArrayViewD<'a, f64>>,
    spans: Axes<Span>,
    border: Border,
}

impl Job<'_> {
    /// # Safety
    /// The source is readable on this device, and the target is writable samples of the same type
    /// that overlap nothing. It has the shape of some of the source's rows from `first` on.
    unsafe fn run(
        mut self,
        device: &Device,
        (source, dtype): Typed<'_>,
        first: usize,
        target: &Layout,
    ) -> Result<()> {
        if target.len() == 0 {
            return Ok(());
        }
        self.spans.retain(|span| span.size > 1);
        let source = &spans::from_row(first, [source, target], &mut self.spans);
        let types = [if self.heights.is_some() { DType::F64 } else { dtype }; 2];
        // SAFETY: the caller vouches for the arrays, which have one shape if there is no span.
        unsafe {
            if self.spans.is_empty() && self.heights.is_none() {
                return layout::copy(device, target, source);
            }
            in_types(device, [(source, dtype), (target, dtype)], types, &|arrays| {
                self.choose(device, arrays)
            })
        }
    }

    /// # Safety
    /// As for [`run`](Self::run), from the first row, and in `f64` if there are heights.
    unsafe fn choose(&self, device: &Device, arrays: [Typed<'_>; 2]) -> Result<()> {
        let mut arrangement =
            Arrangement::new(arrays, &self.spans, self.border, Preference::of(device));
        let footprint = Footprint { mask: arrangement.turned(self.mask.view()), count: self.count };
        arrangement.window.order = match self.wanted {
            Wanted::Least => Order::for_least(arrays[0].1),
            Wanted::Greatest => Order::for_greatest(arrays[0].1),
            Wanted::Nth(rank) => {
                // SAFETY: the caller vouches for the arrays, and the footprint has the windows' sides.
                return arrangement.windows().try_for_each(|window| unsafe {
                    match device.backend() {
                        Backend::Cpu(_) => cpu::run(&window, footprint, rank),
                        Backend::Cuda(stream) => cuda::run(stream, &window, footprint, rank),
                    }
                });
            }
        };
        let (fold, mut terms) = match &self.heights {
            None => footprint.least_terms()?,
            Some(heights) => {
                let heights = arrangement.turned(heights.view());
                let term = |place| Term { place, level: 0, value: heights[place] };
                (Fold::Raised, host::collected(self.count, footprint.places().map(term))?)
            }
        };
        // SAFETY: as above.
        arrangement.windows().try_for_each(|window| unsafe {
            match device.backend() {
                Backend::Cpu(_) => terms::cpu::run(&window, fold, &terms),
                Backend::Cuda(stream) => terms::cuda::run(stream, &window, fold, &mut terms, false),
            }
        })
    }
}
