//! Where toolkits, conda and pip put CUDA's libraries.
//!
//! Every system's layouts are tried on each, which costs a few failed look-ups and leaves one list.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::path_in;
use crate::pool::lock;

/// Below a toolkit, a conda environment or one of pip's `nvidia` packages.
const BELOW: [&str; 7] =
    ["lib64", "lib", "bin", "bin/x64", "bin/x86_64", "Library/bin", "Library/bin/x64"];

/// The package folders of the Python that we run in.
static OWN_PYTHON: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds folders such as `site-packages`, in which pip's `nvidia` packages are sought before any
/// other Python's. A module of an interpreter calls it with `sys.path`, before it opens a card.
pub fn add_python_folders(folders: impl IntoIterator<Item = PathBuf>) {
    lock(&OWN_PYTHON).extend(folders);
}

/// The library folders, best first.
pub(super) fn usual() -> impl Iterator<Item = PathBuf> {
    let wheels = std::iter::once_with(wheel_folders).flatten().flat_map(|it| children(&it, ""));
    let roots = installations().into_iter().chain(wheels);
    roots.flat_map(|root| BELOW.map(|folder| root.join(folder))).filter(|folder| folder.is_dir())
}

/// What all of [`usual`] lie below, for a message.
pub(super) fn roots() -> Vec<PathBuf> {
    [installations(), wheel_folders()].concat()
}

/// What a library's headers may lie below: its own installation, and then the usual ones.
pub(in crate::driver) fn roots_near(library: &Path) -> Vec<PathBuf> {
    let mut copies = vec![library.to_owned()];
    if library.parent().is_none_or(|folder| folder.as_os_str().is_empty()) {
        let searched = env::var_os(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" });
        copies =
            env::split_paths(&searched.unwrap_or_default()).map(|it| it.join(library)).collect();
    }
    let copies =
        copies.iter().filter_map(|copy| std::path::absolute(copy).ok().filter(|it| it.is_file()));
    // As from `lib64`, `bin/x64` or `nvidia/cuda_nvrtc/lib`.
    let own =
        copies.flat_map(|copy| Vec::from_iter(copy.ancestors().skip(2).take(2).map(Into::into)));
    // Linux distributions install the toolkit like any other package.
    own.chain(roots()).chain(cfg!(unix).then(|| "/usr".into())).collect()
}

/// The entries of a folder whose names contain `part`, in falling order of name.
pub(super) fn children(folder: &Path, part: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().contains(part));
    let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

/// Toolkits, and the conda environment.
fn installations() -> Vec<PathBuf> {
    let mut roots = Vec::from_iter(["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(path_in));
    if cfg!(unix) {
        roots.push("/usr/local/cuda".into());
        roots.extend(children("/usr/local".as_ref(), "cuda-"));
    }
    roots.extend(path_in("CONDA_PREFIX"));
    roots
}

/// Where the `nvidia` packages of each Python would be.
fn wheel_folders() -> Vec<PathBuf> {
    let list =
        |variable| Vec::from_iter(env::split_paths(&env::var_os(variable).unwrap_or_default()));
    let named = ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE"];
    let mut prefixes = Vec::from_iter(named.into_iter().filter_map(path_in));
    prefixes.extend(dirs::home_dir().map(|home| home.join(".local")));
    prefixes.extend(path_in("APPDATA").map(|data| data.join("Python")));
    // Windows keeps python.exe in the prefix itself, and other systems in its `bin`.
    prefixes.extend(list("PATH").iter().flat_map(|bin| bin.ancestors().take(2).map(Into::into)));

    let mut folders = [lock(&OWN_PYTHON).clone(), list("PYTHONPATH")].concat();
    for prefix in prefixes {
        folders.push(prefix.join("Lib/site-packages"));
        let pythons = [
            children(&prefix.join("lib"), "python3"),
            children(&prefix.join("lib64"), "python3"),
            // A user site on Windows, such as `Python312/site-packages`.
            children(&prefix, "Python3"),
        ];
        folders.extend(pythons.iter().flatten().flat_map(|python| children(python, "-packages")));
    }
    // An empty or relative entry would load code from wherever the program was started.
    folders.retain(|folder| folder.is_absolute());
    let mut seen = HashSet::new();
    folders.retain(|folder| folder.canonicalize().is_ok_and(|real| seen.insert(real)));
    folders.into_iter().map(|folder| folder.join("nvidia")).collect()
}
