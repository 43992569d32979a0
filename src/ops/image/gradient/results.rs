//! What a gradient returns.

use std::fmt;
use std::sync::{Arc, OnceLock};

use ndarray::Ix2;

use crate::compute::extremes::Extremes;
use crate::driver::{Slot, Stream};
use crate::error::{Result, during, error};
use crate::{DeviceArray, Real};

/// Dx, Dy and their ranges: device arrays from [`Gradient::run`](super::Gradient::run), or host
/// arrays from [`Pipeline::gradients`](crate::Pipeline::gradients).
#[derive(Debug)]
pub struct Gradients<T: Real, A = DeviceArray<T, Ix2>> {
    dx: A,
    dy: A,
    ranges: GradientRanges<T>,
}

impl<T: Real, A> Gradients<T, A> {
    pub(crate) fn new(dx: A, dy: A, ranges: GradientRanges<T>) -> Self {
        Self { dx, dy, ranges }
    }

    pub(crate) fn ranges(&self) -> &GradientRanges<T> {
        &self.ranges
    }

    /// The gradient along each row.
    pub fn dx(&self) -> &A {
        &self.dx
    }

    /// The gradient down each column.
    pub fn dy(&self) -> &A {
        &self.dy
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
}

/// The least and greatest values of Dx and of Dy, borders included.
///
/// They stay on the device until the first is read, which waits for the queue. A NaN anywhere in a
/// gradient makes both of its ends NaN.
pub struct GradientRanges<T: Real> {
    found: Found,
    /// Dy's were found first.
    is_transposed: bool,
    fetched: OnceLock<[Extremes<T>; 2]>,
}

pub(super) enum Found {
    /// As a kernel publishes them.
    OnHost([[u64; 2]; 2]),
    OnDevice {
        slot: Slot,
        stream: Arc<Stream>,
        is_negated: bool,
    },
}

impl Found {
    pub fn on_host<T: Real>(both: [Extremes<T>; 2]) -> Self {
        Self::OnHost(both.map(Extremes::ranks))
    }
}

impl<T: Real> GradientRanges<T> {
    pub(super) fn new(found: Found, is_transposed: bool) -> Self {
        Self { found, is_transposed, fetched: OnceLock::new() }
    }

    /// The least and greatest value of Dx.
    ///
    /// # Errors
    /// If the chosen [`rows`](super::Gradient::rows) all lie below the image, where Dx has none.
    pub fn dx(&self) -> Result<(T, T)> {
        self.range(0, "Dx")
    }

    /// The least and greatest value of Dy.
    pub fn dy(&self) -> Result<(T, T)> {
        self.range(1, "Dy")
    }

    /// A copy on the host, which holds no device memory.
    pub(crate) fn fetched(&self) -> Result<Self> {
        Self::merged([self])
    }

    /// The ranges of several parts of a result together.
    pub(crate) fn merged<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let mut both = [Extremes::<T>::default(); 2];
        for part in parts {
            let [dx, dy] = during("gradient", || part.extremes())?;
            both = [both[0].merge(dx), both[1].merge(dy)];
        }
        Ok(Self::new(Found::on_host(both), false))
    }

    fn range(&self, index: usize, name: &str) -> Result<(T, T)> {
        during("gradient", || {
            let range = self.extremes()?[index].range();
            range.ok_or_else(|| error!(Empty, "{name} has none of the chosen rows, so no range"))
        })
    }

    fn extremes(&self) -> Result<[Extremes<T>; 2]> {
        let [first, second] = match (&self.found, self.fetched.get()) {
            (Found::OnHost(both), _) => both.map(|[low, high]| Extremes::published(low, high)),
            (_, Some(both)) => *both,
            (Found::OnDevice { slot, stream, is_negated }, None) => {
                let words = slot.read(stream)?;
                let both = [0, 2].map(|at| Extremes::published(words[at], words[at + 1]));
                *self.fetched.get_or_init(|| if *is_negated { both.map(negated) } else { both })
            }
        };
        Ok(if self.is_transposed { [second, first] } else { [first, second] })
    }
}

fn negated<T: Real>(extremes: Extremes<T>) -> Extremes<T> {
    let ends = extremes.range().into_iter().flat_map(<[T; 2]>::from);
    ends.map(|end| T::of_complex((0.0 - end.to_f64()).into()))
        .fold(Extremes::default(), Extremes::with)
}

/// It never waits for the values, so it does not show them.
impl<T: Real> fmt::Debug for GradientRanges<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GradientRanges").finish_non_exhaustive()
    }
}
