//! One pass counts four sizes of box, and leaves a mask of the fifth size for the next.

use bytemuck::{Pod, Zeroable};

use crate::Real;
use crate::layout::{Layout, Plane};

/// `LEVELS` and `BOX` in cuda/ops/image/box_count.cu.
pub(super) const LEVELS: usize = 4;
pub(super) const BOX: usize = 1 << LEVELS;

/// `Pass` in cuda/ops/image/box_count.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Pass {
    pub mask: Plane,
    pub height: u64,
    pub width: u64,
    /// The bits of which any makes a value occupied.
    pub significant: u64,
    /// The address of a byte for each box, row-major.
    pub coarse: u64,
}

impl Pass {
    pub fn over<T: Real>(mask: &Layout) -> Self {
        // Counts are the same for the transpose, whose rows may be the adjacent ones.
        // Rows of a box or two would leave most lanes idle.
        let by_column = match mask.shape[0].min(mask.shape[1]) < 2 * BOX {
            true => mask.shape[1] < mask.shape[0],
            false => mask.strides[0].unsigned_abs() < mask.strides[1].unsigned_abs(),
        };
        let mask = mask.permuted(if by_column { &[1, 0] } else { &[0, 1] });
        // A float's zero may have a sign.
        let sign = u64::from(T::zeroed().whole().is_none()) << (8 * size_of::<T>() - 1);
        let (height, width) = (mask.shape[0] as u64, mask.shape[1] as u64);
        Self { mask: mask.plane(), height, width, significant: !sign, coarse: 0 }
    }

    /// The rows and columns of boxes.
    pub fn boxes(&self) -> (usize, usize) {
        ((self.height as usize).div_ceil(BOX), (self.width as usize).div_ceil(BOX))
    }

    pub fn coarse_bytes(&self) -> usize {
        self.boxes().0 * self.boxes().1
    }

    /// The pass over this one's coarse mask.
    pub fn next(&self) -> Self {
        let (height, width) = self.boxes();
        Self::over::<u8>(&Layout::row_major(self.coarse, 1, &[height, width]))
    }
}

crate::driver::mirrored! {
    "ops/image/box_count.cu" {
        Pass as "Pass<u32>" { mask, height, width, significant, coarse },
        LEVELS, BOX,
    }
}
