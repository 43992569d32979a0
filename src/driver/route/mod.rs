//! The choice between a cubin, PTX and NVRTC, as a pure function of the machine's facts.

#[cfg(test)]
mod tests;

use std::fmt;

use crate::Version;
use crate::error::{Result, ensure, error};

const OLDEST_CARD: Version = Version::new(3, 5);

/// The CUDA version of driver 470.
const OLDEST_DRIVER: Version = Version::new(11, 4);

/// What nvcc embedded.
#[derive(Clone, Copy)]
pub(super) struct Build {
    pub toolkit: Version,
    pub ptx: Version,
    pub cubins: &'static [Version],
}

/// What `WARPLINE_KERNELS` allows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Allowed {
    Any,
    Embedded,
    Nvrtc,
}

#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub card: Version,
    /// The newest CUDA version that the driver supports.
    pub driver: Version,
    /// Or why nothing is embedded.
    pub build: Result<Build, &'static str>,
    pub allowed: Allowed,
}

/// An NVRTC, as far as the choice depends on it.
pub(super) trait Compiler {
    fn version(&self) -> Version;
    fn architectures(&self) -> &[Version];
}

/// A form of code, for an architecture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target {
    Cubin(Version),
    Ptx(Version),
}

#[derive(Debug, PartialEq)]
pub(super) enum Route<C> {
    Embedded(Target),
    Nvrtc(C, Target),
}

/// Where a device's built-in kernels come from; see
/// [`DeviceInfo::kernels`](crate::DeviceInfo::kernels).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum KernelSource {
    /// The CPU back end's own code.
    Native,
    /// Machine code for this architecture, embedded at build time.
    Cubin(Version),
    /// PTX for this architecture, embedded at build time, which the driver compiles and caches.
    Ptx(Version),
    /// The embedded source, compiled by this version of NVRTC and cached on disk.
    Nvrtc(Version),
}

impl fmt::Display for KernelSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native => f.write_str("native code"),
            Self::Cubin(arch) => write!(f, "embedded cubin for sm_{}", arch.arch()),
            Self::Ptx(arch) => write!(f, "embedded PTX for compute_{}", arch.arch()),
            Self::Nvrtc(version) => write!(f, "compiled at run time by NVRTC {version}"),
        }
    }
}

impl<C: Compiler> Route<C> {
    pub fn source(&self) -> KernelSource {
        match self {
            Self::Embedded(Target::Cubin(arch)) => KernelSource::Cubin(*arch),
            Self::Embedded(Target::Ptx(arch)) => KernelSource::Ptx(*arch),
            Self::Nvrtc(compiler, _) => KernelSource::Nvrtc(compiler.version()),
        }
    }
}

impl Facts {
    /// Picks the cheapest route that works. `compilers` is only drawn on if nothing embedded does.
    pub fn choose<C: Compiler>(&self, compilers: impl IntoIterator<Item = C>) -> Result<Route<C>> {
        let Self { card, driver, .. } = *self;
        ensure!(
            card >= OLDEST_CARD,
            Unsupported,
            "compute capability {card} is too old; use the CPU, or a card of {OLDEST_CARD} or newer"
        );
        ensure!(
            driver >= OLDEST_DRIVER,
            NoDriver,
            "the NVIDIA driver is too old (CUDA {driver}); install driver 470 or newer"
        );
        let embedded = match (self.allowed, self.build) {
            (Allowed::Nvrtc, _) => Err("WARPLINE_KERNELS is nvrtc".to_owned()),
            (_, Err(reason)) => Err(reason.to_owned()),
            (_, Ok(build)) => self.target("nvcc", build.toolkit, build.cubins, &[build.ptx]),
        };
        let embedded_reason = match embedded {
            Ok(target) => return Ok(Route::Embedded(target)),
            Err(reason) => reason,
        };
        let nvrtc_reason = match self.allowed {
            Allowed::Embedded => "WARPLINE_KERNELS is embedded".to_owned(),
            _ => match self.first_fitting(compilers) {
                Ok((compiler, target)) => return Ok(Route::Nvrtc(compiler, target)),
                Err(reason) => reason,
            },
        };
        Err(error!(
            NoKernels,
            "no kernels for compute capability {card}: {embedded_reason}, and {nvrtc_reason}; \
             install NVRTC from CUDA {} (WARPLINE_NVRTC can name it), or rebuild with its nvcc",
            self.toolkit_needed()
        ))
    }

    /// Picks the NVRTC for users' own code, to which `WARPLINE_KERNELS` does not apply.
    pub fn choose_compiler<C: Compiler>(
        &self,
        compilers: impl IntoIterator<Item = C>,
    ) -> Result<(C, Target)> {
        self.first_fitting(compilers).map_err(|reason| {
            let needed = self.toolkit_needed();
            error!(
                MissingLibrary,
                "{reason}; install NVRTC from CUDA {needed} (WARPLINE_NVRTC can name it)"
            )
        })
    }

    /// Fails unless the libraries of that major version of the toolkit serve this card and driver.
    pub fn expect_library_of(&self, toolkit: u32) -> Result<()> {
        let needed = self.toolkit_needed();
        ensure!(
            toolkit <= needed.major(),
            MissingLibrary,
            "CUDA {toolkit} is too new for this card or driver; install the library of CUDA {needed}"
        );
        Ok(())
    }

    fn first_fitting<C: Compiler>(
        &self,
        compilers: impl IntoIterator<Item = C>,
    ) -> Result<(C, Target), String> {
        let mut last_reason = "NVRTC was not found".to_owned();
        for compiler in compilers {
            let known = compiler.architectures();
            match self.target("NVRTC", compiler.version(), known, known) {
                Ok(target) => return Ok((compiler, target)),
                Err(reason) => last_reason = reason,
            }
        }
        Err(last_reason)
    }

    /// The best of a toolkit's cubins and PTX for this card and driver, or why none will load.
    fn target(
        &self,
        tool: &str,
        toolkit: Version,
        cubins: &[Version],
        ptx: &[Version],
    ) -> Result<Target, String> {
        let Self { card, driver, .. } = *self;
        let newest = |archs: &[Version]| archs.iter().copied().filter(|&arch| arch <= card).max();
        // A cubin needs the card's major version and only the toolkit's major version of driver.
        if let Some(arch) = newest(cubins)
            && arch.major() == card.major()
            && toolkit.major() <= driver.major()
        {
            return Ok(Target::Cubin(arch));
        }
        match newest(ptx) {
            Some(arch) if toolkit <= driver => Ok(Target::Ptx(arch)),
            Some(_) => Err(format!("{tool} {toolkit} is newer than the driver (CUDA {driver})")),
            None => Err(format!("{tool} {toolkit} does not target this card")),
        }
    }

    /// The newest toolkit that both the card and the driver can use.
    fn toolkit_needed(&self) -> Version {
        match self.card.arch() {
            ..50 => Version::new(11, 8),
            50..75 => Version::new(12, 9).min(self.driver),
            _ => self.driver,
        }
    }
}
