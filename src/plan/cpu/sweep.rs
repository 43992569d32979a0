//! Runs a program over a box of its loops, tile by tile. Away from the ends of the loops a shorter
//! program runs, which meets no border.

use std::ops::Range;

use super::routine::Routine;
use super::tile::{Registers, Tile};
use crate::compute::{Goal, Reduction};
use crate::dtype::Scalar;
use crate::layout::Axes;
use crate::plan::program::{Buffer, Program, Store};

/// The bytes of all the registers together, if the first cache is to hold them.
const CACHE: usize = 32 << 10;

/// A range of each loop.
pub type Ranges = Axes<Range<i64>>;

/// How boxes are cut into tiles.
pub struct Tiling {
    /// The loops along a tile's columns and its rows, which need not exist.
    pub loops: [usize; 2],
    /// A tile's most elements, and its most columns.
    pub length: usize,
    pub columns: usize,
}

/// One run through a box.
pub struct Sweep {
    /// That for anywhere, and any shorter one for the interior.
    routines: Vec<Routine>,
    /// Each keeps two operands, and has a buffer for its results.
    pub reductions: Vec<(Reduction, Goal, Buffer)>,
}

impl Sweep {
    pub fn new(
        program: &Program,
        stores: Vec<Store>,
        reductions: Vec<(Reduction, Goal, Buffer)>,
        overwritten: &[Buffer],
    ) -> Self {
        let whole = Program { stores, ..program.clone() }.rebuilt(false);
        let interior = whole.interior().filter(|_| whole.count(!0) >= 256);
        Self {
            routines: [whole]
                .into_iter()
                .chain(interior)
                .map(|it| Routine::new(it, overwritten))
                .collect(),
            reductions,
        }
    }
}

impl Tiling {
    /// The most elements for which the registers of each of these stay in the cache.
    pub fn length_for<'a>(sweeps: impl IntoIterator<Item = &'a Sweep>) -> usize {
        let routines = sweeps.into_iter().filter_map(|sweep| sweep.routines.last());
        let bytes = routines.fold(1, |most, it| most.max(it.registers * it.widest()));
        (CACHE / bytes).clamp(256, 2048).next_multiple_of(64)
    }

    pub fn registers<'a>(&self, sweep: &'a Sweep, scalars: &[Scalar]) -> Vec<Registers<'a>> {
        sweep.routines.iter().map(|routine| Registers::new(routine, self.length, scalars)).collect()
    }

    /// Evaluates each tile of a box, and then gives it to `visit`.
    ///
    /// # Safety
    /// As for [`Registers::evaluate`], and the registers are those of one sweep.
    pub unsafe fn for_tiles(
        &self,
        registers: &mut [Registers<'_>],
        ranges: &Ranges,
        addresses: &[u64],
        mut visit: impl FnMut(&Registers<'_>, &Tile),
    ) {
        let interior = &registers[registers.len() - 1].program().loops;
        // The part of a tile's loop that is interior, and those before and after it.
        let pieces = self.loops.map(|at| {
            let Some(Range { start, end }) = ranges.get(at).cloned() else {
                return [0..0, 0..1, 1..1];
            };
            let [first, last] =
                [interior[at].range.start, interior[at].range.end].map(|it| it.clamp(start, end));
            [start..first, first..last, last..end]
        });
        let sides = Axes::from_iter(
            (0..ranges.len()).map(|at| if self.loops.contains(&at) { i64::MAX } else { 1 }),
        );
        let mut tile =
            Tile { corner: Axes::from_elem(0, ranges.len() + 2), loops: self.loops, sides: [1; 2] };
        for plane in (0..count_parts(ranges, &sides)).map(|number| part(ranges, &sides, number)) {
            tile.corner.iter_mut().zip(&plane).for_each(|(corner, range)| *corner = range.start);
            let is_inside = (0..plane.len()).all(|at| {
                self.loops.contains(&at) || interior[at].range.contains(&plane[at].start)
            });
            for piece in 0..9 {
                let (columns, rows) = (pieces[0][piece % 3].clone(), pieces[1][piece / 3].clone());
                let (width, registers) = (
                    (columns.end - columns.start) as usize,
                    &mut registers[if is_inside && piece == 4 { registers.len() - 1 } else { 0 }],
                );
                if width == 0 {
                    continue;
                }
                // Long rows go one at a time, and so can be read where they are.
                let width = width
                    .div_ceil(width.div_ceil(self.columns))
                    .next_multiple_of(16)
                    .min(self.columns)
                    .min(width);
                let height = if width >= 200 { 1 } else { self.length / width };
                for row in rows.clone().step_by(height) {
                    for column in columns.clone().step_by(width) {
                        (tile.corner[tile.loops[0]], tile.corner[tile.loops[1]]) = (column, row);
                        tile.sides = [
                            width.min((columns.end - column) as usize),
                            height.min((rows.end - row) as usize),
                        ];
                        // SAFETY: the caller vouches for the arrays, and the program holds for this tile.
                        unsafe { registers.evaluate(&tile, addresses) };
                        visit(registers, &tile);
                    }
                }
            }
        }
    }
}

/// How many parts with these sides cover the ranges.
pub fn count_parts(ranges: &Ranges, sides: &[i64]) -> usize {
    ranges
        .iter()
        .zip(sides)
        .map(|(range, &side)| ((range.end - range.start - 1) / side + 1) as usize)
        .product()
}

/// One of those, counting along the first loop first.
pub fn part(ranges: &Ranges, sides: &[i64], number: usize) -> Ranges {
    let mut rest = number as i64;
    let of_loop = |(range, &side): (&Range<i64>, &i64)| {
        let count = (range.end - range.start - 1) / side + 1;
        let first = range.start + rest % count * side;
        rest /= count;
        first..range.end.min(first.saturating_add(side))
    };
    ranges.iter().zip(sides).map(of_loop).collect()
}
