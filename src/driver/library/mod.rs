//! The one search for NVRTC, cuBLAS, cuFFT and cuSOLVER.

mod folders;
mod toolkit;

use std::env;
use std::ffi::c_int;
use std::path::{Path, PathBuf};

use libloading::Library;

pub use self::folders::add_python_folders;
pub(super) use self::folders::roots_near;
pub(super) use self::toolkit::{Machine, Package};
use super::card::{Card, driver_version, emulator};
use crate::Version;
use crate::error::{Error, Result, ensure, error};

/// It serves the most cards and drivers: all from Maxwell on, with driver 525 or newer.
const WIDEST_TOOLKIT: Version = Version::new(12, 9);

/// A CUDA library that was found and loads.
#[derive(Clone, Debug)]
pub struct LibraryInfo {
    pub(super) path: PathBuf,
    pub(super) version: Version,
}

impl LibraryInfo {
    /// Its file; a bare name if the system's loader found it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The version that it reports.
    pub fn version(&self) -> Version {
        self.version
    }
}

pub(super) struct Wanted {
    package: Package,
    /// Names a file or a folder, and ends the search there.
    variable: &'static str,
    /// Newest first.
    files: &'static [&'static str],
    /// Part of the name of a library beside it, which it opens by name and would not find.
    companion: Option<&'static str>,
}

pub(super) static NVRTC: Wanted = Wanted {
    package: Package::NVRTC,
    variable: "WARPLINE_NVRTC",
    files: if cfg!(windows) {
        &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"]
    } else {
        &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"]
    },
    companion: Some("nvrtc-builtins"),
};

/// A library that gives its version through `get_property`.
pub(super) struct Versioned {
    wanted: Wanted,
    get_property: &'static str,
    /// Its first version in each toolkit that began a major version or added a card, oldest first.
    releases: &'static [([u32; 3], Version)],
}

pub(super) static CUBLAS: Versioned = Versioned {
    get_property: "cublasGetProperty",
    releases: &[
        ([10, 0, 0], Version::new(10, 0)),
        ([11, 0, 0], Version::new(11, 0)),
        ([11, 2, 1], Version::new(11, 1)),
        ([11, 5, 2], Version::new(11, 4)),
        ([11, 11, 0], Version::new(11, 8)),
        ([12, 0, 0], Version::new(12, 0)),
        ([12, 8, 0], Version::new(12, 8)),
        ([12, 9, 0], Version::new(12, 9)),
        ([13, 0, 0], Version::new(13, 0)),
    ],
    wanted: Wanted {
        package: Package::CUBLAS,
        variable: "WARPLINE_CUBLAS",
        files: if cfg!(windows) {
            &["cublas64_13.dll", "cublas64_12.dll", "cublas64_11.dll"]
        } else {
            &["libcublas.so.13", "libcublas.so.12", "libcublas.so.11", "libcublas.so"]
        },
        companion: Some("cublasLt"),
    },
};

pub(super) static CUFFT: Versioned = Versioned {
    get_property: "cufftGetProperty",
    releases: &[
        ([10, 0, 0], Version::new(10, 0)),
        ([10, 2, 0], Version::new(11, 0)),
        ([10, 3, 0], Version::new(11, 1)),
        ([10, 5, 0], Version::new(11, 4)),
        ([10, 9, 0], Version::new(11, 8)),
        ([11, 0, 0], Version::new(12, 0)),
        ([11, 3, 3], Version::new(12, 8)),
        ([11, 4, 0], Version::new(12, 9)),
        ([12, 0, 0], Version::new(13, 0)),
    ],
    wanted: Wanted {
        package: Package::CUFFT,
        variable: "WARPLINE_CUFFT",
        files: if cfg!(windows) {
            &["cufft64_12.dll", "cufft64_11.dll", "cufft64_10.dll"]
        } else {
            &["libcufft.so.12", "libcufft.so.11", "libcufft.so.10", "libcufft.so"]
        },
        companion: None,
    },
};

