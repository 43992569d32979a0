//! Converts a brick with its halo once, and filters it along each axis as one flat run of cells, in
//! which the samples of a window lie a fixed step apart. That is a plain loop for any axis, layout
//! and channels. What it computes beyond the ends of the rows is dropped.

use std::mem::swap;

use super::line::{Line, Operation};
use super::pass::Pass;
use crate::ops::image::Window;
use crate::ops::image::brick::cpu::{Brick, Pitches};
use crate::ops::image::cpu::{STRETCH, weigh_stretch};
use crate::ops::image::order::Key;
use crate::ops::image::sampler::{mean_of, rounded};
use crate::{Float, Real, Result, host};

/// The bytes of a brick, and its rows, unless its halo asks for more.
const BRICK_BYTES: usize = 48 << 10;
const BRICK_ROWS: usize = 32;

/// A window that is longer than this makes its bricks narrow, to keep them in the cache.
const LONG: usize = 256;

/// About how many samples one thread takes at a time.
const PART: usize = 1 << 17;

/// The bytes of a cache line. A vector that lies across two takes twice as long to load.
const LINE: usize = 64;

/// One axis of a brick. Its cells are blocks of `side` × `step`, in which a window's samples lie `step` apart.
#[derive(Clone, Copy)]
struct Sweep<'a> {
    line: &'a Line,
    step: usize,
    side: usize,
    outputs: usize,
}

/// Filters the first buffer into the second, and may use the third. Each has a stretch to spare.
type Sweeper<'a, Cell> = &'a (dyn Fn(Sweep<'_>, &mut [&mut [Cell]; 3]) -> Result<()> + Sync);

/// Fills a brick's cells from the source, or writes the target from them.
type Mover<'a, Cell> = &'a (dyn Fn(&Brick, &Pitches, &mut [Cell]) + Sync);

/// # Safety
/// The pass's source is readable, and its target is writable and overlaps nothing. They have one
/// type, except that a sum may go between `f32` and integers of one or two bytes.
pub(super) unsafe fn run(pass: &Pass<'_>) -> Result<()> {
    // SAFETY: the caller vouches for the pass, whose samples have these types.
    unsafe {
        match (pass.operation.is_sum(), pass.window.source_bytes) {
            (false, 1) => least::<u8>(pass),
            (false, 2) => least::<u16>(pass),
            (false, 4) => least::<u32>(pass),
            (false, _) => least::<u64>(pass),
            (true, 8) => sums::<f64>(pass),
            (true, _) => sums::<f32>(pass),
        }
    }
}

/// # Safety
/// As for [`run`], with samples of this width.
unsafe fn least<K: Key>(pass: &Pass<'_>) -> Result<()> {
    let (window, order) = (&pass.window, pass.window.order);
    let sweeper = |sweep: Sweep<'_>, buffers: &mut [&mut [K]; 3]| {
        merge(sweep, buffers, K::min);
        Ok(())
    };
    filter(
        pass,
        // SAFETY: the caller vouches for the source.
        &|brick, pitches, cells| unsafe { window.read_keys(brick, pitches, cells) },
        &sweeper,
        // SAFETY: the caller vouches for the target.
        &|brick, pitches, cells| unsafe {
            write(window, brick, pitches, cells, move |key| key.sample_in(order))
        },
    )
}

/// # Safety
/// As for [`run`], with a sum in `Cell`s.
unsafe fn sums<Cell: Float>(pass: &Pass<'_>) -> Result<()> {
    let (window, is_mean) = (&pass.window, pass.operation == Operation::Mean);
    let sweeper = |sweep: Sweep<'_>, buffers: &mut [&mut [Cell]; 3]| {
        if is_mean {
            merge(sweep, buffers, |a, b| a + b);
            let [from, to, _] = buffers;
            return add_repeats(sweep, from, to);
        }
        let [from, to, _] = buffers;
        weigh(&sweep.line.weights, (sweep.step, sweep.outputs), from, to)
    };

    // A mean is divided by what ones sum to, so that ones give exactly 1.
    let headroom = Cell::nearest(pass.headroom());
    let mut total = headroom * Cell::nearest(if is_mean { pass.area() } else { 1.0 });
    for line in pass.lines().filter(|line| line.operation == Operation::Weighted) {
        let mut sums = [total; STRETCH];
        weigh(&line.weights, (0, 1), &[total; STRETCH], &mut sums)?;
        total = sums[0];
    }
    let (scale, mean) = (Cell::nearest(1.0) / total, move |sum| mean_of(sum, total));
    filter(
        pass,
        // SAFETY: the caller vouches for the source.
        &|brick, pitches, cells| unsafe { window.read_numbers(brick, pitches, cells, headroom) },
        &sweeper,
        // SAFETY: the caller vouches for the target.
        &|brick, pitches, cells| unsafe {
            match (window.target_bytes, window.target_sign) {
                _ if const { size_of::<Cell>() == 8 } => write(window, brick, pitches, cells, mean),
                (1, 0) => write(window, brick, pitches, cells, move |it| rounded::<u8>(it * scale)),
                (1, _) => write(window, brick, pitches, cells, move |it| rounded::<i8>(it * scale)),
                (2, 0) => {
                    write(window, brick, pitches, cells, move |it| rounded::<u16>(it * scale))
                }
                (2, _) => {
                    write(window, brick, pitches, cells, move |it| rounded::<i16>(it * scale))
                }
                _ => write(window, brick, pitches, cells, mean),
            }
        },
    )
}

