//! NVRTC, the run-time compiler. It needs no driver and no card.

#[cfg(test)]
mod tests;

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use super::cache::{Cache, Key};
use super::library::{LibraryInfo, NVRTC, Opened};
use super::route::{Compiler, Target};
use crate::Version;
use crate::error::{Result, ensure, error};

type Handle = *mut c_void;
type Strings = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings) -> u32;
type Compile = unsafe extern "C" fn(Handle, c_int, Strings) -> u32;
type Destroy = unsafe extern "C" fn(*mut Handle) -> u32;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> u32;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> u32;
type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32) -> u32;
type GetNumbers = unsafe extern "C" fn(*mut u32) -> u32;

/// CUDA C, with everything that it includes.
pub(super) struct Source<'a> {
    pub file: &'a str,
    pub text: &'a str,
    /// The name and the text of each.
    pub headers: &'a [(&'a str, &'a str)],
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
}

pub(crate) fn find_nvrtc() -> Result<LibraryInfo> {
    let Nvrtc { opened, version, .. } = Nvrtc::search().next().ok_or_else(|| NVRTC.missing())?;
    Ok(LibraryInfo { path: opened.path, version })
}

impl Nvrtc {
    /// Every NVRTC of version 11.2 or newer, loaded one at a time.
    pub fn search() -> impl Iterator<Item = Self> {
        NVRTC.search().filter_map(|opened| Self::identify(opened).ok())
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
        let found = unsafe { self.opened.library.get(name) };
        found.map_err(|_| error!(MissingLibrary, "NVRTC lacks {name}; install 11.2 or newer"))
    }

    /// A cubin or PTX, from the cache if it is there.
    pub fn compile(&self, source: &Source<'_>, target: Target, cache: &Cache) -> Result<Vec<u8>> {
        let (architecture, product) = match target {
            Target::Cubin(arch) => (format!("-arch=sm_{}", arch.arch()), "CUBIN"),
            Target::Ptx(arch) => (format!("-arch=compute_{}", arch.arch()), "PTX"),
        };
        let options = ["-std=c++17", &architecture];
        let version = self.version.to_string();
        let headers = source.headers.iter().flat_map(|&(name, text)| [name, text]);
        let key =
            Key::of([&version, source.file, source.text].into_iter().chain(options).chain(headers));
        cache.get_or_make(&key, || {
            log::info!("compiling {} with NVRTC {version}, {architecture}", source.file);
            let program = Program::new(self, source)?;
            if program.compile(&options).is_err() {
                let log = program.read("ProgramLog")?;
                let log = String::from_utf8_lossy(&log);
                let log = log.trim_end_matches(['\0', '\n']);
                return Err(error!(
                    Compile,
                    "NVRTC {version} cannot compile {}:\n{log}", source.file
                ));
            }
            program.read(product)
        })
    }
}

fn check(status: u32) -> Result<()> {
    ensure!(status == 0, Compile, "NVRTC failed with status {status}");
    Ok(())
}

/// C strings, and the array of pointers to them that NVRTC takes.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let owners: Result<Vec<_>, _> = texts.into_iter().map(CString::new).collect();
        let owners = owners.map_err(|_| error!(InvalidArgument, "CUDA C cannot contain a NUL"))?;
        Ok(Self { pointers: owners.iter().map(|text| text.as_ptr()).collect(), _owners: owners })
    }
}

struct Program<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl<'a> Program<'a> {
    fn new(nvrtc: &'a Nvrtc, source: &Source<'_>) -> Result<Self> {
        let main = CStrings::new([source.text, source.file])?;
        let names = CStrings::new(source.headers.iter().map(|header| header.0))?;
        let texts = CStrings::new(source.headers.iter().map(|header| header.1))?;
        let mut handle = ptr::null_mut();
        // SAFETY: the type is nvrtc.h's, and the strings outlive the call, which copies them.
        check(unsafe {
            nvrtc.symbol::<Create>("nvrtcCreateProgram")?(
                &mut handle,
                main.pointers[0],
                main.pointers[1],
                source.headers.len() as c_int,
                texts.pointers.as_ptr(),
                names.pointers.as_ptr(),
            )
        })?;
        Ok(Self { nvrtc, handle })
    }

    fn compile(&self, options: &[&str]) -> Result<()> {
        let strings = CStrings::new(options.iter().copied())?;
        // SAFETY: the type is nvrtc.h's, the program is alive and the strings outlive the call.
        check(unsafe {
            let compile = self.nvrtc.symbol::<Compile>("nvrtcCompileProgram")?;
            compile(self.handle, options.len() as c_int, strings.pointers.as_ptr())
        })
    }

    /// Reads `CUBIN`, `PTX` or `ProgramLog`.
    fn read(&self, product: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: all three pairs have these types, and the buffer has the size that NVRTC gave.
        unsafe {
            let get_size = self.nvrtc.symbol::<GetSize>(&format!("nvrtcGet{product}Size"))?;
            let get_bytes = self.nvrtc.symbol::<GetBytes>(&format!("nvrtcGet{product}"))?;
            check(get_size(self.handle, &mut size))?;
            let mut bytes = vec![0; size];
            check(get_bytes(self.handle, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the type is nvrtc.h's, and the program is not used again.
        unsafe {
            if let Ok(destroy) = self.nvrtc.symbol::<Destroy>("nvrtcDestroyProgram") {
                destroy(&mut self.handle);
            }
        }
    }
}
