use bytemuck::{Pod, Zeroable};
use ndarray::s;

use super::job::Job;
use crate::driver::embedded::LABEL;
use crate::driver::{BLOCK, Stream};
use crate::ops::image::cuda::Blocks;
use crate::{Device, Result};

/// The words across a tile, where the mask has enough rows and columns. Few runs meet its sides, so
/// it is much taller than that.
const TILE_WORDS: usize = 4;

/// Of a multiprocessor, for a word of noise in the slowest kernel.
const CYCLES_PER_WORD: usize = 8192;

/// `Tiles` in cuda/ops/image/label.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    across: u32,
    shift: u32,
}

/// # Safety
/// As for [`super::cpu::run`], on this device and its queue.
pub(super) unsafe fn run(device: &Device, stream: &Stream, job: &Job) -> Result<usize> {
    let (rows, columns) = (job.rows as usize, job.words_per_row as usize);
    let width = TILE_WORDS.max(BLOCK / rows.next_power_of_two()).min(columns.next_power_of_two());
    let across = columns.div_ceil(width);
    let tiles = Tiles { across: across as u32, shift: width.ilog2() };
    let blocks = |count| Blocks::new(count, CYCLES_PER_WORD);
    let (by_tiles, in_order) =
        (blocks(across * rows.div_ceil(BLOCK / width)), blocks(job.word_count().div_ceil(BLOCK)));
    let counts = device.unwritten::<u32, _>(in_order.count)?;
    // SAFETY: the caller vouches for the job, and each kernel reads what those before it have
    // written. There is a count and a total for each block.
    let totals = unsafe {
        by_tiles.launch(stream, &LABEL, "join_within_tiles", &[job, &tiles])?;
        by_tiles.launch(stream, &LABEL, "join_across_tiles", &[job, &tiles])?;
        in_order.launch(stream, &LABEL, "count_roots", &[job, &counts.layout().start])?;
        let totals = counts.cumsum()?;
        in_order.launch(stream, &LABEL, "number_roots", &[job, &totals.layout().start])?;
        in_order.launch(stream, &LABEL, "write_labels", &[job])?;
        totals
    };
    Ok(totals.slice(s![-1..])?.to_vec()?[0] as usize)
}

crate::driver::mirrored! {
    "ops/image/label.cu" { Tiles { across, shift } }
}
