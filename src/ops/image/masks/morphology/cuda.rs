use bytemuck::{Pod, Zeroable};

use super::rule::Pass;
use crate::Result;
use crate::driver::Stream;
use crate::driver::embedded::MORPHOLOGY;
use crate::ops::image::cuda::Blocks;
use crate::ops::image::masks::bits::WORD;

/// The words of a tile, with its halo. That is one column on each side, and up to a quarter of the lines.
const TILE_LINES: u32 = 64;
const TILE_COLUMNS: u32 = 16;

/// Of a multiprocessor, to test one span of a word.
const CYCLES_PER_SPAN: usize = 128;

/// `Tiles` in cuda/ops/image/masks/morphology.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    /// In a plane.
    down: u32,
    across: u32,
    halo_lines: u32,
    steps: u32,
}

/// Takes from one to `most` steps of a rule that has this reach, and gives their count.
///
/// # Safety
/// As for [`super::cpu::step`], on this queue.
pub(super) unsafe fn steps(
    stream: &Stream,
    pass: &Pass,
    reach: [u32; 3],
    most: usize,
) -> Result<usize> {
    let ([_, lines, columns], count) = (pass.packing.lengths, pass.packing.count);
    let cycles = CYCLES_PER_SPAN * (pass.span_count as usize + 1);
    let fit = (TILE_LINES / 4 / reach[1].max(1)).min(WORD as u32 / reach[2].max(1));
    let steps = most.min(fit as usize);
    // Small planes would leave most of a tile idle, and a volume's halo is too large.
    if steps < 2 || reach[0] > 0 || lines < TILE_LINES / 2 || columns < TILE_COLUMNS / 4 {
        // SAFETY: the caller vouches for the pass.
        unsafe { pass.packing.blocks(cycles).launch(stream, &MORPHOLOGY, "one_step", &[pass]) }?;
        return Ok(1);
    }
    let halo_lines = steps as u32 * reach[1];
    let (down, across) =
        (lines.div_ceil(TILE_LINES - 2 * halo_lines), columns.div_ceil(TILE_COLUMNS - 2));
    let blocks = Blocks::new((count / lines / columns * down * across) as usize, cycles * steps);
    let blocks = Blocks { threads: (TILE_LINES * TILE_COLUMNS) as usize, ..blocks };
    let tiles = Tiles { down, across, halo_lines, steps: steps as u32 };
    // SAFETY: the caller vouches for the pass, and the tiles cover each plane once.
    unsafe { blocks.launch(stream, &MORPHOLOGY, "several_steps", &[pass, &tiles]) }?;
    Ok(steps)
}

crate::driver::mirrored! {
    "ops/image/masks/morphology.cu" {
        Tiles { down, across, halo_lines, steps }, TILE_LINES, TILE_COLUMNS,
    }
}
