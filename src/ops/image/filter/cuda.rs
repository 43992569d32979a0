//! Launches a pass: by whole frames or by tiles where they suit it, and else by lines. The commonest
//! one has its own kernel.

use bytemuck::{Pod, Zeroable};

use super::line::{Line, Operation};
use super::lines;
use super::pass::Pass;
use crate::driver::embedded::{FILTER_BYTES, FILTER_FRAMES, FILTER_TILES};
use crate::driver::{BLOCK, Stream};
use crate::ops::image::Window;
use crate::ops::image::brick::cuda::{DOUBLING, Shape};
use crate::ops::image::cuda::{Blocks, reciprocal};
use crate::ops::image::window::{ACROSS, AXES, CHANNELS, DOWN};
use crate::{Float, Result, host};

/// The largest window of a pass along two axes; `LARGEST_FUSED` in cuda/ops/image/filter/pass.cuh.
const LARGEST_FUSED: usize = 129;

/// The rows and columns of a thread in cuda/ops/image/filter/filter_bytes.cu.
const BYTE_ROWS: usize = 8;
const BYTE_COLUMNS: i64 = 16;

/// The longest line, and the bytes of a brick, in cuda/ops/image/filter/filter_frames.cu.
const LONGEST: usize = 96;
const FRAME_BYTES: usize = 18 * 1024;

/// The rows and samples that a tile has at least. Rows of under half that go by whole frames.
const TILE: [usize; 2] = [24, 192];

/// An array with no more elements than this is quick in tiles, however little of each it fills.
const FEW: usize = 1 << 16;

/// A longer weighted sum in `f32` could stray beyond the tolerance.
const LONGEST_IN_F32: usize = 256;

/// Spans are a multiple of this many pixels, so that those of floats end with a memory sector.
const SPAN_STEP: usize = 8;

/// Loading and storing a sample costs about as much as this many taps.
const OVERHEAD: usize = 32;

/// `Reach` in cuda/ops/image/filter/filter_frames.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Reach {
    offsets: [i32; 2],
    sizes: [i32; 2],
}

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

/// `Numbers` in cuda/ops/image/filter/pass.cuh: [`Pass::headroom`], the sum of
/// a column of ones, and the factor on each result in two parts.
///
/// A sum of floats is divided by what ones would sum to, so that ones give exactly 1. A division is
/// slow, so a mean multiplies by both parts, and a weighted sum multiplies by a reciprocal that is
/// rounded up and then rounds towards zero.
pub(super) type Numbers<Cell> = [Cell; 4];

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

/// Whether some kernel takes both of its lines.
pub(super) fn takes_two_axes(pass: &Pass<'_>) -> bool {
    suits_tiles(pass) || whole_frames(pass).is_some()
}

/// # Safety
/// As for [`super::cpu::run`], on this queue, with a pass that has one line or [`takes_two_axes`].
pub(super) unsafe fn run(stream: &Stream, pass: &Pass<'_>) -> Result<()> {
    let is_long = pass.lines().any(|line| line.weights.len() > LONGEST_IN_F32);
    // SAFETY: the caller vouches for the pass, and the cells are as wide as its samples.
    unsafe {
        match pass.window.source_bytes == 8 || is_long {
            true => run_in::<f64>(stream, pass),
            false => run_in::<f32>(stream, pass),
        }
    }
}

/// # Safety
/// As for [`run`], with these cells.
unsafe fn run_in<Cell: Float>(stream: &Stream, pass: &Pass<'_>) -> Result<()> {
    // SAFETY: the caller vouches for the pass, and each kernel gets one that suits it.
    unsafe {
        if !pass.operation.is_sum() && is_3x3_of_whole_vectors(&pass.window) {
            by_vectors(stream, &pass.window)
        } else if let Some((frames, shape)) = whole_frames(pass) {
            by_frames::<Cell>(stream, pass, &frames, &shape)
        } else if suits_tiles(pass) {
            by_tiles::<Cell>(stream, pass)
        } else {
            let line = pass.lines().next().expect("a pass has a line");
            let taps = line.weights.iter().map(|weight| Cell::nearest(weight * pass.headroom()));
            let taps = host::collected(line.weights.len(), taps)?;
            let (name, numbers) = pass.kernel([&taps, &[]]);
            let place = if pass.down.is_some() { DOWN } else { ACROSS };
            lines::run(stream, &pass.window.in_bytes(), place, (name, numbers), &taps)
        }
    }
}

fn is_short_across(pass: &Pass<'_>) -> bool {
    pass.across.is_some() && pass.lines().all(|line| line.span.size <= LARGEST_FUSED)
}

