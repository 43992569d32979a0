//! A small product of very many terms, such as XᵀX of a tall X. Its few results would leave most threads
//! idle, so its terms are split into a stack of products, which are then summed.

use super::product::Product;
use crate::compute::Reduction;
use crate::device::Backend;
use crate::layout::{Layout, Scratch};
use crate::{Inexact, Result};

/// From this many terms on, a product of up to so many rows and columns is split.
const MANY_TERMS: usize = 1 << 14;
const SIDE: usize = 128;

pub(super) fn is_tall(rows: usize, terms: usize, columns: usize) -> bool {
    // With a vector, it is a reduction already.
    terms >= MANY_TERMS && [rows, columns].iter().all(|side| (2..=SIDE).contains(side))
}

/// cuBLAS pads so few results to a whole tile, but takes fewer launches.
pub(super) fn beats_cublas(rows: usize, terms: usize, columns: usize) -> bool {
    is_tall(rows, terms, columns) && rows.max(columns) <= 8 && terms >= 4 * MANY_TERMS
}

impl Product<'_> {
    /// # Safety
    /// As for [`run`](Self::run), and the product [is tall](is_tall).
    pub unsafe fn by_parts<T: Inexact>(&self) -> Result<()> {
        let ([rows, terms], columns) = (self.left.sides(), self.out.sides()[1]);
        // The terms make a table of this width, with a shorter last row, and `stacked` is its axis that counts
        // the parts. On the CPU a part is a row. On a GPU it is a column, so that the loads coalesce, and has
        // enough terms that storing its product costs little.
        let (width, stacked) = match self.device.backend() {
            Backend::Cpu(_) => (MANY_TERMS / 8, 0),
            Backend::Cuda(_) => (terms / (16 * rows.max(columns)).clamp(64, 512), 1),
        };
        let pieces = [[terms / width, width], [1, terms % width]];
        let pieces = pieces.into_iter().filter(|it| it[1] > 0);
        let count = pieces.clone().map(|it| it[stacked]).sum();
        let parts = Scratch::new(self.device, size_of::<T>(), &[count, rows, columns])?;
        let (mut first_term, mut first_part) = (0, 0);
        for piece in pieces {
            let split = |matrix: &Layout| {
                let (stride, own) = (matrix.strides[0], 1 - stacked);
                let strides = [piece[1] as isize * stride, stride];
                let line = matrix.narrowed(0, first_term, 1).without_axis(0);
                let part = line.with_axis(0, piece[own], strides[own]);
                part.with_axis(0, piece[stacked], strides[stacked])
            };
            let (left, right) = (split(&self.left.transposed()).transposed(), split(&self.right));
            let out = parts.layout.narrowed(0, first_part, piece[stacked]);
            // SAFETY: these have the caller's terms, each once, and `out` is scratch.
            unsafe { Self { left, right, out, ..*self }.run_stack::<T>() }?;
            (first_term, first_part) = (piece[0] * piece[1], piece[stacked]);
        }
        // SAFETY: all the parts are written, and the caller vouches for `out`.
        unsafe {
            Reduction::sum(T::DTYPE).apply(self.device, [&parts.layout; 2], Some(0), &self.out)
        }
    }
}
