//! Host arrays streamed through one or several devices, band by band.

mod band;
mod filters;
mod gradient;
mod lanes;
mod progress;
mod twist;

use std::fmt;
use std::ops::Range;

use ndarray::{ArrayRef, ArrayViewMut, Axis, Dimension};

pub use self::band::{Band, Banding};
use self::lanes::{Lanes, Need};
use self::progress::Observer;
pub use self::progress::Progress;
use crate::error::{Result, during, ensure, error};
use crate::{Device, DeviceArray, Element, Error};

/// Streams host arrays through one or several devices, in bands of rows.
///
/// Each GPU works on three bands at once, so that upload, compute and download overlap, and the
/// arrays may be far larger than its memory. A device takes the next band whenever it is free, so
/// a faster one takes more. The CPU can be one of the devices, and reads its bands in place.
///
/// [`gradients`](Self::gradients) and [`twist`](Self::twist) are ready to use, [`apply`](Self::apply)
/// takes any filter, median or convolution, and [`run`](Self::run) takes your own work. Keep a
/// pipeline for repeated calls: it holds on to its device memory until it is dropped.
///
/// ```
/// use warpline::{Device, Gradient, Pipeline, ndarray::Array2};
///
/// let photo = Array2::from_shape_fn((2000, 1500), |(y, x)| (x + y) as u8);
/// let mut pipeline = Pipeline::new([Device::best()]).memory_limit(4 << 20);
/// let edges = pipeline.gradients(&Gradient::new(), &photo)?;
/// assert_eq!((edges.dx()[[1000, 10]], edges.dy().dim()), (-2, (2002, 1500)));
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// Every form checks its arguments, and that a band of one row fits the limit, before it writes
/// anything. After that an error in one band stops the rest and is returned, and the outputs hold
/// the bands that were finished. A panic in your closure stops the rest too.
#[must_use]
pub struct Pipeline {
    devices: Vec<Device>,
    memory_limit: Option<usize>,
    on_progress: Option<Box<Observer>>,
    /// One for each device, from the first run on.
    lanes: Vec<Lanes>,
}

impl Pipeline {
    /// A pipeline over these devices. It works on streams of its own, apart from their queues.
    pub fn new(devices: impl IntoIterator<Item = Device>) -> Self {
        Self {
            devices: Vec::from_iter(devices),
            memory_limit: None,
            on_progress: None,
            lanes: Vec::new(),
        }
    }

