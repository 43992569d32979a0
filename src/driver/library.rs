//! The one search for NVRTC, cuBLAS and cuFFT.

use std::env;
use std::ffi::c_int;
use std::path::{Path, PathBuf};

use libloading::Library;

use super::route::Facts;
use crate::Version;
use crate::error::{Error, Result, error};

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
    title: &'static str,
    /// Names a file or a folder, and ends the search there.
    variable: &'static str,
    /// Newest first.
    files: &'static [&'static str],
    /// Part of the name of a library beside it, which it opens by name and would not find.
    companion: Option<&'static str>,
}

pub(super) static NVRTC: Wanted = Wanted {
    title: "NVRTC",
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
    /// How far its major version is behind that of its toolkit.
    behind_toolkit: u32,
}

pub(super) static CUBLAS: Versioned = Versioned {
    get_property: "cublasGetProperty",
    behind_toolkit: 0,
    wanted: Wanted {
        title: "cuBLAS",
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
    behind_toolkit: 1,
    wanted: Wanted {
        title: "cuFFT",
        variable: "WARPLINE_CUFFT",
        files: if cfg!(windows) {
            &["cufft64_12.dll", "cufft64_11.dll", "cufft64_10.dll"]
        } else {
            &["libcufft.so.12", "libcufft.so.11", "libcufft.so.10", "libcufft.so"]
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
            None => Box::new([PathBuf::new()].into_iter().chain(usual_folders())),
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
                let beside = children(folder, companion);
                companions.extend(beside.iter().filter_map(|file| load(file)));
            }
        }
        Some(Opened { library: load(&path)?, path, _companions: companions })
    }

    pub fn missing(&self) -> Error {
        let Self { title, variable, .. } = self;
        match path_in(variable) {
            Some(path) => error!(
                MissingLibrary,
                "{variable} is {path:?}, where no {title} loads; correct or unset it"
            ),
            None => error!(
                MissingLibrary,
                "{title} was not found; install the CUDA toolkit, or set {variable} to its file"
            ),
        }
    }
}

impl Versioned {
    /// Every copy that gives its version.
    fn copies(&'static self) -> impl Iterator<Item = (Opened, Version)> {
        type GetProperty = unsafe extern "system" fn(c_int, *mut u32) -> u32;
        self.wanted.search().filter_map(|opened| {
            let (mut major, mut minor) = (0, 0);
            // SAFETY: both libraries declare this type, with 0 and 1 for the version's parts.
            let answered = unsafe {
                let get = opened.symbol::<GetProperty>(self.get_property).ok()?;
                get(0, &mut major) == 0 && get(1, &mut minor) == 0
            };
            answered.then(|| (opened, Version::new(major, minor)))
        })
    }

    fn find(&'static self) -> Result<LibraryInfo> {
        let (Opened { path, .. }, version) =
            self.copies().next().ok_or_else(|| self.wanted.missing())?;
        Ok(LibraryInfo { path, version })
    }

    /// The first copy whose toolkit serves this card and driver.
    pub fn first_serving(&'static self, facts: &Facts) -> Result<Opened> {
        let mut reason = self.wanted.missing();
        for (opened, version) in self.copies() {
            match facts.expect_library_of(version.major() + self.behind_toolkit) {
                Ok(()) => return Ok(opened),
                Err(error) => {
                    reason = error.during(format_args!("{} {version}", self.wanted.title))
                }
            }
        }
        Err(reason)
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

/// The path in an environment variable, unless that is unset or empty.
pub(super) fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The entries of a folder whose names contain `part`, in falling order of name.
fn children(folder: &Path, part: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().contains(part));
    let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

/// The library folders of toolkits, conda environments and pip's `nvidia` packages.
fn usual_folders() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(path_in);
    let installed =
        ["/usr/local/cuda".into()].into_iter().chain(children("/usr/local".as_ref(), "cuda-"));
    let wheels = std::iter::once_with(python_package_folders)
        .flatten()
        .flat_map(|packages| children(&packages.join("nvidia"), ""));
    let roots = named.chain(installed).chain(path_in("CONDA_PREFIX")).chain(wheels);
    let below: &[&str] = if cfg!(windows) {
        &["bin", "bin/x64", "bin/x86_64", "Library/bin"]
    } else {
        &["lib64", "lib"]
    };
    roots.flat_map(|root| below.iter().map(move |folder| root.join(folder)))
}

fn python_package_folders() -> Vec<PathBuf> {
    let list =
        |variable| Vec::from_iter(env::split_paths(&env::var_os(variable).unwrap_or_default()));
    let mut prefixes =
        Vec::from_iter(["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(path_in));
    prefixes.extend(dirs::home_dir().map(|home| home.join(".local")));
    prefixes.extend(list("PATH").iter().filter_map(|bin| Some(bin.parent()?.to_owned())));

    let mut folders = list("PYTHONPATH");
    for prefix in prefixes {
        folders.push(prefix.join("Lib/site-packages"));
        for python in children(&prefix.join("lib"), "python3") {
            folders.extend(children(&python, "-packages"));
        }
    }
    // An empty or relative entry would load code from wherever the program was started.
    folders.retain(|folder| folder.is_absolute());
    folders
}