/// Whether the windows fit a tile, and the array fills a quarter of one.
fn suits_tiles(pass: &Pass<'_>) -> bool {
    let target = &pass.window.target;
    let filled = (target.height as usize).min(TILE[0]) * target.samples_per_row().min(TILE[1]);
    let elements: usize = target.lengths().iter().product();
    is_short_across(pass) && (4 * filled >= TILE[0] * TILE[1] || elements <= FEW)
}

/// The pass with windows of one sample, and its bricks, if its rows are short and a brick holds whole lines.
fn whole_frames(pass: &Pass<'_>) -> Option<(Window, Shape)> {
    let mut frames = pass.window;
    (frames.offsets, frames.sizes) = ([0; AXES], [1; AXES]);
    let (lengths, mut least) = (frames.target.lengths(), [1; AXES]);
    let whole = CHANNELS..=if pass.down.is_some() { DOWN } else { ACROSS };
    least[whole.clone()].copy_from_slice(&lengths[whole]);
    let is_narrow = 2 * frames.target.samples_per_row() <= TILE[1] && least[DOWN] <= LONGEST;
    if !(is_narrow && is_short_across(pass) && lengths == frames.source.lengths()) {
        return None;
    }
    let cells = FRAME_BYTES / frames.source_bytes.max(4) as usize;
    Some((
        frames,
        Shape::grown(&frames, least, &DOUBLING, &|it| (it.columns() | 1) * it.rows() <= cells)?,
    ))
}

/// Whether it has 3×3 windows of bytes, in rows that are packed, aligned and whole vectors long.
fn is_3x3_of_whole_vectors(
    Window { source, target, offsets, sizes, source_bytes, .. }: &Window,
) -> bool {
    let is_aligned = [source, target].iter().all(|it| {
        let numbers =
            it.start as i64 | it.width | it.row_stride | it.frame_strides[0] | it.frame_strides[1];
        it.has_packed_rows() && numbers % BYTE_COLUMNS == 0
    });
    // It finds only one row beyond each end of the source.
    let is_centred = offsets[ACROSS] == -1
        && offsets[DOWN] >= -1
        && offsets[DOWN] + target.height < source.height;
    (*source_bytes, source.channels, sizes[DOWN], sizes[ACROSS]) == (1, 1, 3, 3)
        && source.width == target.width
        && is_centred
        && is_aligned
}

/// # Safety
/// As for [`run`], with such a pass of a minimum or a maximum.
unsafe fn by_vectors(stream: &Stream, window: &Window) -> Result<()> {
    let target = &window.target;
    let vectors = (target.width / BYTE_COLUMNS) as usize * target.frame_count();
    let count = (vectors * (target.height as usize).div_ceil(BYTE_ROWS)).div_ceil(BLOCK);
    let blocks = Blocks::new(count, BYTE_ROWS * BYTE_COLUMNS as usize * OVERHEAD);
    // SAFETY: the caller vouches for the pass, and the blocks follow from it.
    unsafe { blocks.launch(stream, &FILTER_BYTES, "least_3x3", &[window]) }
}

/// What a thread spends on one output whose windows have that many samples along their axes.
pub(super) fn cycles<Cell>(taps: i64) -> usize {
    (taps as usize + OVERHEAD) * if size_of::<Cell>() == 8 { 16 } else { 2 }
}

/// `Taps` in cuda/ops/image/filter/pass.cuh.
type Taps<Cell> = [[Cell; LARGEST_FUSED]; 2];

impl Pass<'_> {
    /// The start of its kernels' names, and their numbers, for these taps along each axis in turn.
    fn kernel<Cell: Float>(&self, taps: [&[Cell]; 2]) -> (&'static str, Numbers<Cell>) {
        let column_total = sum_of_constant(taps[0], Cell::nearest(1.0));
        let (name, column_total, scale, rest_of_scale) = match self.operation {
            Operation::Sum => ("weighted", column_total.to_f64(), 1.0, 0.0),
            Operation::Weighted => {
                let total = sum_of_constant(taps[1], column_total);
                ("weighted", column_total.to_f64(), reciprocal_rounded_up(total).to_f64(), 0.0)
            }
            Operation::Mean => {
                let total = self.area() * self.headroom();
                // With a rest that is not positive, an infinite sum would become NaN.
                let share = if self.window.target_bytes < 4 { 1.0 } else { 1.0 - 1e-6 };
                let scale = Cell::nearest(share / total).to_f64();
                ("mean", self.window.sizes[DOWN] as f64, scale, scale.mul_add(-total, 1.0) / total)
            }
            Operation::Least | Operation::Greatest => ("least", 1.0, 1.0, 0.0),
        };
        (name, [self.headroom(), column_total, scale, rest_of_scale].map(Cell::nearest))
    }

    /// The same, and the taps, for a kernel of two axes. With no line down, that has a single one.
    fn fused_kernel<Cell: Float>(&self) -> (&'static str, Numbers<Cell>, Taps<Cell>) {
        let weights = |line: Option<&Line>| line.map_or(vec![1.0], |line| line.weights.clone());
        let weights = [self.down, self.across].map(weights);
        let factors =
            if self.down.is_some() { [self.headroom(), 1.0] } else { [1.0, self.headroom()] };
        let mut taps = [[Cell::zeroed(); LARGEST_FUSED]; 2];
        for ((taps, weights), factor) in taps.iter_mut().zip(&weights).zip(factors) {
            taps.iter_mut().zip(weights).for_each(|(tap, it)| *tap = Cell::nearest(it * factor));
        }
        let (name, numbers) = self.kernel([0, 1].map(|axis| &taps[axis][..weights[axis].len()]));
        (name, numbers, taps)
    }
}