pub(super) static CUSOLVER: Versioned = Versioned {
    get_property: "cusolverGetProperty",
    releases: &[
        ([10, 0, 0], Version::new(10, 0)),
        ([10, 4, 0], Version::new(11, 0)),
        ([11, 0, 0], Version::new(11, 1)),
        ([11, 2, 0], Version::new(11, 4)),
        ([11, 4, 1], Version::new(11, 8)),
        ([11, 4, 2], Version::new(12, 0)),
        ([11, 7, 2], Version::new(12, 8)),
        ([11, 7, 4], Version::new(12, 9)),
        ([12, 0, 0], Version::new(13, 0)),
    ],
    wanted: Wanted {
        package: Package::CUSOLVER,
        variable: "WARPLINE_CUSOLVER",
        files: if cfg!(windows) {
            &["cusolver64_12.dll", "cusolver64_11.dll"]
        } else {
            &["libcusolver.so.12", "libcusolver.so.11", "libcusolver.so"]
        },
        companion: None,
    },
};

pub(super) struct Opened {
    library: Library,
    pub path: PathBuf,
    _companions: Vec<Library>,
}

impl Wanted {
    /// Every copy that loads, best first. Each is opened only when it is asked for.
    pub fn search(&'static self) -> impl Iterator<Item = Opened> {
        let chosen = path_in(self.variable);
        let file = chosen.clone().filter(|path| !path.is_dir());
        let folders: Box<dyn Iterator<Item = PathBuf>> = match chosen {
            Some(folder) => Box::new(folder.is_dir().then_some(folder).into_iter()),
            // A bare name leaves the search to the system's loader.
            None => Box::new([PathBuf::new()].into_iter().chain(folders::usual())),
        };
        let files = folders.flat_map(|folder| self.files.iter().map(move |file| folder.join(file)));
        file.into_iter().chain(files).filter_map(|path| self.open(path))
    }

    fn open(&self, path: PathBuf) -> Option<Opened> {
        // SAFETY: the initialisers of NVIDIA's libraries have no preconditions.
        let load = |path: &Path| unsafe { Library::new(path) }.ok();
        let mut companions = Vec::new();
        if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
            if !path.is_file() {
                return None;
            }
            if let Some(companion) = self.companion {
                let beside = folders::children(folder, companion);
                companions.extend(beside.iter().filter_map(|file| load(file)));
            }
        }
        Some(Opened { library: load(&path)?, path, _companions: companions })
    }

    /// Says that no copy loads, and where it was looked for.
    pub fn absence(&self) -> String {
        let (title, variable) = (self.package.title, self.variable);
        if let Some(path) = path_in(variable) {
            return format!("{variable} is {path:?}, where no {title} loads");
        }
        let roots = folders::roots().into_iter().map(|root| format!(", {}", root.display()));
        format!("{title} was not found (looked in the loader's path{})", String::from_iter(roots))
    }

    /// The error where no card was asked for. Its advice fits the first, if there is one.
    pub fn missing(&self) -> Error {
        let machine = Card::read(0)
            .and_then(|card| Ok(Machine { card: card.capability, driver: driver_version()? }));
        self.missing_for(machine.map_or(WIDEST_TOOLKIT, |it| it.toolkit_needed()))
    }

    fn missing_for(&self, toolkit: Version) -> Error {
        let (absence, variable) = (self.absence(), self.variable);
        let advice = self.package.advice(toolkit);
        match path_in(variable) {
            Some(_) => error!(MissingLibrary, "{absence}; correct or unset it"),
            None => error!(MissingLibrary, "{absence}; {advice}, or set {variable} to its file"),
        }
    }
}

