//! Shares out the chunks of a reduction or a scan among threads, and cuts each into tiles.

use std::ops::Range;

use super::blocks::BLOCK_BYTES;
use super::folds::{ScanTile, Tile};
use super::{Blocks, Folds, HostFunctor, PART, Work, block_length};
use crate::compute::lines::Lines;
use crate::compute::reducers::Reducer;
use crate::compute::{Goal, Second};
use crate::host;
use crate::layout::{Layout, Run, Walk, copy_elements};

/// Has room for any total, and for any number.
type Cell = [u128; 2];

/// One chunk of some neighbouring lines.
struct Task<'a> {
    all: &'a Lines,
    lines: Range<usize>,
    chunk: usize,
    block_length: usize,
}

/// The lines of a task: as many as fill a block.
fn lines_together(lines: &Lines, block_length: usize) -> usize {
    let fitting = if lines.is_across { block_length } else { block_length / lines.length.max(1) };
    fitting.clamp(1, lines.count)
}

/// Gives `work` each thread's evaluator, and its tasks.
fn for_tasks(
    functor: &HostFunctor,
    all: &Lines,
    work: impl Fn(&mut Blocks<'_>, &mut dyn Iterator<Item = Task<'_>>) + Sync,
) {
    let block_length = block_length(functor, &all.arrays);
    let together = lines_together(all, block_length);
    let (groups, elements) =
        (all.count.div_ceil(together), together * all.length.clamp(1, all.chunk_length));
    host::for_parts(groups * all.chunks, PART.div_ceil(elements), |numbers| {
        let mut tasks = numbers.map(|number| {
            let first = number % groups * together;
            Task {
                all,
                lines: first..all.count.min(first + together),
                chunk: number / groups,
                block_length,
            }
        });
        work(&mut Blocks::new(functor, &all.arrays), &mut tasks);
    });
}

impl Task<'_> {
    /// Gives `visit` the positions of each tile, in the order of the lines, once it is evaluated.
    /// With `is_uncut`, a chunk of one line is a single tile, however long.
    ///
    /// # Safety
    /// As for [`Blocks::evaluate`]. `is_uncut` needs blocks that are unbuffered.
    unsafe fn for_tiles(
        &self,
        blocks: &mut Blocks<'_>,
        is_uncut: bool,
        mut visit: impl FnMut(&Blocks<'_>, Range<usize>, Tile),
    ) {
        let Lines { count, length, is_across, chunk_length, .. } = *self.all;
        let (first, end) = (self.chunk * chunk_length, length.min((self.chunk + 1) * chunk_length));
        let together = self.lines.len();
        let mut evaluate = |blocks: &mut Blocks<'_>, block: Range<usize>, columns: usize| {
            // SAFETY: the caller vouches for the arrays, and only an uncut tile is longer than a block.
            unsafe { blocks.evaluate(block.clone()) };
            let tile = Tile { values: [0; 2], rows: block.len() / columns, columns, is_across };
            visit(blocks, block, tile);
        };
        if is_across {
            let rows = if together == count { self.block_length / count } else { 1 };
            for row in (first..end).step_by(rows) {
                let start = row * count + self.lines.start;
                evaluate(blocks, start..start + rows.min(end - row) * together, together);
            }
        } else if together > 1 {
            evaluate(blocks, self.lines.start * length..self.lines.end * length, length);
        } else {
            let chunk = self.lines.start * length + first..self.lines.start * length + end;
            if is_uncut && !chunk.is_empty() {
                return evaluate(blocks, chunk.clone(), chunk.len());
            }
            for block in blocks.cut(chunk) {
                evaluate(blocks, block.clone(), block.len());
            }
        }
    }

    /// The runs of an array with a total for each line, for some chunk, and where each starts.
    fn runs<'a>(
        &self,
        totals: &'a Walk<1>,
        goal: &Goal,
        chunk: usize,
    ) -> impl Iterator<Item = (usize, Run<1>)> + use<'a> {
        let (offset, mut done) = (chunk as i64 * goal.chunk_byte_stride, 0);
        totals.runs(self.lines.clone()).map(move |run| {
            done += run.length;
            (
                done - run.length,
                Run { starts: run.starts.map(|it| it.wrapping_add_signed(offset)), ..run },
            )
        })
    }
}

