use crate::layout::{Layout, Walk};
use crate::ops::extremes::Extremes;
use crate::{Real, host};

/// Bytes for one thread at a time.
const PART: usize = 1 << 18;

/// # Safety
/// The layout is of readable `T`s in host memory.
pub(super) unsafe fn extremes<T: Real>(layout: &Layout) -> Extremes<T> {
    let walk = Walk::by_element([layout]);
    let of_part = |part| {
        let of_runs = walk.runs(part).map(|run| {
            let (first, [stride]) = (host::pointer_to::<T>(run.starts[0]), run.byte_strides);
            if stride == size_of::<T>() as isize {
                // SAFETY: the run is that many adjacent elements of the layout.
                of_slice(unsafe { std::slice::from_raw_parts(first, run.length) })
            } else {
                // SAFETY: each step lands on an element of the run.
                let read = |index| unsafe { *first.byte_offset(index as isize * stride) };
                (0..run.length).map(read).fold(Extremes::default(), Extremes::with)
            }
        });
        of_runs.fold(Extremes::default(), Extremes::merge)
    };
    host::map_parts(walk.len(), PART / size_of::<T>(), of_part, Extremes::merge)
}

fn of_slice<T: Real>(values: &[T]) -> Extremes<T> {
    host::vectorised(
        #[inline(always)]
        || {
            let mut found = Extremes::default();
            for &value in values {
                found = found.with(value);
            }
            found
        },
    )
}
