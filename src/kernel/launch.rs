//! The shape of a launch, and its check against the limits.

use crate::driver::{Card, Geometry, Resources};
use crate::error::{Result, ensure};

/// Lengths along x, y and z: a `usize`, or a tuple or an array of them. Those left out are 1.
/// Sealed.
///
/// The order is CUDA's. For an image, x counts columns, the reverse of an array's shape.
pub trait Extent: sealed::Extent {}

mod sealed {
    pub(crate) trait Extent {
        fn sides(self) -> [usize; 3];
    }
}

macro_rules! extents {
    ($($type:ty: $pattern:pat => $sides:expr;)*) => {$(
        impl Extent for $type {}

        impl sealed::Extent for $type {
            fn sides(self) -> [usize; 3] {
                let $pattern = self;
                $sides
            }
        }
    )*};
}

extents! {
    usize: x => [x, 1, 1];
    (usize, usize): (x, y) => [x, y, 1];
    (usize, usize, usize): (x, y, z) => [x, y, z];
    [usize; 2]: [x, y] => [x, y, 1];
    [usize; 3]: sides => sides;
}

/// How many threads a [`Kernel`](super::Kernel) runs, in what blocks. With no blocks, nothing runs.
///
/// ```
/// use warpline::kernel::Launch;
///
/// let by_hand = Launch::new((120, 68), (32, 32)).shared_memory(4096);
/// let the_same = Launch::covering((3840, 2160), (32, 32)).shared_memory(4096);
/// let by_occupancy = Launch::elements(1_000_000);
/// ```
#[derive(Clone, Debug)]
pub struct Launch {
    threads: Threads,
    shared_memory: usize,
}

#[derive(Clone, Debug)]
enum Threads {
    InBlocks { grid: [usize; 3], block: [usize; 3] },
    AtLeast(usize),
}

impl Launch {
    /// A grid of blocks, as in `<<<grid, block>>>`.
    pub fn new(grid: impl Extent, block: impl Extent) -> Self {
        let threads = Threads::InBlocks { grid: grid.sides(), block: block.sides() };
        Self { threads, shared_memory: 0 }
    }

    /// As many such blocks as give at least `threads` along each axis.
    pub fn covering(threads: impl Extent, block: impl Extent) -> Self {
        let (threads, block) = (threads.sides(), block.sides());
        Self::new([0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis].max(1))), block)
    }

    /// At least `count` threads along x, in the blocks that give the kernel its best occupancy.
    /// The kernel must let the spare threads of the last block do nothing.
    pub fn elements(count: usize) -> Self {
        Self { threads: Threads::AtLeast(count), shared_memory: 0 }
    }

    /// The bytes of each block's `extern __shared__` array. Newer cards give more than 48 KiB.
    #[must_use]
    pub fn shared_memory(self, bytes: usize) -> Self {
        Self { shared_memory: bytes, ..self }
    }

    /// `best_block` chooses the threads of a block that has so much shared memory.
    pub(super) fn checked(
        &self,
        card: &Card,
        kernel: &Resources,
        best_block: impl FnOnce(usize) -> Result<usize>,
    ) -> Result<Geometry> {
        let (limits, shared_memory) = (&card.limits, self.shared_memory);
        ensure!(
            shared_memory <= card.shared_memory_on_request.saturating_sub(kernel.shared_memory),
            InvalidArgument,
            "{shared_memory} bytes of shared memory and the kernel's own {} exceed the limit of {}",
            kernel.shared_memory,
            card.shared_memory_on_request
        );
        let (grid, block) = match self.threads {
            Threads::InBlocks { grid, block } => (grid, block),
            Threads::AtLeast(count) => {
                let threads = best_block(shared_memory)?;
                ([count.div_ceil(threads), 1, 1], [threads, 1, 1])
            }
        };
        for (index, axis) in ["x", "y", "z"].into_iter().enumerate() {
            let (side, most) = (block[index], limits.block()[index]);
            ensure!(
                (1..=most).contains(&side),
                InvalidArgument,
                "the block's {axis} is {side}, outside 1 to {most}"
            );
            let (side, most) = (grid[index], limits.grid()[index]);
            ensure!(
                side <= most,
                InvalidArgument,
                "the grid's {axis} is {side}, above the limit of {most}"
            );
        }
        let (threads, most) = (block.iter().product::<usize>(), limits.threads_per_block());
        ensure!(
            threads <= most,
            InvalidArgument,
            "the block has {threads} threads, above the card's limit of {most}"
        );
        ensure!(
            threads <= kernel.most_threads,
            InvalidArgument,
            "the block has {threads} threads, above the limit of {} that the kernel's {} registers \
             or its `__launch_bounds__` set",
            kernel.most_threads,
            kernel.registers
        );
        Ok(Geometry { grid, block, shared_memory })
    }
}
