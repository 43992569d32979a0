//! A pass on the CPU. Threads take boxes of its loops, and [sweep] those in [tiles](tile). Reductions
//! sweep the lines of a box once for each stage, while those are in the cache.

mod routine;
mod stencil;
mod sweep;
mod tile;

use self::routine::KEPT;
pub(super) use self::stencil::Tiles;
use self::sweep::{Ranges, Sweep, Tiling, count_parts, part};
use self::tile::Registers;
use super::partition::Costs;
use super::program::{Buffer, Id, Index, Op, Program, Store};
use super::trace::Overlap;
use crate::compute::{Reduction, Terms};
use crate::dtype::Scalar;
use crate::host;
use crate::layout::{Axes, Run};

/// A step in the cache takes less time than a byte from memory.
pub(super) const COSTS: Costs = Costs { byte: 3.0, pass: 2e4 };

/// Steps times elements, for one thread at a time.
const PART: usize = 1 << 19;

/// The terms of a line that one total takes, along it and across. Short sums are accurate.
const CHUNK: [i64; 2] = [1 << 15, 1 << 10];

/// Has room for any total, and for any number.
type Cell = [u128; 2];

pub(super) struct Interpreter {
    lengths: Axes<i64>,
    /// The reduced loops are swept by these, and then the last stores what each line has one of.
    sweeps: Vec<Sweep>,
    last: Option<Sweep>,
    tiling: Tiling,
    /// Which of a tile's two loops goes from line to line, if one does.
    lines: Option<usize>,
    /// The sides of a thread's box, and of the chunks that its lines are cut into.
    box_sides: Axes<i64>,
    chunk_sides: Axes<i64>,
    reduced: u64,
    boxes_together: usize,
    /// The buffers of the plan, which those of the results follow.
    buffers: usize,
    results: usize,
}

impl Interpreter {
    pub fn new(program: &Program, buffers: usize, overlaps: &[Overlap]) -> Self {
        let program = program.clone().with_short_loops_unrolled();
        let (reduced, lengths) =
            (program.reduced(), Axes::from_iter(program.loops.iter().map(|it| it.length)));
        let is_reduced = |at: usize| reduced >> at & 1 == 1;
        let length = |at: usize| lengths.get(at).copied().unwrap_or(1);
        // Where some array is dense along another loop, tiles are squares, as in a transposition.
        let crossing = (1..lengths.len()).find(|&at| {
            length(at).min(length(0)) >= 32
                && program.accesses().any(|it| {
                    program.stride(it.index, at).abs() == 1
                        && program.stride(it.index, 0).abs() >= 32
                })
        });
        let tile_loops = match reduced {
            0 => [0, crossing.unwrap_or(1)],
            _ if is_reduced(0) => [0, 1],
            _ => [0, reduced.trailing_zeros() as usize],
        };
        let lines = (0..2).find(|&side| {
            reduced != 0 && tile_loops[side] < lengths.len() && !is_reduced(tile_loops[side])
        });

        // Later steps read a reduction's results as they would an array's.
        let (mut flat, mut results) = (program.clone(), Vec::new());
        for (id, ..) in (0..program.sweeps()).flat_map(|stage| program.reductions(stage)) {
            let index = lines.map_or(Index::default(), |side| Index::of(tile_loops[side] as Id));
            flat.steps[id as usize].op =
                Op::Load { buffer: (buffers + results.len()) as Buffer, index };
            results.push(id);
        }
        let overwritten = Vec::from_iter(overlaps.iter().map(|overlap| overlap.input));
        let (along, by_line): (Vec<_>, Vec<_>) =
            program.stores.iter().cloned().partition(|it| program.is_along_lines(it));
        let mut next_result = buffers as Buffer..;
        let sweeps = Vec::from_iter((0..program.sweeps()).map(|stage| {
            let operands = program.reductions(stage).flat_map(|it| it.3[0].operands);
            let mut stores = Vec::from_iter(operands.map(|value| Store {
                buffer: KEPT,
                index: Index::default(),
                value,
                guard: None,
            }));
            stores.extend(along.iter().filter(|_| stage + 1 == program.sweeps()).cloned());
            let reductions = program
                .reductions(stage)
                .zip(&mut next_result)
                .map(|((_, it, count, _), buffer)| (*it, it.goal(count), buffer));
            Sweep::new(&flat, stores, reductions.collect(), &overwritten)
        }));
        let last =
            (!by_line.is_empty()).then(|| Sweep::new(&flat, by_line, Vec::new(), &overwritten));

        let tile_length =
            Tiling::length_for(sweeps.iter().chain(&last)).min(program.count(!0) as usize);
        let columns = if reduced == 0 && crossing.is_some() { 32 } else { tile_length }
            .min(length(0) as usize);
        let part = (PART / program.cost().clamp(8, 64)) as i64;
        let (mut box_sides, mut chunk_sides) =
            (Axes::from_elem(1, lengths.len() + 2), lengths.clone());
        if reduced == 0 {
            box_sides[0] = length(0).min(if crossing.is_some() { 256 } else { part });
            box_sides[tile_loops[1]] = part / box_sides[0];
        } else {
            let (terms, mut room) = (program.count(reduced), CHUNK[usize::from(lines == Some(0))]);
            for at in (0..lengths.len()).filter(|&at| is_reduced(at)) {
                (box_sides[at], chunk_sides[at]) = (length(at), length(at).min(room));
                room /= chunk_sides[at];
            }
            match lines {
                Some(0) => box_sides[0] = columns as i64,
                Some(_) => box_sides[1] = (tile_length as i64 / terms).max(1),
                None => {}
            }
        }
        let box_sides =
            Axes::from_iter(box_sides.iter().zip(&lengths).map(|(side, length)| *side.min(length)));
        let boxes_together = (part / box_sides.iter().product::<i64>()).max(1) as usize;
        let results = results.len();
        Self {
            lengths,
            sweeps,
            last,
            tiling: Tiling { loops: tile_loops, length: tile_length, columns },
            lines,
            box_sides,
            chunk_sides,
            reduced,
            boxes_together,
            buffers,
            results,
        }
    }

