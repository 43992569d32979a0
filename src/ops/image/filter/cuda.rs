//! Launches a pass, by tiles where they suit it and else by lines. The commonest one has its own kernel.

use bytemuck::{Pod, Zeroable};

use super::line::Operation;
use super::pass::{ACROSS, DOWN, Extent, LARGEST_FUSED, Pass, Step};
use crate::driver::embedded::{FILTER_BYTES, FILTER_LINES, FILTER_TILES};
use crate::driver::{BLOCK, Stream};
use crate::ops::image::cuda::{Blocks, reciprocal};
use crate::{Float, Result, host};

/// The outputs of a thread that goes by lines; `RUN` in cuda/ops/image/filter/filter_lines.cu.
const LINE_RUN: usize = 16;

/// The rows and columns of a thread in cuda/ops/image/filter/filter_bytes.cu.
const BYTE_ROWS: usize = 8;
const BYTE_COLUMNS: i64 = 16;

/// A longer sum in `f32` could stray beyond the tolerance.
const LONGEST_IN_F32: i64 = 256;

/// Spans are a multiple of this many pixels, so that those of floats end with a memory sector.
const SPAN_STEP: usize = 8;

/// Loading and storing a sample costs about as much as this many taps.
const OVERHEAD: usize = 32;

/// `Tiles` in cuda/ops/image/filter/filter_tiles.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    channel_groups: u64,
    across: u64,
    down: u64,
    channels: u32,
    reciprocal: u32,
    plane: u32,
    span: u32,
    writes_along_rows: u32,
    padding: u32,
}

/// `Numbers` in cuda/ops/image/filter/pass.cuh: the border's constant, [`Step::headroom`], the sum of
/// a column of ones, and the factor on each result in two parts.
///
/// A sum of floats is divided by what ones would sum to, so that ones give exactly 1. A division is
/// slow, so a mean multiplies by both parts, and a weighted sum multiplies by a reciprocal that is
/// rounded up and then rounds towards zero.
type Numbers<Cell> = [Cell; 5];

/// What a kernel's weighted sum gives for samples that all have this value. No taps leave it alone.
fn sum_of_constant<Cell: Float>(taps: &[Cell], value: Cell) -> Cell {
    let Some((&first, rest)) = taps.split_first() else { return value };
    rest.iter().fold(first * value, |sum, tap| tap.times_plus(value, sum))
}

fn reciprocal_rounded_up<Cell: Float>(value: Cell) -> Cell {
    let one = Cell::nearest(1.0);
    let (nearest, last_bit) = (one / value, 1 << (64 - 8 * size_of::<Cell>()));
    match nearest.times_plus(value, -one) < Cell::zeroed() {
        true => Cell::from_key(Cell::key_of_rank(nearest.rank() + last_bit)),
        false => nearest,
    }
}

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run(stream: &Stream, step: &Step<'_>) -> Result<()> {
    let pass = &step.pass;
    let is_sum = matches!(step.operation, Operation::Weighted | Operation::Mean);
    let is_long = pass.axes.iter().any(|axis| axis.size > LONGEST_IN_F32);
    // SAFETY: the caller vouches for the pass, and the cells are as wide as its samples.
    unsafe {
        if !is_sum && is_3x3_of_whole_vectors(pass) {
            return by_vectors(stream, step);
        }
        // The tile kernels write nothing wider than their source, as a first pass from integers must.
        let takes_tiles = pass.suits_tiles() && pass.target_bytes <= pass.source_bytes;
        match (takes_tiles, pass.source_bytes == 8 || (is_sum && is_long)) {
            (true, false) => by_tiles::<f32>(stream, step),
            (true, true) => by_tiles::<f64>(stream, step),
            (false, false) => by_lines::<f32>(stream, step),
            (false, true) => by_lines::<f64>(stream, step),
        }
    }
}

