//! Devices: a processor, one ordered queue and its pool.

pub mod diagnostics;
mod event;
mod info;
mod select;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use event::Event;
pub use info::{DeviceInfo, DeviceKind};
pub use select::Preference;

use crate::driver::Stream;
use crate::error::{Error, Result, during, ensure};
use crate::host;
use crate::pool::{Lease, MemoryStats, Pool};

/// A processor, and one ordered queue of work on it.
///
/// On a GPU, calls enqueue their work and return once they have read their host input; calls that
/// give data to the host wait for it. On the CPU every call finishes before it returns, on the
/// current rayon pool.
///
/// A `Device` is cheap to clone, and threads may share it. Two are equal when they share a queue.
/// It displays as `cpu` or `cuda:N`.
///
/// ```
/// use warpline::Device;
///
/// let device = Device::best();
/// if let Some(reason) = device.fallback_reason() {
///     eprintln!("using the CPU: {reason}");
/// }
/// assert_eq!(device, Device::best());
/// assert_ne!(device, device.new_stream()?);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    queue: Arc<Queue>,
    fallback_reason: Option<Arc<Error>>,
}

struct Queue {
    backend: Backend,
    /// Tells queues apart in messages. The processor's shared queue is 0.
    number: usize,
    info: OnceLock<DeviceInfo>,
}

pub(crate) enum Backend {
    Cpu(Arc<Pool>),
    Cuda(Arc<Stream>),
}

impl Device {
    fn new(backend: Backend, number: usize) -> Self {
        let queue = Arc::new(Queue { backend, number, info: OnceLock::new() });
        Self { queue, fallback_reason: None }
    }

    /// Another queue on the same processor, with its own pool. Its work can overlap this one's.
    ///
    /// Arrays belong to one queue; [`to_device`](crate::DeviceArray::to_device) copies them across,
    /// and [`read_on`](crate::DeviceArray::read_on) lends them.
    pub fn new_stream(&self) -> Result<Self> {
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(1);
        let backend = match self.backend() {
            Backend::Cpu(_) => Backend::Cpu(host::new_pool()),
            Backend::Cuda(stream) => Backend::Cuda(during("new_stream", || stream.sibling())?),
        };
        Ok(Self::new(backend, NEXT_NUMBER.fetch_add(1, Relaxed)))
    }

    /// The processor's name, memory and limits.
    pub fn info(&self) -> &DeviceInfo {
        self.queue.info.get_or_init(|| match self.backend() {
            Backend::Cpu(_) => DeviceInfo::of_cpu(),
            Backend::Cuda(stream) => DeviceInfo::of_card(stream.gpu.card.clone()),
        })
    }

    /// Why no GPU was usable, if this is the CPU that [`best`](Self::best) or
    /// [`prefer`](Self::prefer) fell back to.
    pub fn fallback_reason(&self) -> Option<&Error> {
        self.fallback_reason.as_deref()
    }

    /// Waits for all the work in this queue, and reports any failure of it.
    pub fn synchronize(&self) -> Result<()> {
        match self.backend() {
            Backend::Cpu(_) => Ok(()),
            Backend::Cuda(stream) => during("synchronize", || stream.synchronize()),
        }
    }

    /// The time that this processor has spent compiling and loading built-in kernels and those of
    /// expressions so far.
    ///
    /// An operation loads its kernels on first use, so subtract this when timing a first call.
    pub fn compile_time(&self) -> Duration {
        match self.backend() {
            Backend::Cpu(_) => Duration::ZERO,
            Backend::Cuda(stream) => stream.gpu.compile_time(),
        }
    }

    /// What this queue's pool holds. Dropped arrays are cached there for reuse.
    ///
    /// ```
    /// let device = warpline::Device::best().new_stream()?;
    /// drop(device.zeros::<u8, _>(4096)?);
    /// assert_eq!(device.memory_stats().cached(), 4096);
    /// device.trim();
    /// assert_eq!(device.memory_stats().cached(), 0);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn memory_stats(&self) -> MemoryStats {
        self.pool().stats()
    }

    /// About how many bytes of new arrays this queue has room for: what the processor has free and
    /// its pools would give up, within the [limit](Self::set_memory_limit). On the CPU it heeds the
    /// limits of the process and its container.
    pub fn free_memory(&self) -> Result<usize> {
        let (stats, limit) = (self.memory_stats(), self.memory_limit().unwrap_or(usize::MAX));
        let (free, cached) = match self.backend() {
            Backend::Cpu(_) => (host::free_memory(), stats.cached()),
            Backend::Cuda(stream) => {
                (during("free_memory", || stream.gpu.free_memory())?, stream.gpu.cached_memory())
            }
        };
        Ok(free.saturating_add(cached).min(limit.saturating_sub(stats.in_use())))
    }

    /// Gives the pool's cached memory back to the driver or the system, for others to use.
    pub fn trim(&self) {
        self.pool().trim();
    }

    /// Bounds the bytes that this queue's pool holds, in use and cached together. An allocation
    /// beyond the limit is an [`OutOfMemory`](crate::ErrorKind::OutOfMemory) error; arrays that
    /// exist already are left alone.
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        self.pool().set_limit(bytes);
    }

    /// The limit from [`set_memory_limit`](Self::set_memory_limit); at first there is none.
    pub fn memory_limit(&self) -> Option<usize> {
        self.pool().limit()
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.queue.backend
    }

    fn pool(&self) -> &Arc<Pool> {
        match self.backend() {
            Backend::Cpu(pool) => pool,
            Backend::Cuda(stream) => &stream.pool,
        }
    }

    pub(crate) fn lease(&self, bytes: usize) -> Result<Lease> {
        match self.backend() {
            Backend::Cpu(pool) => pool.lease(bytes).inspect(|block| {
                // SAFETY: the block is the host's, and nothing else has it yet.
                unsafe { host::poison(block.address(), block.bytes()) }
            }),
            Backend::Cuda(stream) => stream.lease(bytes),
        }
    }

    /// Fails unless the operand called `name` is on this queue.
    pub(crate) fn expect_same(&self, name: impl fmt::Display, its_device: &Self) -> Result<()> {
        ensure!(
            self == its_device,
            DeviceMismatch,
            "{name} is on {its_device:?}, but the work is on {self:?}; move it with to_device"
        );
        Ok(())
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.queue, &other.queue)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.backend() {
            Backend::Cpu(_) => f.pad("cpu"),
            Backend::Cuda(_) => self.info().fmt(f),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.queue.number {
            0 => write!(f, "{self}"),
            number => write!(f, "{self} (stream {number})"),
        }
    }
}
