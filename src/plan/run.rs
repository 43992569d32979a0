//! Runs a plan's commands.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::cuda::Launch;
use super::passes::Work;
use super::{Command, Plan};
use crate::device::Backend;
use crate::driver::{Graph, Slot};
use crate::dtype::Scalar;
use crate::pool::Lease;
use crate::{Device, Result};

/// A plan's scratch.
#[derive(Default)]
pub(super) struct Workspace {
    blocks: SmallVec<[Lease; 2]>,
    totals: Option<Lease>,
    /// They are zero between launches.
    counters: u64,
    _slot: Option<Slot>,
}

impl Workspace {
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.blocks.iter().chain(&self.totals).map(Lease::address)
    }
}

impl Plan {
    /// Compiles the kernels and takes the scratch, so that nothing has been written if either fails.
    /// For a graph, all of that comes from the pool, which is likely to give the same again.
    pub(super) fn prepare(&self, device: &Device, is_for_graph: bool) -> Result<Workspace> {
        let blocks = self.blocks.iter().map(|&bytes| device.lease(bytes)).collect::<Result<_>>()?;
        let mut workspace = Workspace { blocks, ..Workspace::default() };
        let Backend::Cuda(stream) = device.backend() else { return Ok(workspace) };
        for (_, command) in &self.passes {
            if let Command::Launch(kernel) = command {
                kernel.compiled(stream)?;
            }
        }
        if self.counters > 0 {
            let bytes = self.counters * size_of::<u32>();
            let totals = workspace.totals.insert(device.lease(self.totals + bytes)?);
            if is_for_graph {
                workspace.counters = totals.address() + self.totals as u64;
                // SAFETY: the block is this queue's, and has those bytes after the totals.
                unsafe { stream.set(workspace.counters, 0, bytes) }?;
            } else {
                workspace.counters =
                    workspace._slot.insert(Slot::with_bytes(stream, bytes)?).address();
            }
        }
        Ok(workspace)
    }

    /// Enqueues its commands, or if they are all kernels can add them to a graph instead.
    ///
    /// # Safety
    /// The addresses and the scalars are those of a trace with this plan's key, and the plan and the
    /// workspace were made for this device. The outputs may be written, and the inputs read.
    pub(super) unsafe fn enqueue(
        &self,
        device: &Device,
        mut graph: Option<&mut Graph>,
        workspace: &Workspace,
        addresses: &[u64],
        scalars: &[Scalar],
    ) -> Result<()> {
        let mut addresses = SmallVec::<[u64; 32]>::from_slice(addresses);
        addresses.extend(
            self.block_of.iter().map(|it| it.map_or(0, |it| workspace.blocks[it].address())),
        );
        let (totals, counters) =
            (workspace.totals.as_ref().map_or(0, Lease::address), workspace.counters);
        for (pass, command) in &self.passes {
            // SAFETY: the caller vouches for the arrays, and the scratch is as the passes were planned.
            unsafe {
                match (command, &pass.work, device.backend()) {
                    (Command::Launch(kernel), _, Backend::Cuda(stream)) => {
                        // A pass that reads what the last one wrote starts where that ended, which is
                        // still in the L2.
                        let last = stream.written_forwards.load(Relaxed);
                        let is_backwards =
                            pass.reads.iter().any(|&it| addresses[it as usize] == last);
                        let written =
                            if is_backwards { 0 } else { addresses[pass.writes[0] as usize] };
                        stream.written_forwards.store(written, Relaxed);
                        let launch = Launch {
                            addresses: &addresses,
                            scalars,
                            totals,
                            counters,
                            ..Launch::default()
                        };
                        kernel.launch(stream, graph.as_deref_mut(), launch, is_backwards)?;
                    }
                    (Command::Interpret(interpreter), ..) => interpreter.run(&addresses, scalars),
                    (_, Work::Call(call), _) => call.run(device, &addresses, scalars)?,
                    _ => unreachable!("a kernel is planned only for a GPU"),
                }
            }
        }
        Ok(())
    }
}
