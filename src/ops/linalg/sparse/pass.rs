//! How the entries of some rows lie on a device.
//!
//! Entries come in pairs, so that one load brings two. An odd row ends in padding, whose index is
//! the number of dense rows. Indices have 16 bits where that fits. The rows lie in one of two ways:
//!
//! - Fixed width, where little padding makes them all equal: pair `k` of row `r` is at
//!   `k * rows + r`, so that neighbouring rows are neighbours in memory.
//! - Ragged: the pairs of row `r` are `starts[r]..starts[r + 1]`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use ndarray::{Axis, Ix1};
use rayon::prelude::*;

use super::pack::{Packed, Places, Rows, Source, pack, room};
use super::{cuda, entries};
use crate::device::Backend;
use crate::dtype::{DType, with_type};
use crate::layout::{Layout, Plane};
use crate::{Device, DeviceArray, Result, View, host, stack};

/// Rows for one thread at a time.
const PART: usize = 1 << 15;

/// One pass, for either back end; `Job` in cuda/ops/linalg/sparse_job.cuh. Arrays that start at null are absent.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    /// Its columns are adjacent.
    pub dense: Plane,
    pub out: Plane,
    pub values: u64,
    pub indices: u64,
    pub starts: u64,
    /// The row of `out` for each row; without it, its own number.
    pub targets: u64,
    /// Columns of `dense` and of `out`.
    pub width: u64,
    /// The dense matrices in a stack, and the strides from one to the next in `dense` and in `out`.
    pub frames: u64,
    pub dense_stride: i64,
    pub out_stride: i64,
    pub rows: u32,
    /// In each row, if there are no `starts`.
    pub pairs: u32,
    pub dense_rows: u32,
    /// Not zero for rows that several threads should share. These are always ragged.
    pub has_long_rows: u32,
}

impl Job {
    /// For these stacks of matrices, which have three axes each.
    pub fn between(self, dense: &Layout, out: &Layout) -> Self {
        let stride = |stack: &Layout| if out.shape[0] > 1 { stack.strides[0] as i64 } else { 0 };
        Self {
            dense: dense.without_axis(0).plane(),
            out: out.without_axis(0).plane(),
            width: out.shape[2] as u64,
            frames: out.shape[0] as u64,
            dense_stride: stride(dense),
            out_stride: stride(out),
            ..self
        }
    }

    /// Only these frames and columns of `T`s.
    pub fn part<T>(self, frames: Range<usize>, columns: Range<usize>) -> Self {
        let from_first = |plane: Plane, stride: i64| {
            let first = plane.at::<T>(0, columns.start);
            let first = first.wrapping_offset(frames.start as isize * stride as isize);
            Plane { start: host::address_of(first), ..plane }
        };
        Self {
            dense: from_first(self.dense, self.dense_stride),
            out: from_first(self.out, self.out_stride),
            width: columns.len() as u64,
            frames: frames.len() as u64,
            ..self
        }
    }

    pub fn has_narrow_indices(&self) -> bool {
        is_narrow(self.dense_rows as usize)
    }
}

fn is_narrow(columns: usize) -> bool {
    columns <= u16::MAX.into()
}

pub(super) struct Pass {
    element: DType,
    values: DeviceArray<u8, Ix1>,
    indices: DeviceArray<u8, Ix1>,
    starts: Option<DeviceArray<u32, Ix1>>,
    targets: Option<DeviceArray<u32, Ix1>>,
    rows: usize,
    columns: usize,
    has_long_rows: bool,
}

impl Pass {
    pub fn of_short_rows(device: &Device, rows: Rows<'_>) -> Result<Self> {
        let merge = |a: (usize, usize), b: (usize, usize)| (a.0 + b.0, a.1.max(b.1));
        let of_part = |part: Range<usize>| {
            part.map(|row| pairs_of(&rows, row)).map(|pairs| (pairs, pairs)).fold((0, 0), merge)
        };
        let (all, longest) = host::map_parts(rows.count, PART, of_part, merge);
        Self::new(device, rows, fixed_width(rows.count, all, longest))?.spread_over_banks(device)
    }

