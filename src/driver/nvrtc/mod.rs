//! NVRTC, the run-time compiler. It needs no driver and no card.

mod encoding;
mod includes;
mod options;
mod program;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub(crate) use self::encoding::decoded;
use self::options::Options;
use self::program::Program;
use super::cache::{Cache, Key};
use super::library::{LibraryInfo, NVRTC, Opened};
use super::route::{Compiler, Target};
use crate::Version;
use crate::error::{Result, ensure};

type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32) -> u32;
type GetNumbers = unsafe extern "C" fn(*mut u32) -> u32;

/// CUDA C, with everything that decides what becomes of it.
#[derive(Default)]
pub(crate) struct Unit<'a> {
    pub file: &'a str,
    pub text: &'a str,
    /// The name and the text of each.
    pub headers: &'a [(&'a str, &'a str)],
    /// The one of `headers` that is read before the text.
    pub prelude: Option<&'a str>,
    pub include_paths: &'a [PathBuf],
    pub flags: &'a [String],
    /// Kernels, or addresses of variables, to instantiate and to find the symbols of.
    pub expressions: &'a [String],
}

pub(crate) struct Compiled {
    /// A cubin or PTX.
    pub code: Vec<u8>,
    /// One for each of the unit's expressions.
    pub symbols: Vec<String>,
}

impl Compiled {
    /// In the cache, each symbol and a NUL come before the code.
    fn from_entry(entry: &[u8], symbols: usize) -> Self {
        let mut parts = entry.splitn(symbols + 1, |&byte| byte == 0);
        let symbols = parts.by_ref().take(symbols).map(|it| String::from_utf8_lossy(it).into());
        Self { symbols: symbols.collect(), code: parts.next().unwrap_or_default().to_vec() }
    }
}

pub(super) struct Nvrtc {
    opened: Opened,
    version: Version,
    architectures: Vec<Version>,
}

impl Compiler for Nvrtc {
    fn version(&self) -> Version {
        self.version
    }

    fn architectures(&self) -> &[Version] {
        &self.architectures
    }

    fn absence() -> String {
        NVRTC.absence()
    }
}

pub(crate) fn find_nvrtc() -> Result<LibraryInfo> {
    let Nvrtc { opened, version, .. } = Nvrtc::first()?;
    Ok(LibraryInfo { path: opened.path, version })
}

impl Nvrtc {
    /// Every NVRTC of version 11.2 or newer, loaded one at a time.
    pub fn search() -> impl Iterator<Item = Self> {
        NVRTC.search().filter_map(|opened| Self::identify(opened).ok())
    }

    pub fn first() -> Result<Self> {
        Self::search().next().ok_or_else(|| NVRTC.missing())
    }

    fn identify(opened: Opened) -> Result<Self> {
        let mut nvrtc = Self { opened, version: Version::new(0, 0), architectures: Vec::new() };
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the types are nvrtc.h's, and the list has the length that NVRTC gave.
        let numbers = unsafe {
            check(nvrtc.symbol::<GetVersion>("nvrtcVersion")?(&mut major, &mut minor))?;
            check(nvrtc.symbol::<GetNumbers>("nvrtcGetNumSupportedArchs")?(&mut count))?;
            let mut numbers = vec![0; count as usize];
            check(nvrtc.symbol::<GetNumbers>("nvrtcGetSupportedArchs")?(numbers.as_mut_ptr()))?;
            numbers
        };
        nvrtc.version = Version::new(major, minor);
        nvrtc.architectures = numbers.into_iter().map(Version::from_arch).collect();
        Ok(nvrtc)
    }

    /// # Safety
    /// `F` is the type of the function `name`.
    unsafe fn symbol<F>(&self, name: &str) -> Result<libloading::Symbol<'_, F>> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.opened.symbol(name) }
    }

    /// A cubin or PTX, from the cache if it is there.
    pub fn compile(&self, unit: &Unit<'_>, target: Target, cache: &Cache) -> Result<Compiled> {
        let Options { list: options, product } = Options::new(unit, target)?;
        let version = self.version.to_string();
        let lists = format!("{:?}", (&options, unit.expressions, unit.headers.len()));
        let key = || {
            let files = includes::on_disk(unit)?.files;
            let on_disk =
                files.iter().flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes]);
            let in_memory = unit.headers.iter().flat_map(|&(name, text)| [name, text]);
            let texts = [&version, &lists, unit.file, unit.text].into_iter().chain(in_memory);
            Some(Key::of(texts.map(str::as_bytes).chain(on_disk)))
        };
        let entry = cache.get_or_make(key, || {
            log::info!("compiling {} with NVRTC {version} for {target:?}", unit.file);
            let stand_ins = includes::on_disk(unit).map(|found| found.stand_ins(unit));
            let stand_ins = stand_ins.iter().flatten().map(|(name, text)| (&name[..], &text[..]));
            let headers = &Vec::from_iter(unit.headers.iter().copied().chain(stand_ins));
            let program = Program::new(self, &Unit { headers, ..*unit })?;
            let (outcome, log) = (program.compile(&options), program.read("ProgramLog")?);
            let log = String::from_utf8_lossy(&log);
            let log = log.trim_end_matches(['\0', '\n']);
            ensure!(
                outcome.is_ok(),
                Compile,
                "NVRTC {version} cannot compile {}:\n{log}",
                unit.file
            );
            if !log.is_empty() {
                log::warn!("{log}");
            }
            let mut entry = Vec::new();
            for expression in unit.expressions {
                entry.extend(program.symbol_of(expression)?.as_bytes_with_nul());
            }
            entry.extend(program.read(product)?);
            Ok(entry)
        })?;
        Ok(Compiled::from_entry(&entry, unit.expressions.len()))
    }
}

fn check(status: u32) -> Result<()> {
    ensure!(status == 0, Compile, "NVRTC failed with status {status}");
    Ok(())
}
