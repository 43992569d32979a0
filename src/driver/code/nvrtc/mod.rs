//! NVRTC, the run-time compiler. It needs no driver and no card.

mod encoding;
mod includes;
mod options;
mod program;
#[cfg(test)]
mod tests;
mod toolkit;

use std::path::PathBuf;

pub(crate) use self::encoding::decoded;
use self::options::Options;
use self::program::Program;
use super::cache::{Cache, Key};
use super::route::{Compiler, Target};
use crate::Version;
use crate::driver::card::emulator;
use crate::driver::library::{LibraryInfo, NVRTC, Opened};
use crate::error::{Error, Result, ensure, error};

/// `NVRTC_ERROR_COMPILATION`.
const WRONG_SOURCE: u32 = 6;

/// Starts an entry of the cache that holds a log in place of code. No symbol or code starts so.
const FAILURE: &[u8] = b"\xfffailed\n";

type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32) -> u32;
type GetNumbers = unsafe extern "C" fn(*mut u32) -> u32;

/// CUDA C, with everything that decides what becomes of it.
#[derive(Default)]
pub(crate) struct Unit<'a> {
    pub file: &'a str,
    pub text: &'a str,
    /// The name and the text of each.
    pub headers: &'a [(&'a str, &'a str)],
    /// If there are any, these and then the toolkit's are searched after every include path.
    pub system_headers: &'a [(&'a str, &'a str)],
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

    /// A cubin or PTX, or the source's errors, from the cache if they are there.
    pub fn compile(&self, unit: &Unit<'_>, target: Target, cache: &Cache) -> Result<Compiled> {
        let mut options = Options::new(unit, target)?;
        if emulator().is_some() {
            options = options.for_emulator(unit);
        }
        let toolkit = match unit.system_headers {
            [] => Vec::new(),
            _ => toolkit::folders(&self.opened.path, self.version),
        };
        let version = self.version.to_string();
        let counts = [unit.headers.len(), unit.system_headers.len()];
        let lists = format!("{:?}", (&options.list, unit.expressions, counts));
        let key = || {
            let (files, installed) =
                (includes::on_disk(unit)?.files, toolkit::fingerprint(&toolkit));
            let on_disk =
                files.iter().flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes]);
            let headers = unit.headers.iter().chain(unit.system_headers);
            let in_memory = headers.flat_map(|&(name, text)| [name, text]);
            let texts = [&version, &lists, &installed, unit.file, unit.text].into_iter();
            Some(Key::of(texts.chain(in_memory).map(str::as_bytes).chain(on_disk)))
        };
        let entry = cache.get_or_make(key, || {
            log::info!("compiling {} with NVRTC {version} for {target:?}", unit.file);
            self.entry(unit, options, &toolkit)
        })?;
        match entry.strip_prefix(FAILURE) {
            Some(log) => Err(self.failure(unit, &String::from_utf8_lossy(log))),
            None => Ok(Compiled::from_entry(&entry, unit.expressions.len())),
        }
    }

    /// Compiles, and gives what the cache is to keep.
    fn entry(&self, unit: &Unit<'_>, options: Options, toolkit: &[PathBuf]) -> Result<Vec<u8>> {
        let Options { mut list, product, postscript } = options;
        // NVRTC's own cache can answer with code that was compiled with other options of precision.
        list.extend((self.version >= Version::new(12, 9)).then(|| "--no-cache".into()));
        let ours =
            (!unit.system_headers.is_empty()).then(|| toolkit::written_out(unit.system_headers));
        let ours = ours.transpose()?;
        let folders = ours.iter().map(|it| it.path()).chain(toolkit.iter().map(PathBuf::as_path));
        list.extend(folders.map(|folder| format!("--include-path={}", folder.display())));

        let stand_ins = includes::on_disk(unit).map(|found| found.stand_ins(unit));
        let stand_ins = stand_ins.iter().flatten().map(|(name, text)| (&name[..], &text[..]));
        let headers = &Vec::from_iter(unit.headers.iter().copied().chain(stand_ins));
        let program = Program::new(self, &Unit { headers, ..*unit })?;
        let (status, log) = (program.compile(&list)?, program.read("ProgramLog")?);
        let log = String::from_utf8_lossy(&log);
        let log = log.trim_end_matches(['\0', '\n']);
        match status {
            0 if log.lines().all(|line| {
                line.is_empty() || postscript.is_some() && line.starts_with("ptxas")
            }) => {}
            0 => log::warn!("{log}"),
            // Any other failure may pass, and so is not kept.
            WRONG_SOURCE if log.contains("detected in") && !log.contains("out of memory") => {
                return Ok([FAILURE, log.as_bytes()].concat());
            }
            _ => return Err(self.failure(unit, log)),
        }
        let mut entry = Vec::new();
        for expression in unit.expressions {
            entry.extend(program.symbol_of(expression)?.as_bytes_with_nul());
        }
        entry.extend(program.read(product)?);
        if let Some(postscript) = postscript {
            entry.pop_if(|byte| *byte == 0);
            entry.extend(format!("\n{postscript}{}\n\0", log.replace('\n', " ")).bytes());
        }
        Ok(entry)
    }

    fn failure(&self, unit: &Unit<'_>, log: &str) -> Error {
        let advice = toolkit::advice(log, self.version).map(|it| format!("\n{it}"));
        let (version, advice) = (self.version, advice.unwrap_or_default());
        error!(Compile, "NVRTC {version} cannot compile {}:\n{log}{advice}", unit.file)
    }
}

fn check(status: u32) -> Result<()> {
    ensure!(status == 0, Compile, "NVRTC failed with status {status}");
    Ok(())
}
