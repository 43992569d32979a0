//! A checked kernel.

use std::ffi::{CString, c_void};
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::description::{Access, Description, Form};
use super::host::with_device_copies;
use super::signature::{INLINE_PARAMETERS, Operands, Passed};
use super::{Args, Launch, Signature, stream_on};
use crate::Device;
use crate::driver::{self, Bounds, Described, Function, Geometry, Resources};
use crate::error::{Result, ensure};
use crate::layout::Layout;
use crate::pool::lock;

/// Sizes of blocks, from the most to the least preferred at equal occupancy.
const BLOCKS: [usize; 6] = [256, 128, 512, 1024, 64, 32];

/// A `__global__` function whose parameters are known to be `P`, from
/// [`Module::kernel`](super::Module::kernel). The [module's page](super) has an example.
pub struct Kernel<P> {
    loaded: Arc<Loaded>,
    marker: PhantomData<fn() -> P>,
}

/// What every [`Kernel`] of one name and signature shares.
pub(super) struct Loaded {
    module: Arc<driver::Module>,
    function: Function,
    name: String,
    resources: Resources,
    /// The last amount of shared memory that a block was chosen for, and that block.
    best_block: Mutex<Option<(usize, usize)>>,
}

impl<P: Signature> Kernel<P> {
    /// The function has been checked against `P`.
    pub(super) fn new(loaded: Arc<Loaded>) -> Self {
        Self { loaded, marker: PhantomData }
    }

    /// Enqueues it on any stream of its card. It waits for the kernel only if there is a
    /// [host array](super::host_out) to fill.
    ///
    /// # Errors
    /// If the launch is beyond a limit of the card or of the kernel, or an array is on another
    /// queue or is not contiguous. Nothing has run then.
    ///
    /// # Safety
    /// With these threads and arguments, the kernel stays within its arrays, writes only to those
    /// passed as [`Out`](super::Out), follows no null pointer, and has no data race.
    pub unsafe fn launch(&self, on: &Device, grid: &Launch, args: impl Args<P>) -> Result<()> {
        let Loaded { module, function, name, .. } = &*self.loaded;
        let launch = || {
            let (stream, geometry) = (stream_on(module.gpu, on)?, self.loaded.geometry(grid)?);
            with_device_copies(&args.operands(), on, |operands| {
                let arguments = plain_arguments(operands, on)?;
                // SAFETY: the arguments fit the signature, and the caller vouches for the rest.
                let enqueue = || unsafe { stream.enqueue(*function, name, &geometry, &arguments) };
                described(P::parameters, operands, || {
                    module.order.launch(stream.gpu, stream.raw(), enqueue)
                })
            })
        };
        launch().map_err(|error| error.during(format_args!("launch `{name}`")))
    }

    /// The registers of each thread.
    pub fn registers(&self) -> usize {
        self.loaded.resources.registers
    }

    /// The bytes of its `__shared__` variables, without those that a launch adds.
    pub fn shared_memory(&self) -> usize {
        self.loaded.resources.shared_memory
    }

    /// The bytes that each thread keeps in local memory, such as spilled registers.
    pub fn local_memory(&self) -> usize {
        self.loaded.resources.local_memory
    }

    /// The most threads that a block of it can have.
    pub fn max_threads_per_block(&self) -> usize {
        self.loaded.resources.most_threads
    }

    /// The share of a multiprocessor's warps that such a launch can keep resident, from 0 to 1.
    pub fn occupancy(&self, grid: &Launch) -> Result<f64> {
        let threads =
            self.loaded.geometry(grid).and_then(|Geometry { block, shared_memory, .. }| {
                self.loaded.resident_threads(block.iter().product(), shared_memory)
            });
        let threads = threads
            .map_err(|error| error.during(format_args!("occupancy of `{}`", self.loaded.name)))?;
        Ok(threads as f64 / self.loaded.module.gpu.card.threads_per_multiprocessor as f64)
    }

    /// The driver's `CUfunction`, which is valid for as long as this is. Finish any launches on
    /// streams of your own before you drop it.
    pub fn raw_function(&self) -> *mut c_void {
        self.loaded.function.raw()
    }
}

