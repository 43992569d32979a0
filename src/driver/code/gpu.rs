//! An opened card, with the code and the libraries that have been loaded for it.

use std::ops::Deref;
use std::sync::OnceLock;
use std::time::Duration;

use super::built_in::BuiltIn;
use super::compiler::UserCompiler;
use super::embedded::Embedded;
use super::generated::GeneratedKernels;
use super::module::Function;
use crate::Result;
use crate::driver::card::{Card, Context};
use crate::driver::library::{CUBLAS, CUFFT, Opened};

/// Lives as long as the process, because a context takes a large part of a second to make.
pub(crate) struct Gpu {
    context: Context,
    pub(super) built_in: BuiltIn,
    pub(super) generated: GeneratedKernels,
    compiler: OnceLock<Result<UserCompiler>>,
    cublas: OnceLock<Result<Opened>>,
    cufft: OnceLock<Result<Opened>>,
    #[cfg_attr(not(feature = "linalg"), expect(dead_code))]
    cusolver: OnceLock<Result<Opened>>,
}

impl Deref for Gpu {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Gpu {
    /// Call this once for a card.
    pub(in crate::driver) fn open(ordinal: usize) -> Result<&'static Self> {
        let card = Card::read(ordinal)?;
        let built_in = BuiltIn::new(&card).map_err(|error| error.during(&card.name))?;
        let (context, (generated, compiler, cublas, cufft, cusolver)) =
            (Context::open(card)?, Default::default());
        Ok(Box::leak(Box::new(Self {
            context,
            built_in,
            generated,
            compiler,
            cublas,
            cufft,
            cusolver,
        })))
    }

    /// A built-in kernel, which is loaded if this is the first use.
    pub fn built_in(&'static self, module: &Embedded, name: &str) -> Result<Function> {
        self.built_in.function(self, module, name)
    }

    pub fn compile_time(&self) -> Duration {
        self.built_in.time_spent()
    }

    /// The NVRTC for users' code on this card.
    pub fn compiler(&self) -> Result<&UserCompiler> {
        let found = self.compiler.get_or_init(|| UserCompiler::for_card(&self.built_in.facts));
        found.as_ref().map_err(Clone::clone)
    }

    pub(in crate::driver) fn cublas(&self) -> Result<&Opened> {
        let found = self.cublas.get_or_init(|| CUBLAS.first_serving(self.built_in.facts.machine()));
        found.as_ref().map_err(Clone::clone)
    }

    pub(in crate::driver) fn cufft(&self) -> Result<&Opened> {
        let found = self.cufft.get_or_init(|| CUFFT.first_serving(self.built_in.facts.machine()));
        found.as_ref().map_err(Clone::clone)
    }

    /// Fails unless there is a cuBLAS that serves this card.
    pub fn expect_cublas(&self) -> Result<()> {
        self.cublas().map(drop)
    }

    /// Fails unless there is a cuFFT that serves this card.
    pub fn expect_cufft(&self) -> Result<()> {
        self.cufft().map(drop)
    }
}

#[cfg(feature = "linalg")]
impl Gpu {
    /// It needs cuBLAS, which the system's loader may find only once that is open.
    pub(in crate::driver) fn cusolver(&self) -> Result<&Opened> {
        let machine = self.built_in.facts.machine();
        let search =
            || self.cublas().and_then(|_| crate::driver::library::CUSOLVER.first_serving(machine));
        self.cusolver.get_or_init(search).as_ref().map_err(Clone::clone)
    }

    /// Fails unless there is a cuSOLVER that serves this card.
    pub fn expect_cusolver(&self) -> Result<()> {
        self.cusolver().map(drop)
    }
}
