//! CUDA graphs, which replay a chain of launches for the host's cost of one.
//!
//! They are built from kernel nodes. A capture would take in whatever other threads enqueue on a
//! shared stream, and would restrict other libraries while it lasts.

use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;

use cudarc::driver::sys;

use super::launch::{Geometry, pointers_to};
use super::stream::Stream;
use crate::Result;
use crate::driver::card::{Handle, symbol};
use crate::driver::code::{Function, Gpu};
use crate::pool::lock;

/// The first version of `CUDA_KERNEL_NODE_PARAMS`. Every driver takes it, but cudarc binds it only for
/// CUDA 11.
#[repr(C)]
struct KernelNode {
    function: sys::CUfunction,
    /// The grid's three, the block's three, and the bytes of shared memory.
    sizes: [u32; 7],
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
}

type AddKernelNode = unsafe extern "system" fn(
    *mut sys::CUgraphNode,
    sys::CUgraph,
    *const sys::CUgraphNode,
    usize,
    *const KernelNode,
) -> sys::CUresult;

/// Launches that are being listed, each to follow the one before.
pub(crate) struct Graph {
    gpu: &'static Gpu,
    handle: Handle<sys::CUgraph_st>,
    last: Option<Handle<sys::CUgraphNode_st>>,
}

/// A graph that can be launched. It may be dropped while it is running.
pub(crate) struct Replay {
    gpu: &'static Gpu,
    /// The driver does no locking for a graph.
    handle: Mutex<Handle<sys::CUgraphExec_st>>,
}

impl Graph {
    /// An empty one, for any queue of this one's card.
    pub fn new(stream: &Stream) -> Result<Self> {
        let (gpu, mut handle) = (stream.gpu, ptr::null_mut());
        // SAFETY: the pointer is to a local.
        gpu.call("create a graph", || unsafe { sys::cuGraphCreate(&mut handle, 0) })?;
        Ok(Self { gpu, handle: Handle(handle), last: None })
    }

    /// Adds a launch after the last. The arguments are copied.
    ///
    /// # Safety
    /// They match the kernel's parameters. Its module is of this card, and stays loaded until the graph
    /// and its replays are dropped.
    pub unsafe fn push(
        &mut self,
        function: Function,
        geometry: &Geometry,
        arguments: &[&[u8]],
    ) -> Result<()> {
        if geometry.grid.contains(&0) {
            return Ok(());
        }
        let mut pointers = pointers_to(arguments, function, "a graph's node");
        let (function, sizes) = (function.handle.0, geometry.sizes());
        let kernel = KernelNode {
            function,
            sizes,
            arguments: pointers.as_mut_ptr(),
            extra: ptr::null_mut(),
        };
        let (last, mut node) = (self.last.map(|it| it.0), ptr::null_mut());
        let after = last.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the type is cuda.h's.
        let add = unsafe { symbol::<AddKernelNode>("cuGraphAddKernelNode") }?;
        // SAFETY: the caller vouches for the kernel, and the pointers are to locals.
        self.gpu.call("add a kernel to a graph", || unsafe {
            add(&mut node, self.handle.0, after, last.is_some().into(), &kernel)
        })?;
        self.last = Some(Handle(node));
        Ok(())
    }

    pub fn instantiate(self) -> Result<Replay> {
        let mut handle = ptr::null_mut();
        // SAFETY: the graph is alive, and the pointer is to a local.
        self.gpu.call("prepare a graph", || unsafe {
            sys::cuGraphInstantiateWithFlags(&mut handle, self.handle.0, 0)
        })?;
        Ok(Replay { gpu: self.gpu, handle: Mutex::new(Handle(handle)) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: it is not used again, and a replay has its own copy of the nodes.
        let _ = self.gpu.in_context(|| unsafe { sys::cuGraphDestroy(self.handle.0) });
    }
}

impl Replay {
    /// Enqueues all its launches.
    ///
    /// # Safety
    /// The queue is of its card, and the memory that its kernels touch belongs to that queue.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        let handle = lock(&self.handle);
        // SAFETY: the caller vouches for the memory, and `push`'s caller for the kernels.
        stream.launch_by("a graph's node", |on| unsafe { sys::cuGraphLaunch(handle.0, on) })
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        let handle = *lock(&self.handle);
        // SAFETY: it is not used again, and the driver frees one that is running only when it ends.
        let _ = self.gpu.in_context(|| unsafe { sys::cuGraphExecDestroy(handle.0) });
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::bytes_of;

    use super::*;
    use crate::Device;
    use crate::device::Backend;
    use crate::driver::queue::{BLOCK, Grid};

    #[test]
    #[ignore = "needs a GPU or the emulator"]
    fn a_replay_keeps_its_order_and_arguments_and_may_be_dropped_while_it_runs() -> Result<()> {
        let device = Device::cuda(0)?.new_stream()?;
        let Backend::Cuda(stream) = device.backend() else { unreachable!() };
        let source = "extern \"C\" __global__ void append(unsigned long long* numbers, int digit) {
            numbers[threadIdx.x] = 10 * numbers[threadIdx.x] + digit;
        }";
        let kernel = stream.gpu.generated("append", source)?;
        let mut numbers = device.zeros::<u64, _>(BLOCK)?;
        let (address, mut graph) = (numbers.raw_address(), Graph::new(stream)?);
        // SAFETY: each thread has one number. The kernel and the array outlive the launches.
        unsafe {
            Graph::new(stream)?.instantiate()?.launch(stream)?;
            for (digit, blocks) in [(1_i32, 1), (9, 0), (2, 1), (3, 1)] {
                let arguments = [bytes_of(&address), bytes_of(&digit)];
                graph.push(kernel.function, &Grid::of(blocks).try_into()?, &arguments)?;
            }
            let replay = graph.instantiate()?;
            numbers.fill(7)?;
            (0..3).try_for_each(|_| replay.launch(stream))?;
        }
        assert_eq!(numbers.to_vec()?, [7_123_123_123; BLOCK]);
        Ok(())
    }
}
