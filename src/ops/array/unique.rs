//! The distinct values of an array.

use ndarray::{Axis, Dimension, Ix1, s};

use crate::error::{Result, during};
use crate::{Border, DeviceArray, Real, Side, Storage, View};

type Vector<T> = DeviceArray<T, Ix1>;

/// Up to this many distinct values stay in a card's cache, and are searched. With more, the places that
/// a sort gives are faster.
const MOST_SEARCHED: usize = 1 << 20;

/// # Distinct values
///
/// They rise, and as in NumPy all NaNs count as one, and so do the two zeros. These wait for the queue.
///
/// ```
/// let rolls = warpline::Device::best().upload_slice(&[5, 2, 5, 5, 9])?;
/// let (faces, counts) = rolls.unique_counts()?;
/// assert_eq!((faces.to_vec()?, counts.to_vec()?), (vec![2, 5, 9], vec![1, 3, 1]));
/// assert_eq!(rolls.unique_inverse()?.1.to_vec()?, [1, 0, 1, 1, 2]);
/// # Ok::<(), warpline::Error>(())
/// ```
impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// Each value once.
    pub fn unique(&self) -> Result<Vector<T>> {
        during("unique", || Ok(distinct(self.reshape(self.len())?.view(), false)?.0))
    }

    /// Each value once, and how often it occurs.
    pub fn unique_counts(&self) -> Result<(Vector<T>, Vector<u64>)> {
        during("unique", || distinct(self.reshape(self.len())?.view(), true))
    }

    /// Each value once, and for each element the index of its value among those.
    pub fn unique_inverse(&self) -> Result<(Vector<T>, DeviceArray<u64, D>)> {
        during("unique", || {
            let all = self.reshape(self.len())?;
            let (values, _) = distinct(all.view(), false)?;
            let inverse = if values.len() <= MOST_SEARCHED {
                values.searchsorted(&all, Side::Left)?
            } else {
                let order = all.argsort(Axis(0))?;
                let mut places = firsts(&all.take(Axis(0), &order)?)?.cumsum()?;
                places.sub_in_place(1)?;
                places.scattered_by(&order)?
            };
            Ok((values, inverse.into_shape(self.raw_dim())?))
        })
    }
}

/// The counts are left out unless they are wanted.
fn distinct<T: Real>(
    all: View<'_, T, Ix1>,
    wants_counts: bool,
) -> Result<(Vector<T>, Vector<u64>)> {
    let device = all.device();
    if all.is_empty() {
        return Ok((device.zeros(0)?, device.zeros(0)?));
    }
    if T::DTYPE.is_integer() {
        // Counting takes one pass, where a sort takes one for each byte.
        let (least, greatest) = all.min_max()?;
        let span = greatest.converted::<u64>().wrapping_sub(least.converted());
        if span < (all.len() as u64 / 4).min(1 << 30) {
            let offsets =
                (all.lazy().cast::<u64>() - least.converted::<u64>()).cast::<u32>().eval()?;
            let counts = offsets.bincount(span as usize + 1)?;
            let present = counts.nonzero()?;
            let values = (present.lazy() + least.converted::<u64>()).cast().eval()?;
            let counts = if wants_counts {
                counts.lazy().at([present.lazy()], Border::Nearest).eval()
            } else {
                device.zeros(0)
            };
            return Ok((values, counts?));
        }
    }
    let sorted = all.sort(Axis(0))?;
    let is_first = firsts(&sorted)?;
    let values = sorted.masked_select(&is_first)?;
    if !wants_counts {
        return Ok((values, device.zeros(0)?));
    }
    let starts = is_first.nonzero()?;
    let ends = starts.lazy().shift(Axis(0), -1, Border::Constant(all.len() as f64));
    Ok((values, (ends - &starts).eval()?))
}

/// Whether each element differs from the one before. There is at least one.
fn firsts<T: Real>(sorted: &Vector<T>) -> Result<Vector<u8>> {
    let before = sorted.lazy().shift(Axis(0), 1, Border::Nearest);
    // Only a NaN follows a NaN.
    let mut differs = (before.not_equal(sorted) & before.equal(&before)).eval()?;
    differs.slice_mut(s![0])?.fill(1).map(|()| differs)
}
