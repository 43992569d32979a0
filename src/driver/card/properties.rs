//! What a card is, read without opening it.

use std::ffi::{CStr, c_int};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::start_up::{card_handle, check};
use crate::{Result, Version};

/// Threads that one multiprocessor keeps resident, on the cards that keep the most.
pub(in crate::driver) const RESIDENT_THREADS: usize = 2048;

#[derive(Clone, Debug)]
pub(crate) struct Card {
    pub ordinal: usize,
    pub name: String,
    pub memory: usize,
    pub multiprocessors: usize,
    pub threads_per_multiprocessor: usize,
    /// The bytes of its L2.
    pub cache: usize,
    pub capability: Version,
    pub limits: LaunchLimits,
    /// Shared memory that a block can have on request, which on newer cards is above the limit.
    pub shared_memory_on_request: usize,
    /// Whether its memory is the host's, as on a Jetson or a GB10.
    pub(super) is_integrated: bool,
    pub(super) clock_khz: usize,
    pub(super) has_watchdog: bool,
}

/// The largest launch that a GPU accepts, from
/// [`DeviceInfo::launch_limits`](crate::DeviceInfo::launch_limits).
#[derive(Clone, Debug)]
pub struct LaunchLimits {
    threads_per_block: usize,
    block: [usize; 3],
    grid: [usize; 3],
    shared_memory_per_block: usize,
    warp_size: usize,
}

impl LaunchLimits {
    /// Threads in a block, over all its axes.
    pub fn threads_per_block(&self) -> usize {
        self.threads_per_block
    }

    /// Threads along a block's x, y and z.
    pub fn block(&self) -> [usize; 3] {
        self.block
    }

    /// Blocks along a grid's x, y and z.
    pub fn grid(&self) -> [usize; 3] {
        self.grid
    }

    /// Bytes of shared memory that a block can have without opting in to more.
    pub fn shared_memory_per_block(&self) -> usize {
        self.shared_memory_per_block
    }

    /// Threads in a warp.
    pub fn warp_size(&self) -> usize {
        self.warp_size
    }
}

impl Card {
    pub fn read(ordinal: usize) -> Result<Self> {
        let handle = card_handle(ordinal)?;
        let read = |attribute| {
            let mut value = 0;
            // SAFETY: the handle is valid, and the pointer is to a local.
            let status = unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, handle) };
            check(status, "read the card's limits").map(|()| value as usize)
        };
        let (mut name, mut memory) = ([0_u8; 256], 0);
        // SAFETY: the handle is valid, and the pointers are to locals of the stated sizes.
        unsafe {
            let status =
                sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, handle);
            check(status, "read the card's name")?;
            check(sys::cuDeviceTotalMem_v2(&mut memory, handle), "read the card's memory")?;
        }
        let limits = LaunchLimits {
            threads_per_block: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            block: [
                read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            grid: [
                read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            shared_memory_per_block: read(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
            )?,
            warp_size: read(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        };
        // The drivers of the oldest cards do not know this attribute.
        let on_request = read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        let on_request = on_request.unwrap_or(0).max(limits.shared_memory_per_block);
        // Lets the tests take a K80's paths on a newer card.
        let cap =
            std::env::var("WARPLINE_TEST_SHARED_MEMORY").ok().and_then(|cap| cap.parse().ok());
        Ok(Self {
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            memory,
            cache: read(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE).unwrap_or(0),
            multiprocessors: read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: read(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            )?,
            capability: Version::new(
                read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? as u32,
                read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)? as u32,
            ),
            shared_memory_on_request: on_request.min(cap.unwrap_or(usize::MAX)),
            is_integrated: read(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
            clock_khz: read(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
            has_watchdog: read(Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
            limits,
        })
    }
}
