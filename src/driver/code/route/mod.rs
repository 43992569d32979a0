//! The choice between a cubin, PTX and NVRTC, as a pure function of the machine's facts.

#[cfg(test)]
mod tests;

use std::fmt;

use crate::driver::card::emulator;
use crate::driver::library::{Machine, Package};
use crate::error::{Result, ensure, error};
use crate::{ErrorKind, Version};

const OLDEST_CARD: Version = Version::new(3, 5);

/// The CUDA version of driver 470.
const OLDEST_DRIVER: Version = Version::new(11, 4);

/// Jetson and DRIVE chips. They run no other architecture's cubins, and no other card runs theirs.
const TEGRA: [u32; 6] = [53, 62, 72, 87, 101, 110];

/// What machine code was compiled for.
#[derive(Clone, Copy)]
pub(super) struct Cubin {
    pub arch: Version,
    /// As `sm_90a` is: it may use instructions that later cards lack.
    pub is_specific: bool,
}

impl Cubin {
    pub fn runs_on(self, card: Version) -> bool {
        let is_portable = !self.is_specific && !is_tegra(self.arch) && !is_tegra(card);
        self.arch == card || is_portable && self.arch.major() == card.major() && self.arch < card
    }
}

fn is_tegra(arch: Version) -> bool {
    TEGRA.contains(&arch.arch())
}

/// What nvcc embedded.
#[derive(Clone, Copy)]
pub(super) struct Build {
    pub toolkit: Version,
    pub ptx: Version,
    pub cubins: &'static [Cubin],
}

/// What `WARPLINE_KERNELS` allows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Allowed {
    Any,
    Embedded,
    Nvrtc,
    /// The emulator needs the source's lines, whatever the variable says.
    Emulated,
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
    /// Says that there is none, and where it was looked for.
    fn absence() -> String;
}

/// A form of code, for an architecture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target {
    Cubin(Version),
    Ptx(Version),
}

impl Target {
    /// Runs `load` on this target, and then on `ptx` if this is a cubin that the driver refuses.
    /// The emulator is given PTX the first time.
    pub fn or_ptx<T>(self, ptx: Option<Version>, load: impl Fn(Self) -> Result<T>) -> Result<T> {
        load(self).or_else(|error| match (self, ptx) {
            (Self::Cubin(_), Some(arch))
                if error.kind() == ErrorKind::Driver && emulator().is_none() =>
            {
                log::warn!("{error}; trying PTX");
                load(Self::Ptx(arch)).map_err(|next| next.during(error))
            }
            _ => Err(error),
        })
    }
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
    /// Kernels that gain from a newer card's instructions have PTX for that too.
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
    pub fn machine(&self) -> Machine {
        Machine { card: self.card, driver: self.driver }
    }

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
            (Allowed::Emulated, _) => Err("the emulator compiles them as it runs".to_owned()),
            (_, Err(reason)) => Err(reason.to_owned()),
            (_, Ok(build)) => {
                self.target("nvcc", build.toolkit, build.cubins.iter().copied(), &[build.ptx])
            }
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
        let needed = self.machine().toolkit_needed();
        let by_nvrtc = Package::NVRTC.advice(needed);
        // Cargo does not notice a newly installed nvcc, but it does notice the variable.
        let by_nvcc = format!("rebuild with WARPLINE_NVCC set to the nvcc of CUDA {needed}");
        let cure = match self.allowed {
            Allowed::Any => format!("{by_nvrtc}, or {by_nvcc}"),
            Allowed::Embedded => by_nvcc,
            Allowed::Nvrtc | Allowed::Emulated => by_nvrtc,
        };
        Err(error!(
            NoKernels,
            "no kernels for compute capability {card}: {embedded_reason}, and {nvrtc_reason}; {cure}"
        ))
    }

    /// Picks the NVRTC for users' own code, to which `WARPLINE_KERNELS` does not apply.
    pub fn choose_compiler<C: Compiler>(
        &self,
        compilers: impl IntoIterator<Item = C>,
    ) -> Result<(C, Target)> {
        self.first_fitting(compilers).map_err(|reason| {
            let advice = Package::NVRTC.advice(self.machine().toolkit_needed());
            error!(MissingLibrary, "{reason}; {advice}, or set WARPLINE_NVRTC to its file")
        })
    }

    /// The best architecture for a toolkit's PTX, if the driver can read that.
    pub fn ptx_arch(&self, toolkit: Version, archs: &[Version]) -> Option<Version> {
        self.newest_ptx(archs).filter(|_| toolkit <= self.driver)
    }

    pub fn newest_ptx(&self, archs: &[Version]) -> Option<Version> {
        let serves = |&arch: &Version| arch == self.card || arch < self.card && !is_tegra(arch);
        archs.iter().copied().filter(serves).max()
    }

    fn first_fitting<C: Compiler>(
        &self,
        compilers: impl IntoIterator<Item = C>,
    ) -> Result<(C, Target), String> {
        let mut last_reason = None;
        for compiler in compilers {
            let known = compiler.architectures();
            let cubins = known.iter().map(|&arch| Cubin { arch, is_specific: false });
            match self.target("NVRTC", compiler.version(), cubins, known) {
                Ok(target) => return Ok((compiler, target)),
                Err(reason) => last_reason = Some(reason),
            }
        }
        Err(last_reason.unwrap_or_else(C::absence))
    }

    /// The best of a toolkit's cubins and PTX for this card and driver, or why none will load.
    fn target(
        &self,
        tool: &str,
        toolkit: Version,
        cubins: impl Iterator<Item = Cubin>,
        ptx: &[Version],
    ) -> Result<Target, String> {
        let Self { card, driver, .. } = *self;
        // A cubin needs only the toolkit's major version of driver.
        if let Some(arch) = cubins.filter(|cubin| cubin.runs_on(card)).map(|it| it.arch).max()
            && toolkit.major() <= driver.major()
        {
            return Ok(Target::Cubin(arch));
        }
        self.ptx_arch(toolkit, ptx).map(Target::Ptx).ok_or_else(|| match self.newest_ptx(ptx) {
            Some(_) => format!("{tool} {toolkit} is newer than the driver (CUDA {driver})"),
            None => format!("{tool} {toolkit} does not target this card"),
        })
    }
}