/// # Safety
/// As for [`Window::write_row`], with the whole brick.
#[inline(always)]
unsafe fn write<Cell: Copy, T>(
    window: &Window,
    brick: &Brick,
    pitches: &Pitches,
    cells: &[Cell],
    convert: impl Fn(Cell) -> T + Copy,
) {
    host::vectorised(
        #[inline(always)]
        || {
            for row in brick.row_starts() {
                // SAFETY: the caller's promise is the same.
                unsafe {
                    window.write_row(brick, pitches, row, &cells[pitches.offset(row)..], convert)
                };
            }
        },
    );
}

/// The lengths of bricks whose cells have that many bytes. With repeats, they hold whole lines.
fn lengths_of_bricks(pass: &Pass<'_>, bytes: usize) -> [usize; 4] {
    let ([across, down, _], [width, height, ..]) = (pass.window.halos(), pass.window.extents());
    let has_repeats = |line: Option<&Line>| line.is_some_and(|line| !line.repeats.is_empty());
    let cells = BRICK_BYTES / bytes;
    let rows = match if across > LONG && down == 0 { BRICK_ROWS / 4 } else { BRICK_ROWS } {
        _ if has_repeats(pass.down) => height,
        rows => rows.max(2 * down).min(height),
    };
    let pitch = (cells / rows.min(4 * BRICK_ROWS)).max(4 * across) + across;
    let columns = match pitch.next_multiple_of(STRETCH) - across {
        _ if has_repeats(pass.across) => width,
        _ if (down > LONG || has_repeats(pass.down)) && pass.operation == Operation::Mean => {
            2 * LINE / bytes
        }
        columns => columns,
    };
    let [columns, .., frames] = pass.window.fitted([columns, rows, 1]);
    [columns, rows.max(cells / (columns * frames)).min(height), 1, frames]
}

fn filter<Cell: Real>(
    pass: &Pass<'_>,
    read: Mover<'_, Cell>,
    sweeper: Sweeper<'_, Cell>,
    write: Mover<'_, Cell>,
) -> Result<()> {
    let (window, lengths) = (&pass.window, lengths_of_bricks(pass, size_of::<Cell>()));
    window.for_bricks(lengths, PART, &|bricks| {
        let buffer =
            || host::zeroed_vec::<Cell>(window.pitches(lengths).cells + 2 * STRETCH + LINE);
        let mut memory = [buffer()?, buffer()?, buffer()?];
        let mut buffers = memory.each_mut().map(|cells| {
            let skipped = cells.as_ptr().addr().wrapping_neg() % LINE / size_of::<Cell>();
            &mut cells[skipped..]
        });
        for brick in bricks {
            let pitches = &window.pitches(brick.lengths());
            read(&brick, pitches, buffers[0]);
            let ([channels, pitch, _], mut outputs) = (pitches.steps, pitches.cells);
            for (line, step, block) in
                [(pass.down, pitch, pitches.cells), (pass.across, channels, pitches.frame)]
            {
                let Some(line) = line else { continue };
                outputs -= (line.span.size - 1) * step;
                sweeper(Sweep { line, step, side: block / step, outputs }, &mut buffers)?;
                buffers.swap(0, 1);
            }
            write(&brick, pitches, buffers[0]);
        }
        Ok(())
    })
}

/// Adds to each sum the samples that its window meets again, which are the same along a whole line.
fn add_repeats<Cell: Float>(
    Sweep { line, step, side, outputs }: Sweep<'_>,
    samples: &[Cell],
    sums: &mut [Cell],
) -> Result<()> {
    if line.repeats.is_empty() {
        return Ok(());
    }
    let mut extras = host::zeroed_vec::<f64>(step)?;
    for (samples, sums) in samples.chunks(side * step).zip(sums[..outputs].chunks_mut(side * step))
    {
        extras.fill(0.0);
        for (places, count) in line.repeats.iter().filter(|it| it.1 > 0) {
            for samples in samples[places.start * step..places.end * step].chunks(step) {
                extras
                    .iter_mut()
                    .zip(samples)
                    .for_each(|(extra, it)| *extra += it.to_f64() * *count as f64);
            }
        }
        for sums in sums.chunks_mut(step).take(side + 1 - line.span.size) {
            sums.iter_mut()
                .zip(&extras)
                .for_each(|(sum, extra)| *sum = Cell::nearest(sum.to_f64() + extra));
        }
    }
    Ok(())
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
    Sweep { line, step, outputs, .. }: Sweep<'_>,
    [samples, merged, spare]: &mut [&mut [Cell]; 3],
    both: impl Fn(Cell, Cell) -> Cell,
) {
    let size = line.span.size;
    if size == 1 {
        merged[..outputs].copy_from_slice(&samples[..outputs]);
    }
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