    /// # Safety
    /// As for [`Plan::enqueue`](super::Plan::enqueue), with the addresses of its scratch too.
    pub unsafe fn run(&self, addresses: &[u64], scalars: &[Scalar]) {
        let whole = Ranges::from_iter(self.lengths.iter().map(|&length| 0..length));
        host::for_parts(count_parts(&whole, &self.box_sides), self.boxes_together, |numbers| {
            let mut registers = Vec::from_iter(
                self.sweeps
                    .iter()
                    .chain(&self.last)
                    .map(|sweep| self.tiling.registers(sweep, scalars)),
            );
            let lines =
                self.lines.map_or(1, |side| self.box_sides[self.tiling.loops[side]] as usize);
            // Each reduction has its results and its totals.
            let mut cells = vec![Cell::default(); 2 * self.results * lines];
            let cells =
                Vec::from_iter(cells.chunks_mut(lines).map(|it| host::address_of(it.as_mut_ptr())));
            let mut addresses =
                Axes::from_iter(addresses.iter().chain(&cells[..self.results]).copied());
            for number in numbers {
                let mut ranges = part(&whole, &self.box_sides, number);
                // SAFETY: the caller vouches for the arrays, and the boxes are disjoint.
                unsafe {
                    for (sweep, registers) in self.sweeps.iter().zip(&mut registers) {
                        self.reduce(sweep, registers, &ranges, (&mut addresses, scalars), &cells);
                    }
                    if let (Some(_), Some(registers)) = (&self.last, registers.last_mut()) {
                        ranges
                            .iter_mut()
                            .enumerate()
                            .filter(|it| self.reduced >> it.0 & 1 == 1)
                            .for_each(|it| *it.1 = 0..1);
                        self.tiling.for_tiles(registers, &ranges, &addresses, |_, _| {});
                    }
                }
            }
        });
    }

