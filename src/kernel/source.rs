//! CUDA C, and how it is to be compiled.

use std::fmt::{Display, Write};
use std::path::{Path, PathBuf};

use super::description::Description;
use super::supplements::{Supplements, explained};
use super::{CType, Signature, prelude, probe};
use crate::ErrorKind;
use crate::driver::{Unit, UserCompiler, decoded};
use crate::error::{Result, during, error};

const PRELUDE: &str = "warpline-prelude.h";

/// CUDA C++17, with its headers, defines and flags. A `&str` or a `String` converts into one.
///
/// It may use what nvcc gives a kernel: names such as `uint` and `M_PI`, the common standard
/// headers, and the toolkit's own, such as `<cuda_fp16.h>`, if they are installed. The complex
/// headers of PyCUDA, CuPy and Thrust are supplied.
///
/// ```no_run
/// use warpline::kernel::{Out, Source};
///
/// let source = Source::from_file("kernels/blur.cu")?.define("RADIUS", 3).flag("--use_fast_math");
/// source.check::<(Out<f32>, i32)>("blur")?; // needs no GPU
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) file: String,
    pub(super) text: String,
    /// Headers of ours, which are read before anything of the user's.
    pub(super) library: &'static str,
    pub(super) declared: Vec<Description>,
    pub(super) instances: Vec<String>,
    headers: Vec<(String, String)>,
    defines: Vec<(String, String)>,
    include_paths: Vec<PathBuf>,
    flags: Vec<String>,
}

