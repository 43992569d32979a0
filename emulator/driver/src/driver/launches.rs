//! Launches, and the limits that they must keep.

use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::modules::Kernel;
use super::streams::{Stream, queue_of};
use super::{current_card, export};
use crate::control::{LAST_BLOCK, LAUNCHES};
use crate::machine::{Argument, Author, Launch, Program};
use crate::queue::Queue;
use crate::settings::SETTINGS;
use crate::status::{Result, at, ensure, failure};
use crate::{card, hooks};

/// A checked launch, with its own copy of the arguments.
pub struct Call {
    kernel: Weak<Kernel>,
    launch: Launch,
    /// Whether it runs within the call that launches it, so that this call can report its fault.
    /// warpline's own kernels wait their turn, which shows any wait that it has left out.
    is_prompt: bool,
}

fn check(kernel: &Kernel, launch: &Launch) -> Result {
    let Launch { grid, block, shared_bytes, .. } = *launch;
    let within = |sides: [u32; 3], limits: [u32; 3]| {
        sides.into_iter().zip(limits).all(|(side, limit)| (1..=limit).contains(&side))
    };
    ensure!(launch.card == kernel.card, InvalidHandle, "it is another card's");
    ensure!(within(grid, card::GRID), InvalidValue, "a grid of {grid:?}");
    ensure!(within(block, card::BLOCK), InvalidValue, "a block of {block:?}");
    ensure!(launch.threads() <= kernel.most_threads(), LaunchOutOfResources, "{block:?} threads");
    ensure!(
        shared_bytes <= SETTINGS.card.shared_memory_on_request,
        InvalidValue,
        "{shared_bytes} bytes of shared memory"
    );
    let bytes = launch.parameters.len();
    ensure!(bytes <= card::PARAMETER_BYTES, InvalidValue, "{bytes} bytes of parameters");
    Ok(())
}

/// What warpline has said of each parameter. A description counts only if its address is the one that
/// was passed, since one call may launch other kernels too.
fn described(program: &Program, parameters: &[u8]) -> Vec<Option<Argument>> {
    let mut last = hooks::described_arguments();
    let from_last = program.parameters.iter().rev().map(|place| {
        last.pop().flatten().filter(|it| parameters[place.clone()] == it.address.to_ne_bytes())
    });
    let mut arguments = Vec::from_iter(from_last);
    arguments.reverse();
    arguments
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
            arguments: described(program, &parameters),
            parameters,
            author: kernel.author,
        };
        check(kernel, &launch).map_err(|failure| at(&program.name, failure))?;
        let is_prompt = kernel.author == Author::User && !SETTINGS.has_late_faults;
        Ok(Self { kernel: kernel.itself.clone(), launch, is_prompt })
    }

    pub fn enqueue(self: Arc<Self>, queue: &Arc<Queue>) -> Result {
        ensure!(self.launch.card == queue.card, InvalidHandle, "the kernel is another card's");
        super::teardown::arm();
        let is_prompt = self.is_prompt;
        let work = move || {
            let unloaded = || failure!(LaunchFailed, "a module was unloaded before its kernel ran");
            self.launch.run(&self.kernel.upgrade().ok_or_else(unloaded)?.program)
        };
        if is_prompt { queue.run_now(work) } else { queue.run_later(work) }
    }
}

export! {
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
