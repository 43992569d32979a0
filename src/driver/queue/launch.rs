//! Launches.

use std::ffi::c_void;
use std::ptr;
use std::sync::{LazyLock, Mutex};

use bytemuck::NoUninit;
use cudarc::driver::sys;
use smallvec::SmallVec;

use super::early_start::EarlyLauncher;
use super::stream::Stream;
use crate::ErrorKind;
use crate::driver::card::RESIDENT_THREADS;
use crate::driver::code::{ArgumentSizes, Embedded, Function, MOST_ARGUMENTS};
use crate::error::{Result, error};
use crate::pool::lock;

/// Threads in a block of a one-dimensional kernel; `BLOCK` in cuda/common.cuh.
pub(crate) const BLOCK: usize = 256;

/// Threads in a warp; `WARP` in cuda/common.cuh.
pub(crate) const WARP: usize = 32;

/// The shape of a built-in launch. Grids have one axis, the only one that is long enough.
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

/// The shape of any launch, within the card's limits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub grid: [usize; 3],
    pub block: [usize; 3],
    pub shared_memory: usize,
}

impl Geometry {
    /// The grid's three, the block's three, and the bytes of shared memory.
    pub(super) fn sizes(&self) -> [u32; 7] {
        let Self { grid: [x, y, z], block: [width, height, depth], shared_memory } = *self;
        [x, y, z, width, height, depth, shared_memory].map(|size| size as u32)
    }
}

impl TryFrom<Grid> for Geometry {
    type Error = crate::Error;

    fn try_from(Grid { blocks, block, shared_memory }: Grid) -> Result<Self> {
        i32::try_from(blocks)
            .map_err(|_| error!(Unsupported, "{blocks} blocks are too many for one launch"))?;
        Ok(Self { grid: [blocks, 1, 1], block: [block.0, block.1, 1], shared_memory })
    }
}

/// A kernel's argument: any value without padding.
pub(crate) trait Argument {
    fn bytes(&self) -> &[u8];
}

impl<T: NoUninit> Argument for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

/// The arguments of the kernel `name`, as the driver takes them.
pub(super) fn pointers_to(
    arguments: &[&[u8]],
    function: Function,
    name: &str,
) -> SmallVec<[*mut c_void; MOST_ARGUMENTS]> {
    // The driver takes no sizes, so it cannot notice a struct that differs between C and Rust.
    if let Some(parameters) = function.parameter_sizes {
        let passed: ArgumentSizes = arguments.iter().map(|bytes| bytes.len()).collect();
        debug_assert_eq!(passed, parameters, "the arguments do not fit the kernel `{name}`");
    }
    arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect()
}

static WAITS_FOR_LAUNCHES: LazyLock<bool> = LazyLock::new(|| {
    std::env::var_os("WARPLINE_SYNC_LAUNCHES")
        .is_some_and(|value| !value.is_empty() && value != "0")
});

impl Stream {
    /// How many of this grid's blocks the card runs at once.
    pub fn resident_blocks(&self, module: &Embedded, name: &str, grid: Grid) -> Result<usize> {
        let function = self.built_in(module, name)?;
        let blocks = function.resident_blocks(grid.block.0 * grid.block.1, grid.shared_memory)?;
        Ok(blocks.max(1) * self.gpu.card.multiprocessors)
    }

    /// A built-in kernel, which is loaded if this is the first use.
    pub fn built_in(&self, module: &Embedded, name: &str) -> Result<Function> {
        self.gpu.built_in(module, name)
    }

    /// Enqueues the built-in kernel `name`.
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
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch_with_bytes(module, name, grid, &arguments.map(Argument::bytes)) }
    }

    /// [`launch`](Self::launch), which need not wait for the last kernel to drain.
    ///
    /// # Safety
    /// As for `launch`, and the kernel starts with `wait_for_earlier_kernels`.
    pub unsafe fn launch_early<const N: usize>(
        &self,
        module: &Embedded,
        name: &str,
        grid: Grid,
        arguments: [&dyn Argument; N],
    ) -> Result<()> {
        let (function, geometry) = (self.built_in(module, name)?, grid.try_into()?);
        let early = function.is_for_hopper.then(EarlyLauncher::of_driver).flatten();
        // SAFETY: the caller's promise is the same, and only such code has the wait compiled in.
        unsafe {
            self.enqueue_by(early, function, name, &geometry, &arguments.map(Argument::bytes))
        }
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_with_bytes(
        &self,
        module: &Embedded,
        name: &str,
        grid: Grid,
        arguments: &[&[u8]],
    ) -> Result<()> {
        if grid.blocks == 0 {
            return Ok(());
        }
        let (function, geometry) = (self.built_in(module, name)?, grid.try_into()?);
        // SAFETY: the caller vouches for the arguments, and built-in modules stay loaded.
        unsafe { self.enqueue(function, name, &geometry, arguments) }
    }

    /// Enqueues any kernel. `name` is for the report of a fault.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), and the function's module is loaded on this card.
    pub unsafe fn enqueue(
        &self,
        function: Function,
        name: &str,
        geometry: &Geometry,
        arguments: &[&[u8]],
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue_by(None, function, name, geometry, arguments) }
    }

    /// # Safety
    /// As for [`enqueue`](Self::enqueue). With a launcher, the kernel waits for earlier ones itself.
    unsafe fn enqueue_by(
        &self,
        early: Option<EarlyLauncher>,
        function: Function,
        name: &str,
        geometry: &Geometry,
        arguments: &[&[u8]],
    ) -> Result<()> {
        if geometry.grid.contains(&0) {
            return Ok(());
        }
        let sizes @ [x, y, z, width, height, depth, shared_memory] = geometry.sizes();
        let mut pointers = pointers_to(arguments, function, name);
        let launch = |stream| {
            let (arguments, extra) = (pointers.as_mut_ptr(), ptr::null_mut());
            // SAFETY: the caller vouches for the arguments, which the driver copies at once.
            unsafe {
                if let Some(early) = early {
                    return early.launch(function.handle.0, sizes, stream, arguments);
                }
                sys::cuLaunchKernel(
                    function.handle.0,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared_memory,
                    stream,
                    arguments,
                    extra,
                )
            }
        };
        self.launch_by(name, launch)
    }

    /// Makes a call that launches the kernel `name` on this stream.
    pub(super) fn launch_by(
        &self,
        name: &str,
        launch: impl FnMut(sys::CUstream) -> sys::CUresult,
    ) -> Result<()> {
        if !*WAITS_FOR_LAUNCHES {
            return self.call("launch a kernel", launch);
        }
        // One at a time, or another thread's kernel could take the blame.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = lock(&TURN);
        self.call("launch a kernel", launch)?;
        self.synchronize().map_err(|error| match error.kind() {
            ErrorKind::ContextLost => error.during(format_args!("the kernel `{name}` faulted")),
            _ => error,
        })
    }
}

crate::driver::mirrored! {
    "common.cuh" { BLOCK, WARP }
}
