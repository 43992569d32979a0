use bytemuck::{Pod, Zeroable};
use ndarray::{Ix2, s};

use super::forest::{CENTRE, Forest};
use crate::driver::embedded::LABEL;
use crate::driver::{BLOCK, Stream};
use crate::ops::image::Image;
use crate::ops::image::cuda::Blocks;
use crate::{Device, DeviceArray, Result};

/// The runs that a block has room for, for each of its [`BLOCK`] threads.
const RUNS: u32 = 16;

/// The planes, lines and columns of a tile, as powers of two, where the mask is large enough. A word
/// is long, so few runs meet the sides.
const FLAT_TILE: [u32; 3] = [0, 5, 3];
const DEEP_TILE: [u32; 3] = [4, 4, 0];

/// Of a multiprocessor, for a word of noise in the slowest kernel.
const CYCLES_PER_WORD: usize = 16384;

/// `Tiles` in cuda/ops/image/masks/label.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    /// The planes, lines and columns of the whole stack.
    lengths: [u32; 3],
    /// Those of one tile, as powers of two, and the tiles along each axis.
    shifts: [u32; 3],
    counts: [u32; 3],
    /// A thread has this power of two of nodes.
    node_shift: u32,
}

impl Tiles {
    fn new(forest: &Forest) -> (Self, Blocks) {
        let ([_, lines, columns], count) = (forest.packing.lengths, forest.packing.count);
        let is_deep =
            (0..CENTRE).any(|it| forest.touching >> it & 1 != 0 && forest.steps[it].planes != 0);
        let (lengths, wanted) = match is_deep {
            true => ([count / columns / lines, lines, columns], DEEP_TILE),
            false => ([1, count / columns, columns], FLAT_TILE),
        };
        let node_shift = forest.slots.max(RUNS).next_power_of_two().ilog2();
        let threads = (BLOCK * RUNS as usize) >> node_shift;
        // What a short axis leaves of the threads goes to the others.
        let (mut shifts, mut left) = ([0; 3], threads.ilog2());
        for most in [wanted, [u32::MAX; 3]] {
            for axis in [2, 1, 0] {
                let fits = lengths[axis].next_power_of_two().ilog2().min(most[axis]);
                let more = (fits - shifts[axis]).min(left);
                (shifts[axis], left) = (shifts[axis] + more, left - more);
            }
        }
        let counts = [0, 1, 2].map(|axis| lengths[axis].div_ceil(1 << shifts[axis]));
        let blocks = Blocks::new(counts.iter().product::<u32>() as usize, CYCLES_PER_WORD);
        (Self { lengths, shifts, counts, node_shift }, Blocks { threads, ..blocks })
    }
}

/// Joins the runs. It gives the roots in each block of words, and below them those in the last volume
/// that starts there.
///
/// # Safety
/// The forest's words are readable on this device and its queue, and nothing else uses its parents.
unsafe fn join(device: &Device, stream: &Stream, forest: &Forest) -> Result<DeviceArray<u32, Ix2>> {
    let ((tiles, by_tiles), in_order) =
        (Tiles::new(forest), forest.packing.blocks(CYCLES_PER_WORD));
    let roots = device.unwritten((2, in_order.count))?;
    // SAFETY: the caller vouches for the forest, and each kernel reads what those before it have
    // written. There are two counts for each block.
    unsafe {
        by_tiles.launch(stream, &LABEL, "join_within_tiles", &[forest, &tiles])?;
        by_tiles.launch(stream, &LABEL, "join_across_tiles", &[forest, &tiles])?;
        in_order.launch(stream, &LABEL, "count_roots", &[forest, &roots.layout().start])?;
    }
    Ok(roots)
}

/// It waits for the count of all regions only if there are no `counts`, and else gives zero.
///
/// # Safety
/// As for [`super::cpu::label`], on this device and its queue.
pub(super) unsafe fn label(
    device: &Device,
    stream: &Stream,
    forest: &Forest,
    labels: &Image,
    counts: Option<&Image>,
) -> Result<usize> {
    // SAFETY: the caller vouches for the forest.
    let roots = unsafe { join(device, stream, forest) }?;
    let (totals, blocks) =
        (roots.slice(s![0, ..])?.cumsum()?, forest.packing.blocks(CYCLES_PER_WORD));
    let sums = [totals.layout().start, roots.layout().start];
    let to_count = counts.copied().unwrap_or(Image::zeroed());
    // SAFETY: the caller vouches for the arrays, and the kernel takes a null for no counts.
    unsafe {
        blocks.launch(stream, &LABEL, "number_roots", &[forest, &sums[0], &sums[1], &to_count])?;
        blocks.launch(stream, &LABEL, "write_labels", &[forest, labels])?;
    }
    Ok(if counts.is_some() { 0 } else { totals.slice(s![-1..])?.to_vec()?[0] as usize })
}

/// # Safety
/// As for [`super::cpu::flood`], on this device and its queue.
pub(super) unsafe fn flood(
    device: &Device,
    stream: &Stream,
    forest: &Forest,
    state: u64,
    flip: u32,
) -> Result<()> {
    let blocks = forest.packing.blocks(CYCLES_PER_WORD);
    // SAFETY: the caller vouches for both, and each kernel reads what those before it have written.
    unsafe {
        join(device, stream, forest)?;
        blocks.launch(stream, &LABEL, "mark_seeded", &[forest, &state, &flip])?;
        blocks.launch(stream, &LABEL, "flood_marked", &[forest, &state, &flip])
    }
}

crate::driver::mirrored! {
    "ops/image/masks/label.cu" { Tiles { lengths, shifts, counts, node_shift }, RUNS }
}
