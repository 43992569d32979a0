//! Graphs of kernel nodes. A node's handle is its number, from 1.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::launches::Call;
use super::modules::Kernel;
use super::streams::{Stream, queue_of};
use super::{export, set};
use crate::control::{LAUNCHES, Resource};
use crate::status::{Result, ensure};

/// `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
struct KernelNode<'a> {
    kernel: &'a Kernel,
    sizes: [u32; 7],
    arguments: *const *const u8,
    _extra: *const u8,
}

/// Its nodes, in the order in which they run.
#[derive(Clone, Default)]
struct Graph(Vec<(usize, Arc<Call>)>);

fn create(handle: &mut *mut Graph, graph: Graph) -> Result {
    Resource::Graph.created();
    set(handle, Box::into_raw(graph.into()))
}

export! {
    fallible fn cuGraphCreate(handle: &mut *mut Graph, _flags: u32) {
        create(handle, Graph::default())
    }

    fallible fn cuGraphAddKernelNode(
        node: &mut usize,
        graph: &mut Graph,
        after: *const usize,
        count: usize,
        launch: &KernelNode<'_>,
    ) {
        ensure!(after.is_null() == (count == 0), InvalidValue, "{count} nodes at {after:?}");
        // SAFETY: cuda.h asks for that many nodes.
        let after = if count == 0 { &[] } else { unsafe { slice::from_raw_parts(after, count) } };
        // SAFETY: cuda.h asks for such arguments.
        let call = unsafe { Call::new(launch.kernel, launch.sizes, launch.arguments) }?;
        // It runs as early as it may, so that a missing edge shows.
        let place = graph.0.iter().rposition(|it| after.contains(&it.0)).map_or(0, |at| at + 1);
        *node = graph.0.len() + 1;
        graph.0.insert(place, (*node, call.into()));
        Ok(())
    }

    fallible fn cuGraphInstantiateWithFlags(handle: &mut *mut Graph, graph: &Graph, _flags: u64) {
        crate::control::count_allocation()?;
        create(handle, graph.clone())
    }

    fallible fn cuGraphLaunch(graph: &Graph, on: Option<&Stream>) {
        let queue = queue_of(on)?;
        LAUNCHES.fetch_add(1, Relaxed);
        graph.0.iter().try_for_each(|(_, call)| call.clone().enqueue(queue))
    }

    reliable fn cuGraphDestroy(_graph: Box<Graph>) {
        Resource::Graph.destroyed();
        Ok(())
    }

    reliable fn cuGraphExecDestroy(_graph: Box<Graph>) {
        Resource::Graph.destroyed();
        Ok(())
    }
}
