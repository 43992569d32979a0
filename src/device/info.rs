//! What a processor is.

use std::fmt;

use crate::driver::{self, Card};
use crate::error::{during, error};
use crate::{KernelSource, LaunchLimits, Result, Version, host};

/// The kind of a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's own processor.
    Cpu,
    /// An NVIDIA GPU.
    Cuda,
}

/// A processor's name, size and limits. It displays as `cpu` or `cuda:N`.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    name: String,
    memory: usize,
    compute_units: usize,
    card: Option<Card>,
}

impl DeviceInfo {
    pub(super) fn of_cpu() -> Self {
        Self {
            name: host::processor_name(),
            memory: host::total_memory(),
            compute_units: std::thread::available_parallelism().map_or(1, usize::from),
            card: None,
        }
    }

    pub(super) fn of_card(card: Card) -> Self {
        Self {
            name: card.name.clone(),
            memory: card.memory,
            compute_units: card.multiprocessors,
            card: Some(card),
        }
    }

    /// Whether this is the CPU or a GPU.
    pub fn kind(&self) -> DeviceKind {
        self.card.as_ref().map_or(DeviceKind::Cpu, |_| DeviceKind::Cuda)
    }

    /// A GPU's number for [`Device::cuda`](crate::Device::cuda).
    pub fn ordinal(&self) -> Option<usize> {
        self.card.as_ref().map(|card| card.ordinal)
    }

    /// The name that its maker gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All its memory in bytes, free or not.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// A GPU's multiprocessors, or the CPU's hardware threads that this process may use.
    pub fn compute_units(&self) -> usize {
        self.compute_units
    }

    /// A GPU's compute capability, such as 3.7 for a Tesla K80.
    pub fn compute_capability(&self) -> Option<Version> {
        self.card.as_ref().map(|card| card.capability)
    }

    /// A GPU's limits on a launch.
    pub fn launch_limits(&self) -> Option<&LaunchLimits> {
        self.card.as_ref().map(|card| &card.limits)
    }

    /// A GPU's attribute by its name in CUDA, such as `L2_CACHE_SIZE`: PyCUDA's `get_attribute`.
    ///
    /// # Errors
    /// On the CPU, if there is no such name, or if the driver is older than the attribute.
    pub fn attribute(&self, name: &str) -> Result<i32> {
        during(&format!("attribute {name}"), || {
            let no_card = || error!(Unsupported, "the CPU has none; use Device::cuda");
            self.card.as_ref().ok_or_else(no_card)?.attribute(name)
        })
    }

    /// The name and the value of every [`attribute`](Self::attribute) that it has.
    pub fn attributes(&self) -> Vec<(&'static str, i32)> {
        self.card.as_ref().map(Card::attributes).unwrap_or_default()
    }

    /// Which built-in kernels it would load. This may load NVRTC, but compiles nothing.
    ///
    /// # Errors
    /// If the card is too old or has no kernels; the message gives the cure.
    pub fn kernels(&self) -> Result<KernelSource> {
        self.card.as_ref().map_or(Ok(KernelSource::Native), driver::kernel_source)
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ordinal() {
            Some(ordinal) => f.pad(&format!("cuda:{ordinal}")),
            None => f.pad("cpu"),
        }
    }
}
