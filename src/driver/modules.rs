//! Loads the built-in modules into a context, each on its first use.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use cudarc::driver::sys;

use super::cache::Cache;
use super::card::Card;
use super::embedded::{BUILD, COUNT, Embedded};
use super::gpu::Handle;
use super::nvrtc::Nvrtc;
use super::probe::{check, driver_version};
use super::route::{Allowed, Facts, KernelSource, Route, Target};
use crate::error::{Result, error};
use crate::pool::lock;
use crate::{ErrorKind, Version};

fn facts(card: Version) -> Result<Facts> {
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

/// A loaded kernel. Built-in modules are never unloaded.
pub(super) type Function = Handle<sys::CUfunc_st>;

struct Loaded {
    module: Handle<sys::CUmod_st>,
    functions: HashMap<String, Function>,
}

pub(super) struct Modules {
    facts: Facts,
    route: Route<Nvrtc>,
    shared_memory_on_request: usize,
    loaded: [Mutex<Option<Loaded>>; COUNT],
    time_spent: Mutex<Duration>,
}

impl Modules {
    /// Fails if the card could load no kernels.
    pub fn new(card: &Card) -> Result<Self> {
        let facts = facts(card.capability)?;
        Ok(Self {
            facts,
            route: facts.choose(Nvrtc::search())?,
            shared_memory_on_request: card.shared_memory_on_request,
            loaded: std::array::from_fn(|_| Mutex::new(None)),
            time_spent: Mutex::default(),
        })
    }

    pub fn time_spent(&self) -> Duration {
        *lock(&self.time_spent)
    }

    /// The context must be current.
    pub fn function(&self, module: &Embedded, name: &str) -> Result<Function> {
        let mut entry = lock(&self.loaded[module.index]);
        if let Some(function) = entry.as_ref().and_then(|loaded| loaded.functions.get(name)) {
            return Ok(*function);
        }
        let started = Instant::now();
        let loaded = match &mut *entry {
            Some(loaded) => loaded,
            None => entry.insert(Loaded { module: self.load(module)?, functions: HashMap::new() }),
        };
        let function = self.find_function(loaded.module, name)?;
        loaded.functions.insert(name.to_owned(), function);
        *lock(&self.time_spent) += started.elapsed();
        Ok(function)
    }

    fn load(&self, module: &Embedded) -> Result<Handle<sys::CUmod_st>> {
        load_by(&self.route, module).or_else(|error| {
            // A driver can refuse what its version says it takes, as when its JIT is not installed.
            let refused =
                matches!(self.route, Route::Embedded(_)) && error.kind() == ErrorKind::Driver;
            if !refused || self.facts.allowed != Allowed::Any {
                return Err(error);
            }
            log::warn!("{error}; trying NVRTC");
            let facts = Facts { build: Err("the driver refused the embedded code"), ..self.facts };
            let route = facts.choose(Nvrtc::search()).map_err(|next| next.during(error))?;
            load_by(&route, module)
        })
    }

    fn find_function(&self, module: Handle<sys::CUmod_st>, name: &str) -> Result<Function> {
        use sys::CUfunction_attribute::*;
        let action = format!("load the kernel {name}");
        let name = CString::new(name).unwrap_or_default();
        let (mut function, mut fixed) = (ptr::null_mut(), 0);
        // SAFETY: the module is loaded, the name is a C string and the pointers are to locals.
        unsafe {
            check(sys::cuModuleGetFunction(&mut function, module.0, name.as_ptr()), &action)?;
            check(
                sys::cuFuncGetAttribute(&mut fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
                &action,
            )?;
            // Opting in costs nothing until a launch asks for the memory. Older cards cannot.
            if self.facts.card.major() >= 7 {
                let room = (self.shared_memory_on_request as i32 - fixed).max(0);
                let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                check(sys::cuFuncSetAttribute(function, attribute, room), &action)?;
            }
        }
        Ok(Handle(function))
    }
}

fn load_by(route: &Route<Nvrtc>, module: &Embedded) -> Result<Handle<sys::CUmod_st>> {
    let compiled;
    let code = match route {
        Route::Embedded(Target::Ptx(_)) => module.ptx,
        Route::Embedded(Target::Cubin(wanted)) => {
            let mut cubins = BUILD.iter().flat_map(|build| build.cubins).zip(module.cubins);
            cubins.find(|(arch, _)| *arch == wanted).map_or(module.ptx, |(_, cubin)| cubin)
        }
        Route::Nvrtc(nvrtc, target) => {
            compiled = nvrtc.compile(&module.source(), *target, &Cache::of_user())?;
            &compiled
        }
    };
    log::debug!("loading {}: {}", module.file, route.source());
    // A cubin must be aligned, and PTX must end in a NUL.
    let mut image = vec![0_u64; code.len() / 8 + 1];
    bytemuck::cast_slice_mut(&mut image)[..code.len()].copy_from_slice(code);
    let mut handle = ptr::null_mut();
    // SAFETY: the image is a whole cubin or terminated PTX, and the pointer is to a local.
    let status = unsafe { sys::cuModuleLoadData(&mut handle, image.as_ptr().cast()) };
    check(status, &format!("load {} ({})", module.file, route.source()))?;
    Ok(Handle(handle))
}
