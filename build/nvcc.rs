//! Finds nvcc, and runs it on the modules that have changed.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use crate::sources::{self, Module};
use crate::{Result, jobs, tracked_variable, warn};

/// The oldest architecture that the kernels are written for. Its cubin also serves a K80, whose
/// last driver refuses the PTX of its last toolkit.
const KEPLER: u32 = 35;

/// What nvcc made of every module.
pub struct Build {
    pub toolkit: (u32, u32),
    pub ptx_arch: u32,
    /// For each module, rising from `ptx_arch`.
    pub ptx_archs_of: Vec<Vec<u32>>,
    pub cubin_archs: Vec<Arch>,
}

/// As nvcc writes it: 75 is compute capability 7.5.
#[derive(Clone, Copy, PartialEq)]
pub struct Arch {
    pub number: u32,
    /// Empty, `a` for the features of this architecture alone, or `f` for those of its family.
    pub suffix: &'static str,
}

impl Arch {
    /// Reads `sm_86`, `compute_86`, `86`, `8.6` or `90a`.
    fn parse(word: &str) -> Option<Self> {
        let word = word.rsplit('_').next()?.replace('.', "");
        ["a", "f", ""].into_iter().find_map(|suffix| {
            Some(Self { number: word.strip_suffix(suffix)?.parse().ok()?, suffix })
        })
    }

    /// See `KERNEL_BOUNDS` in cuda/common.cuh. The others keep 2,048 threads resident.
    fn resident_threads_flag(self) -> Option<&'static str> {
        match self.number {
            75 => Some("-DRESIDENT_THREADS=1024"),
            86..=89 | 101 | 110.. => Some("-DRESIDENT_THREADS=1536"),
            _ => None,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number, self.suffix)
    }
}

pub struct Nvcc {
    pub path: PathBuf,
    /// Whether `WARPLINE_NVCC` names it.
    pub is_chosen: bool,
    host_compiler: Option<OsString>,
    environment: Vec<(OsString, OsString)>,
}

