//! Slices of fixed-size rows, such as `&[[f32; 3]]`, as arrays of two axes.

use ndarray::Ix2;

use super::DeviceArray;
use super::storage::Storage;
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::{Device, Element, host};

impl Device {
    /// A copy of a slice of rows, as an array of `rows.len()`×`N`.
    ///
    /// ```
    /// let points = warpline::Device::best().upload_rows(&[[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]])?;
    /// assert_eq!(points.dim(), (2, 3));
    /// assert_eq!(points.t().to_rows()?, [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn upload_rows<T: Element, const N: usize>(
        &self,
        rows: &[[T; N]],
    ) -> Result<DeviceArray<T, Ix2>> {
        // ndarray panics on a huge slice of zero-sized rows, which this refuses.
        during("upload", || Layout::new::<T>(&[rows.len(), N]))?;
        self.upload(&ndarray::aview2(rows))
    }
}

impl<T: Element, S: Storage> DeviceArray<T, Ix2, S> {
    /// The rows on the host. It waits for the queue.
    ///
    /// # Errors
    /// If the array does not have `N` columns.
    pub fn to_rows<const N: usize>(&self) -> Result<Vec<[T; N]>> {
        let mut rows = during("download", || {
            self.layout.expect_shape("the array", &[self.dim().0, N])?;
            host::zeroed_vec(self.dim().0)
        })?;
        self.copy_to_rows(&mut rows)?;
        Ok(rows)
    }

    /// Downloads into rows of the same shape. It waits for the queue.
    pub fn copy_to_rows<const N: usize>(&self, rows: &mut [[T; N]]) -> Result<()> {
        during("download", || self.layout.expect_shape("the array", &[rows.len(), N]))?;
        self.copy_to_host(&mut ndarray::aview_mut2(rows))
    }
}
