//! Evaluates a program for a tile of elements, which stays in the cache. Each step is one plain loop.

use std::mem::MaybeUninit;
use std::slice;

use super::routine::{KEPT, Routine};
use crate::compute::formulas;
use crate::dtype::{DType, Scalar};
use crate::host;
use crate::layout::{Axes, Run, copy_elements, copy_rows};
use crate::plan::program::{Buffer, Id, Index, Op, Program};

/// Some elements, in rows and columns along two loops. Every other loop stands still.
#[derive(Clone)]
pub struct Tile {
    pub corner: Axes<i64>,
    /// The loops, which need not exist, and how far it reaches along them: columns first.
    pub loops: [usize; 2],
    pub sides: [usize; 2],
}

/// An integer for each element of a tile.
#[derive(Clone, Copy)]
enum Integers {
    /// The first, and the steps to the next column and row.
    Even(i64, [i64; 2]),
    /// The address of that many `i64`s.
    At(u64),
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is reached by address")] MaybeUninit<[u8; 64]>);

/// One thread's registers.
pub struct Registers<'a> {
    routine: &'a Routine,
    addresses: Vec<u64>,
    /// One more, for an index on its way to a step.
    spare: u64,
    /// Where each step's values for the last tile are: in its register, or in an array.
    values: Vec<Integers>,
    _memory: Vec<CacheLine>,
}

impl Tile {
    fn len(&self) -> usize {
        self.sides[0] * self.sides[1]
    }

    /// Whether evenly spaced elements are adjacent, and in the tile's order.
    fn is_dense(&self, steps: [i64; 2]) -> bool {
        (self.sides[0] == 1 || steps[0] == 1)
            && (self.sides[1] == 1 || steps[1] == self.sides[0] as i64)
    }

    /// The least and the greatest of evenly spaced integers.
    fn bounds(&self, first: i64, steps: [i64; 2]) -> [i64; 2] {
        let [a, b] = [0, 1].map(|at| steps[at] * (self.sides[at] as i64 - 1));
        [first + a.min(0) + b.min(0), first + a.max(0) + b.max(0)]
    }

    /// Copies its elements between two places, each an address and its steps in elements.
    ///
    /// # Safety
    /// Those may be written and read, and do not overlap.
    unsafe fn copy(
        &self,
        size: usize,
        (to, to_steps): (u64, [i64; 2]),
        (from, from_steps): (u64, [i64; 2]),
    ) {
        // Runs cost more than elements, so a narrow tile goes by its columns.
        let [inner, outer] = if self.sides[0] < self.sides[1].min(8) { [1, 0] } else { [0, 1] };
        let [byte_strides, gaps] = [inner, outer]
            .map(|at| [to_steps[at], from_steps[at]].map(|it| it as isize * size as isize));
        let is_denser_across =
            gaps[1] != 0 && gaps[1].abs() < byte_strides[1].abs() && self.sides[inner] <= 64;
        let mut done = 0;
        while done < self.sides[outer] {
            let starts = [(to, gaps[0]), (from, gaps[1])]
                .map(|(start, gap)| start.wrapping_add_signed(done as i64 * gap as i64));
            let run = Run { starts, byte_strides, length: self.sides[inner] };
            // SAFETY: the caller vouches for the elements.
            done += unsafe {
                if is_denser_across {
                    copy_rows(size, &run, gaps, self.sides[outer] - done)
                } else {
                    copy_elements(size, &run);
                    1
                }
            };
        }
    }
}

/// # Safety
/// `start` begins that many values, which nothing else uses meanwhile.
unsafe fn values_at<'a, T>(start: u64, count: usize) -> &'a mut [MaybeUninit<T>] {
    // SAFETY: the caller vouches for them.
    unsafe { slice::from_raw_parts_mut(host::pointer_to(start), count) }
}

/// Sets each element of a tile to a function of its integer, and gives `to`.
///
/// # Safety
/// `to` has room for them, and is not where the integers are.
unsafe fn map_integers<T>(
    tile: &Tile,
    to: u64,
    integers: Integers,
    function: impl Fn(i64) -> T,
) -> u64 {
    // SAFETY: the caller vouches for both.
    let (out, from) = unsafe {
        let from = |at| slice::from_raw_parts(host::pointer_to::<i64>(at), tile.len());
        (
            values_at::<T>(to, tile.len()),
            if let Integers::At(at) = integers { from(at) } else { &[] },
        )
    };
    host::vectorised(
        #[inline(always)]
        || match integers {
            Integers::At(_) => {
                out.iter_mut().zip(from).for_each(|(out, &at)| _ = out.write(function(at)))
            }
            Integers::Even(first, [step, row_step]) => {
                for (row, number) in out.chunks_mut(tile.sides[0]).zip(0..) {
                    let mut at = first + number * row_step;
                    for out in row {
                        out.write(function(at));
                        at += step;
                    }
                }
            }
        },
    );
    to
}

