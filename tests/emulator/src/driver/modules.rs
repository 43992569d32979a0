//! Modules, their kernels and variables, and launches.

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::{ptr, slice};

use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object};

use super::streams::{Stream, queue_of};
use super::{current_card, export, set};
use crate::card;
use crate::control::{LAST_BLOCK, LAUNCHES, Resource};
use crate::machine::{Launch, WARP};
use crate::memory::{self, Block, Reservation};
use crate::nvrtc::split_image;
use crate::ptx::{self, Program};
use crate::queue::Queue;
use crate::status::{Result, at, ensure, failure};

const CODE_BYTES: usize = 256 << 10;
const JIT_ERROR_LOG: u32 = 5;
const JIT_ERROR_LOG_BYTES: u32 = 6;

/// For PTX that no assembler has seen.
const ASSUMED_REGISTERS: usize = 32;

struct Module {
    card: usize,
    syntax: ptx::Module,
    cubin: Option<Vec<u8>>,
    variables: Variables,
    kernels: Mutex<HashMap<String, Arc<Kernel>>>,
    _reserved: Reservation,
}

#[derive(Default)]
struct Variables(HashMap<String, Arc<Block>>);

impl Drop for Variables {
    fn drop(&mut self) {
        self.0.values().for_each(|block| memory::release(block.address).expect("it is allocated"));
    }
}

pub struct Kernel {
    card: usize,
    program: Program,
    registers: usize,
    /// Lets a launch find out whether its module has been unloaded.
    itself: Weak<Kernel>,
}

impl Module {
    fn load(cubin: Option<&[u8]>, text: Option<&CStr>) -> Result<Self> {
        let text = text.ok_or_else(|| failure!(NoBinaryForGpu, "the cubin has no PTX with it"))?;
        let (card, syntax) = (current_card()?, ptx::parse(&text.to_string_lossy())?);
        let (version, target) = (syntax.version, syntax.target);
        ensure!(target <= card::ARCHITECTURE, NoBinaryForGpu, "the code is for sm_{target}");
        ensure!(
            cubin.is_some() || version <= card::NEWEST_PTX,
            UnsupportedPtxVersion,
            "PTX {version:?} is newer than the driver"
        );
        let mut variables = Variables::default();
        for variable in syntax.variables.iter().filter(|it| it.space == ptx::Space::Global) {
            let block = memory::allocate(Some(card), variable.bytes.max(1))?;
            // SAFETY: the block is new, and has that many bytes.
            let contents = unsafe { slice::from_raw_parts_mut(block.host, variable.bytes) };
            contents.fill(0);
            contents[..variable.initial.len()].copy_from_slice(&variable.initial);
            block.record(memory::Access::Store, 0..variable.bytes)?;
            variables.0.insert(variable.name.clone(), block);
        }
        let (cubin, _reserved) = (cubin.map(Vec::from), Reservation::new(card, CODE_BYTES)?);
        let module = Self { card, syntax, cubin, variables, kernels: Mutex::default(), _reserved };
        // Loading PTX compiles all of it, and so reports its errors.
        if module.cubin.is_none() {
            let mut kernels = module.syntax.functions.values().filter(|it| it.is_kernel);
            kernels.try_for_each(|kernel| module.kernel(&kernel.name).map(drop))?;
        }
        Ok(module)
    }

    fn kernel(&self, name: &str) -> Result<*const Kernel> {
        let mut kernels = self.kernels.lock().unwrap();
        if !kernels.contains_key(name) {
            let addresses = |name: &str| self.variables.0.get(name).map(|block| block.address);
            let program = ptx::lower(&self.syntax, name, &addresses)?;
            let (card, registers) = (self.card, self.registers(name).unwrap_or(ASSUMED_REGISTERS));
            let kernel =
                Arc::new_cyclic(|it| Kernel { card, program, registers, itself: it.clone() });
            kernels.insert(name.into(), kernel);
        }
        Ok(Arc::as_ptr(&kernels[name]))
    }

    /// The assembler records them in the header of the kernel's section.
    fn registers(&self, kernel: &str) -> Option<usize> {
        let file = ElfFile64::<LittleEndian>::parse(self.cubin.as_deref()?).ok()?;
        let section = file.section_by_name(&format!(".text.{kernel}"))?;
        Some(section.elf_section_header().sh_info(LittleEndian) as usize >> 24)
    }
}

impl Kernel {
    fn registers_per_warp(&self) -> usize {
        (self.registers * WARP).next_multiple_of(256)
    }

    fn most_threads(&self) -> usize {
        let fitting = card::REGISTERS_PER_BLOCK / self.registers_per_warp() * WARP;
        self.program.most_threads.unwrap_or(card::THREADS_PER_BLOCK).min(fitting)
    }

    fn check(&self, launch: &Launch) -> Result {
        let Launch { grid, block, shared_bytes, .. } = *launch;
        let within = |sides: [u32; 3], limits: [u32; 3]| {
            sides.into_iter().zip(limits).all(|(side, limit)| (1..=limit).contains(&side))
        };
        ensure!(launch.card == self.card, InvalidHandle, "it is another card's");
        ensure!(within(grid, card::GRID), InvalidValue, "a grid of {grid:?}");
        ensure!(within(block, card::BLOCK), InvalidValue, "a block of {block:?}");
        ensure!(launch.threads() <= self.most_threads(), LaunchOutOfResources, "{block:?} threads");
        ensure!(
            shared_bytes <= card::SHARED_MEMORY_PER_BLOCK,
            InvalidValue,
            "{shared_bytes} bytes of shared memory"
        );
        let bytes = launch.parameters.len();
        ensure!(bytes <= card::PARAMETER_BYTES, InvalidValue, "{bytes} bytes of parameters");
        Ok(())
    }
}

