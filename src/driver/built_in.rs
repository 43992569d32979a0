//! Loads the built-in modules into a context, each on its first use.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::cache::Cache;
use super::card::Card;
use super::embedded::{BUILD, Embedded, MODULES};
use super::gpu::Gpu;
use super::module::{Function, Module};
use super::nvrtc::Nvrtc;
use super::route::{Allowed, Compiler, Cubin, Facts, KernelSource, Route, Target};
use super::start_up::driver_version;
use crate::error::{Result, error};
use crate::pool::lock;
use crate::{ErrorKind, Version};

pub(super) fn facts(card: Version) -> Result<Facts> {
    let setting = std::env::var_os("WARPLINE_KERNELS").unwrap_or_default();
    let allowed = match setting.to_str() {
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

struct Loaded {
    module: Module,
    functions: HashMap<String, Function>,
}

/// Built-in modules are never unloaded.
pub(super) struct BuiltIn {
    pub facts: Facts,
    route: Route<Nvrtc>,
    loaded: [Mutex<Option<Loaded>>; MODULES],
    time_spent: Mutex<Duration>,
}

impl BuiltIn {
    /// Fails if the card could load no kernels.
    pub fn new(card: &Card) -> Result<Self> {
        let facts = facts(card.capability)?;
        Ok(Self {
            facts,
            route: facts.choose(Nvrtc::search())?,
            loaded: std::array::from_fn(|_| Mutex::new(None)),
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
        let mut entry = lock(&self.loaded[module.index]);
        if let Some(function) = entry.as_ref().and_then(|loaded| loaded.functions.get(name)) {
            return Ok(*function);
        }
        let started = Instant::now();
        let loaded = match &mut *entry {
            Some(loaded) => loaded,
            None => {
                entry.insert(Loaded { module: self.load(gpu, module)?, functions: HashMap::new() })
            }
        };
        let function = loaded.module.function(name)?;
        loaded.functions.insert(name.to_owned(), function);
        self.add_time(started.elapsed());
        Ok(function)
    }

    fn load(&self, gpu: &'static Gpu, module: &Embedded) -> Result<Module> {
        self.load_by(gpu, &self.route, module).or_else(|error| {
            // A driver can refuse what its version says it takes, as when its JIT is not installed.
            let refused =
                matches!(self.route, Route::Embedded(_)) && error.kind() == ErrorKind::Driver;
            if !refused || self.facts.allowed != Allowed::Any {
                return Err(error);
            }
            log::warn!("{error}; trying NVRTC");
            let facts = Facts { build: Err("the driver refused the embedded code"), ..self.facts };
            let route = facts.choose(Nvrtc::search()).map_err(|next| next.during(error))?;
            self.load_by(gpu, &route, module)
        })
    }

    fn load_by(
        &self,
        gpu: &'static Gpu,
        route: &Route<Nvrtc>,
        module: &Embedded,
    ) -> Result<Module> {
        let load = |code: &[u8], source: KernelSource| {
            let name = format!("{} ({source})", module.file);
            log::debug!("loading {name}");
            // SAFETY: the code is a compiler's whole output.
            unsafe { Module::load(gpu, code, &name) }
        };
        match route {
            Route::Embedded(target) => {
                let ptx = BUILD.ok().and_then(|it| self.facts.ptx_arch(it.toolkit, &[it.ptx]));
                target.or_ptx(ptx, |target| {
                    load(self.embedded(module, target), Route::<Nvrtc>::Embedded(target).source())
                })
            }
            Route::Nvrtc(nvrtc, target) => {
                let ptx = self.facts.ptx_arch(nvrtc.version(), nvrtc.architectures());
                target.or_ptx(ptx, |target| {
                    let compiled = nvrtc.compile(&module.unit(), target, &Cache::of_user())?;
                    load(&compiled.code, route.source())
                })
            }
        }
    }

    fn embedded(&self, module: &Embedded, target: Target) -> &'static [u8] {
        let fits =
            |cubin: &Cubin| Target::Cubin(cubin.arch) == target && cubin.runs_on(self.facts.card);
        let index = BUILD.ok().and_then(|build| build.cubins.iter().position(fits));
        index.map_or(module.ptx, |index| module.cubins[index])
    }
}
