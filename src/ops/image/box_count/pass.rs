//! One pass counts four sizes of box, and leaves a mask of the fifth size for the next.

use bytemuck::{Pod, Zeroable};

use crate::ops::image::Image;

/// `LEVELS` and `BOX` in cuda/ops/image/box_count.cu.
pub(super) const LEVELS: usize = 4;
pub(super) const BOX: usize = 1 << LEVELS;

/// A mask has under 2⁶⁴ pixels, so a shorter side under 2³².
pub(super) const MOST_PASSES: usize = 32 / LEVELS;

/// `Pass` in cuda/ops/image/box_count.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Pass {
    pub mask: Image,
    /// For each frame, the first of its counts in this pass, which start as zeros.
    pub counts: Image,
    /// The bits of which any makes a value occupied.
    pub significant: u64,
    /// The address of a byte for each box of each frame, row-major.
    pub coarse: u64,
}

impl Pass {
    pub fn new(mask: Image, counts: Image, significant: u64) -> Self {
        // Counts are the same for the transpose, whose rows may be the adjacent ones.
        // Rows of a box or two would be read a few bytes at a time.
        let by_column = match mask.height.min(mask.width) < 2 * BOX as i64 {
            true => mask.width < mask.height,
            false => mask.is_column_major(),
        };
        let mask = if by_column { mask.transposed() } else { mask };
        Self { mask, counts, significant, coarse: 0 }
    }

    /// The rows and columns of boxes.
    pub fn boxes(&self) -> (usize, usize) {
        ((self.mask.height as usize).div_ceil(BOX), (self.mask.width as usize).div_ceil(BOX))
    }

    pub fn coarse_bytes(&self) -> usize {
        self.mask.frame_count() * self.boxes().0 * self.boxes().1
    }

    /// The pass over this one's coarse mask, whose counts follow this one's.
    pub fn next(&self) -> Self {
        let ([outer, inner], [height, width]) =
            (self.mask.frames, <[usize; 2]>::from(self.boxes()).map(|side| side as i64));
        let mask = Image::new(self.coarse, [(height, width), (width, 1), (1, 1)])
            .with_frames([(outer, inner * height * width), (inner, height * width)]);
        let start = self.counts.start + size_of::<[u64; LEVELS]>() as u64;
        Self::new(mask, Image { start, ..self.counts }, u64::MAX)
    }
}

crate::driver::mirrored! {
    "ops/image/box_count.cu" {
        Pass as "Pass<u32>" { mask, counts, significant, coarse },
        LEVELS, BOX,
    }
}
