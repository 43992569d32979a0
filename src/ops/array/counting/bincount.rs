//! How often each whole number occurs.

use ndarray::{Axis, Dimension, Ix1, s};

use super::{Binner, Counts, expect_few_bins, packed, tally};
use crate::driver::Argument;
use crate::dtype::{DType, with_type};
use crate::error::{Result, during, error};
use crate::layout::Layout;
use crate::{Device, DeviceArray, Integer, Number, Storage, StorageMut};

/// Each value is its own bin. The last takes those that are greater, or negative.
struct OwnBins {
    last: u64,
}

impl<T: Integer> Binner<T> for OwnBins {
    #[inline(always)]
    fn bin_of(&self, value: T) -> usize {
        value.converted::<u64>().min(self.last) as usize
    }

    fn kernel(&self) -> (&'static str, DType, &dyn Argument) {
        ("bincount", DType::of::<T>().without_sign(), &self.last)
    }
}

/// # Safety
/// As for [`tally`], with values of this type in any layout.
unsafe fn count(
    (device, values): (&Device, &Layout),
    element: DType,
    counts: &Layout,
) -> Result<()> {
    let bins = OwnBins { last: counts.len() as u64 - 1 };
    // SAFETY: the caller vouches for both.
    unsafe {
        let values = packed(device, values)?;
        with_type!(element, |T: Integer| tally::<T>(device, &values.layout, counts, &bins))
    }
}

impl<T: Integer, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// How many elements are 0, how many are 1, and so on below `length`. It waits for the queue, to
    /// check them, unless every `T` is in that range.
    ///
    /// ```
    /// let dice = warpline::Device::best().upload_slice(&[3_u8, 1, 3, 3])?;
    /// assert_eq!(dice.bincount(5)?.to_vec()?, [0, 1, 0, 3, 0]);
    /// assert!(dice.bincount(3).is_err());
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an element is negative or not below the length, or the length is above 2³¹.
    pub fn bincount(&self, length: usize) -> Result<DeviceArray<u64, Ix1>> {
        during("bincount", || self.counted(length))
    }

    /// [`bincount`](Self::bincount), into an array or view, whose length it takes. After an error
    /// that is not written.
    pub fn bincount_into(&self, out: &mut DeviceArray<u64, Ix1, impl StorageMut>) -> Result<()> {
        during("bincount", || {
            self.device().expect_same("the output", out.device())?;
            out.copy_from(&self.counted(out.len())?)
        })
    }

    /// [`bincount`](Self::bincount) with the sums of the weights, which have this shape, in place of the
    /// counts. It is a [`scatter_add`](Self::scatter_add) to zeros.
    pub fn bincount_weighted<W: Number>(
        &self,
        length: usize,
        weights: &DeviceArray<W, D, impl Storage>,
    ) -> Result<DeviceArray<W, Ix1>> {
        during("bincount", || {
            weights.expect("the array of weights", self.device(), self.shape())?;
            let mut sums = self.device().zeros(length)?;
            sums.scatter_add(Axis(0), &self.reshape(self.len())?, &weights.reshape(self.len())?)
                .map(|()| sums)
        })
    }

    fn counted(&self, length: usize) -> Result<Counts> {
        expect_few_bins(length)?;
        let [least, greatest]: [i128; 2] =
            [T::LEAST_KEY, T::GREATEST_KEY].map(|key| T::from_key(key).into());
        // A kernel sees a negative value as one above the greatest.
        let last = (length as i128).min(greatest + 1) as usize;
        let counts = self.device().zeros::<u64, _>(length + 1)?;
        // SAFETY: the values are this array's, and the counts are new.
        unsafe { count(self.erased(), T::DTYPE, &counts.layout().narrowed(0, 0, last + 1)) }?;
        let can_fail = least < 0 || last as i128 <= greatest;
        if can_fail
            && counts.slice(s![last])?.to_vec()? != [0]
            && let Some((value, position)) = self.outside(length)?
        {
            return Err(error!(
                InvalidArgument,
                "the value {value}, at position {position}, is outside the {length} bins"
            ));
        }
        counts.slice_move(s![..length])
    }
}