impl Source {
    /// Messages call it `kernel.cu`, unless it is [`named`](Self::named).
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            file: "kernel.cu".into(),
            text: without_byte_order_mark(text.into()),
            library: "",
            declared: Vec::new(),
            instances: Vec::new(),
            headers: Vec::new(),
            defines: Vec::new(),
            include_paths: Vec::new(),
            flags: Vec::new(),
        }
    }

    /// Reads a file in UTF-8, or in UTF-16 with a byte-order mark. Comments may be in any encoding
    /// that extends ASCII. Its quoted includes are looked for beside it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |cause| error!(Io, "cannot read {}: {cause}", path.display());
        let bytes = std::fs::read(path).map_err(unreadable)?;
        let file = std::path::absolute(path).map_err(unreadable)?;
        Ok(Self::new(decoded(&bytes)).named(file.to_string_lossy()))
    }

    /// The file name that compile errors show.
    #[must_use]
    pub fn named(self, file: impl Into<String>) -> Self {
        Self { file: file.into(), ..self }
    }

    /// Adds a folder to look for headers in.
    #[must_use]
    pub fn include_path(mut self, folder: impl AsRef<Path>) -> Self {
        let folder = folder.as_ref();
        self.include_paths.push(std::path::absolute(folder).unwrap_or_else(|_| folder.into()));
        self
    }

    /// Supplies the header that `#include` knows as `name`, in place of any other.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        let name = name.into();
        self.headers.retain(|header| header.0 != name);
        self.headers.push((name, without_byte_order_mark(text.into())));
        self
    }

    /// Defines a macro, in place of any earlier one of that name.
    #[must_use]
    pub fn define(mut self, name: impl Into<String>, value: impl Display) -> Self {
        let name = name.into();
        self.defines.retain(|define| define.0 != name);
        self.defines.push((name, value.to_string()));
        self
    }

    /// Adds one of NVRTC's options, such as `--use_fast_math`. The architecture is the card's,
    /// unless a flag such as `-arch=sm_90a` names another.
    #[must_use]
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Declares a struct of [`c_struct!`](crate::c_struct), and those in it, before the text.
    #[must_use]
    pub fn declare<T: CType>(mut self) -> Self {
        self.declared.push(T::description());
        self
    }

    /// Compiles an instance of a template kernel, such as `scale<float>`, with the module.
    ///
    /// Only a source whose kernels use `__device__` or `__constant__` variables needs this.
    /// Otherwise [`Module::kernel`](super::Module::kernel) compiles an instance when it is asked.
    #[must_use]
    pub fn instantiate(mut self, kernel: impl Into<String>) -> Self {
        self.instances.push(kernel.into());
        self
    }

    /// Compiles it and checks a kernel's signature, as [`Module::kernel`](super::Module::kernel)
    /// does. This needs NVRTC but no GPU, so it suits a test.
    pub fn check<P: Signature>(&self, kernel: &str) -> Result<()> {
        during(&format!("kernel `{kernel}`"), || {
            let compiler = UserCompiler::without_card(<[_]>::last)?;
            probe::kernel(&compiler, self, kernel, &P::parameters()).map(drop)
        })
    }

    /// Gives `compile` the whole of it, with `ours` added to what precedes the user's code. It does
    /// so again for as long as the errors show something that can be supplied.
    pub(super) fn with_unit<R>(
        &self,
        ours: &str,
        expressions: &[String],
        compile: impl Fn(&Unit<'_>) -> Result<R>,
    ) -> Result<R> {
        let structs = Description::structs_in(&self.declared);
        let names = Vec::from_iter(structs.iter().filter_map(|it| it.struct_name()));
        let mut supplements = Supplements::default();
        let mut outcome = self.supplemented(&supplements, ours, expressions, &compile);
        while let Some(log) = outcome.as_ref().err().filter(|it| it.kind() == ErrorKind::Compile) {
            if !supplements.extend_for(&log.to_string(), &names) {
                return outcome.map_err(explained);
            }
            outcome = match self.supplemented(&supplements, ours, expressions, &compile) {
                // With no temporary folder for the headers, the errors so far are still the news.
                Err(error) if error.kind() == ErrorKind::Io => {
                    return Err(error!(Compile, "{log}\n{error}"));
                }
                next => next,
            };
        }
        outcome
    }

    fn supplemented<R>(
        &self,
        supplements: &Supplements,
        ours: &str,
        expressions: &[String],
        compile: impl Fn(&Unit<'_>) -> Result<R>,
    ) -> Result<R> {
        let Supplements { definitions, own_structs, has_system_headers, replaces_thrust } =
            supplements;
        let complex = if *has_system_headers { prelude::COMPLEX } else { "" };
        let library = prelude::in_namespace(&[prelude::TYPES, self.library, complex].concat());
        let mut first = [prelude::REPAIRS, &library, ours].concat();
        // A `using` in a header sees only the overloads that come before it.
        let (includes, others): (Vec<&str>, Vec<_>) =
            definitions.iter().partition(|it| it.starts_with("#include"));
        first.extend(others.into_iter().chain(includes).flat_map(|it| [it, "\n"]));
        for declared in Description::structs_in(&self.declared) {
            if !own_structs.iter().any(|own| Some(&own[..]) == declared.struct_name()) {
                // Writing to a string cannot fail.
                let _ = declared.declare(&mut first);
            }
        }
        // A macro that a flag defined would be in force in our headers too.
        let (macros, flags): (Vec<_>, Vec<_>) =
            self.flags.iter().partition(|it| defined_by(it).is_some());
        let macros = macros.into_iter().filter_map(|flag| defined_by(flag));
        for (name, value) in
            macros.chain(self.defines.iter().map(|(name, value)| (&name[..], &value[..])))
        {
            let value = value.lines().collect::<Vec<_>>().join(" \\\n");
            let _ = writeln!(first, "#define {name} {value}\n");
        }
        let own = self.headers.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let is_free = |name: &str| self.headers.iter().all(|header| header.0 != name);
        let standard = prelude::STANDARD.iter().copied().filter(|header| is_free(header.0));
        let thrust = if *replaces_thrust { prelude::THRUST } else { &[] };
        let (standard, system_headers) = match has_system_headers {
            // Of two with one name, the later is used.
            true => (Vec::new(), [prelude::STANDARD, prelude::SYSTEM, thrust].concat()),
            false => (standard.collect(), Vec::new()),
        };
        compile(&Unit {
            file: &self.file,
            text: &self.text,
            headers: &own.chain(standard).chain([(PRELUDE, first.as_str())]).collect::<Vec<_>>(),
            system_headers: &system_headers,
            prelude: Some(PRELUDE),
            include_paths: &self.include_paths,
            flags: &Vec::from_iter(flags.into_iter().cloned()),
            expressions,
        })
    }
}

impl From<&str> for Source {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&Source> for Source {
    fn from(source: &Source) -> Self {
        source.clone()
    }
}

/// The name and the value of the macro that a flag defines, unless that is one of the compiler's.
fn defined_by(flag: &str) -> Option<(&str, &str)> {
    let definition =
        flag.strip_prefix("-D").or_else(|| flag.strip_prefix("--define-macro="))?.trim();
    let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
    (name.starts_with(char::is_alphabetic) && name != "NDEBUG").then_some((name, value))
}

fn without_byte_order_mark(text: String) -> String {
    text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text)
}