    /// The most bytes to hold on each of the devices. A device's own
    /// [limit](Device::set_memory_limit) holds too. Without either, bands fit what is free.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Calls `observer` after each band, one call at a time and from any thread.
    pub fn on_progress(self, observer: impl Fn(&Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Box::new(observer)), ..self }
    }

    /// Calls `work` on each band of `input`, and returns what it gives, in the order of the rows.
    ///
    /// Bands are cut along the first axis. They run concurrently on the current rayon pool, each
    /// on its own [`Band::device`]. An input with no rows has no bands.
    ///
    /// ```
    /// use warpline::{Banding, Device, Pipeline, ndarray::Array2};
    ///
    /// let heights = Array2::from_shape_fn((3000, 1000), |(y, x)| (x * y) as f32);
    /// let peaks = Pipeline::new([Device::best()])
    ///     .memory_limit(8 << 20)
    ///     .run(&Banding::new(), &heights, |band| band.input().max())?;
    /// assert_eq!(peaks.last(), Some(&(2999.0 * 999.0)));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn run<T: Element, D: Dimension, R: Send, E: From<Error> + Send>(
        &mut self,
        banding: &Banding,
        input: &ArrayRef<T, D>,
        work: impl Fn(&Band<'_, T, D>) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        let bands = during("pipeline", || {
            self.plan(0..rows_of(input)?, banding.need(row_bytes(input), row_bytes(input)))
        })?;
        self.execute(&bands, vec![(); bands.len()], |device, rows, ()| {
            banding.with_band(device, input, rows, &work)
        })
    }

    /// Like [`run`](Self::run), for work that makes a row of `output` from each row of `input`.
    /// `work` returns the band's own rows, without the halo, and they are downloaded into place.
    ///
    /// ```
    /// use warpline::ndarray::{Array2, s};
    /// use warpline::{Banding, Device, Gradient, Pipeline};
    ///
    /// let image = Array2::from_shape_fn((900, 700), |(y, _)| y as u16);
    /// let mut dy = Array2::zeros(image.dim());
    /// let banding = Banding::new().halo(2, 0).work_bytes_per_row(2 * 702 * 4);
    /// Pipeline::new([Device::best()]).memory_limit(1 << 20).run_into(&banding, &image, &mut dy, |band| {
    ///     let edges = Gradient::new().rows(band.own_rows()).run(band.input())?;
    ///     Ok::<_, warpline::Error>(edges.into_arrays().1)
    /// })?;
    /// assert!(dy.slice(s![2.., ..]).iter().all(|&value| value == -2));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn run_into<T: Element, D: Dimension, U: Element, O: Dimension, E: From<Error> + Send>(
        &mut self,
        banding: &Banding,
        input: &ArrayRef<T, D>,
        output: &mut ArrayRef<U, O>,
        work: impl Fn(&Band<'_, T, D>) -> Result<DeviceArray<U, O>, E> + Sync,
    ) -> Result<(), E> {
        let bands = during("pipeline", || {
            let (rows, from, to) = (rows_of(input)?, input.shape(), output.shape());
            ensure!(
                rows_of(output)? == rows,
                ShapeMismatch,
                "the output has shape {to:?}, but needs the rows of the input's {from:?}"
            );
            self.plan(0..rows, banding.need(row_bytes(input), row_bytes(output)))
        })?;
        let parts = split(output.view_mut(), &bands);
        let outcome = self.execute(&bands, parts, |device, rows, mut part| {
            banding.with_band(device, input, rows, |band| Ok(work(band)?.copy_to_host(&mut part)?))
        });
        outcome.map(drop)
    }

    /// Cuts `rows` into the fewest even bands that suit every device and give each lane work.
    fn plan(&mut self, rows: Range<usize>, need: Need) -> Result<Vec<Range<usize>>> {
        ensure!(!self.devices.is_empty(), NoDevice, "there are no devices; give it at least one");
        if self.lanes.is_empty() {
            self.lanes = self.devices.iter().map(Lanes::new).collect::<Result<_>>()?;
        }
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let mut tallest = rows.len();
        for lanes in &mut self.lanes {
            tallest = tallest.min(lanes.prepare(self.memory_limit, need)?);
        }
        let lanes = self.lanes.iter().map(Lanes::in_use).sum();
        tallest = tallest.min(need.rows_to_share(rows.len(), lanes));
        let height = rows.len().div_ceil(rows.len().div_ceil(tallest));
        let mut bands = Vec::new();
        bands.try_reserve(rows.len().div_ceil(height)).map_err(|_| {
            error!(OutOfMemory, "{} rows make too many bands; raise the memory limit", rows.len())
        })?;
        bands.extend(rows.clone().step_by(height).map(|start| start..rows.end.min(start + height)));
        Ok(bands)
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("devices", &self.devices)
            .field("memory_limit", &self.memory_limit)
            .finish_non_exhaustive()
    }
}

fn rows_of<T, D: Dimension>(array: &ArrayRef<T, D>) -> Result<usize> {
    let rows = array.shape().first().copied();
    rows.ok_or_else(|| error!(ShapeMismatch, "an array of shape [] has no rows to stream"))
}

fn row_bytes<T, D: Dimension>(array: &ArrayRef<T, D>) -> usize {
    array.shape().iter().skip(1).product::<usize>().saturating_mul(size_of::<T>())
}

/// Deals out the rows of `array` to the bands, in order and as far as they reach.
fn split<'a, T, D: Dimension>(
    mut array: ArrayViewMut<'a, T, D>,
    bands: &[Range<usize>],
) -> Vec<ArrayViewMut<'a, T, D>> {
    let mut parts = Vec::new();
    for band in bands {
        let height = band.len().min(array.len_of(Axis(0)));
        let part;
        (part, array) = array.split_at(Axis(0), height);
        parts.push(part);
    }
    parts
}
