//! The disk cache of NVRTC's output. It is disposable, so no failure here is an error.
//!
//! An entry is named by the SHA-256 of its inputs, and holds a SHA-256 of the code, then the code.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::Result;
use crate::driver::library::path_in;

const CAPACITY: u64 = 256 << 20;

/// The folder may be the user's own, so only files with this ending are ever removed.
const ENDING: &str = ".warpline-kernel";

#[derive(PartialEq)]
pub(super) struct Key(String);

impl Key {
    pub fn of(inputs: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let mut hash = Sha256::new();
        for input in inputs {
            hash.update((input.as_ref().len() as u64).to_le_bytes());
            hash.update(input);
        }
        let digits: String = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Self(digits + ENDING)
    }
}

pub(super) struct Cache {
    folder: Option<PathBuf>,
    capacity: u64,
}

impl Cache {
    pub fn none() -> Self {
        Self { folder: None, capacity: CAPACITY }
    }

    pub fn in_folder(folder: PathBuf) -> Self {
        Self { folder: Some(folder), capacity: CAPACITY }
    }

    pub fn of_user() -> Self {
        let folder =
            path_in("WARPLINE_CACHE_DIR").or_else(|| Some(dirs::cache_dir()?.join("warpline")));
        folder.map_or_else(Self::none, Self::in_folder)
    }

    /// Nothing is kept if there is no key, or if it changes while `make` reads the inputs.
    pub fn get_or_make(
        &self,
        current_key: impl Fn() -> Option<Key>,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let (Some(folder), Some(key)) = (&self.folder, current_key()) else {
            return make();
        };
        if let Some(code) = read(&folder.join(&key.0)) {
            return Ok(code);
        }
        let code = make()?;
        if current_key().as_ref() == Some(&key)
            && let Err(error) = write(folder, &key, &code).and_then(|()| self.evict(folder))
        {
            log::warn!("cannot cache a kernel in {}: {error}", folder.display());
        }
        Ok(code)
    }

    /// Removes the oldest entries beyond the capacity.
    fn evict(&self, folder: &Path) -> io::Result<()> {
        let mut entries: Vec<_> = (folder.read_dir()?.flatten())
            .filter(|entry| entry.file_name().to_string_lossy().ends_with(ENDING))
            .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
            .collect();
        entries.sort_by_key(|(metadata, _)| metadata.modified().ok());
        let mut kept = 0;
        for (metadata, path) in entries.iter().rev() {
            kept += metadata.len();
            if kept > self.capacity {
                // Another process may have been quicker.
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let entry = fs::read(path).ok()?;
    let (checksum, code) = entry.split_at_checked(Sha256::output_size())?;
    (Sha256::digest(code)[..] == *checksum).then(|| code.to_vec())
}

fn write(folder: &Path, key: &Key, code: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().suffix(ENDING).tempfile_in(folder)?;
    file.write_all(&Sha256::digest(code))?;
    file.write_all(code)?;
    file.persist(folder.join(&key.0))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fetch(cache: &Cache, input: &str, code: u8) -> u8 {
        cache.get_or_make(|| Some(Key::of([input])), || Ok(vec![code; 100])).unwrap()[0]
    }

    #[test]
    fn an_entry_is_reused_until_it_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::in_folder(folder.path().into());
        assert_eq!(
            [fetch(&cache, "a", 1), fetch(&cache, "a", 2), fetch(&cache, "b", 3)],
            [1, 1, 3]
        );
        let entry = folder.path().join(Key::of(["a"]).0);
        for length in [131, 10, 0] {
            fs::File::options().write(true).open(&entry).unwrap().set_len(length).unwrap();
            assert_eq!(fetch(&cache, "a", length as u8), length as u8);
        }
    }

    #[test]
    fn inputs_cannot_run_together() {
        assert_ne!(Key::of(["ab", "c"]).0, Key::of(["a", "bc"]).0);
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_no_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache::in_folder(file.path().join("below a file"));
        assert_eq!([fetch(&cache, "a", 1), fetch(&cache, "a", 2)], [1, 2]);
    }

    #[test]
    fn the_size_is_bounded_and_other_files_are_spared() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), [0; 1000]).unwrap();
        let cache = Cache { folder: Some(folder.path().into()), capacity: 300 };
        for input in ["a", "b", "c", "d"] {
            fetch(&cache, input, 0);
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 3);
        assert!(folder.path().join("notes.txt").exists());
    }
}
