//! The NVRTC that compiles users' code, and what it compiles for.

use super::cache::Cache;
use super::nvrtc::{Compiled, Nvrtc, Unit};
use super::route::{Compiler, Facts, Target};
use crate::{Result, Version};

pub(crate) struct UserCompiler {
    nvrtc: Nvrtc,
    target: Target,
}

impl UserCompiler {
    pub(super) fn for_card(facts: &Facts) -> Result<Self> {
        let (nvrtc, target) = facts.choose_compiler(Nvrtc::search())?;
        Ok(Self { nvrtc, target })
    }

    /// The first NVRTC, for the one of its architectures that `pick` takes from the rising list.
    pub fn without_card(pick: fn(&[Version]) -> Option<&Version>) -> Result<Self> {
        let nvrtc = Nvrtc::first()?;
        let architecture = pick(nvrtc.architectures()).copied().unwrap_or(nvrtc.version());
        Ok(Self { nvrtc, target: Target::Cubin(architecture) })
    }

    /// Code for the driver to load.
    pub fn compile(&self, unit: &Unit<'_>) -> Result<Compiled> {
        self.nvrtc.compile(unit, self.target, &Cache::of_user())
    }

    /// PTX for the same architecture, which is quicker to make and can be read.
    pub fn translate(&self, unit: &Unit<'_>) -> Result<Compiled> {
        let (Target::Cubin(architecture) | Target::Ptx(architecture)) = self.target;
        self.nvrtc.compile(unit, Target::Ptx(architecture), &Cache::of_user())
    }
}
