//! The CPU's stable radix sort.
//!
//! A line that exceeds the cache is first dealt into buckets by the top bits in which its keys differ.
//! One that fits is sorted from the lowest digit up, by just enough of those bits to leave few ties.

use rayon::prelude::*;

use crate::layout::Scratch;
use crate::{Device, Result, host};

/// Up to this many items are sorted by comparing them.
const FEW: usize = 96;

/// The bytes of a bucket that stays in a core's cache, beside its spare room.
const CACHED_BYTES: usize = 384 << 10;

/// The widest digit. Its counts, and a cache line for each bucket, stay in the nearest caches.
const DIGIT_BITS: u32 = 11;

/// Items for one thread at a time.
const PART: usize = 1 << 15;

/// Its order is that of its key, and then that in which equal keys came.
pub(super) trait Item: Copy + Ord + Send + Sync {
    fn key(self) -> u64;
}

/// A key of up to 32 bits, above its index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(super) struct Packed(pub u64);

/// A key and its index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub(super) struct Pair(pub u64, pub u64);

macro_rules! items {
    ($($type:ty: |$it:ident| $key:expr),*) => {$(
        impl Item for $type {
            #[inline(always)]
            fn key(self) -> u64 {
                let $it = self;
                $key
            }
        }
    )*};
}

items!(u8: |it| it.into(), u16: |it| it.into(), u32: |it| it.into(), u64: |it| it, Packed: |it| it.0 >> 32, Pair: |it| it.0);

/// The room that [`sort_lines`] needs for so many items in all: a line for each thread that gets any.
pub(super) fn spare<I: Item>(device: &Device, count: usize, length: usize) -> Result<Scratch> {
    let lines = if count <= PART { 1 } else { host::thread_count().min(count / length) };
    Scratch::new(device, size_of::<I>(), &[lines, length])
}

pub(super) fn sort_lines<I: Item>(items: &mut [I], length: usize, spare: &Scratch) {
    let share = (items.len() / length).div_ceil(spare.layout.shape[0]) * length;
    // SAFETY: the room is of such items in host memory, where any bits are one, and is only used here.
    let spare = unsafe { spare.layout.host_slice_mut::<I>() };
    let sort_share = |(items, spare): (&mut [I], &mut [I])| {
        items.chunks_mut(length).for_each(|line| sort(line, spare, false));
    };
    match items.len() <= PART {
        true => sort_share((items, spare)),
        false => host::parallel(|| {
            items.par_chunks_mut(share).zip(spare.par_chunks_mut(length)).for_each(sort_share)
        }),
    }
}

/// The sorted items end in `spare` if they are to move, which is as long.
fn sort<I: Item>(items: &mut [I], spare: &mut [I], moves: bool) {
    if size_of_val(items) <= CACHED_BYTES {
        return sort_cached(items, spare, moves);
    }
    let part = items.len().div_ceil(host::thread_count()).clamp(PART, 1 << 31);
    let ranges = items.par_chunks(part).map(range_of);
    let (least, greatest) = ranges.reduce(|| (u64::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)));
    let bits = (items.len() / (CACHED_BYTES / 32 / size_of::<I>())).ilog2().min(DIGIT_BITS);
    let shift = width(greatest - least).saturating_sub(bits);
    let digit = move |item: &I| ((item.key() - least) >> shift) as usize % (1 << DIGIT_BITS);
    let count = |items: &[I]| {
        let mut counts = Box::new([0_usize; 1 << DIGIT_BITS]);
        items.iter().for_each(|item| counts[digit(item)] += 1);
        counts
    };
    let mut places: Vec<_> = items.par_chunks(part).map(count).collect();
    let (mut ends, mut end) = (Vec::new(), 0);
    for digit in 0..1 << bits {
        for places in &mut places {
            end += std::mem::replace(&mut places[digit], end);
        }
        ends.push(end);
    }
    let to = host::address_of(spare.as_mut_ptr());
    items.par_chunks(part).zip(places).for_each(|(items, mut places)| {
        for item in items {
            let place = &mut places[digit(item)];
            let to = host::pointer_to::<I>(to).wrapping_add(*place);
            // SAFETY: the counts give each item a place of its own in the spare room.
            unsafe { *to = *item };
            // The processor follows only a few streams by itself.
            host::prefetch(to.wrapping_byte_add(64).cast(), 1);
            *place += 1;
        }
    });
    let (mut rest, mut start, mut buckets) = ((spare, items), 0, Vec::new());
    for end in ends {
        let ((bucket, later), (room, later_room)) =
            (rest.0.split_at_mut(end - start), rest.1.split_at_mut(end - start));
        buckets.extend((end > start).then_some((bucket, room)));
        (rest, start) = ((later, later_room), end);
    }
    buckets.into_par_iter().for_each(|(bucket, room)| match shift {
        0 if moves => {}
        0 => room.copy_from_slice(bucket),
        _ => sort(bucket, room, !moves),
    });
}

/// As [`sort`], on one thread.
fn sort_cached<I: Item>(items: &mut [I], spare: &mut [I], moves: bool) {
    if items.len() <= FEW {
        items.sort_unstable();
        return if moves {
            spare.copy_from_slice(items)
        };
    }
    let (least, greatest) = range_of(items);
    // Floats crowd into the top of their range, so it takes several bits more than the length has.
    let (all_bits, length_bits) = (width(greatest - least), items.len().ilog2());
    let wanted = all_bits.min(length_bits + 10);
    let passes = wanted.div_ceil(DIGIT_BITS.min(length_bits));
    let bits = all_bits.div_ceil(passes.max(1)).min(DIGIT_BITS.min(length_bits));
    let lowest = all_bits.saturating_sub(passes * bits);
    let (mut from, mut to) = (items, spare);
    let mut counts = [0_u32; 1 << DIGIT_BITS];
    for shift in (0..passes).map(|pass| lowest + pass * bits) {
        let digit = |item: &I| {
            ((item.key() - least) >> shift) as usize & ((1 << bits) - 1) & ((1 << DIGIT_BITS) - 1)
        };
        counts[..1 << bits].fill(0);
        from.iter().for_each(|item| counts[digit(item)] += 1);
        counts[..1 << bits].iter_mut().fold(0, |end, count| end + std::mem::replace(count, end));
        for item in &*from {
            let place = &mut counts[digit(item)];
            // SAFETY: the counts give each item a place of its own, and both are as long.
            unsafe { *to.get_unchecked_mut(*place as usize) = *item };
            *place += 1;
        }
        std::mem::swap(&mut from, &mut to);
    }
    // Only neighbours that agree in those bits can still be out of order.
    let (top, mut at) = (|item: &I| (item.key() - least) >> lowest, 0);
    while lowest > 0
        && let Some(step) = from[at..].windows(2).position(|it| it[0] > it[1])
    {
        let (tied, middle) = (top(&from[at + step]), at + step);
        let start = middle - from[..middle].iter().rev().take_while(|it| top(it) == tied).count();
        at = middle + from[middle..].iter().take_while(|it| top(it) == tied).count();
        sort_cached(&mut from[start..at], &mut to[start..at], false);
    }
    if moves != (passes % 2 == 1) {
        to.copy_from_slice(from);
    }
}

fn range_of<I: Item>(items: &[I]) -> (u64, u64) {
    let (least, greatest) = host::vectorised(
        #[inline(always)]
        || items.iter().fold((items[0], items[0]), |range, &it| (range.0.min(it), range.1.max(it))),
    );
    (least.key(), greatest.key())
}

/// The bits that a number takes.
fn width(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}
