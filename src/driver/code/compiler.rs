//! The NVRTC that compiles users' code, and what it compiles for.

use super::cache::Cache;
use super::nvrtc::{Compiled, Nvrtc, Unit};
use super::route::{Compiler, Facts, Target};
use crate::{Result, Version};

pub(crate) struct UserCompiler {
    nvrtc: Nvrtc,
    target: Target,
    /// The architecture of the PTX to try if the driver refuses a cubin.
    fallback: Option<Version>,
}

impl UserCompiler {
    pub(super) fn for_card(facts: &Facts) -> Result<Self> {
        let (nvrtc, target) = facts.choose_compiler(Nvrtc::search())?;
        let fallback = facts.ptx_arch(nvrtc.version(), nvrtc.architectures());
        Ok(Self { nvrtc, target, fallback })
    }

    /// The first NVRTC, for the one of its architectures that `pick` takes from the rising list.
    pub fn without_card(pick: fn(&[Version]) -> Option<&Version>) -> Result<Self> {
        let nvrtc = Nvrtc::first()?;
        let architecture = pick(nvrtc.architectures()).copied().unwrap_or(nvrtc.version());
        Ok(Self { nvrtc, target: Target::Cubin(architecture), fallback: None })
    }

    /// Compiles, and gives `load` the code: a cubin, and then PTX if the driver refuses that.
    pub fn load<T>(&self, unit: &Unit<'_>, load: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
        self.target.or_ptx(self.fallback, |target| {
            load(&self.nvrtc.compile(unit, target, &Cache::of_user())?.code)
        })
    }

    /// The code that [`load`](Self::load) tries first.
    #[cfg(test)]
    pub fn compile(&self, unit: &Unit<'_>) -> Result<Compiled> {
        self.nvrtc.compile(unit, self.target, &Cache::of_user())
    }

    /// PTX for the same architecture, which is quicker to make and can be read.
    pub fn translate(&self, unit: &Unit<'_>) -> Result<Compiled> {
        let (Target::Cubin(architecture) | Target::Ptx(architecture)) = self.target;
        self.nvrtc.compile(unit, Target::Ptx(architecture), &Cache::of_user())
    }
}
