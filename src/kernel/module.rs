//! Compiled code on a card.

use std::any::TypeId;
use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::description::Description;
use super::function::Loaded;
use super::{CType, Global, Kernel, Signature, Source, probe, stream_of};
use crate::driver::{self, Compiled, Entry, fatbin};
use crate::error::{Result, during, ensure, error};
use crate::pool::lock;
use crate::{Device, ErrorKind};

/// Code that is loaded on one card, for use with any of its streams: PyCUDA's `SourceModule`.
///
/// The code stays loaded until the module and its kernels and globals are all dropped. That last
/// drop waits for the card. The [module's page](super) has an example.
pub struct Module {
    loaded: Arc<driver::Module>,
    entries: Vec<Entry>,
    /// Absent for PTX and cubins.
    source: Option<Source>,
    /// Templates that were instantiated later, by symbol.
    instances: Mutex<HashMap<String, Arc<driver::Module>>>,
    /// The kernels that were asked for, by signature and name.
    checked: Mutex<HashMap<TypeId, HashMap<String, Arc<Loaded>>>>,
}

impl Module {
    /// Compiles CUDA C for this device's card, or takes it from the disk cache, and loads it.
    ///
    /// # Errors
    /// On the CPU, without NVRTC, or with the compiler's log. Its warnings go to the `log` crate.
    pub fn compile(device: &Device, source: impl Into<Source>) -> Result<Self> {
        let source = source.into();
        during("compile", || {
            let compiler = stream_of(device)?.gpu.compiler()?;
            let module = source.with_unit("", &source.instances, |unit| {
                compiler.load(unit, |code| Self::of_code(device, code, &source.file))
            })?;
            Ok(Self { source: Some(source), ..module })
        })
    }

    /// Loads PTX, a cubin or a fatbin, which needs no NVRTC. These record only the size of each
    /// parameter, so only sizes are checked.
    pub fn load(device: &Device, code: impl AsRef<[u8]>) -> Result<Self> {
        during("load", || Self::of_any_code(device, code.as_ref()))
    }

    /// [`load`](Self::load), from a file.
    pub fn load_file(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        during(&format!("load {name}"), || {
            let code = std::fs::read(&path).map_err(|cause| error!(Io, "{cause}"))?;
            Self::of_any_code(device, &code)
        })
    }

    fn of_code(device: &Device, code: &[u8], name: &str) -> Result<Self> {
        let gpu = stream_of(device)?.gpu;
        let code = code.strip_prefix("\u{feff}".as_bytes()).unwrap_or(code);
        let entries = driver::entries(code)?;
        // SAFETY: `entries` accepts only text and whole cubins.
        let loaded = Arc::new(unsafe { driver::Module::load(gpu, code, name) }?);
        let (instances, checked) = Default::default();
        Ok(Self { loaded, entries, source: None, instances, checked })
    }

    /// Of the best of a fatbin's images that the driver takes.
    fn of_any_code(device: &Device, code: &[u8]) -> Result<Self> {
        if !fatbin::is_fatbin(code) {
            return Self::of_code(device, code, "the code");
        }
        let images = fatbin::images_for(code, stream_of(device)?.gpu.card.capability)?;
        let load = |image: &Vec<u8>| Self::of_code(device, image, "the fatbin");
        images[1..].iter().fold(load(&images[0]), |outcome, image| match outcome {
            Err(error) if error.kind() == ErrorKind::Driver => load(image),
            outcome => outcome,
        })
    }

    /// The kernel `name`, checked against the signature `P` for the count and the types of its
    /// parameters, what they point to, and constness.
    ///
    /// The name is as in C++, such as `add`, `physics::step` or `scale<float, 4>`. The check is
    /// one more compilation, which is cached too. Asking the module again is only a look-up.
    ///
    /// # Errors
    /// [`TypeMismatch`](crate::ErrorKind::TypeMismatch) gives the parameter's position, from 1,
    /// and both types. [`NotFound`](crate::ErrorKind::NotFound) lists the module's kernels.
    pub fn kernel<P: Signature>(&self, name: &str) -> Result<Kernel<P>> {
        let signature = TypeId::of::<P>();
        if let Some(found) = lock(&self.checked).get(&signature).and_then(|it| it.get(name)) {
            return Ok(Kernel::new(found.clone()));
        }
        during(&format!("kernel `{name}`"), || {
            let (module, symbol) = match &self.source {
                Some(source) => self.checked_by_type(source, name, &P::parameters())?,
                None => (self.loaded.clone(), self.checked_by_size(name, &P::parameters())?),
            };
            let found = Arc::new(Loaded::new(module, &symbol, name)?);
            lock(&self.checked).entry(signature).or_default().insert(name.into(), found.clone());
            Ok(Kernel::new(found))
        })
    }

