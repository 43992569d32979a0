//! Several steps of a stencil on the CPU. A thread copies a block of the grid and a rim around it into its
//! own cache, takes the steps there while the rim shrinks, and copies the block out.

use super::{Ranges, Sweep, Tiling, count_parts, part};
use crate::dtype::Scalar;
use crate::layout::Axes;
use crate::plan::builder::Builder;
use crate::plan::program::{Buffer, Id, Index, Loop, Op, Program, Store};
use crate::plan::rewrite::Body;
use crate::plan::stencil::Stencil;
use crate::{Result, host};

/// The bytes of a block's two copies of the state, which the second cache should hold.
const CACHE: i64 = 640 << 10;

/// A state of fewer bytes stays in the caches anyway.
const LARGE: i64 = 4 * CACHE;

pub(in crate::plan) struct Tiles {
    stencil: Stencil,
    /// The most steps of a pass.
    pub depth: usize,
    sides: Axes<i64>,
    /// Of a field's copy in the cache: its elements, and its strides.
    cells: usize,
    strides: Axes<isize>,
    /// Their counters start at the first cell of the widest rim.
    copy_in: Sweep,
    step: Sweep,
    copies_out: Vec<Sweep>,
    tiling: Tiling,
}

impl Tiles {
    /// There are none for records or stages, or where a pass for each step is as fast.
    pub fn new(stencil: Stencil) -> Option<Self> {
        let (axes, fields) = (stencil.lengths.len(), stencil.fields.len());
        let bytes = stencil.cell_bytes() as i64;
        if bytes * stencil.lengths.iter().product::<i64>() < LARGE
            || stencil.program.stores.len() > fields
        {
            return None;
        }
        // Fewer steps do not repay the copies.
        let (depth, sides) = [64, 16, 8, 6, 4]
            .into_iter()
            .find_map(|depth| Some((depth, choose_sides(&stencil, depth, CACHE / 2 / bytes)?)))?;
        let whole = Ranges::from_iter(
            (0..axes).map(|at| stencil.with_rim(at, &(0..stencil.lengths[at]), depth)),
        );
        let (mut strides, mut cells) = (Axes::new(), 1);
        for (at, &side) in sides.iter().enumerate() {
            strides.push(cells as isize);
            cells *= stencil.with_rim(at, &(0..side), depth).count();
        }

        let loops = Vec::from_iter(
            whole
                .iter()
                .map(|it| it.end - it.start)
                .chain([depth])
                .map(|length| Loop::new(length, false)),
        );
        let counters = Vec::from_iter((0..=axes as Id).map(Index::of));
        let at = Vec::from_iter(
            counters.iter().zip(&whole).map(|(counter, range)| counter.clone() + range.start),
        );
        let (own, cached) =
            (Index::of_element(&counters[..axes], &strides), |side: usize, field: usize| {
                (stencil.arrays.len() + side * fields + field) as Buffer
            });
        let sweep = |build: &dyn Fn(&mut Builder) -> Vec<Store>| {
            let mut builder = Builder::new(loops.clone());
            let stores = build(&mut builder);
            Sweep::new(&builder.program, stores, Vec::new(), &[])
        };
        let store = |buffer, index: &Index, value| Store {
            buffer,
            index: index.clone(),
            value,
            guard: None,
        };
        let copy_in = sweep(&|builder| {
            (0..fields)
                .map(|field| store(cached(0, field), &own, stencil.load(builder, field, &at)))
                .collect()
        });
        let step = sweep(&|builder| {
            stencil.program.copy_into(
                builder,
                &mut [Body::new(&stencil.program, [&at[..], &counters[axes..]].concat(), None)],
            );
            let Program { steps, stores, .. } = &mut builder.program;
            for step in steps {
                if let Op::Cell { field, at } = &step.op {
                    let offset: i64 =
                        at.iter().zip(&strides).map(|(by, &stride)| by * stride as i64).sum();
                    step.op = Op::Load {
                        buffer: cached(0, *field as usize),
                        index: own.clone() + offset,
                    };
                }
            }
            stores
                .iter()
                .zip(0..)
                .map(|(it, field)| store(cached(1, field), &own, it.value))
                .collect()
        });
        let copies_out = Vec::from_iter(stencil.fields.iter().zip(0..).map(|(field, number)| {
            sweep(&|builder| {
                let value = builder.push(
                    Op::Load { buffer: cached(0, number), index: own.clone() },
                    field.element,
                );
                vec![store(field.new, &field.index(&at), value)]
            })
        }));
        let length = Tiling::length_for([&step]);
        let tiling = Tiling { loops: [0, 1], length, columns: length };
        Some(Self {
            stencil,
            depth: depth as usize,
            sides,
            cells,
            strides,
            copy_in,
            step,
            copies_out,
            tiling,
        })
    }