impl Loaded {
    pub fn new(module: Arc<driver::Module>, symbol: &str, name: &str) -> Result<Self> {
        let function = module.function(symbol)?;
        let (name, resources) = (name.to_owned(), function.resources()?);
        Ok(Self { module, function, name, resources, best_block: Mutex::default() })
    }

    fn geometry(&self, grid: &Launch) -> Result<Geometry> {
        grid.checked(&self.module.gpu.card, &self.resources, |bytes| self.best_block(bytes))
    }

    fn resident_threads(&self, block: usize, shared_memory: usize) -> Result<usize> {
        let whole_warps = block.next_multiple_of(self.module.gpu.card.limits.warp_size());
        Ok(self.function.resident_blocks(block, shared_memory)? * whole_warps)
    }

    fn best_block(&self, shared_memory: usize) -> Result<usize> {
        let mut last = lock(&self.best_block);
        if let Some((_, block)) = last.filter(|last| last.0 == shared_memory) {
            return Ok(block);
        }
        let (mut best, mut most_resident) = (1, 0);
        for block in BLOCKS.map(|block| block.min(self.resources.most_threads)) {
            let resident = self.resident_threads(block, shared_memory)?;
            if resident > most_resident {
                (best, most_resident) = (block, resident);
            }
        }
        *last = Some((shared_memory, best));
        Ok(best)
    }
}

/// The bytes of each argument of a kernel on the queue `on` that takes arrays as bare pointers.
pub(super) fn plain_arguments<'a>(
    operands: &Operands<'a>,
    on: &Device,
) -> Result<SmallVec<[&'a [u8]; INLINE_PARAMETERS]>> {
    let mut arguments = SmallVec::new();
    for (operand, position) in operands.iter().zip(1..) {
        let name = format_args!("argument {position}");
        arguments.push(match *operand {
            Passed::Value(bytes) => bytes,
            Passed::Null => &[0; size_of::<u64>()],
            Passed::Array(layout, device) => {
                expect_plain(name, layout, device, on)?;
                bytemuck::bytes_of(&layout.start)
            }
            Passed::Texture(bytes, device) => on.expect_same(name, device).map(|()| bytes)?,
            Passed::Host(_) => unreachable!("with_device_copies has replaced it"),
        });
    }
    Ok(arguments)
}

/// Runs a launch of a kernel whose last parameters are these. The emulator is told what they are.
pub(super) fn described<R>(
    parameters: fn() -> Vec<Description>,
    operands: &Operands<'_>,
    launch: impl FnOnce() -> R,
) -> R {
    let Some(emulator) = driver::emulator() else { return launch() };
    emulator.with_arguments(&descriptions(&parameters(), operands), launch)
}

fn descriptions(parameters: &[Description], operands: &Operands<'_>) -> Vec<Described> {
    let describe = |(parameter, operand): (&Description, &Passed<'_>)| {
        let Form::Pointer(access, element) = &parameter.form else { return Described::default() };
        let (address, length) = match operand {
            Passed::Array(layout, _) => (layout.start, layout.len()),
            _ => (0, 0),
        };
        let bounds = Bounds {
            address,
            length,
            element_size: element.size,
            is_writable: *access == Access::Out,
            may_have_padding: element.has_opaque_part(),
        };
        Described { label: CString::new(parameter.to_string()).unwrap_or_default(), bounds }
    };
    parameters.iter().zip(operands).map(describe).collect()
}

/// Fails unless the array can be passed as a bare pointer to work on the queue `on`.
pub(super) fn expect_plain(
    name: impl fmt::Display,
    layout: &Layout,
    device: &Device,
    on: &Device,
) -> Result<()> {
    on.expect_same(&name, device)?;
    ensure!(
        layout.is_contiguous(),
        InvalidArgument,
        "{name} has shape {:?} and strides {:?}, but must be contiguous; copy it with try_clone",
        layout.shape,
        layout.strides
    );
    Ok(())
}

impl<P> fmt::Debug for Kernel<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.loaded.name)
            .field("resources", &self.loaded.resources)
            .finish()
    }
}
