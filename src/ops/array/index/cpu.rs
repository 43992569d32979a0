use crate::layout::{Run, Walk};
use crate::{DeviceArray, Result, host};

type Indices = DeviceArray<u64, ndarray::Ix1>;

/// An index that moves nothing.
const SKIP: u64 = u64::MAX;

/// Units for one thread at a time.
const PART: usize = 1 << 14;

/// # Safety
/// As for [`super::Move::run`].
pub(super) unsafe fn run(walk: &Walk<3>, byte_stride: isize, puts: bool) {
    let move_run = match walk.unit {
        1 => move_run::<1>,
        2 => move_run::<2>,
        4 => move_run::<4>,
        8 => move_run::<8>,
        _ => move_run::<16>,
    };
    host::for_parts(walk.len(), PART, |part| {
        // SAFETY: the caller vouches for every position, and a unit has no other width.
        walk.runs(part).for_each(|run| unsafe { move_run(&run, byte_stride, puts) });
    });
}

/// # Safety
/// As for [`run`].
unsafe fn move_run<const UNIT: usize>(run: &Run<3>, byte_stride: isize, puts: bool) {
    for position in 0..run.length as isize {
        let [plain, line, index] = [0, 1, 2].map(|array| {
            let start = host::pointer_to::<[u8; UNIT]>(run.starts[array]);
            start.wrapping_byte_offset(position * run.byte_strides[array])
        });
        // SAFETY: the caller vouches for the index, and for the unit that it leads to.
        unsafe {
            let index = *index.cast::<u64>();
            if index != SKIP {
                let indexed = line.byte_offset(index as isize * byte_stride);
                let (to, from) = if puts { (indexed, plain) } else { (plain, indexed) };
                *to = *from;
            }
        }
    }
}

/// The indices, with [`SKIP`] for each that comes again later.
pub(super) fn last_of_each(indices: Indices) -> Result<Indices> {
    if indices.is_empty() {
        return Ok(indices);
    }
    let mut seen = host::zeroed_vec::<u8>(indices.max()? as usize / 8 + 1)?;
    let start = host::pointer_to::<u64>(indices.raw_address());
    // SAFETY: the array is owned, contiguous and in host memory.
    for index in unsafe { std::slice::from_raw_parts_mut(start, indices.len()) }.iter_mut().rev() {
        let (byte, bit) = (&mut seen[*index as usize / 8], 1 << (*index % 8));
        if *byte & bit != 0 {
            *index = SKIP;
        }
        *byte |= bit;
    }
    Ok(indices)
}
