//! The form in which kernels of both back ends take a two-axis array.

use bytemuck::{Pod, Zeroable};

use super::Layout;
use crate::host;

/// `Plane` in cuda/common.cuh. Strides count elements. The default starts at null, for "absent".
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Plane {
    pub start: u64,
    pub row_stride: i64,
    pub column_stride: i64,
}

impl Plane {
    /// A row-major copy of its first rows and columns.
    ///
    /// # Safety
    /// Those are readable `T`s on the host.
    pub unsafe fn packed_on_host<T: Pod>(self, shape: [usize; 2]) -> Vec<T> {
        let mut packed = vec![T::zeroed(); shape[0] * shape[1]];
        if !packed.is_empty() {
            let to =
                Layout::row_major(host::address_of(packed.as_mut_ptr()), size_of::<T>(), &shape);
            let strides = [self.row_stride, self.column_stride].map(|it| it as isize)[..].into();
            // SAFETY: the caller vouches for the elements, and the copy has room for them.
            unsafe { super::cpu::copy(&to, &Layout { start: self.start, strides, ..to.clone() }) };
        }
        packed
    }

    pub fn is_present(&self) -> bool {
        self.start != 0
    }

    /// Where an element of a host array is.
    #[inline(always)]
    pub fn at<T>(&self, row: usize, column: usize) -> *mut T {
        let offset = row as i64 * self.row_stride + column as i64 * self.column_stride;
        host::pointer_to::<T>(self.start).wrapping_offset(offset as isize)
    }
}

impl Layout {
    /// A layout of two axes, or of one as a single column.
    pub fn plane(&self) -> Plane {
        let columns = self.shape.get(1).copied().unwrap_or(1);
        Plane {
            start: self.start,
            row_stride: self.strides[0] as i64,
            column_stride: if columns > 1 { self.strides[1] as i64 } else { 1 },
        }
    }
}

crate::driver::mirrored! {
    "common.cuh" { Plane as "Plane<f32>" { start, row_stride, column_stride } }
}