impl<'a> Registers<'a> {
    /// For tiles of at most `length` elements.
    pub fn new(routine: &'a Routine, length: usize, scalars: &[Scalar]) -> Self {
        // One more line keeps equal places in two registers from being a page apart, which is slow.
        let lines = (length * routine.widest().max(16)).div_ceil(size_of::<CacheLine>()) + 1;
        let mut memory = Vec::<CacheLine>::with_capacity((routine.registers + 1) * lines);
        let start = memory.as_mut_ptr();
        let address = |register: usize| host::address_of(start.wrapping_add(register * lines));
        let addresses =
            Vec::from_iter(routine.register_of.iter().map(|&register| address(register)));
        let (mut values, mut filled) = (
            Vec::from_iter(addresses.iter().map(|&it| Integers::At(it))),
            Vec::<(&Scalar, u64)>::new(),
        );
        for (number, step) in routine.program.steps.iter().enumerate() {
            let scalar = match &step.op {
                Op::Scalar(number) => &scalars[*number as usize],
                Op::Constant(scalar) => scalar,
                _ => continue,
            };
            // Equal scalars share a register, which leaves more of the cache to the rest.
            if let Some(&(_, twin)) = filled.iter().find(|it| it.0 == scalar) {
                values[number] = Integers::At(twin);
                continue;
            }
            let (size, starts) =
                (scalar.element.size(), [addresses[number], host::address_of(&scalar.bytes)]);
            // SAFETY: a register has room for a tile of any type.
            unsafe {
                copy_elements(size, &Run { starts, byte_strides: [size as isize, 0], length })
            };
            filled.push((scalar, addresses[number]));
        }
        Self { routine, addresses, spare: address(routine.registers), values, _memory: memory }
    }

