//! Converts a tile with its halo once, and filters it along each axis as one flat run of cells, in
//! which the samples of a window lie a fixed step apart. That is a plain loop for any axis, layout
//! and channels. What it computes beyond the ends of the rows is dropped.

use std::convert::identity;
use std::mem::swap;

use super::line::Operation;
use super::pass::{Extent, Pass, Step};
use crate::ops::image::cpu::{NARROWEST, STRETCH, saturated, try_for_tiles, weigh_stretch};
use crate::ops::image::sampler::rounded;
use crate::ops::image::{Image, Window};
use crate::{Float, Real, Result, host};

/// The bytes of a tile, and its rows, unless its halo asks for more.
const TILE_BYTES: usize = 48 << 10;
const TILE_ROWS: usize = 32;

/// About how many samples one thread takes at a time.
const PART: usize = 1 << 17;

/// The bytes of a cache line. A vector that lies across two takes twice as long to load.
const LINE: usize = 64;

/// One axis of a tile: its place among a step's weights, and the cells between a window's samples.
#[derive(Clone, Copy)]
struct Sweep {
    axis: usize,
    size: usize,
    step: usize,
    outputs: usize,
}

/// Filters the first buffer into the second, and may use the third. Each has a stretch to spare.
type Sweeper<'a, Cell> = &'a (dyn Fn(Sweep, &mut [&mut [Cell]; 3]) -> Result<()> + Sync);

/// # Safety
/// The pass's source is readable, and its target is writable and overlaps nothing. Its samples are
/// of one type, but for the floats between the passes of a sum.
pub(super) unsafe fn run(step: &Step<'_>) -> Result<()> {
    let is_sum = matches!(step.operation, Operation::Weighted | Operation::Mean);
    // SAFETY: the caller vouches for the pass, whose samples have these types.
    unsafe {
        match (is_sum, step.pass.source_bytes, step.pass.target_bytes) {
            (false, 1, _) => extremes::<u8>(step),
            (false, 2, _) => extremes::<u16>(step),
            (false, 4, _) => extremes::<f32>(step),
            (false, ..) => extremes::<f64>(step),
            (true, 1, 1) => sums::<u8, f32, u8>(step, rounded),
            (true, 1, _) => sums::<u8, f32, f32>(step, identity),
            (true, 2, 2) => sums::<u16, f32, u16>(step, rounded),
            (true, 2, _) => sums::<u16, f32, f32>(step, identity),
            (true, 4, 1) => sums::<f32, f32, u8>(step, rounded),
            (true, 4, 2) => sums::<f32, f32, u16>(step, rounded),
            (true, 4, _) => sums::<f32, f32, f32>(step, identity),
            (true, ..) => sums::<f64, f64, f64>(step, identity),
        }
    }
}

/// # Safety
/// As for [`run`], with samples of type `T`.
unsafe fn extremes<T: Real>(step: &Step<'_>) -> Result<()> {
    let least = |a: T, b: T| if a < b || a.to_f64().is_nan() { a } else { b };
    let greatest = |a: T, b: T| if a > b || a.to_f64().is_nan() { a } else { b };
    let sweeper = |sweep, buffers: &mut [&mut [T]; 3]| {
        match step.operation {
            Operation::Least => merge(sweep, buffers, least),
            _ => merge(sweep, buffers, greatest),
        }
        Ok(())
    };
    // SAFETY: the caller's promise is the same.
    unsafe { filter(step, |sample: T| sample, &sweeper, identity) }
}

/// # Safety
/// As for [`run`], from `In` to `Out`.
unsafe fn sums<In: Real, Cell: Float, Out>(
    step: &Step<'_>,
    written: impl Fn(Cell) -> Out + Sync,
) -> Result<()> {
    let is_mean = step.operation == Operation::Mean;
    let sweeper = |sweep: Sweep, buffers: &mut [&mut [Cell]; 3]| {
        if is_mean {
            merge(sweep, buffers, |a, b| a + b);
            return Ok(());
        }
        let [from, to, _] = buffers;
        weigh(step.weights[sweep.axis], (sweep.step, sweep.outputs), from, to)
    };

    // A sum is divided by what ones sum to, so that ones give exactly 1.
    let headroom = Cell::nearest(step.headroom());
    let mut total = headroom * Cell::nearest(if is_mean { step.pass.area() } else { 1.0 });
    for weights in step.weights.into_iter().filter(|weights| weights.len() > 1) {
        let mut sums = [total; STRETCH];
        weigh(weights, (0, 1), &[total; STRETCH], &mut sums)?;
        total = sums[0];
    }
    let scale = Cell::nearest(1.0) / total;
    let read = move |sample: In| match size_of::<In>() {
        ..4 => sample.converted(),
        _ => sample.converted::<Cell>() * headroom,
    };
    let written = &written;
    let written = move |sum: Cell| match size_of::<Out>() {
        ..4 => written(sum * scale),
        _ => written(saturated(sum / total, sum)),
    };
    // SAFETY: the caller's promise is the same.
    unsafe { filter(step, read, &sweeper, written) }
}

