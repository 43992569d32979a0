//! Cuts long work into short launches, on a card that drives a display.
//!
//! Such a card ends any launch after about two seconds, and the context with it.

use std::ops::Range;

use super::properties::Card;

/// What a launch may take by its estimate, which leaves room for the estimate to be wrong.
const MILLISECONDS: usize = 200;

impl Card {
    /// How many items one launch may take; all, with no watchdog. A warp spends at most `cycles` of
    /// its multiprocessor on 32 of them, counting one for an instruction and 16 for one in `f64`.
    pub fn items_per_launch(&self, cycles: usize) -> usize {
        if !self.has_watchdog {
            return usize::MAX;
        }
        let all_cycles = self.multiprocessors * self.clock_khz * MILLISECONDS;
        (all_cycles * self.limits.warp_size() / cycles.max(1)).max(1)
    }

    /// The blocks of each launch, of `count` in all. A block's warps together spend at most `cycles`.
    pub fn launches(&self, count: usize, cycles: usize) -> impl Iterator<Item = Range<usize>> {
        let most = self.items_per_launch(cycles * self.limits.warp_size()).min(i32::MAX as usize);
        (0..count).step_by(most).map(move |first| first..count.min(first + most))
    }

    /// The rows and columns of each launch over a rectangle of such items. Pieces are multiples of
    /// `tile`, except at the far edges.
    pub fn pieces(
        &self,
        [height, width]: [usize; 2],
        tile: [usize; 2],
        cycles: usize,
    ) -> impl Iterator<Item = [Range<usize>; 2]> {
        let most = self.items_per_launch(cycles);
        let side = |other: usize, tile: usize| (most / other.max(1) / tile).max(1) * tile;
        let columns = side(tile[0].min(height), tile[1]);
        let rows = side(columns.min(width), tile[0]);
        let cut = |length: usize, step: usize| {
            (0..length).step_by(step).map(move |first| first..first + step.min(length - first))
        };
        cut(height, rows)
            .flat_map(move |rows| cut(width, columns).map(move |it| [rows.clone(), it]))
    }
}