/// A checked launch, with its own copy of the arguments.
pub struct Call {
    kernel: Weak<Kernel>,
    launch: Launch,
}

impl Call {
    /// `sizes` are the grid's three, the block's three, and the bytes of shared memory.
    ///
    /// # Safety
    /// There is a pointer to the bytes of each parameter.
    pub unsafe fn new(
        kernel: &Kernel,
        sizes: [u32; 7],
        arguments: *const *const u8,
    ) -> Result<Self> {
        let (program, [x, y, z, width, height, depth, shared_bytes]) = (&kernel.program, sizes);
        let mut parameters = vec![0; program.parameters.last().map_or(0, |last| last.end)];
        for (index, place) in program.parameters.iter().enumerate() {
            // SAFETY: the caller vouches for it.
            let argument = unsafe { slice::from_raw_parts(*arguments.add(index), place.len()) };
            parameters[place.clone()].copy_from_slice(argument);
        }
        let launch = Launch {
            card: current_card()?,
            grid: [x, y, z],
            block: [width, height, depth],
            shared_bytes: program.shared_bytes + shared_bytes as usize,
            parameters,
        };
        kernel.check(&launch).map_err(|failure| at(&program.name, failure))?;
        Ok(Self { kernel: kernel.itself.clone(), launch })
    }

    pub fn enqueue(self: Arc<Self>, queue: &Arc<Queue>) -> Result {
        ensure!(self.launch.card == queue.card, InvalidHandle, "the kernel is another card's");
        super::teardown::arm();
        queue.run_later(move || {
            let unloaded = || failure!(LaunchFailed, "a module was unloaded before its kernel ran");
            self.launch.run(&self.kernel.upgrade().ok_or_else(unloaded)?.program)
        })
    }
}

/// # Safety
/// It is a C string.
unsafe fn text_at(start: *const c_char) -> String {
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into()
}

export! {
    fallible fn cuModuleLoadDataEx(
        handle: &mut *mut Module,
        image: *const c_char,
        count: u32,
        options: *const u32,
        values: *const *mut u8,
    ) {
        // SAFETY: cuda.h asks for such an image.
        let (cubin, text) = unsafe { split_image(image) };
        let module = Module::load(cubin, text).inspect_err(|failure| {
            // SAFETY: each option has a value, and the log has the room that is stated.
            unsafe {
                let value_of = |option| {
                    (0..count as usize).find(|&at| *options.add(at) == option).map(|at| *values.add(at))
                };
                if let (Some(log), Some(room)) = (value_of(JIT_ERROR_LOG), value_of(JIT_ERROR_LOG_BYTES))
                    && !matches!(failure.code, crate::status::Code::OutOfMemory)
                {
                    let length = failure.text.len().min(room.addr() - 1);
                    ptr::copy(failure.text.as_ptr(), log, length);
                    log.add(length).write(0);
                }
            }
        })?;
        Resource::Module.created();
        set(handle, Box::into_raw(module.into()))
    }

    reliable fn cuModuleUnload(_module: Box<Module>) {
        Resource::Module.destroyed();
        Ok(())
    }

    fallible fn cuModuleGetFunction(handle: &mut *const Kernel, module: &Module, name: *const c_char) {
        // SAFETY: cuda.h asks for a C string.
        set(handle, module.kernel(&unsafe { text_at(name) })?)
    }

    fallible fn cuModuleGetGlobal_v2(
        address: &mut u64,
        bytes: &mut usize,
        module: &Module,
        name: *const c_char,
    ) {
        // SAFETY: cuda.h asks for a C string.
        let name = unsafe { text_at(name) };
        let block = module.variables.0.get(&name).ok_or_else(|| failure!(NotFound, "no {name}"))?;
        *bytes = block.bytes;
        set(address, block.address)
    }

    fallible fn cuFuncGetAttribute(value: &mut c_int, attribute: u32, kernel: &Kernel) {
        let answer = match attribute {
            0 => kernel.most_threads(),
            1 => kernel.program.shared_bytes,
            3 => kernel.program.local_bytes,
            4 => kernel.registers,
            _ => return Err(failure!(InvalidValue, "the attribute {attribute}")),
        };
        set(value, answer as c_int)
    }

    fallible fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: &mut c_int,
        kernel: &Kernel,
        threads: c_int,
        shared_bytes: usize,
    ) {
        let warps = (threads as usize).div_ceil(WARP);
        let shared_bytes = kernel.program.shared_bytes + shared_bytes;
        let fitting = card::BLOCKS_PER_MULTIPROCESSOR
            .min(card::THREADS_PER_MULTIPROCESSOR / (warps * WARP))
            .min(card::REGISTERS_PER_MULTIPROCESSOR / (warps * kernel.registers_per_warp()))
            .min(card::SHARED_MEMORY_PER_MULTIPROCESSOR / shared_bytes.max(1));
        set(blocks, if shared_bytes > card::SHARED_MEMORY_PER_BLOCK { 0 } else { fitting as c_int })
    }

    fallible fn cuLaunchKernel(
        kernel: &Kernel,
        x: u32, y: u32, z: u32,
        width: u32, height: u32, depth: u32,
        shared_bytes: u32,
        on: Option<&Stream>,
        arguments: *const *const u8,
        _extra: *const u8,
    ) {
        let (queue, sizes) = (queue_of(on)?, [x, y, z, width, height, depth, shared_bytes]);
        // SAFETY: cuda.h asks for such arguments.
        let call = unsafe { Call::new(kernel, sizes, arguments) }?;
        LAUNCHES.fetch_add(1, Relaxed);
        *LAST_BLOCK.lock().unwrap() = call.launch.block;
        Arc::new(call).enqueue(queue)
    }
}