    pub fn program(&self) -> &'a Program {
        &self.routine.program
    }

    /// The address of a step's values for the last tile.
    pub fn value(&self, step: Id) -> u64 {
        match self.values[step as usize] {
            Integers::At(address) => address,
            Integers::Even(..) => unreachable!("only an index is ever kept as its steps"),
        }
    }

    /// The addresses of the values that are only [kept](KEPT).
    pub fn kept(&self) -> impl Iterator<Item = u64> {
        self.routine
            .program
            .stores
            .iter()
            .filter(|store| store.buffer == KEPT)
            .map(|store| self.value(store.value))
    }

    /// # Safety
    /// The spare register holds a tile.
    #[inline(always)]
    unsafe fn index(&self, tile: &Tile, index: &Index) -> Integers {
        let (mut first, mut steps, mut is_even) = (index.offset, [0; 2], true);
        for &(step, factor) in &index.terms {
            match self.values[step as usize] {
                Integers::Even(own, [a, b]) => {
                    (first, steps) =
                        (first + factor * own, [steps[0] + factor * a, steps[1] + factor * b])
                }
                at if index.terms.len() == 1 && (index.offset, factor) == (0, 1) => return at,
                Integers::At(_) => is_even = false,
            }
        }
        if is_even {
            return Integers::Even(first, steps);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.uneven(tile, index, first, steps) }
    }

    /// An index from its evenly spaced part and its other terms.
    ///
    /// # Safety
    /// As for [`index`](Self::index).
    #[inline(never)]
    unsafe fn uneven(&self, tile: &Tile, index: &Index, first: i64, steps: [i64; 2]) -> Integers {
        // SAFETY: the caller vouches for the spare register, and each term's own holds its tile.
        unsafe {
            let sums = slice::from_raw_parts_mut(
                host::pointer_to::<i64>(map_integers(
                    tile,
                    self.spare,
                    Integers::Even(first, steps),
                    |it| it,
                )),
                tile.len(),
            );
            for &(step, factor) in &index.terms {
                let Integers::At(at) = self.values[step as usize] else { continue };
                let terms = slice::from_raw_parts(host::pointer_to::<i64>(at), tile.len());
                host::vectorised(
                    #[inline(always)]
                    || sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term),
                );
            }
        }
        Integers::At(self.spare)
    }

    /// Runs the steps, and then the stores.
    ///
    /// # Safety
    /// The tile lies within the program's loops, and fits the registers. The addresses are those of its
    /// buffers, and nothing else uses these elements of its outputs.
    pub unsafe fn evaluate(&mut self, tile: &Tile, buffers: &[u64]) {
        let Routine { program, each_tile, store_of, overwritten, .. } = self.routine;
        let (packed, place) =
            ([1, tile.sides[0] as i64], |buffer: Buffer, at: i64, size: usize| {
                buffers[buffer as usize].wrapping_add_signed(at * size as i64)
            });
        for &number in each_tile {
            let (step, register) = (&program.steps[number], self.addresses[number]);
            let size = step.element.size();
            if let Op::Apply { formula, inputs } = &step.op {
                let mut block = [register; 4];
                block[1..].iter_mut().zip(inputs).for_each(|(at, &input)| *at = self.value(input));
                // SAFETY: a register holds a tile, and is not that of one of its step's inputs. An output
                // is written directly only if no input overlaps it.
                unsafe {
                    if let Some(store) = store_of[number].map(|store| &program.stores[store])
                        && let Integers::Even(first, steps) = self.index(tile, &store.index)
                        && tile.is_dense(steps)
                    {
                        block[0] = place(store.buffer, first, size);
                    }
                    (formula.on_host)((block, tile.len()));
                }
                self.values[number] = Integers::At(block[0]);
                continue;
            }
            // SAFETY: a register holds a tile, and is not that of one of its step's inputs. Indices are
            // folded into their arrays, and an array that is overwritten is never read in place.
            self.values[number] = unsafe {
                let index =
                    step.op.index().map_or(Integers::At(0), |index| self.index(tile, index));
                let bounds = || match index {
                    Integers::Even(first, steps) => Some(tile.bounds(first, steps)),
                    Integers::At(_) => None,
                };
                let is_within =
                    |length: i64| bounds().is_some_and(|[low, high]| low >= 0 && high < length);
                Integers::At(match (&step.op, index) {
                    (&Op::Load { buffer, .. }, Integers::Even(first, steps)) => {
                        if tile.is_dense(steps) && !overwritten.contains(&buffer) {
                            place(buffer, first, size)
                        } else {
                            tile.copy(
                                size,
                                (register, packed),
                                (place(buffer, first, size), steps),
                            );
                            register
                        }
                    }
                    (&Op::Load { buffer, .. }, _) => {
                        gather(tile, register, buffers[buffer as usize], index, size)
                    }
                    (Op::Counter, _) => {
                        self.values[number] = Integers::Even(
                            tile.corner[number],
                            tile.loops.map(|it| i64::from(it == number)),
                        );
                        continue;
                    }
                    (&Op::Fold { length, .. } | &Op::Bounded { length, .. }, _)
                        if is_within(length) =>
                    {
                        self.values[number] = index;
                        continue;
                    }
                    (&Op::Fold { rule, length, .. }, Integers::Even(first, steps))
                        if tile.bounds(first, steps) == [first; 2] =>
                    {
                        self.values[number] =
                            Integers::Even(rule.resolve(first, length).unwrap_or(0), [0; 2]);
                        continue;
                    }
                    (&Op::Fold { rule, length, .. }, _) if rule.period(length).is_none() => {
                        map_integers(tile, register, index, |at| at.max(0).min(length - 1))
                    }
                    (&Op::Fold { rule, length, .. }, _) => {
                        map_integers(tile, register, index, |at| {
                            rule.resolve(at, length).unwrap_or(0)
                        })
                    }
                    (&Op::Quotient { divisor, .. }, _) => {
                        match bounds().map(|ends| ends.map(|end| end / divisor)) {
                            Some([low, high]) if low == high => {
                                self.values[number] = Integers::Even(low, [0; 2]);
                                continue;
                            }
                            _ => map_integers(tile, register, index, |at| at / divisor),
                        }
                    }
                    (&Op::Inside { length, .. }, _) if is_within(length) => {
                        values_at::<u8>(register, tile.len()).fill(MaybeUninit::new(1));
                        register
                    }
                    (&Op::Inside { length, .. }, _) => map_integers(tile, register, index, |at| {
                        u8::from((at as u64) < length as u64)
                    }),
                    (&Op::Subscript(value), _) => {
                        let cast = formulas::cast(program[value].element, DType::I64);
                        (cast.on_host)((
                            [register, self.value(value), register, register],
                            tile.len(),
                        ));
                        register
                    }
                    _ => map_integers(tile, register, index, |at| at),
                })
            };
        }
        for store in program.stores.iter().filter(|store| store.buffer != KEPT) {
            let (values, size) = (self.value(store.value), program[store.value].element.size());
            // SAFETY: the caller vouches for the output, and the step has a value for each element.
            unsafe {
                let Integers::Even(first, steps) = self.index(tile, &store.index) else {
                    unreachable!("an output has strides")
                };
                if place(store.buffer, first, size) != values {
                    tile.copy(size, (place(store.buffer, first, size), steps), (values, packed));
                }
            }
        }
    }
}

/// # Safety
/// As for [`map_integers`], and each index is of an element of that size, in the array at `start`.
unsafe fn gather(tile: &Tile, to: u64, start: u64, index: Integers, size: usize) -> u64 {
    unsafe fn of<T: Copy>(tile: &Tile, to: u64, start: u64, index: Integers) -> u64 {
        // SAFETY: the caller vouches for the elements. A complex number is aligned only to its parts.
        unsafe {
            map_integers(tile, to, index, |at| {
                host::pointer_to::<T>(start).wrapping_offset(at as isize).read_unaligned()
            })
        }
    }
    let of = [of::<u8>, of::<u16>, of::<u32>, of::<u64>, of::<[u64; 2]>][size.ilog2() as usize];
    // SAFETY: the caller's promise is the same.
    unsafe { of(tile, to, start, index) }
}
