//! Brings the entries of some rows to a device, in the layout that [`super::pass`] describes.
//!
//! They go band by band through one buffer, because mapping fresh host memory for the whole matrix
//! would take longer than filling it.

use std::ops::Range;

use ndarray::Ix1;

use super::indices::EntriesOf;
use crate::dtype::{DType, with_type};
use crate::layout::{self, Layout};
use crate::{Device, DeviceArray, Element, Float, Result, host};

/// Pairs in the buffer.
const BAND: usize = 1 << 22;

/// Pairs for one thread at a time.
const PART: usize = 1 << 14;

/// Entries that are read at once. No row has more.
const WINDOW: usize = 512;

/// Numbered entries, each a validated column and a value.
pub(super) trait Entries: Sync {
    /// Both slices have room for exactly the range, which is not empty.
    fn read(&self, range: Range<usize>, columns: &mut [u32], values: &mut [u8]);
}

/// Rows as ranges of entries.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub count: usize,
    pub columns: usize,
    pub entries_of: EntriesOf<'a>,
    pub entries: Source<'a>,
    pub element: DType,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Host(&'a dyn Entries),
    /// The validated `u32` columns and the values, contiguous on the matrix's own queue.
    Card(&'a Layout, &'a Layout),
}

/// Where each row's pairs go.
#[derive(Clone, Copy)]
pub(super) enum Places<'a> {
    FixedWidth(usize),
    Ragged(&'a [u32]),
}

impl Places<'_> {
    /// The pairs of the rows before this one.
    fn before(self, row: usize) -> usize {
        match self {
            Self::FixedWidth(width) => row * width,
            Self::Ragged(starts) => starts[row] as usize,
        }
    }

    /// The row after a band that starts with this one.
    fn band_end(self, first: usize) -> usize {
        match self {
            Self::FixedWidth(width) => first + BAND / width,
            Self::Ragged(starts) => {
                starts.partition_point(|&start| start as usize <= self.before(first) + BAND) - 1
            }
        }
    }
}

/// The bytes of the values and of the indices.
pub(super) type Packed = (DeviceArray<u8, Ix1>, DeviceArray<u8, Ix1>);

pub(super) fn room(
    device: &Device,
    rows: Rows<'_>,
    pairs: usize,
    index_size: usize,
) -> Result<Packed> {
    Ok((
        device.unwritten(2 * pairs * rows.element.size())?,
        device.unwritten(2 * pairs * index_size)?,
    ))
}

pub(super) fn pack<I: Element>(
    device: &Device,
    rows: Rows<'_>,
    places: Places<'_>,
    to_index: impl Fn(u32) -> I + Sync,
) -> Result<Packed> {
    let (pairs, sizes) =
        (places.before(rows.count), [2 * rows.element.size(), size_of::<[I; 2]>()]);
    let packed = room(device, rows, pairs, size_of::<I>())?;
    // A card lays out its own entries, once the pass is made.
    let Source::Host(entries) = rows.entries else { return Ok(packed) };
    let lease = |size: usize| Device::cpu().lease(pairs.min(BAND) * size);
    let buffers = [lease(sizes[0])?, lease(sizes[1])?];
    let [values, indices] = buffers.each_ref().map(|buffer| buffer.address());

    let mut first = 0;
    while places.before(first) < pairs {
        let band = first..places.band_end(first).min(rows.count);
        let count = places.before(band.end) - places.before(first);
        host::for_parts(band.len(), (PART * band.len()).div_ceil(count), |part| {
            let part = first + part.start..first + part.end;
            with_type!(rows.element, |T: Float| {
                let buffers = (host::pointer_to(values), host::pointer_to(indices));
                // SAFETY: the buffers have room for the band, and no two rows share a place.
                unsafe {
                    pack_rows::<T, I>((rows, entries), places, (&band, part), buffers, &to_index)
                }
            });
        });
        // A band of fixed-width rows is a stretch of each of its pairs.
        let (stretches, length, start) = match places {
            Places::FixedWidth(width) => (width, band.len(), first),
            Places::Ragged(_) => (1, count, places.before(first)),
        };
        let targets = [packed.0.layout().start, packed.1.layout().start];
        for ((to, from), size) in targets.into_iter().zip([values, indices]).zip(sizes) {
            let stretch = |array: u64, at: usize| {
                Layout::row_major(array + (at * size) as u64, size, &[length])
            };
            for pair in 0..stretches {
                let (to, from) =
                    (stretch(to, pair * rows.count + start), stretch(from, pair * length));
                // SAFETY: the array is new, and both it and the buffer have this stretch.
                unsafe { layout::upload(device, &to, &from) }?;
            }
        }
        first = band.end;
    }
    Ok(packed)
}

/// Lays out some rows of a band as if it were the whole matrix.
///
/// # Safety
/// The buffers have room for the band, and no other thread writes these rows.
unsafe fn pack_rows<T: Float, I: Element>(
    (rows, source): (Rows<'_>, &dyn Entries),
    places: Places<'_>,
    (band, part): (&Range<usize>, Range<usize>),
    (to_values, to_indices): (*mut [T; 2], *mut [I; 2]),
    to_index: &impl Fn(u32) -> I,
) {
    let (mut columns, mut values, mut window) = ([0; WINDOW], [T::zeroed(); WINDOW], 0..0);
    let last = part.clone().rev().map(rows.entries_of).find(|it| !it.is_empty()).unwrap_or(0..0);
    for row in part {
        let entries = (rows.entries_of)(row);
        if !entries.is_empty() && (entries.start < window.start || entries.end > window.end) {
            window = entries.start..last.end.clamp(entries.end, entries.start + WINDOW);
            let length = window.len();
            let values = bytemuck::cast_slice_mut(&mut values[..length]);
            source.read(window.clone(), &mut columns[..length], values);
        }
        let (first, step, pairs) = match places {
            Places::FixedWidth(width) => (row - band.start, band.len(), width),
            Places::Ragged(starts) => {
                ((starts[row] - starts[band.start]) as usize, 1, entries.len().div_ceil(2))
            }
        };
        let entry = |slot: usize| match slot < entries.len() {
            true => {
                let at = (entries.start - window.start + slot) % WINDOW;
                (to_index(columns[at]), values[at])
            }
            false => (to_index(rows.columns as u32), T::zeroed()),
        };
        for pair in 0..pairs {
            let (even, odd) = (entry(2 * pair), entry(2 * pair + 1));
            // SAFETY: this is a place of this row.
            unsafe {
                to_indices.add(first + pair * step).write([even.0, odd.0]);
                to_values.add(first + pair * step).write([even.1, odd.1]);
            }
        }
    }
}