/// # Safety
/// As for [`run`], from `In` to `Out`.
unsafe fn filter<In: Real, Cell: Real, Out>(
    step: &Step<'_>,
    read: impl Fn(In) -> Cell + Copy + Sync,
    sweeper: Sweeper<'_, Cell>,
    written: impl Fn(Cell) -> Out + Copy + Sync,
) -> Result<()> {
    let [channels, across, down, outer, outermost] = step.pass.axes;
    let (sizes, channels) = ((down.size as usize, across.size as usize), channels.length as usize);
    let in_plane = (down.length * across.length) as usize * channels;
    let filter_plane = |plane| {
        let window = window_of::<In>(step, plane as i64).along_rows(NARROWEST);
        let (target, (height, width)) = (&window.target, window.turned(sizes));
        let area = (target.height as usize, target.samples_per_row());
        let halo = (height - 1, (width - 1) * channels);
        let (rows, cells) = (TILE_ROWS.max(2 * halo.0).min(area.0), TILE_BYTES / size_of::<Cell>());
        let pitch = (cells / rows.min(4 * TILE_ROWS)).max(4 * halo.1) + halo.1;
        let columns = (pitch.next_multiple_of(STRETCH) - halo.1).min(area.1);
        let rows = rows.max(cells / columns).min(area.0);
        try_for_tiles(area, (rows, columns), PART, &|tiles| {
            let length = (rows + halo.0) * (columns + halo.1) + 2 * STRETCH;
            let buffer = || host::zeroed_vec::<Cell>(length + LINE);
            let mut memory = [buffer()?, buffer()?, buffer()?];
            let mut buffers = memory.each_mut().map(|cells| {
                let skipped = cells.as_ptr().addr().wrapping_neg() % LINE / size_of::<Cell>();
                &mut cells[skipped..]
            });
            for tile in tiles {
                let (corner, columns) = ((tile.rows.start, tile.columns.start), tile.columns.len());
                let (rows, pitch) = (tile.rows.len() + halo.0, columns + halo.1);
                host::vectorised(
                    #[inline(always)]
                    // SAFETY: the caller vouches for the source.
                    || unsafe {
                        window.read_tile(corner, (rows, pitch), (buffers[0], pitch), read)
                    },
                );
                let (mut outputs, steps) = (rows * pitch, window.turned((pitch, channels)));
                for (axis, size, step) in [(0, sizes.0, steps.0), (1, sizes.1, steps.1)] {
                    if size > 1 {
                        outputs -= (size - 1) * step;
                        sweeper(Sweep { axis, size, step, outputs }, &mut buffers)?;
                        buffers.swap(0, 1);
                    }
                }
                host::vectorised(
                    #[inline(always)]
                    || {
                        for (y, row) in tile.rows.zip(buffers[0].chunks(pitch)) {
                            // SAFETY: the caller vouches for the target, and no two tiles overlap.
                            unsafe { target.write_row((y, corner.1), &row[..columns], written) };
                        }
                    },
                );
            }
            Ok(())
        })
    };
    let planes = (outer.length * outermost.length) as usize;
    host::try_for_parts(planes, PART.div_ceil(in_plane), &|mut it| it.try_for_each(filter_plane))
}

/// One plane of a pass, as a pair of images.
fn window_of<In: Real>(step: &Step<'_>, plane: i64) -> Window {
    let Pass { source, target, axes, rule, source_bytes, target_bytes, .. } = step.pass;
    let [channels, across, down, outer, outermost] = axes;
    let image = |start: u64, bytes: u32, side: fn(Extent) -> (i64, i64)| {
        let offset =
            plane % outer.length * side(outer).1 + plane / outer.length * side(outermost).1;
        let axes = [down, across, channels]
            .map(side)
            .map(|(length, stride)| (length, stride / i64::from(bytes)));
        Image::new(start.wrapping_add_signed(offset), axes)
    };
    let source = image(source, source_bytes, |axis| (axis.source_length, axis.source_stride));
    let target = image(target, target_bytes, |axis| (axis.length, axis.target_stride));
    Window::between(
        source,
        target,
        (down.offset, across.offset),
        rule,
        In::of_complex(step.constant.into()),
    )
}

/// Sums that many outputs, from cells that are `step` apart.
fn weigh<Cell: Float>(
    weights: &[f64],
    (step, outputs): (usize, usize),
    from: &[Cell],
    to: &mut [Cell],
) -> Result<()> {
    let taps = weights.iter().enumerate().map(|(at, &weight)| (at * step, Cell::nearest(weight)));
    let taps = host::collected(weights.len(), taps)?;
    let stretches = to[..outputs.next_multiple_of(STRETCH)].as_chunks_mut::<STRETCH>().0;
    // Down a column of stretches, each shares all but one of its rows with the last, in the L1 cache.
    let across = if step.is_multiple_of(STRETCH) { (step / STRETCH).max(1) } else { 1 };
    host::vectorised(
        #[inline(always)]
        || {
            for column in 0..across {
                for index in (column..stretches.len()).step_by(across) {
                    weigh_stretch(&from[index * STRETCH..], &taps, &mut stretches[index]);
                }
            }
        },
    );
    Ok(())
}

/// Builds each window by doubling: two halves, and one more sample where its size has a bit set.
/// Nothing is subtracted, so a value touches only its own windows.
fn merge<Cell: Real>(
    Sweep { size, step, outputs, .. }: Sweep,
    [samples, merged, spare]: &mut [&mut [Cell]; 3],
    both: impl Fn(Cell, Cell) -> Cell,
) {
    host::vectorised(
        #[inline(always)]
        || {
            for shift in (0..size.ilog2()).rev() {
                swap(merged, spare);
                let (half, whole) = (size >> (shift + 1), size >> shift);
                let halves = if half == 1 { &samples[..] } else { &spare[..] };
                let to = &mut merged[..outputs + (size - whole) * step];
                let pairs = to.iter_mut().zip(halves.iter().zip(&halves[half * step..]));
                if whole % 2 == 0 {
                    for (to, (&a, &b)) in pairs {
                        *to = both(a, b);
                    }
                } else {
                    for ((to, (&a, &b)), &last) in pairs.zip(&samples[2 * half * step..]) {
                        *to = both(both(a, b), last);
                    }
                }
            }
        },
    );
}