    fn checked_by_type(
        &self,
        source: &Source,
        name: &str,
        parameters: &[Description],
    ) -> Result<(Arc<driver::Module>, String)> {
        let gpu = self.loaded.gpu;
        let Compiled { code, mut symbols } =
            probe::kernel(gpu.compiler()?, source, name, parameters)?;
        let symbol = symbols.swap_remove(0);
        if let Some(entry) = self.entries.iter().find(|entry| entry.symbol == symbol) {
            // A header on disk may have changed since the module was compiled.
            return expect_sizes(entry, parameters).map(|()| (self.loaded.clone(), symbol));
        }
        if let Some(module) = lock(&self.instances).get(&symbol) {
            return Ok((module.clone(), symbol));
        }
        if let Some(variable) = driver::variables_in_use(&code).first() {
            return Err(error!(
                NotFound,
                "compiled now, it would have its own copy of `{}`; name it in Source::instantiate",
                driver::demangled(variable)
            ));
        }
        // SAFETY: the code is a compiler's whole output.
        let load = |code: &[u8]| unsafe { driver::Module::load(gpu, code, &source.file) };
        let module = source.with_unit("", &[name.into()], |unit| gpu.compiler()?.load(unit, load));
        let module = Arc::new(module?);
        lock(&self.instances).insert(symbol.clone(), module.clone());
        Ok((module, symbol))
    }

    fn checked_by_size(&self, name: &str, parameters: &[Description]) -> Result<String> {
        probe::expect_no_whole(parameters)?;
        let unspaced = |text: &str| text.replace(' ', "");
        let is_named = |entry: &&Entry| {
            entry.symbol == name || unspaced(&driver::demangled(&entry.symbol)) == unspaced(name)
        };
        match self.entries.iter().filter(is_named).collect::<Vec<_>>()[..] {
            [entry] => expect_sizes(entry, parameters).map(|()| entry.symbol.clone()),
            _ => Err(probe::unknown_kernel(&self.entries)),
        }
    }

    /// The `__constant__` or `__device__` variable `name`: a `T`, or an array of them.
    ///
    /// # Errors
    /// If there is none, or it has another type. PTX and cubins are checked for size alone.
    pub fn global<T: CType>(&self, name: &str) -> Result<Global<T>> {
        during(&format!("global `{name}`"), || {
            let (symbol, is_const) = match &self.source {
                Some(source) => {
                    probe::variable(self.loaded.gpu.compiler()?, source, name, &T::description())?
                }
                None => (name.to_owned(), false),
            };
            Global::new(self.loaded.clone(), &symbol, name, is_const)
        })
    }

    pub(super) fn loaded(&self) -> &driver::Module {
        &self.loaded
    }
}

fn expect_sizes(entry: &Entry, parameters: &[Description]) -> Result<()> {
    for index in 0..parameters.len().max(entry.parameter_sizes.len()) {
        let (c, rust) = (entry.parameter_sizes.get(index), parameters.get(index));
        ensure!(
            c == rust.map(|rust| &rust.size),
            TypeMismatch,
            "parameter {} is {} in the code, but {} in Rust",
            index + 1,
            c.map_or("missing".into(), |size| format!("{size} bytes")),
            rust.map_or("missing".into(), |rust| format!("`{rust}` of {} bytes", rust.size))
        );
    }
    Ok(())
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels = Vec::from_iter(self.entries.iter().map(|it| driver::demangled(&it.symbol)));
        f.debug_struct("Module").field("kernels", &kernels).finish_non_exhaustive()
    }
}