    /// For rows whose entries are on a card, as are the first entry and the length of each.
    pub fn of_short_rows_on_card(
        rows: Rows<'_>,
        firsts: View<'_, u32, Ix1>,
        lengths: View<'_, u32, Ix1>,
    ) -> Result<Self> {
        let (device, pairs) = (lengths.device(), ((&lengths + 1)? / 2)?);
        let all = pairs.sum()? as usize;
        let width = fixed_width(rows.count, all, pairs.max()? as usize);
        let starts = width.is_none().then(|| entries::starts_of(&pairs)).transpose()?;
        let index_size = if is_narrow(rows.columns) { size_of::<u16>() } else { size_of::<u32>() };
        let packed = room(device, rows, width.map_or(all, |width| width * rows.count), index_size)?;
        let pass = Self::of_packed(rows, packed, starts);
        let ranges = stack(Axis(1), &[firsts.view(), lengths.view()])?;
        // SAFETY: the pass is new, and has room for these rows.
        unsafe { entries::pack_on_card(&pass.job(), rows, ranges.erased()) }?;
        pass.spread_over_banks(device)
    }

    fn spread_over_banks(self, device: &Device) -> Result<Self> {
        if let Backend::Cuda(stream) = device.backend() {
            let job = self.job();
            // SAFETY: the pass is new, on this queue, and has short rows.
            unsafe {
                with_type!(self.element, |T: Float| cuda::spread_over_banks::<T>(
                    stream,
                    &job,
                    self.pairs()
                ))
            }?;
        }
        Ok(self)
    }

    pub fn of_long_rows(device: &Device, rows: Rows<'_>, targets: Option<&[u32]>) -> Result<Self> {
        let targets = targets.map(|targets| device.upload_slice(targets)).transpose()?;
        Ok(Self { targets, has_long_rows: true, ..Self::new(device, rows, None)? })
    }

    fn new(device: &Device, rows: Rows<'_>, fixed_width: Option<usize>) -> Result<Self> {
        let mut starts = Vec::new();
        if fixed_width.is_none() {
            starts = host::zeroed_vec::<u32>(rows.count + 1)?;
            let lengths = starts[1..].par_iter_mut().enumerate().with_min_len(PART);
            host::parallel(|| {
                lengths.for_each(|(row, pairs)| *pairs = pairs_of(&rows, row) as u32)
            });
            (0..rows.count).for_each(|row| starts[row + 1] += starts[row]);
        }
        let places = fixed_width.map_or(Places::Ragged(&starts), Places::FixedWidth);
        let packed = match is_narrow(rows.columns) {
            true => pack(device, rows, places, |column| column as u16)?,
            false => pack(device, rows, places, |column| column)?,
        };
        let starts = fixed_width.is_none().then(|| device.upload_slice(&starts)).transpose()?;
        let pass = Self::of_packed(rows, packed, starts);
        if let Source::Card(..) = rows.entries {
            let ranges = entries::ranges_of(rows)?.to_device(device)?;
            // SAFETY: the pass is new, and has room for these rows.
            unsafe { entries::pack_on_card(&pass.job(), rows, ranges.erased()) }?;
        }
        Ok(pass)
    }

    fn of_packed(
        rows: Rows<'_>,
        (values, indices): Packed,
        starts: Option<DeviceArray<u32, Ix1>>,
    ) -> Self {
        let Rows { count, columns, element, .. } = rows;
        Self {
            element,
            values,
            indices,
            starts,
            targets: None,
            rows: count,
            columns,
            has_long_rows: false,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn pairs(&self) -> usize {
        self.values.len() / (2 * self.element.size())
    }

    /// With no dense side yet.
    pub fn job(&self) -> Job {
        let address = |array: &Option<DeviceArray<u32, Ix1>>| {
            array.as_ref().map_or(0, |array| array.layout().start)
        };
        Job {
            values: self.values.layout().start,
            indices: self.indices.layout().start,
            starts: address(&self.starts),
            targets: address(&self.targets),
            rows: self.rows as u32,
            pairs: (self.pairs() / self.rows.max(1)) as u32,
            dense_rows: self.columns as u32,
            has_long_rows: self.has_long_rows.into(),
            ..Job::zeroed()
        }
    }
}

/// The pairs of the longest row, if padding all to that adds little.
fn fixed_width(rows: usize, all_pairs: usize, longest: usize) -> Option<usize> {
    (longest.saturating_mul(rows) <= all_pairs + all_pairs / 4).then_some(longest)
}

fn pairs_of(rows: &Rows<'_>, row: usize) -> usize {
    (rows.entries_of)(row).len().div_ceil(2)
}

crate::driver::mirrored! {
    "ops/linalg/sparse_job.cuh" {
        Job as "Job<f32, u32>" {
            dense, out, values, indices, starts, targets, width, frames, dense_stride, out_stride, rows, pairs, dense_rows,
            has_long_rows,
        },
    }
}