/// Whether it has 3×3 windows of bytes, in rows that are packed, aligned and whole vectors long.
fn is_3x3_of_whole_vectors(pass: &Pass) -> bool {
    let [channels, across, down, outer, outermost] = pass.axes;
    let strides = [down, outer, outermost].map(|axis| axis.source_stride | axis.target_stride);
    let offsets =
        strides.into_iter().fold(across.length | (pass.source | pass.target) as i64, |a, b| a | b);
    (pass.source_bytes, channels.length, down.size, across.size) == (1, 1, 3, 3)
        && (across.source_stride, across.target_stride, across.offset) == (1, 1, -1)
        && across.length == across.source_length
        && offsets % BYTE_COLUMNS == 0
}

/// # Safety
/// As for [`run`], with such a pass of a minimum or a maximum.
unsafe fn by_vectors(stream: &Stream, step: &Step<'_>) -> Result<()> {
    let [_, across, down, outer, outermost] = step.pass.axes;
    let vectors = (across.length / BYTE_COLUMNS * outer.length * outermost.length) as usize;
    let count = (vectors * (down.length as usize).div_ceil(BYTE_ROWS)).div_ceil(BLOCK);
    let blocks = Blocks::new(count, BYTE_ROWS * BYTE_COLUMNS as usize * OVERHEAD);
    let (constant, inversion) =
        (step.constant as u32, if step.operation == Operation::Greatest { u32::MAX } else { 0 });
    // SAFETY: the caller vouches for the pass, and the blocks follow from it.
    unsafe {
        blocks.launch(stream, &FILTER_BYTES, "least_3x3", &[&step.pass, &constant, &inversion])
    }
}

impl Step<'_> {
    /// The start of its kernels' names, and their numbers, for these taps along each axis in turn.
    fn kernel<Cell: Float>(&self, taps: [&[Cell]; 2]) -> (&'static str, Numbers<Cell>) {
        let (name, column_total, scale, rest_of_scale) = match self.operation {
            Operation::Weighted => {
                let column_total = sum_of_constant(taps[0], Cell::nearest(1.0));
                let total = sum_of_constant(taps[1], column_total);
                ("weighted", column_total.to_f64(), reciprocal_rounded_up(total).to_f64(), 0.0)
            }
            Operation::Mean => {
                let total = self.pass.area() * self.headroom();
                // With a rest that is not positive, an infinite sum would become NaN.
                let share = if self.pass.target_bytes < 4 { 1.0 } else { 1.0 - 1e-6 };
                let scale = Cell::nearest(share / total).to_f64();
                (
                    "mean",
                    self.pass.axes[DOWN].size as f64,
                    scale,
                    scale.mul_add(-total, 1.0) / total,
                )
            }
            Operation::Least => ("least", 1.0, 1.0, 0.0),
            Operation::Greatest => ("least", 1.0, -1.0, 0.0),
        };
        let numbers = [self.constant, self.headroom(), column_total, scale, rest_of_scale];
        (name, numbers.map(Cell::nearest))
    }

    fn cycles<Cell>(&self) -> usize {
        let taps = (self.pass.axes[DOWN].size + self.pass.axes[ACROSS].size) as usize;
        (taps + OVERHEAD) * if size_of::<Cell>() == 8 { 16 } else { 2 }
    }
}