/// # Safety
/// As for [`write_totals`](crate::compute::reduce::write_totals), in host memory.
pub(in crate::compute) unsafe fn reduce(
    functor: &HostFunctor,
    lines: &Lines,
    (totals, goal): &(Layout, Goal),
) {
    let (together, walk) =
        (lines_together(lines, block_length(functor, &lines.arrays)), Walk::by_element([totals]));
    let folds = folds_of(functor);
    for_tasks(functor, lines, |blocks, tasks| {
        let mut cells = vec![Cell::default(); together];
        let totals = host::address_of(cells.as_mut_ptr());
        // Each tile ends by folding its vector lanes, so fewer tiles are faster.
        let is_uncut = blocks.is_unbuffered();
        for task in tasks {
            // SAFETY: the caller vouches for the arrays, and there is a cell for each line.
            unsafe {
                (folds.reset)(totals, together);
                task.for_tiles(blocks, is_uncut, |blocks, _, tile| {
                    (folds.fold)(
                        totals,
                        Tile { values: [blocks.values[0], blocks.values[1]], ..tile },
                        goal,
                    );
                });
                task.runs(&walk, goal, task.chunk)
                    .for_each(|(first, run)| (folds.finish)(totals, first, &run, goal));
            }
        }
    });
}

fn folds_of(functor: &HostFunctor) -> &'static Folds {
    let Work::Reducer(reducer) = functor.work else { unreachable!("only a reducer takes lines") };
    &reducer.on_host
}

/// Reduces all of a short, contiguous array where it is, since planning would take longer than that.
/// Says whether it was such an array.
///
/// # Safety
/// The inputs and the single element of `out` have the reducer's types, in host memory.
pub(in crate::compute) unsafe fn reduce_short(
    reducer: &Reducer,
    inputs: &[Layout; 2],
    out: &Layout,
    goal: &Goal,
) -> bool {
    let columns = inputs[0].len();
    let is_short = (1..=BLOCK_BYTES / inputs[0].element_size).contains(&columns)
        && reducer.second != Second::Index
        && inputs.iter().all(Layout::is_contiguous);
    if is_short {
        let mut cell = Cell::default();
        let (total, values) =
            (host::address_of(&raw mut cell), inputs.each_ref().map(|it| it.start));
        let run = Run { starts: [out.start], byte_strides: [0], length: 1 };
        // SAFETY: the caller vouches for the arrays, and the cell has room for the one total.
        unsafe {
            (reducer.on_host.reset)(total, 1);
            (reducer.on_host.fold)(
                total,
                Tile { values, rows: 1, columns, is_across: false },
                goal,
            );
            (reducer.on_host.finish)(total, 0, &run, goal);
        }
    }
    is_short
}

/// # Safety
/// The functor reads the first of the lines' arrays, and the second may be written. There are
/// carries if there are several chunks, and all have the types of `scan_tile`.
pub(in crate::compute) unsafe fn scan(
    functor: &HostFunctor,
    lines: &Lines,
    carries: Option<&(Layout, Goal)>,
    scan_tile: ScanTile,
) {
    let (length, walk) = (
        block_length(functor, &lines.arrays),
        carries.map(|(totals, _)| Walk::by_element([totals])),
    );
    for_tasks(functor, lines, |blocks, tasks| {
        let together = lines_together(lines, length);
        let mut cells = vec![Cell::default(); together + length.min(lines.count * lines.length)];
        let [totals, results] =
            [0, together].map(|at| host::address_of(cells.as_mut_ptr().wrapping_add(at)));
        for task in tasks {
            // SAFETY: the caller vouches for the arrays, and there is a cell for each total and result.
            unsafe {
                (folds_of(functor).reset)(totals, together);
                if let Some(((_, goal), walk)) =
                    carries.zip(walk.as_ref()).filter(|_| task.chunk > 0)
                {
                    for (first, run) in task.runs(walk, goal, task.chunk - 1) {
                        let starts = [totals + (first * walk.unit) as u64, run.starts[0]];
                        let byte_strides = [walk.unit as isize, run.byte_strides[0]];
                        copy_elements(walk.unit, &Run { starts, byte_strides, length: run.length });
                    }
                }
                task.for_tiles(blocks, false, |blocks, block, tile| {
                    scan_tile(totals, Tile { values: [blocks.values[0], results], ..tile });
                    blocks.store(results, 1, &block);
                });
            }
        }
    });
}
