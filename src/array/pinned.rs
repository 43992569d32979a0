//! Host arrays that a GPU copies by itself, while the caller goes on.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Mutex;

use ndarray::{ArrayView, ArrayViewMut, Dimension, IntoDimension};

use super::DeviceArray;
use super::storage::{Storage, StorageMut};
use crate::device::Backend;
use crate::driver::{Event, PinnedBlock, Stream};
use crate::error::{Result, during};
use crate::layout::{self, Layout};
use crate::pool::lock;
use crate::{Device, Element, host};

/// A row-major host array in page-locked memory.
///
/// Copies between it and a GPU run at the full speed of the bus and return at once, so they can
/// overlap the caller's work and that of other [streams](Device::new_stream). The array remembers
/// the copies in flight: reading it, writing it, copying it again and dropping it all wait as
/// needed, and forgetting it merely leaks it.
///
/// Pinning takes about half a second for each GiB, so keep one and reuse it.
///
/// ```
/// use warpline::{Device, Pinned};
///
/// let device = Device::best();
/// let mut host = Pinned::<f32, _>::zeros(&device, (2, 3))?;
/// host.view_mut()?.fill(1.5);
///
/// let mut array = device.zeros((2, 3))?;
/// array.copy_from_pinned(&host)?; // returns at once
/// array.copy_to_pinned(&mut host)?; // likewise
/// assert_eq!(host.view()?.sum(), 9.0); // waits
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct Pinned<T, D> {
    dim: D,
    layout: Layout,
    memory: Memory,
    in_flight: Mutex<InFlight>,
    element: PhantomData<T>,
}

enum Memory {
    Locked { _block: PinnedBlock },
    Ordinary { _lease: crate::pool::Lease },
}

#[derive(Default)]
struct InFlight {
    download: Option<Event>,
    uploads: Vec<Event>,
}

impl InFlight {
    fn all(&self) -> impl Iterator<Item = &Event> {
        self.download.iter().chain(&self.uploads)
    }
}

impl<T: Element, D: Dimension> Pinned<T, D> {
    /// An array of zero bytes, for use with any device. If `device` is the CPU the memory is
    /// ordinary, and its copies finish before they return.
    pub fn zeros(device: &Device, shape: impl IntoDimension<Dim = D>) -> Result<Self> {
        during("pinned array", || {
            let dim = shape.into_dimension();
            let layout = Layout::new::<T>(dim.slice())?;
            let (start, memory) = match device.backend() {
                Backend::Cuda(stream) => {
                    let block = PinnedBlock::new(stream.gpu, layout.bytes())?;
                    (block.address(), Memory::Locked { _block: block })
                }
                Backend::Cpu(_) => {
                    // A new pool has only new blocks, which are zeroed.
                    let lease = host::new_pool().lease(layout.bytes())?;
                    (lease.address(), Memory::Ordinary { _lease: lease })
                }
            };
            let (layout, in_flight) = (Layout { start, ..layout }, Mutex::default());
            Ok(Self { dim, layout, memory, in_flight, element: PhantomData })
        })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.dim.slice()
    }

    /// The elements, once any download into them has finished.
    pub fn view(&self) -> Result<ArrayView<'_, T, D>> {
        during("pinned array", || {
            lock(&self.in_flight).download.iter().try_for_each(Event::synchronize)
        })?;
        // SAFETY: the memory is initialised, aligned and of this shape, and while it is borrowed
        // no download can start.
        Ok(unsafe {
            ArrayView::from_shape_ptr(self.dim.clone(), host::pointer_to(self.layout.start))
        })
    }

    /// The elements to change, once every copy has finished.
    pub fn view_mut(&mut self) -> Result<ArrayViewMut<'_, T, D>> {
        during("pinned array", || lock(&self.in_flight).all().try_for_each(Event::synchronize))?;
        // SAFETY: as in `view`, and while it is borrowed exclusively no copy can start.
        Ok(unsafe {
            ArrayViewMut::from_shape_ptr(self.dim.clone(), host::pointer_to(self.layout.start))
        })
    }

    /// The queue on which `device` can copy this by itself.
    fn direct_queue<'a>(&self, device: &'a Device) -> Option<&'a Stream> {
        match (device.backend(), &self.memory) {
            (Backend::Cuda(stream), Memory::Locked { .. }) => Some(stream),
            _ => None,
        }
    }
}

/// Marks the copy just enqueued. One that cannot be marked is waited for instead.
fn mark(stream: &Stream) -> Result<Event> {
    Event::record(stream).or_else(|error| stream.synchronize().and(Err(error)))
}

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// Starts an upload from a [`Pinned`] array of the same shape, and returns at once.
    pub fn copy_from_pinned(&mut self, host: &Pinned<T, D>) -> Result<()>
    where
        S: StorageMut,
    {
        let Some(stream) = host.direct_queue(&self.device) else {
            return self.copy_from_host(&host.view()?);
        };
        during("upload", || {
            host.layout.expect_shape("the host array", self.shape())?;
            let mut in_flight = lock(&host.in_flight);
            in_flight.download.iter().try_for_each(|download| download.hold(stream))?;
            in_flight.uploads.retain(|upload| !matches!(upload.is_done(), Ok(true)));
            // SAFETY: the shapes agree, `self` is borrowed exclusively, and the mark keeps the
            // host array alive and unchanged until it has been read.
            unsafe {
                layout::write_packed(stream, &self.layout, |start| {
                    stream.start_write(start, host.layout.start, host.layout.bytes())?;
                    in_flight.uploads.push(mark(stream)?);
                    Ok(())
                })
            }
        })
    }

    /// Starts a download into a [`Pinned`] array of the same shape, and returns at once.
    pub fn copy_to_pinned(&self, host: &mut Pinned<T, D>) -> Result<()> {
        let Some(stream) = host.direct_queue(&self.device) else {
            return self.copy_to_host(&mut host.view_mut()?);
        };
        during("download", || {
            host.layout.expect_shape("the host array", self.shape())?;
            let mut in_flight = lock(&host.in_flight);
            in_flight.all().try_for_each(|copy| copy.hold(stream))?;
            // SAFETY: the shapes agree, and the mark, which follows every earlier copy, keeps the
            // host array alive and unread until it has been written.
            unsafe {
                layout::read_packed(stream, &self.layout, |start| {
                    stream.start_read(host.layout.start, start, host.layout.bytes())?;
                    *in_flight = InFlight { download: Some(mark(stream)?), uploads: Vec::new() };
                    Ok(())
                })
            }
        })
    }
}

impl<T, D> Drop for Pinned<T, D> {
    fn drop(&mut self) {
        for copy in lock(&self.in_flight).all() {
            // This only fails once the context is lost, which ends its copies too.
            let _ = copy.synchronize();
        }
    }
}

/// It never waits for the elements, so it does not show them.
impl<T, D> fmt::Debug for Pinned<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pinned").field("shape", &self.layout.shape).finish_non_exhaustive()
    }
}