/// # Safety
/// As for [`run`], with a pass that suits tiles and does not widen its samples.
unsafe fn by_tiles<Cell: Float>(stream: &Stream, step: &Step<'_>) -> Result<()> {
    let [all_channels, across, down, outer, outermost] = step.pass.axes;
    let (rows, halo) = (if size_of::<Cell>() == 4 { 24 } else { 16 }, across.size as usize - 1);
    // Where the halo would take most of a channel's share of a tile, each channel gets its own.
    let channels = all_channels.length as usize;
    let channels = if 2 * halo <= BLOCK / channels { channels } else { 1 };
    // Each channel's cells start a vector.
    let plane = BLOCK / channels / 4 * 4;
    let span = (plane - halo).min(BLOCK / rows / channels * rows) / SPAN_STEP * SPAN_STEP;
    let is_dense = |axis: Extent| (axis.length == 1, axis.target_stride.abs());
    let tiles = Tiles {
        channel_groups: all_channels.length as u64 / channels as u64,
        across: (across.length as u64).div_ceil(span as u64),
        down: (down.length as u64).div_ceil(rows as u64),
        channels: channels as u32,
        reciprocal: reciprocal(channels),
        plane: plane as u32,
        span: span as u32,
        writes_along_rows: (is_dense(down) < is_dense(across)).into(),
        padding: 0,
    };
    let mut taps = [[Cell::zeroed(); LARGEST_FUSED]; 2];
    for ((taps, weights), factor) in taps.iter_mut().zip(step.weights).zip([step.headroom(), 1.0]) {
        taps.iter_mut().zip(weights).for_each(|(tap, it)| *tap = Cell::nearest(it * factor));
    }

    let (name, numbers) = step.kernel([0, 1].map(|axis| &taps[axis][..step.weights[axis].len()]));
    let sample = ["u8", "u16", "f32", "f64"][step.pass.source_bytes.ilog2() as usize];
    let planes = (outer.length * outermost.length) as u64;
    let count = (tiles.channel_groups * tiles.across * tiles.down * planes) as usize;
    let blocks = Blocks::new(count, rows * step.cycles::<Cell>());
    let name = format!("{name}_{sample}");
    // SAFETY: the caller vouches for the pass, and the tiles follow from it.
    unsafe { blocks.launch(stream, &FILTER_TILES, &name, &[&step.pass, &numbers, &tiles, &taps]) }
}

/// # Safety
/// As for [`run`], with a pass that has one window.
unsafe fn by_lines<Cell: Float>(stream: &Stream, step: &Step<'_>) -> Result<()> {
    let mut pass = step.pass;
    let (place, weights) = match pass.axes[DOWN].size {
        1 => (ACROSS, step.weights[1]),
        _ => (DOWN, step.weights[0]),
    };
    let along = pass.axes[place];
    pass.axes[place] = Extent {
        source_stride: 0,
        target_stride: along.target_stride.wrapping_mul(LINE_RUN as i64),
        length: (along.length as u64).div_ceil(LINE_RUN as u64) as i64,
        ..along
    };
    let headroom = step.headroom();
    let taps = weights.iter().map(|weight| Cell::nearest(weight * headroom));
    let taps = host::collected(weights.len(), taps)?;
    let on_card = stream.lease(size_of_val(&taps[..]))?;
    if !taps.is_empty() {
        // SAFETY: the lease is as long as the taps.
        unsafe { stream.write(on_card.address(), bytemuck::cast_slice(&taps)) }?;
    }

    let (name, numbers) = step.kernel([&taps, &[]]);
    let threads: usize = pass.axes.iter().map(|axis| axis.length as usize).product();
    let blocks = Blocks::new(threads.div_ceil(BLOCK), LINE_RUN * step.cycles::<Cell>());
    let (name, place, taps) = (format!("{name}_{}", Cell::NAME), place as u32, on_card.address());
    // SAFETY: the caller vouches for the pass, whose runs cover its lines, and the taps are queued.
    unsafe {
        blocks.launch(stream, &FILTER_LINES, &name, &[&pass, &numbers, &along, &place, &taps])
    }
}

crate::driver::mirrored! {
    "ops/image/filter/filter_tiles.cu" {
        Tiles {
            channel_groups, across, down, channels, reciprocal, plane, span, writes_along_rows,
            padding,
        },
    }
    "ops/image/filter/filter_lines.cu" { LINE_RUN as "RUN" }
    "ops/image/filter/filter_bytes.cu" { BYTE_ROWS as "ROWS", BYTE_COLUMNS as "VECTOR" }
}
