//! Modules, and their kernels and variables.

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int};
use std::slice;
use std::sync::{Arc, Weak};

use super::{current_card, export, set};
use crate::card;
use crate::control::Resource;
use crate::machine::{Author, Program, WARP};
use crate::memory::{self, Access, Block, Reservation};
use crate::ptx::{self, Space};
use crate::settings::SETTINGS;
use crate::status::{Result, ensure, failure};

const CODE_BYTES: usize = 256 << 10;

/// For PTX that no assembler has seen.
const ASSUMED_REGISTERS: usize = 32;

/// warpline puts this after the PTX that it gives in place of a cubin. Then comes `built in`,
/// `generated`, or the assembler's log of a user's source.
const POSTSCRIPT: &str = "\n// warpline: ";

struct Module {
    variables: Variables,
    kernels: HashMap<String, Arc<Kernel>>,
    _reserved: Reservation,
}

#[derive(Default)]
struct Variables(HashMap<String, Arc<Block>>);

impl Variables {
    fn new(card: usize, syntax: &ptx::Module) -> Result<Self> {
        let mut all = Self::default();
        let declared = || syntax.variables.iter().filter(|it| it.space == Space::Global);
        for ptx::Variable { name, bytes, .. } in declared() {
            let block = memory::allocate(Some(card), *bytes.max(&1), Some(ptx::demangled(name)))?;
            if let Some(twin) = all.0.insert(name.to_string(), block) {
                memory::release(twin.address)?;
            }
        }
        for variable in declared() {
            let block = &all.0[variable.name];
            // SAFETY: the block is new, and has that many bytes.
            let contents = unsafe { slice::from_raw_parts_mut(block.data.start, block.bytes) };
            contents.fill(0);
            let initial = variable.initial_bytes(|name| all.address_of(name));
            contents.iter_mut().zip(initial).for_each(|(byte, value)| *byte = value);
            block.record(Access::Store, 0..block.bytes)?;
        }
        Ok(all)
    }

    fn address_of(&self, name: &str) -> Option<u64> {
        self.0.get(name).map(|block| block.address)
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        self.0.values().for_each(|block| memory::release(block.address).expect("it is allocated"));
    }
}

pub struct Kernel {
    pub card: usize,
    pub program: Program,
    pub author: Author,
    /// Lets a launch find out whether its module has been unloaded.
    pub itself: Weak<Kernel>,
    registers: usize,
    target: u32,
}

impl Module {
    /// It lowers every kernel, so that whatever the emulator lacks is an error here.
    fn load(text: &str) -> Result<Self> {
        let (card, syntax) = (current_card()?, ptx::parse(text)?);
        let (version, target) = (syntax.version, syntax.target);
        let postscript = text.rsplit_once(POSTSCRIPT).map(|it| it.1);
        ensure!(target <= SETTINGS.card.architecture, NoBinaryForGpu, "it is for sm_{target}");
        ensure!(
            postscript.is_some() || version <= SETTINGS.card.newest_ptx,
            UnsupportedPtxVersion,
            "PTX {version:?} is newer than the driver"
        );
        let author = match postscript {
            Some(text) if text.starts_with("built in") => Author::Warpline,
            Some(text) if text.starts_with("generated") => Author::Planner,
            _ => Author::User,
        };
        let (variables, mut kernels) = (Variables::new(card, &syntax)?, HashMap::new());
        for function in syntax.functions.values().filter(|it| it.is_kernel) {
            let program = ptx::lower(&syntax, function, &|name| variables.address_of(name))?;
            let registers = postscript.and_then(|log| registers_in(log, function.name));
            let kernel = Arc::new_cyclic(|itself| Kernel {
                card,
                program,
                author,
                itself: itself.clone(),
                registers: registers.unwrap_or(ASSUMED_REGISTERS).max(1),
                target,
            });
            kernels.insert(function.name.to_owned(), kernel);
        }
        Ok(Self { variables, kernels, _reserved: Reservation::new(card, CODE_BYTES)? })
    }
}

fn registers_in(log: &str, kernel: &str) -> Option<usize> {
    let (_, rest) = log.split_once(&format!("entry function '{kernel}'"))?;
    rest.split_once("Used ")?.1.split(' ').next()?.parse().ok()
}

impl Kernel {
    fn registers_per_warp(&self) -> usize {
        (self.registers * WARP).next_multiple_of(256)
    }

    pub fn most_threads(&self) -> usize {
        let fitting = card::REGISTERS_PER_BLOCK / self.registers_per_warp() * WARP;
        self.program.most_threads.unwrap_or(card::THREADS_PER_BLOCK).min(fitting)
    }
}

/// # Safety
/// It is a C string.
unsafe fn text_at(start: *const c_char) -> String {
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into()
}

export! {
    fallible fn cuModuleLoadDataEx(handle: &mut *mut Module, image: *const c_char) {
        // SAFETY: cuda.h asks for text, or for a cubin, whose header has a NUL.
        let text = unsafe { text_at(image) };
        let is_cubin = text.starts_with("\x7fELF");
        ensure!(!is_cubin, InvalidPtx, "the emulator cannot run a cubin; give it PTX or CUDA C");
        let module = Module::load(&text)?;
        Resource::Module.created();
        set(handle, Box::into_raw(module.into()))
    }

    reliable fn cuModuleUnload(_module: Box<Module>) {
        Resource::Module.destroyed();
        Ok(())
    }

    fallible fn cuModuleGetFunction(handle: &mut *const Kernel, module: &Module, name: *const c_char) {
        // SAFETY: cuda.h asks for a C string.
        let name = unsafe { text_at(name) };
        let kernel = module.kernels.get(&name).ok_or_else(|| failure!(NotFound, "no {name}"))?;
        set(handle, Arc::as_ptr(kernel))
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
            5 => kernel.target as usize,
            _ => return Err(failure!(InvalidValue, "the attribute {attribute}")),
        };
        set(value, answer as c_int)
    }

    // warpline asks for all the shared memory that there is, so every kernel starts with that.
    fallible fn cuFuncSetAttribute(_kernel: &Kernel, _attribute: u32, _value: c_int) {
        Ok(())
    }

    fallible fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: &mut c_int,
        kernel: &Kernel,
        threads: c_int,
        shared_bytes: usize,
    ) {
        let (card, warps) = (SETTINGS.card, (threads as usize).div_ceil(WARP));
        let shared_bytes = kernel.program.shared_bytes + shared_bytes;
        let fitting = card.blocks_per_multiprocessor
            .min(card::THREADS_PER_MULTIPROCESSOR / (warps * WARP))
            .min(card.registers_per_multiprocessor / (warps * kernel.registers_per_warp()))
            .min(card.shared_memory_per_multiprocessor / shared_bytes.max(1));
        set(blocks, if shared_bytes > card.shared_memory_on_request { 0 } else { fitting as c_int })
    }
}
