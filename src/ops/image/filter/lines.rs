//! Launches a pass along one axis of any array, straight from memory.

use bytemuck::{Pod, Zeroable};

use super::cuda::{Numbers, cycles};
use super::line::SHORT;
use crate::compute::Rule;
use crate::driver::embedded::{FILTER_CHUNKS, FILTER_LINES};
use crate::driver::{BLOCK, Stream};
use crate::dtype::Scalar;
use crate::ops::image::cuda::Blocks;
use crate::ops::image::order::Order;
use crate::ops::image::window::{ACROSS, AXES};
use crate::ops::image::{Image, Window};
use crate::{Float, Result};

/// The outputs of a thread; `RUN` in cuda/ops/image/filter/filter_lines.cu.
const LINE_RUN: usize = 16;

/// These are also in cuda/ops/image/filter/filter_chunks.cu.
const PER_THREAD: usize = 16;
const DENSE_LANES: usize = 8;
const DENSE_RUN: usize = 4;

/// `Chunks` in cuda/ops/image/filter/filter_chunks.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Chunks {
    totals: Image,
    to_part: i64,
    to_middle: i64,
}

/// The window has strides in bytes, and lies along the axis `place`. `kernel` is the start of the
/// kernels' names and their numbers, and only a weighted sum has taps.
///
/// # Safety
/// As for [`super::cuda::run`].
pub(super) unsafe fn run<Cell: Float>(
    stream: &Stream,
    window: &Window,
    place: usize,
    kernel @ (name, numbers): (&str, Numbers<Cell>),
    taps: &[Cell],
) -> Result<()> {
    if taps.is_empty() && window.sizes[place] > SHORT as i64 {
        // SAFETY: the caller's promise is the same.
        return unsafe { by_chunks(stream, window, place, kernel) };
    }
    let on_card = stream.lease(size_of_val(taps))?;
    if !taps.is_empty() {
        // SAFETY: the lease is as long as the taps.
        unsafe { stream.write(on_card.address(), bytemuck::cast_slice(taps)) }?;
    }
    let count = parts(window.target.lengths(), place, LINE_RUN).div_ceil(BLOCK);
    let blocks = Blocks::new(count, LINE_RUN * cycles::<Cell>(window.sizes[place]));
    let (name, place, taps) = (format!("{name}_{}", Cell::NAME), place as u32, on_card.address());
    // SAFETY: the caller vouches for the pass, whose runs cover its lines, and the taps are queued.
    unsafe { blocks.launch(stream, &FILTER_LINES, &name, &[window, &numbers, &place, &taps]) }
}

/// How many parts of that length the lines along `place` have in all.
fn parts(mut lengths: [usize; AXES], place: usize, length: usize) -> usize {
    lengths[place] = lengths[place].div_ceil(length);
    lengths.iter().product()
}

/// # Safety
/// As for [`run`], with a mean or the least of a window that is at least two chunks long.
unsafe fn by_chunks<Cell: Float>(
    stream: &Stream,
    window: &Window,
    place: usize,
    (name, numbers): (&str, Numbers<Cell>),
) -> Result<()> {
    let (lanes, chunk) =
        if place == ACROSS { (DENSE_LANES, DENSE_LANES * DENSE_RUN) } else { (1, PER_THREAD) };
    let (whole, per_window) = (window.target.lengths(), window.sizes[place] as usize / chunk);
    let mut lengths = whole;
    lengths[place] = whole[place].div_ceil(chunk) + per_window;
    let count: usize = lengths.iter().product();
    let scratch = stream.lease(3 * count * size_of::<Cell>())?;
    let image = |number: usize, length: usize| {
        let axis = |axis: usize| {
            let stride: usize = lengths[..axis].iter().product();
            (if axis == place { length } else { lengths[axis] } as i64, stride as i64)
        };
        let start = scratch.address() + (number * count * size_of::<Cell>()) as u64;
        Image::new(start, [2, 1, 0].map(axis)).with_frames([4, 3].map(axis))
    };
    let chunks = Chunks {
        totals: image(0, lengths[place]),
        to_part: count as i64,
        to_middle: 2 * count as i64,
    };

    // The totals are cells already, so their filter converts and scales nothing.
    let images = [chunks.totals, image(2, lengths[place] - per_window)];
    let mut middles = Window::new(images, Cell::DTYPE, Rule::Nearest, Scalar::new(Cell::zeroed()));
    (middles.offsets[place], middles.sizes[place], middles.order) =
        (1, per_window as i64 - 1, Order::default());
    let unscaled = [1.0, 1.0, 0.5, 0.5].map(Cell::nearest);

    let launch = |stage: &str, groups: usize| {
        let blocks = Blocks::new((groups * lanes).div_ceil(BLOCK), PER_THREAD * cycles::<Cell>(32));
        let (name, place) = (format!("{name}_{}_{stage}", Cell::NAME), place as u32);
        // SAFETY: the caller vouches for the pass, and each stage reads only the totals of earlier ones.
        unsafe {
            blocks.launch(stream, &FILTER_CHUNKS, &name, &[window, &numbers, &place, &chunks])
        }
    };
    launch("total_chunks", parts(lengths, place, lanes * PER_THREAD / chunk))?;
    // SAFETY: both images lie within the scratch, apart from each other, and the totals are queued.
    unsafe { run(stream, &middles.in_bytes(), place, (name, unscaled), &[]) }?;
    launch("add_ends", parts(whole, place, lanes * PER_THREAD))
}

crate::driver::mirrored! {
    "ops/image/filter/filter_lines.cu" { LINE_RUN as "RUN" }
    "ops/image/filter/filter_chunks.cu" {
        Chunks as "Chunks<f32>" { totals, to_part, to_middle }, PER_THREAD, DENSE_LANES, DENSE_RUN,
    }
}
