//! Moves entries between plain arrays on a device and the passes of a matrix.

use ndarray::{Ix1, s};
use rayon::prelude::*;

use super::pack::{Rows, Source};
use super::pass::Job;
use super::plan::Plan;
use crate::device::Backend;
use crate::driver::embedded::SPARSE_ENTRIES;
use crate::driver::{BLOCK, Grid, Stream};
use crate::dtype::{DType, with_type};
use crate::layout::Layout;
use crate::{Device, DeviceArray, Float, Integer, Result, host};

/// Rows for one of the CPU's threads at a time.
const PART: usize = 1 << 14;

/// The row, the column and the value of each entry.
pub(super) struct Triplets<T> {
    pub rows: DeviceArray<u32, Ix1>,
    pub columns: DeviceArray<u32, Ix1>,
    pub values: DeviceArray<T, Ix1>,
}

/// Where each row starts and the last ends, given their lengths.
pub(super) fn starts_of(
    lengths: &DeviceArray<impl Integer<Sum = u64>, Ix1>,
) -> Result<DeviceArray<u32, Ix1>> {
    let mut starts = lengths.device().zeros::<u32, _>(lengths.len() + 1)?;
    lengths.cumsum()?.cast_into(&mut starts.slice_mut(s![1..])?).map(|()| starts)
}

/// The first entry and the length of each row, on the host.
pub(super) fn ranges_of(
    Rows { count, entries_of, .. }: Rows<'_>,
) -> Result<DeviceArray<[u32; 2], Ix1>> {
    // The CPU's pool spares each pass the mapping of fresh memory.
    let ranges = Device::cpu().unwritten::<[u32; 2], _>(count)?;
    // SAFETY: the array is new, contiguous and in host memory.
    let each = unsafe { ranges.layout().host_slice_mut::<[u32; 2]>() }.par_iter_mut().enumerate();
    host::parallel(|| {
        each.with_min_len(PART).for_each(|(row, range)| {
            let entries = entries_of(row);
            *range = [entries.start as u32, entries.len() as u32];
        })
    });
    Ok(ranges)
}

/// Lays out entries that are on a card.
///
/// # Safety
/// The job is a pass of these rows on that device that may be written, with room for each row's entries.
/// The ranges are contiguous, and are as [`ranges_of`] gives them.
pub(super) unsafe fn pack_on_card(
    job: &Job,
    rows: Rows<'_>,
    (device, ranges): (&Device, &Layout),
) -> Result<()> {
    let (Backend::Cuda(stream), Source::Card(columns, values)) = (device.backend(), rows.entries)
    else {
        unreachable!("the host's entries are laid out as they are read")
    };
    // SAFETY: the caller vouches for the pass and the ranges, which lie within the entries.
    unsafe {
        launch(stream, "pack", job, rows.element, [ranges.start, columns.start, values.start])
    }
}

/// # Safety
/// The arrays are those that the kernel takes, for this pass of this type on this queue.
unsafe fn launch(
    stream: &Stream,
    verb: &str,
    job: &Job,
    element: DType,
    [a, b, c]: [u64; 3],
) -> Result<()> {
    let name = format!("{verb}_{element}_{}", if job.has_narrow_indices() { "u16" } else { "u32" });
    let grid = Grid::of((job.rows as usize).div_ceil(BLOCK));
    // SAFETY: the caller vouches for the arguments.
    unsafe { stream.launch(&SPARSE_ENTRIES, &name, grid, [job, &a, &b, &c]) }
}

impl<T: Float> Triplets<T> {
    /// The entries of a matrix on its device, in the order of its layout. Padding is among them, in the
    /// column after the last.
    pub fn of(device: &Device, plan: &Plan) -> Result<Self> {
        let passes = plan.own_passes();
        let count: usize = passes.iter().map(|(_, pairs)| 2 * pairs).sum();
        let (rows, columns) = (device.unwritten(count)?, device.unwritten(count)?);
        let (all, mut done) = (Self { rows, columns, values: device.unwritten(count)? }, 0);
        for (job, pairs) in passes {
            let arrays = [all.rows.layout(), all.columns.layout(), all.values.layout()];
            let arrays = arrays.map(|it| it.narrowed(0, done, 2 * pairs).start);
            // SAFETY: the pass is on this device, and the arrays are new and have room for its places.
            unsafe { unpack_pass(device, &job, plan.element, arrays) }?;
            done += 2 * pairs;
        }
        Ok(all)
    }
}

/// # Safety
/// As for [`unpack`], on this device and with values of this type.
unsafe fn unpack_pass(device: &Device, job: &Job, element: DType, arrays: [u64; 3]) -> Result<()> {
    // SAFETY: the caller's promise is the back end's.
    unsafe {
        with_type!(element, |T: Float| match device.backend() {
            Backend::Cuda(stream) => launch(stream, "unpack", job, element, arrays)?,
            Backend::Cpu(_) if job.has_narrow_indices() => unpack::<T, u16>(job, arrays),
            Backend::Cpu(_) => unpack::<T, u32>(job, arrays),
        })
    }
    Ok(())
}

/// # Safety
/// The job is a pass of `T`s and `I`s in host memory. The three arrays may be written, and have an
/// element for each of its places.
unsafe fn unpack<T: Float, I: Copy + Into<u32>>(job: &Job, [rows, columns, values]: [u64; 3]) {
    host::for_parts(job.rows as usize, PART, |part| {
        let [starts, targets, rows, columns] =
            [job.starts, job.targets, rows, columns].map(host::pointer_to::<u32>);
        for row in part {
            // SAFETY: places follow the pass's layout, and no two rows share one.
            unsafe {
                let (first, step, pairs) = match starts.is_null() {
                    true => (row, job.rows as usize, job.pairs),
                    false => {
                        (*starts.add(row) as usize, 1, *starts.add(row + 1) - *starts.add(row))
                    }
                };
                let target = if targets.is_null() { row as u32 } else { *targets.add(row) };
                for place in (0..2 * pairs as usize).map(|at| 2 * (first + at / 2 * step) + at % 2)
                {
                    *rows.add(place) = target;
                    *columns.add(place) = (*host::pointer_to::<I>(job.indices).add(place)).into();
                    *host::pointer_to::<T>(values).add(place) =
                        *host::pointer_to::<T>(job.values).add(place);
                }
            }
        }
    });
}
