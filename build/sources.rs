//! The files of the built-in kernels, each named by its path from [`ROOT`] with forward slashes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::Result;

/// Includes are written from here.
pub const ROOT: &str = "cuda";

/// The folder of what only users' code is compiled with.
const FOR_USERS: &str = "user";

/// The folder of what only the feature `linalg` launches.
const FOR_LINALG: &str = "ops/linalg/dense";

pub struct Sources {
    pub modules: Vec<Module>,
    pub headers: Vec<String>,
}

/// One `.cu` file.
pub struct Module {
    pub file: String,
    /// Of its static, and of its outputs: the file's stem in capitals.
    pub name: String,
}

impl Sources {
    pub fn find() -> Result<Self> {
        let has_linalg = std::env::var_os("CARGO_FEATURE_LINALG").is_some();
        let is_ours = |entry: &DirEntry| {
            // Editors and macOS leave hidden companions beside source files.
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is = |folder| entry.path() == Path::new(ROOT).join(folder);
            !is_hidden && !is(FOR_USERS) && (has_linalg || !is(FOR_LINALG))
        };
        let (mut modules, mut headers) = (Vec::<Module>::new(), Vec::new());
        for entry in WalkDir::new(ROOT).sort_by_file_name().into_iter().filter_entry(is_ours) {
            let path = entry?.into_path();
            let file = path.strip_prefix(ROOT)?.to_string_lossy().replace('\\', "/");
            if file.ends_with(".cuh") {
                headers.push(file);
            } else if file.ends_with(".cu") {
                let name = path.file_stem().unwrap_or_default().to_string_lossy().to_uppercase();
                if let Some(Module { file: twin, .. }) = modules.iter().find(|it| it.name == name) {
                    return Err(format!("{twin} and {file} are both {name}; rename one").into());
                }
                modules.push(Module { file, name });
            }
        }
        Ok(Self { modules, headers })
    }
}

impl Module {
    pub fn path(&self) -> PathBuf {
        Path::new(ROOT).join(&self.file)
    }

    /// Its text and that of every header that it may reach, by path.
    pub fn texts(&self) -> Result<BTreeMap<PathBuf, String>> {
        let (mut texts, mut unread) = (BTreeMap::new(), vec![self.path()]);
        while let Some(path) = unread.pop() {
            // What is not here is the toolkit's, or for nvcc to complain of.
            let Some(path) = path.canonicalize().ok().filter(|it| !texts.contains_key(it)) else {
                continue;
            };
            let text = fs::read_to_string(&path)?;
            for name in text.lines().filter_map(included_name) {
                unread.extend([Path::new(ROOT).join(name), path.with_file_name(name)]);
            }
            texts.insert(path, text);
        }
        Ok(texts)
    }

    /// Those that it has a path of its own for: 90, where it says `__CUDA_ARCH__ >= 900`.
    pub fn architectures(&self) -> Result<BTreeSet<u32>> {
        let texts = self.texts()?;
        let tests = texts.values().flat_map(|text| text.split("__CUDA_ARCH__ >= ").skip(1));
        let number = |rest: &str| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok();
        Ok(tests.filter_map(number).map(|number: u32| number / 10).collect())
    }
}

fn included_name(line: &str) -> Option<&str> {
    let directive = line.trim_start().strip_prefix('#')?.trim_start();
    directive.strip_prefix("include")?.split(['"', '<', '>']).nth(1)
}
