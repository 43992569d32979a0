//! Loads the built-in kernels into a context, each on its first use.
//!
//! Compiling is most of a program's first call, so NVRTC and the driver get one kernel at a time.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;

use super::cache::Cache;
use super::embedded::{BUILD, Embedded, MODULES, Ptx};
use super::gpu::Gpu;
use super::module::{Function, Module};
use super::nvrtc::{Nvrtc, Unit};
use super::route::{Allowed, Compiler, Cubin, Facts, KernelSource, Route, Target};
use crate::driver::card::{Card, RESIDENT_THREADS, driver_version, emulator};
use crate::error::{Result, error};
use crate::pool::lock;
use crate::{ErrorKind, Version};

fn facts(card: Version) -> Result<Facts> {
    let setting = std::env::var_os("WARPLINE_KERNELS").unwrap_or_default();
    let allowed = match setting.to_str() {
        _ if emulator().is_some() => Allowed::Emulated,
        Some("") => Allowed::Any,
        Some("embedded") => Allowed::Embedded,
        Some("nvrtc") => Allowed::Nvrtc,
        _ => {
            return Err(error!(
                InvalidArgument,
                "WARPLINE_KERNELS is {setting:?}; set it to embedded or nvrtc, or unset it"
            ));
        }
    };
    Ok(Facts { card, driver: driver_version()?, build: BUILD, allowed })
}

/// Which kernels a card would load.
pub(crate) fn kernel_source(card: &Card) -> Result<KernelSource> {
    Ok(facts(card.capability)?.choose(Nvrtc::search())?.source())
}

/// The kernels of one `.cu` file.
#[derive(Default)]
struct Loaded {
    /// An embedded cubin, which has them all.
    whole: Option<Module>,
    singles: Vec<Module>,
    functions: HashMap<String, Function, RandomState>,
}

/// A module that has the kernel that was asked for.
struct Code {
    module: Module,
    symbol: String,
    is_whole: bool,
}

/// See `KERNEL` in cuda/common.cuh.
const ON_REQUEST: &str = "-DKERNELS_ON_REQUEST";

/// See `KERNEL_BOUNDS` in cuda/common.cuh.
pub(super) fn resident_threads_flag(per_multiprocessor: usize) -> Option<String> {
    (per_multiprocessor < RESIDENT_THREADS)
        .then(|| format!("-DRESIDENT_THREADS={per_multiprocessor}"))
}

/// Built-in modules are never unloaded.
pub(super) struct BuiltIn {
    pub facts: Facts,
    route: Route<Nvrtc>,
    loaded: [Mutex<Loaded>; MODULES],
    time_spent: Mutex<Duration>,
}

impl BuiltIn {
    /// Fails if the card could load no kernels.
    pub fn new(card: &Card) -> Result<Self> {
        let facts = facts(card.capability)?;
        Ok(Self {
            facts,
            route: facts.choose(Nvrtc::search())?,
            loaded: std::array::from_fn(|_| Mutex::default()),
            time_spent: Mutex::default(),
        })
    }

    pub fn time_spent(&self) -> Duration {
        *lock(&self.time_spent)
    }

    pub fn add_time(&self, time: Duration) {
        *lock(&self.time_spent) += time;
    }

    pub fn function(&self, gpu: &'static Gpu, module: &Embedded, name: &str) -> Result<Function> {
        let mut loaded = lock(&self.loaded[module.index]);
        if let Some(function) = loaded.functions.get(name) {
            return Ok(*function);
        }
        let started = Instant::now();
        let function = match &loaded.whole {
            Some(whole) => whole.function(name)?,
            None => {
                let Code { module, symbol, is_whole } = self.load(gpu, module, name)?;
                let function = module.function(&symbol)?;
                match is_whole {
                    true => loaded.whole = Some(module),
                    false => loaded.singles.push(module),
                }
                function
            }
        };
        loaded.functions.insert(name.to_owned(), function);
        self.add_time(started.elapsed());
        Ok(function)
    }

    fn load(&self, gpu: &'static Gpu, module: &Embedded, name: &str) -> Result<Code> {
        self.load_by(gpu, &self.route, module, name).or_else(|error| {
            // A driver can refuse what its version says it takes, as when its JIT is not installed.
            let refused =
                matches!(self.route, Route::Embedded(_)) && error.kind() == ErrorKind::Driver;
            if !refused || self.facts.allowed != Allowed::Any {
                return Err(error);
            }
            log::warn!("{error}; trying NVRTC");
            let facts = Facts { build: Err("the driver refused the embedded code"), ..self.facts };
            let route = facts.choose(Nvrtc::search()).map_err(|next| next.during(error))?;
            self.load_by(gpu, &route, module, name)
        })
    }

    fn load_by(
        &self,
        gpu: &'static Gpu,
        route: &Route<Nvrtc>,
        module: &Embedded,
        name: &str,
    ) -> Result<Code> {
        let load = |code: &[u8], symbol: &str, source: KernelSource| {
            let label = format!("{name} of {} ({source})", module.file);
            log::debug!("loading {label}");
            // SAFETY: the code is text, or a compiler's whole output.
            let module = unsafe { Module::load(gpu, code, &label) }?;
            let is_whole = matches!(source, KernelSource::Cubin(_));
            Ok(Code { module, symbol: symbol.to_owned(), is_whole })
        };
        match route {
            Route::Embedded(target) => {
                let ptx = BUILD.ok().and_then(|it| self.facts.ptx_arch(it.toolkit, &[it.ptx]));
                target.or_ptx(ptx, |target| match (target, self.cubin(module, target)) {
                    (Target::Cubin(arch), Some(code)) => {
                        load(&code, name, KernelSource::Cubin(arch))
                    }
                    _ => {
                        let ptx = self.ptx(module)?;
                        load(&ptx.with_one_entry(name), name, KernelSource::Ptx(ptx.arch))
                    }
                })
            }
            Route::Nvrtc(nvrtc, target) => {
                let bounds = resident_threads_flag(gpu.card.threads_per_multiprocessor);
                let flags = &Vec::from_iter(bounds.into_iter().chain([ON_REQUEST.into()]));
                let expressions = &[format!("{name}<0>")];
                let unit = Unit { flags, expressions, ..module.unit() };
                let ptx = self.facts.ptx_arch(nvrtc.version(), nvrtc.architectures());
                target.or_ptx(ptx, |target| {
                    let compiled = nvrtc.compile(&unit, target, &Cache::of_user())?;
                    load(&compiled.code, &compiled.symbols[0], route.source())
                })
            }
        }
    }

    fn cubin(&self, module: &Embedded, target: Target) -> Option<Vec<u8>> {
        let fits =
            |cubin: &Cubin| Target::Cubin(cubin.arch) == target && cubin.runs_on(self.facts.card);
        Some(module.cubin(BUILD.ok()?.cubins.iter().position(fits)?))
    }

    /// That of the newest architecture that serves the card.
    fn ptx(&self, module: &Embedded) -> Result<&'static Ptx> {
        let newest = self.facts.newest_ptx(&Vec::from_iter(module.ptx.iter().map(|it| it.arch)));
        let found = module.ptx.iter().find(|it| Some(it.arch) == newest);
        found.ok_or_else(|| error!(NoKernels, "{} has no PTX for this card", module.file))
    }
}