    /// Sweeps the lines of a box, and points the buffers of its reductions at their results.
    ///
    /// # Safety
    /// As for [`for_tiles`](Tiling::for_tiles), and `cells` has the room that [`run`](Self::run) makes.
    unsafe fn reduce(
        &self,
        sweep: &Sweep,
        registers: &mut [Registers<'_>],
        ranges: &Ranges,
        (addresses, scalars): (&mut [u64], &[Scalar]),
        cells: &[u64],
    ) {
        let lines = self.lines.map_or(0..1, |side| ranges[self.tiling.loops[side]].clone());
        let (count, chunks) =
            ((lines.end - lines.start) as usize, count_parts(ranges, &self.chunk_sides));
        let cells_of =
            |buffer: Buffer| [0, self.results].map(|at| cells[at + buffer as usize - self.buffers]);
        let total =
            |registers: &mut [Registers<'_>], chunk: usize, totals: &dyn Fn(usize) -> u64| {
                // SAFETY: the caller vouches for the arrays, and each reduction has a total for each line.
                unsafe {
                    sweep
                        .reductions
                        .iter()
                        .zip(0..)
                        .for_each(|((it, ..), at)| (it.reducer.on_host.reset)(totals(at), count));
                    self.tiling.for_tiles(
                        registers,
                        &part(ranges, &self.chunk_sides, chunk),
                        addresses,
                        |registers, tile| {
                            let ([columns, rows], mut operands) = (tile.sides, registers.kept());
                            let [columns, rows] = if self.lines.is_some() {
                                [columns, rows]
                            } else {
                                [columns * rows, 1]
                            };
                            let first = self.lines.map_or(0, |side| {
                                (tile.corner[self.tiling.loops[side]] - lines.start) as usize
                            });
                            for ((Reduction { reducer, .. }, goal, _), at) in
                                sweep.reductions.iter().zip(0..)
                            {
                                let terms = Terms {
                                    values: [(); 2].map(|()| operands.next().unwrap_or(0)),
                                    rows,
                                    columns,
                                    is_across: self.lines == Some(0),
                                };
                                (reducer.on_host.fold)(
                                    totals(at) + (first * reducer.total_size) as u64,
                                    terms,
                                    goal,
                                );
                            }
                        },
                    );
                }
            };
        let mut of_chunks =
            vec![
                Cell::default();
                if chunks > 1 { sweep.reductions.len() * chunks * count } else { 0 }
            ];
        let start = host::address_of(of_chunks.as_mut_ptr());
        let of_chunk = |at: usize, chunk: usize| {
            start
                + (count
                    * (at * chunks * size_of::<Cell>()
                        + chunk * sweep.reductions[at].0.reducer.total_size))
                    as u64
        };
        if chunks == 1 {
            total(registers, 0, &|at| cells_of(sweep.reductions[at].2)[1]);
        } else {
            let together = (self
                .chunk_sides
                .iter()
                .zip(&self.box_sides)
                .map(|(a, b)| *a.min(b) as usize)
                .product::<usize>())
            .min(PART / 8);
            host::for_parts(chunks, PART / 8 / together, |chunks| {
                let mut registers = self.tiling.registers(sweep, scalars);
                chunks.for_each(|chunk| total(&mut registers, chunk, &|at| of_chunk(at, chunk)));
            });
        }
        for ((reduction, goal, buffer), at) in sweep.reductions.iter().zip(0..) {
            let ([results, totals], size) = (cells_of(*buffer), reduction.output.size());
            let folds =
                &if chunks == 1 { reduction.reducer } else { (reduction.reducer.of_totals)() }
                    .on_host;
            // SAFETY: every chunk has its totals, and there is a cell for each line's total and result.
            unsafe {
                if chunks > 1 {
                    let [rows, columns] = if count == 1 { [1, chunks] } else { [chunks, count] };
                    (folds.reset)(totals, count);
                    (folds.fold)(
                        totals,
                        Terms { values: [of_chunk(at, 0); 2], rows, columns, is_across: count > 1 },
                        goal,
                    );
                }
                (folds.finish)(
                    totals,
                    0,
                    &Run { starts: [results], byte_strides: [size as isize], length: count },
                    goal,
                );
            }
            addresses[*buffer as usize] = results.wrapping_sub(lines.start as u64 * size as u64);
        }
    }
}
