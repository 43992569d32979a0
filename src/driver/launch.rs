//! Launches of the built-in kernels.

use std::ffi::c_void;
use std::ptr;

use bytemuck::NoUninit;
use cudarc::driver::sys;

use super::embedded::Embedded;
use super::modules::Function;
use super::probe::check;
use super::stream::Stream;
use crate::Result;
use crate::error::error;

/// Threads in a block of a one-dimensional kernel; `BLOCK` in cuda/common.cuh.
pub(crate) const BLOCK: usize = 256;

/// Threads that one multiprocessor keeps resident, on the cards that keep the most.
const RESIDENT_THREADS: usize = 2048;

/// The shape of a launch. Grids have one axis, the only one that is long enough.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub blocks: usize,
    pub block: (usize, usize),
    pub shared_memory: usize,
}

impl Grid {
    /// That many blocks of [`BLOCK`] threads.
    pub fn of(blocks: usize) -> Self {
        Self { blocks, block: (BLOCK, 1), shared_memory: 0 }
    }

    /// For a kernel that strides over its work: no more blocks than fill the card `waves` times.
    pub fn capped(self, stream: &Stream, waves: usize) -> Self {
        let resident = RESIDENT_THREADS / (self.block.0 * self.block.1);
        let most = waves * resident * stream.gpu.card.multiprocessors;
        Self { blocks: self.blocks.min(most), ..self }
    }
}

/// A kernel's argument: any value without padding.
pub(crate) trait Argument {}

impl<T: NoUninit> Argument for T {}

impl Stream {
    /// How many of this grid's blocks the card runs at once.
    pub fn resident_blocks(&self, module: &Embedded, name: &str, grid: Grid) -> Result<usize> {
        let (function, mut blocks) = (self.function(module, name)?, 0);
        let threads = (grid.block.0 * grid.block.1) as i32;
        // SAFETY: the function is loaded, and the pointer is to a local.
        let status = unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function.0,
                threads,
                grid.shared_memory,
            )
        };
        check(status, "size a launch")?;
        Ok(blocks.max(1) as usize * self.gpu.card.multiprocessors)
    }

    fn function(&self, module: &Embedded, name: &str) -> Result<Function> {
        self.gpu.bind()?;
        self.gpu.with_all_memory(|| self.gpu.modules.function(module, name))
    }

    /// Enqueues the kernel `name`, loading its module if this is the first use.
    ///
    /// # Safety
    /// The arguments match the kernel's parameters, and the memory that it touches with this grid
    /// belongs to this queue.
    pub unsafe fn launch<const N: usize>(
        &self,
        module: &Embedded,
        name: &str,
        grid: Grid,
        arguments: [&dyn Argument; N],
    ) -> Result<()> {
        if grid.blocks == 0 {
            return Ok(());
        }
        let (function, stream) = (self.function(module, name)?, self.bind()?);
        let blocks = i32::try_from(grid.blocks).map_err(|_| {
            error!(Unsupported, "{} blocks are too many for one launch", grid.blocks)
        })?;
        let (width, height) = (grid.block.0 as u32, grid.block.1 as u32);
        let mut pointers = arguments.map(|value| ptr::from_ref(value).cast::<c_void>().cast_mut());
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        let status = unsafe {
            sys::cuLaunchKernel(
                function.0,
                blocks as u32,
                1,
                1,
                width,
                height,
                1,
                grid.shared_memory as u32,
                stream,
                pointers.as_mut_ptr(),
                ptr::null_mut(),
            )
        };
        check(status, "launch a kernel")
    }
}