/// # Safety
/// As for [`run`], with the pass's [`whole_frames`].
unsafe fn by_frames<Cell: Float>(
    stream: &Stream,
    pass: &Pass<'_>,
    frames: &Window,
    shape: &Shape,
) -> Result<()> {
    let (name, numbers, taps) = pass.fused_kernel::<Cell>();
    let spans = [pass.across, pass.down]
        .map(|line| line.map_or((0, 0), |it| (it.span.offset, it.span.size)));
    let reach = Reach { offsets: spans.map(|it| it.0 as i32), sizes: spans.map(|it| it.1 as i32) };
    let (bricks, count) = shape.bricks(frames, shape.columns() | 1);
    let blocks = Blocks::new(count, 64 * cycles::<Cell>((reach.sizes[0] + reach.sizes[1]).into()));
    let (name, frames) = (format!("{name}_{}", Cell::NAME), frames.in_bytes());
    // SAFETY: the caller vouches for the pass, and its bricks fit the kernel's.
    unsafe {
        blocks.launch(stream, &FILTER_FRAMES, &name, &[&frames, &numbers, &bricks, &reach, &taps])
    }
}

/// # Safety
/// As for [`run`], with a pass that suits tiles.
unsafe fn by_tiles<Cell: Float>(stream: &Stream, pass: &Pass<'_>) -> Result<()> {
    let Window { target, sizes, source_bytes, .. } = pass.window;
    let (rows, halo) = (if size_of::<Cell>() == 4 { 24 } else { 16 }, sizes[ACROSS] as usize - 1);
    // Where the halo would take most of a channel's share of a tile, each channel gets its own.
    let channels = target.channels as usize;
    let channels = if 2 * halo <= BLOCK / channels { channels } else { 1 };
    // Each channel's cells start a vector.
    let plane = BLOCK / channels / 4 * 4;
    let span = (plane - halo).min(BLOCK / rows / channels * rows) / SPAN_STEP * SPAN_STEP;
    let [across, down] = [(target.width, target.column_stride), (target.height, target.row_stride)]
        .map(|(length, stride)| (length == 1, stride.abs()));
    let tiles = Tiles {
        channel_groups: target.channels as u64 / channels as u64,
        across: (target.width as u64).div_ceil(span as u64),
        down: (target.height as u64).div_ceil(rows as u64),
        channels: channels as u32,
        reciprocal: reciprocal(channels),
        plane: plane as u32,
        span: span as u32,
        writes_along_rows: (down < across).into(),
        padding: 0,
    };
    let (name, numbers, taps) = pass.fused_kernel::<Cell>();
    let sample = ["u8", "u16", "f32", "f64"][source_bytes.ilog2() as usize];
    let count = (tiles.channel_groups * tiles.across * tiles.down) as usize * target.frame_count();
    let blocks = Blocks::new(count, rows * cycles::<Cell>(sizes[DOWN] + sizes[ACROSS]));
    let (name, window) = (format!("{name}_{sample}"), pass.window.in_bytes());
    // SAFETY: the caller vouches for the pass, and the tiles follow from it.
    unsafe { blocks.launch(stream, &FILTER_TILES, &name, &[&window, &numbers, &tiles, &taps]) }
}

crate::driver::mirrored! {
    "ops/image/filter/pass.cuh" { LARGEST_FUSED }
    "ops/image/filter/filter_tiles.cu" {
        Tiles {
            channel_groups, across, down, channels, reciprocal, plane, span, writes_along_rows,
            padding,
        },
    }
    "ops/image/filter/filter_frames.cu" { Reach { offsets, sizes }, LONGEST, FRAME_BYTES }
    "ops/image/filter/filter_bytes.cu" { BYTE_ROWS as "ROWS", BYTE_COLUMNS as "VECTOR" }
}
