use super::cpu;
use super::pass::{LEVELS, Pass};
use crate::driver::embedded::BOX_COUNT;
use crate::driver::{BLOCK, Grid, Stream};
use crate::{Result, host};

const WARP: usize = 32;

/// `BOXES_PER_WARP` in cuda/box_count.cu.
const BOXES_PER_WARP: usize = WARP - 1;

/// The host finishes a coarse mask of this many bytes sooner than more launches would.
const FEW_BOXES: usize = 4096;

/// # Safety
/// As for [`cpu::run`], on this queue.
pub(super) unsafe fn run(
    stream: &Stream,
    mut pass: Pass,
    mut bytes: usize,
    passes: usize,
) -> Result<Vec<u64>> {
    // The counts, and then the last coarse mask if it is small, come back in one copy.
    let count_bytes = passes * LEVELS * size_of::<u64>();
    let results = stream.lease(count_bytes + FEW_BOXES)?;
    let mut on_host = vec![0_u64; (count_bytes + FEW_BOXES) / size_of::<u64>()];
    let (mut masks, mut done) = (Vec::new(), 0);
    // SAFETY: the caller vouches for the first mask, and each pass writes all of the next one, in
    // memory of its size. The leases last until the queue has been waited for.
    unsafe {
        stream.set(results.address(), 0, count_bytes + FEW_BOXES)?;
        loop {
            let is_small = pass.coarse_bytes() <= FEW_BOXES;
            pass.coarse = match is_small {
                true => results.address() + count_bytes as u64,
                false => masks.push_mut(stream.lease(pass.coarse_bytes())?).address(),
            };
            let (rows, columns) = pass.boxes();
            let across = columns.div_ceil(BOXES_PER_WARP);
            let grid = Grid::of((rows * across).div_ceil(BLOCK / WARP));
            let counts = results.address() + (done * LEVELS * size_of::<u64>()) as u64;
            let name = format!("count_boxes_{bytes}");
            stream.launch(&BOX_COUNT, &name, grid, [&pass, &(across as u64), &counts])?;
            done += 1;
            if is_small || done == passes {
                break;
            }
            (pass, bytes) = (pass.next(), 1);
        }
        stream.read(bytemuck::cast_slice_mut(&mut on_host), results.address())?;
        pass.coarse = host::address_of(on_host.as_ptr()) + count_bytes as u64;
        let rest = cpu::run(pass.next(), 1, passes - done)?;
        Ok([&on_host[..done * LEVELS], &rest].concat())
    }
}
