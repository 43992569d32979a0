//! The loops that add a tile of values to the totals of its lines.

use std::slice;

use crate::compute::Goal;
use crate::compute::reducers::Reducer;
use crate::layout::Run;
use crate::number::sealed::Number as _;
use crate::{Number, host};

/// Totals of one line that are kept side by side, so that its sum vectorises.
const LANES: usize = 32;

/// Makes a total from each input.
pub(in crate::compute) trait Terms {
    type Input: Copy;
    type Second: Copy;
    type Total: Total;

    fn term(input: Self::Input, second: Self::Second, goal: &Goal) -> Self::Total;

    /// The total of some more of a line. It may leave out terms that cannot change `_so_far`.
    #[inline(always)]
    fn of_line(
        _so_far: Self::Total,
        inputs: &[Self::Input],
        seconds: &[Self::Second],
        goal: &Goal,
    ) -> Self::Total {
        let ((inputs, last_inputs), (seconds, last_seconds)) =
            (inputs.as_chunks::<LANES>(), seconds.as_chunks::<LANES>());
        let mut total = Self::Total::NEUTRAL;
        if !inputs.is_empty() {
            let mut lanes = [total; LANES];
            for (inputs, seconds) in inputs.iter().zip(seconds) {
                for lane in 0..LANES {
                    lanes[lane] = lanes[lane].merge(Self::term(inputs[lane], seconds[lane], goal));
                }
            }
            for half in [16, 8, 4, 2, 1] {
                (0..half).for_each(|lane| lanes[lane] = lanes[lane].merge(lanes[lane + half]));
            }
            total = lanes[0];
        }
        for (&input, &second) in last_inputs.iter().zip(last_seconds) {
            total = total.merge(Self::term(input, second, goal));
        }
        total
    }
}

/// At most 32 bytes.
pub(in crate::compute) trait Total: Copy {
    const NEUTRAL: Self;

    fn merge(self, other: Self) -> Self;
    fn reducer() -> &'static Reducer;

    /// # Safety
    /// `to` may be written with what the goal asks for.
    unsafe fn finish(self, to: u64, goal: &Goal);
}

/// Two blocks of values in rows. Each row is a line, or if the work goes across, each column is.
#[derive(Clone, Copy)]
pub(crate) struct Tile {
    pub values: [u64; 2],
    pub rows: usize,
    pub columns: usize,
    pub is_across: bool,
}

/// A reducer's loops. Each takes the address of its totals first.
pub(crate) struct Folds {
    /// Sets that many to the neutral value.
    pub reset: unsafe fn(u64, usize),
    pub fold: unsafe fn(u64, Tile, &Goal),
    /// Writes them, from that one on, to a run of the output.
    pub finish: unsafe fn(u64, usize, &Run<1>, &Goal),
}

/// # Safety
/// `start` begins that many values, which nothing else uses meanwhile.
unsafe fn values_at<'a, T>(start: u64, count: usize) -> &'a mut [T] {
    // SAFETY: the caller vouches for them.
    unsafe { slice::from_raw_parts_mut(host::pointer_to(start), count) }
}

impl Folds {
    pub const fn of<R: Terms>() -> Self {
        Self {
            // SAFETY: the caller has room for the totals.
            reset: |totals, count| unsafe { values_at(totals, count).fill(R::Total::NEUTRAL) },
            fold: fold::<R>,
            finish: finish::<R::Total>,
        }
    }
}

/// # Safety
/// The tile has the types of `R`, and there is a total for each of its lines.
unsafe fn fold<R: Terms>(totals: u64, tile: Tile, goal: &Goal) {
    let (Tile { values: [inputs, seconds], rows, columns, is_across }, goal) = (tile, *goal);
    // SAFETY: the caller vouches for all three.
    let (totals, inputs, seconds) = unsafe {
        (
            values_at::<R::Total>(totals, if is_across { columns } else { rows }),
            slice::from_raw_parts(host::pointer_to::<R::Input>(inputs), rows * columns),
            slice::from_raw_parts(host::pointer_to::<R::Second>(seconds), rows * columns),
        )
    };
    host::vectorised(
        #[inline(always)]
        || {
            for row in 0..rows {
                let (inputs, seconds) =
                    (&inputs[row * columns..][..columns], &seconds[row * columns..][..columns]);
                if is_across {
                    for ((total, &input), &second) in totals.iter_mut().zip(inputs).zip(seconds) {
                        *total = total.merge(R::term(input, second, &goal));
                    }
                } else {
                    totals[row] =
                        totals[row].merge(R::of_line(totals[row], inputs, seconds, &goal));
                }
            }
        },
    );
}

/// # Safety
/// There is a total for each position of the run, which may be written as the goal asks.
unsafe fn finish<T: Total>(totals: u64, first: usize, run: &Run<1>, goal: &Goal) {
    for line in 0..run.length {
        let to = run.starts[0].wrapping_add_signed((line as isize * run.byte_strides[0]) as i64);
        // SAFETY: the caller vouches for both.
        unsafe { (*host::pointer_to::<T>(totals).add(first + line)).finish(to, goal) };
    }
}

/// Takes the running totals of a tile's lines, and writes its second block from its first.
pub(crate) type ScanTile = unsafe fn(u64, Tile);

/// # Safety
/// The tile has `T`s, and room for their sums. There is a wide total for each of its lines.
pub(in crate::compute) unsafe fn running_sums<T: Number>(totals: u64, tile: Tile) {
    let Tile { values: [inputs, sums], rows, columns, is_across } = tile;
    // SAFETY: the caller vouches for all three.
    let (totals, inputs, sums) = unsafe {
        (
            values_at::<T::Wide>(totals, if is_across { columns } else { rows }),
            slice::from_raw_parts(host::pointer_to::<T>(inputs), rows * columns),
            values_at::<T::Sum>(sums, rows * columns),
        )
    };
    let add = |total: &mut T::Wide, (input, sum): (&T, &mut T::Sum)| {
        *total = total.plus(input.converted());
        *sum = total.converted();
    };
    for (row, (inputs, sums)) in inputs.chunks(columns).zip(sums.chunks_mut(columns)).enumerate() {
        let pairs = inputs.iter().zip(sums);
        if is_across {
            totals.iter_mut().zip(pairs).for_each(|(total, pair)| add(total, pair));
        } else {
            let mut total = totals[row];
            pairs.for_each(|pair| add(&mut total, pair));
            totals[row] = total;
        }
    }
}