    /// # Safety
    /// As for [`Plan::enqueue`](crate::plan::Plan::enqueue), with the addresses of the stencil's arrays.
    /// The steps are at most the depth.
    pub unsafe fn run(&self, addresses: &[u64], scalars: &[Scalar], steps: usize) -> Result<()> {
        let (stencil, steps) = (&self.stencil, steps as i64);
        let whole = Ranges::from_iter(stencil.lengths.iter().map(|&length| 0..length));
        let (fields, blocks) = (stencil.fields.len(), count_parts(&whole, &self.sides));
        let sizes = Vec::from_iter(stencil.fields.iter().map(|it| it.element.size()));
        let work = |numbers: std::ops::Range<usize>| -> Result<()> {
            let mut memory: Vec<Vec<u128>> = sizes
                .iter()
                .chain(&sizes)
                .map(|size| host::zeroed_vec((self.cells * size).div_ceil(16)))
                .collect::<Result<_>>()?;
            let sweeps = [&self.copy_in, &self.step].into_iter().chain(&self.copies_out);
            let (mut registers, mut addresses) = (
                Vec::from_iter(sweeps.map(|it| self.tiling.registers(it, scalars))),
                addresses.to_vec(),
            );
            for block in numbers.map(|number| part(&whole, &self.sides, number)) {
                // The counter of a block's first cell is its coordinate, with the widest rim before it.
                let first: i64 = block
                    .iter()
                    .zip(&self.strides)
                    .map(|(range, &stride)| range.start * stride as i64)
                    .sum();
                addresses.truncate(stencil.arrays.len());
                addresses.extend(memory.iter_mut().zip(sizes.iter().cycle()).map(|(it, &size)| {
                    host::address_of(it.as_mut_ptr()).wrapping_sub(first as u64 * size as u64)
                }));
                let counters = |block: &Ranges, rim: i64, time: i64| {
                    let along = block.iter().enumerate().map(|(at, range)| {
                        let (range, before) = (
                            stencil.with_rim(at, range, rim),
                            self.depth as i64 * stencil.reach[at][0],
                        );
                        range.start + before..range.end + before
                    });
                    Ranges::from_iter(along.chain(std::iter::once(time..time + 1)))
                };
                // SAFETY: each step reads what the one before it wrote, within the block's copies, and the
                // blocks are disjoint. The caller vouches for the arrays.
                unsafe {
                    self.tiling.for_tiles(
                        &mut registers[0],
                        &counters(&block, steps, 0),
                        &addresses,
                        |_, _| {},
                    );
                    for time in 0..steps {
                        self.tiling.for_tiles(
                            &mut registers[1],
                            &counters(&block, steps - 1 - time, time),
                            &addresses,
                            |_, _| {},
                        );
                        addresses[stencil.arrays.len()..].rotate_left(fields);
                    }
                    for (field, registers) in stencil.fields.iter().zip(&mut registers[2..]) {
                        let within = Ranges::from_iter(
                            block
                                .iter()
                                .zip(&field.lengths)
                                .map(|(range, &length)| range.start..range.end.min(length)),
                        );
                        if within.iter().all(|range| !range.is_empty()) {
                            self.tiling.for_tiles(
                                registers,
                                &counters(&within, 0, 0),
                                &addresses,
                                |_, _| {},
                            );
                        }
                    }
                }
            }
            Ok(())
        };
        host::map_parts(blocks, blocks.div_ceil(128), |numbers| work(numbers).err(), Option::or)
            .map_or(Ok(()), Err)
    }
}

/// The sides of a block of about that many cells, unless its rim would be too much of it. Rows are long,
/// since each costs the interpreter as much as a few hundred cells do.
fn choose_sides(stencil: &Stencil, depth: i64, cells: i64) -> Option<Axes<i64>> {
    let (mut sides, axes) = (stencil.lengths.clone(), stencil.lengths.len());
    let rim = |at: usize| depth * (stencil.reach[at][0] + stencil.reach[at][1]);
    while (0..axes).map(|at| sides[at] + rim(at)).product::<i64>() > cells {
        let spare = |&at: &usize| 64 * sides[at] / (rim(at) + if at == 0 { 64 } else { 0 }).max(1);
        let at = (0..axes).filter(|&at| sides[at] > 1).max_by_key(spare)?;
        sides[at] = (sides[at] + 1) / 2;
    }
    // The rim shrinks with each step, so half of it is computed in all.
    let waste: f64 = (0..axes).map(|at| 1.0 + rim(at) as f64 / (2 * sides[at]) as f64).product();
    (waste < 1.0 + 0.6 / depth as f64 + 0.05).then_some(sides)
}