impl Versioned {
    /// Every copy that gives its version, with the three parts of that.
    fn copies(&'static self) -> impl Iterator<Item = (Opened, [u32; 3])> {
        type GetProperty = unsafe extern "system" fn(c_int, *mut u32) -> u32;
        self.wanted.search().filter_map(|opened| {
            let mut version = [0; 3];
            // SAFETY: each library declares this type, with 0, 1 and 2 for the version's parts.
            let answered = unsafe {
                let get = opened.symbol::<GetProperty>(self.get_property).ok()?;
                version.iter_mut().zip(0..).all(|(part, property)| get(property, part) == 0)
            };
            answered.then_some((opened, version))
        })
    }

    fn find(&'static self) -> Result<LibraryInfo> {
        let (Opened { path, .. }, [major, minor, _]) =
            self.copies().next().ok_or_else(|| self.wanted.missing())?;
        Ok(LibraryInfo { path, version: Version::new(major, minor) })
    }

    /// The first copy whose toolkit serves this card and driver.
    pub fn first_serving(&'static self, machine: Machine) -> Result<Opened> {
        let (package, needed, mut refusal) = (&self.wanted.package, machine.toolkit_needed(), None);
        ensure!(emulator().is_none(), MissingLibrary, "the emulator cannot run {}", package.title);
        for (opened, version @ [major, minor, _]) in self.copies() {
            let Err(reason) = machine.expect_library_of(self.toolkit_of(version)) else {
                return Ok(opened);
            };
            let (title, path, advice) =
                (package.title, opened.path.display(), package.advice(needed));
            refusal = Some(error!(
                MissingLibrary,
                "{title} {major}.{minor} at {path}: {reason}; {advice}"
            ));
        }
        Err(refusal.unwrap_or_else(|| self.wanted.missing_for(needed)))
    }

    /// The newest toolkit that this version is known to be as new as.
    fn toolkit_of(&self, version: [u32; 3]) -> Version {
        match self.releases.iter().rfind(|(first, _)| *first <= version) {
            Some(&([major, ..], toolkit)) if major == version[0] => toolkit,
            Some(&([major, ..], toolkit)) => {
                Version::new(toolkit.major().saturating_add(version[0] - major), 0)
            }
            None => Version::new(version[0], 0),
        }
    }
}

impl Opened {
    /// # Safety
    /// `F` is the type of the function `name`.
    pub unsafe fn symbol<F>(&self, name: &str) -> Result<libloading::Symbol<'_, F>> {
        // SAFETY: the caller vouches for the type.
        let found = unsafe { self.library.get(name) };
        let path = self.path.display();
        found.map_err(|_| error!(MissingLibrary, "{path} lacks {name}; install CUDA 11.2 or newer"))
    }
}

pub(crate) fn find_cublas() -> Result<LibraryInfo> {
    CUBLAS.find()
}

pub(crate) fn find_cufft() -> Result<LibraryInfo> {
    CUFFT.find()
}

pub(crate) fn find_cusolver() -> Result<LibraryInfo> {
    // It needs cuBLAS, which the system's loader may find only once that is open.
    let _cublas = CUBLAS.copies().next();
    CUSOLVER.find()
}

/// The path in an environment variable, unless that is unset or empty.
pub(super) fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_librarys_version_tells_its_toolkit() {
        for (library, version, (major, minor)) in [
            (&CUBLAS, [11, 10, 3], (11, 4)),
            (&CUBLAS, [11, 11, 3], (11, 8)),
            (&CUBLAS, [14, 1, 0], (14, 0)),
            (&CUFFT, [9, 1, 0], (9, 0)),
            (&CUFFT, [10, 1, 2], (10, 0)),
            (&CUFFT, [11, 3, 0], (12, 0)),
            (&CUFFT, [11, 3, 3], (12, 8)),
            (&CUFFT, [12, 4, 0], (13, 0)),
            (&CUSOLVER, [11, 4, 1], (11, 8)),
            (&CUSOLVER, [11, 6, 1], (12, 0)),
        ] {
            assert_eq!(library.toolkit_of(version), Version::new(major, minor), "{version:?}");
        }
    }
}