impl Nvcc {
    pub fn find() -> Option<Self> {
        let chosen = tracked_variable("WARPLINE_NVCC").map(PathBuf::from);
        let is_chosen = chosen.is_some();
        let path = chosen.or_else(installed)?;
        if path.is_file() {
            println!("cargo::rerun-if-changed={}", path.display());
        }
        let mut environment = Vec::new();
        for name in ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"] {
            environment.extend(tracked_variable(name).map(|flags| (name.into(), flags)));
        }
        // nvcc reads this variable itself only in recent releases.
        let mut host_compiler = tracked_variable("NVCC_CCBIN");
        // Only a developer's prompt has cl.exe on its path, and the variables that it needs.
        if host_compiler.is_none()
            && env::var("HOST").is_ok_and(|host| host.contains("windows"))
            && let Some(cl) = find_msvc_tools::find_tool(env::consts::ARCH, "cl.exe")
        {
            host_compiler = Some(cl.path().into());
            environment.extend(cl.env().into_iter().cloned());
        }
        Some(Self { path, is_chosen, host_compiler, environment })
    }

    pub fn compile_all(
        &self,
        modules: &[Module],
        out_dir: &Path,
        jobserver: Option<jobserver::Client>,
    ) -> Result<Build> {
        let (banner, listing) = (self.ask("--version")?, self.ask("--list-gpu-arch")?);
        let known = listing.split_whitespace().filter_map(Arch::parse).map(|arch| arch.number);
        let known = Vec::from_iter(known.filter(|&number| number >= KEPLER));
        let ptx_arch = *known.iter().min().ok_or("it lists no architecture")?;
        let ptx_archs = |module: &Module| {
            let mut archs = module.architectures()?;
            archs.retain(|arch| *arch > ptx_arch && known.contains(arch));
            Ok([ptx_arch].into_iter().chain(archs).collect())
        };
        let build = Build {
            toolkit: release_in(&banner).ok_or("--version names no release")?,
            ptx_arch,
            ptx_archs_of: modules.iter().map(ptx_archs).collect::<Result<_>>()?,
            cubin_archs: self.cubin_archs(&known)?,
        };
        let work = Vec::from_iter(modules.iter().zip(&build.ptx_archs_of));
        jobs::for_each(jobserver, &work, |&(module, ptx_archs)| {
            let (name, inputs) = (&module.name, (&banner, module.texts()?));
            let ptx = |arch: u32| out_dir.join(format!("{name}.compute_{arch}.ptx"));
            for &arch in ptx_archs {
                let target = format!("compute_{arch}");
                self.translate(&["-ptx", "-arch", &target], &module.path(), &ptx(arch), &inputs)?;
            }
            build.cubin_archs.iter().try_for_each(|arch| {
                let newest = ptx_archs.iter().copied().rfind(|&it| it <= arch.number);
                let cubin = out_dir.join(format!("{name}.{arch}.cubin"));
                let (target, bounds) = (arch.to_string(), arch.resident_threads_flag());
                let options =
                    Vec::from_iter(["-cubin", "-arch", &target].into_iter().chain(bounds));
                // The PTX serves every card, so its launch bounds are those of the roomiest.
                let from =
                    bounds.map_or_else(|| ptx(newest.unwrap_or(ptx_arch)), |_| module.path());
                self.translate(&options, &from, &cubin, &inputs)
            })
        })?;
        Ok(build)
    }

    fn cubin_archs(&self, known: &[u32]) -> Result<Vec<Arch>> {
        let kepler = Arch { number: KEPLER, suffix: "" };
        let mut archs = Vec::from_iter(known.contains(&KEPLER).then_some(kepler));
        let wanted = tracked_variable("WARPLINE_CUDA_ARCHS").unwrap_or_default();
        for word in wanted.to_string_lossy().replace([',', ';'], " ").split_whitespace() {
            match Arch::parse(word).filter(|arch| known.contains(&arch.number)) {
                Some(arch) if archs.contains(&arch) => {}
                // Only the help lists the suffixes.
                Some(arch)
                    if arch.suffix.is_empty()
                        || self.ask("--help")?.contains(&arch.to_string()) =>
                {
                    archs.push(arch)
                }
                _ => warn(&format!("WARPLINE_CUDA_ARCHS: nvcc has no {word}; it has {known:?}")),
            }
        }
        Ok(archs)
    }

    /// Does nothing if the same command has made `output` from the same `inputs`.
    fn translate(
        &self,
        options: &[&str],
        from: &Path,
        output: &Path,
        inputs: &impl Hash,
    ) -> Result<()> {
        let mut command = Command::new(&self.path);
        command.envs(self.environment.iter().cloned());
        command.args(["-std=c++17", "-Wno-deprecated-gpu-targets", "-I", sources::ROOT]);
        if let Some(compiler) = &self.host_compiler {
            command.arg("-ccbin").arg(compiler);
        }
        command.args(options).args([from, "-o".as_ref(), output]);

        let mut hasher = DefaultHasher::new();
        (format!("{command:?}"), &self.environment, inputs).hash(&mut hasher);
        let (digest, stamp) = (hasher.finish().to_le_bytes(), output.with_added_extension("stamp"));
        if output.is_file() && fs::read(&stamp).is_ok_and(|stamped| stamped == digest) {
            return Ok(());
        }
        // A run that is cut short leaves an output that no stamp may vouch for.
        fs::write(&stamp, [])?;
        run(&mut command)?;
        Ok(fs::write(stamp, digest)?)
    }

    fn ask(&self, option: &str) -> Result<String> {
        run(Command::new(&self.path).arg(option))
    }
}

/// A change of `PATH` alone rebuilds nothing, as editors and shells would undo each other's builds.
fn installed() -> Option<PathBuf> {
    let homes = ["CUDA_HOME", "CUDA_PATH"].map(tracked_variable);
    let homes = homes.iter().flatten().map(|home| Path::new(home).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    homes
        .chain(env::split_paths(&path))
        .chain(["/usr/local/cuda/bin".into()])
        .map(|folder| folder.join(format!("nvcc{}", env::consts::EXE_SUFFIX)))
        .find(|nvcc| nvcc.is_file())
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    let complaints = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(format!("{complaints}{printed}").into());
    }
    warn(&complaints);
    Ok(printed)
}

fn release_in(banner: &str) -> Option<(u32, u32)> {
    let (major, minor) = banner.split("release ").nth(1)?.split(',').next()?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
