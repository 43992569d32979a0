//! Finds the files on disk that a source may include, so that the cache's key covers them.
//!
//! NVRTC does not say which it read. So this takes every file that any `#include` could mean,
//! whether or not a condition skips it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::Unit;
use super::encoding::{decoded, has_byte_order_mark};

/// Options that bring in files of which this search knows nothing.
const INCLUDING_OPTIONS: [&str; 4] = ["-I", "--include-path", "-include", "--pre-include"];

#[derive(Default)]
pub(super) struct Found {
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// For each name in an `#include`, the real files that it may mean, and a path to each.
    meanings: BTreeMap<String, BTreeMap<PathBuf, PathBuf>>,
}

impl Found {
    /// Headers in memory for the files with a byte-order mark, which NVRTC cannot read. It matches
    /// those by the name as written, so that name leads on to the path, beside which the file's
    /// own includes are looked for.
    pub fn stand_ins(&self, unit: &Unit<'_>) -> BTreeMap<String, String> {
        let mut headers = BTreeMap::new();
        for (name, meanings) in &self.meanings {
            let is_free = meanings.len() == 1 && unit.headers.iter().all(|it| it.0 != name);
            if let Some(path) = meanings.values().next().filter(|_| is_free)
                && has_byte_order_mark(&self.files[path])
                && let Ok(whole_path) = std::path::absolute(path)
            {
                let whole_path = whole_path.to_string_lossy().into_owned();
                headers.insert(name.clone(), format!("#include \"{whole_path}\"\n"));
                headers.insert(whole_path, decoded(&self.files[path]));
            }
        }
        headers
    }
}

/// Gives nothing if the files cannot be known, as when a macro names one.
pub(super) fn on_disk(unit: &Unit<'_>) -> Option<Found> {
    let is_including =
        |flag: &String| INCLUDING_OPTIONS.iter().any(|it| flag.trim().starts_with(it));
    if unit.flags.iter().any(is_including) {
        return None;
    }
    let folder_of = |file: &Path| file.parent().unwrap_or(file).to_owned();
    let ours = unit.headers.iter().chain(unit.system_headers);
    let in_memory = [(unit.file, unit.text)].into_iter().chain(ours.copied());
    let mut unread = Vec::new();
    for (file, text) in in_memory {
        unread.push((folder_of(file.as_ref()), included_names(text)?));
    }
    let shared = [&[folder_of(unit.file.as_ref())], unit.include_paths].concat();

    let (mut found, mut visited) = (Found::default(), BTreeSet::new());
    while let Some((own_folder, names)) = unread.pop() {
        let folders = || [&own_folder].into_iter().chain(&shared);
        for (name, folder) in names.iter().flat_map(|name| folders().map(move |it| (name, it))) {
            let path = folder.join(name);
            let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
                continue;
            };
            // A link's own includes are looked for beside the link.
            let beside = folder_of(&std::path::absolute(&path).ok()?).canonicalize().ok()?;
            let bytes = fs::read(&real).ok()?;
            if visited.insert((beside.clone(), real.clone())) {
                unread.push((beside, included_names(&decoded(&bytes))?));
            }
            found.meanings.entry(name.clone()).or_default().entry(real).or_insert(path.clone());
            found.files.insert(path, bytes);
        }
    }
    Some(found)
}

fn included_names(text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    // Every load scans all our headers, and `contains` is far faster than `replace` or a search.
    let mut text = Cow::from(text);
    for splice in ["\\\r\n", "\\\n"] {
        if text.contains(splice) {
            text = text.replace(splice, "").into();
        }
    }
    if !text.contains("include") {
        return Some(names);
    }
    for (at, word) in text.match_indices("include") {
        let before = text[..at].trim_end_matches([' ', '\t']);
        let after = text[at + word.len()..].trim_start_matches("_next").trim_start();
        let name = match after.strip_prefix('(') {
            Some(argument) if before.ends_with("__has_") => argument.trim_start(),
            _ if before.ends_with('#') || before.ends_with("*/") => after,
            _ => continue,
        };
        let (name, _) = match name.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => name.strip_prefix('<')?.split_once('>')?,
        };
        names.push(name.to_owned());
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_include_is_found() {
        let text = "#include \"a b.h\"\r\n /* c */ #\tinclude<d/e.h>\n#inc\\\nlude \"f\"\n\
            #if __has_include( <g> ) // we include it\nint included;";
        assert_eq!(included_names(text).unwrap(), ["a b.h", "d/e.h", "f", "g"]);
        assert_eq!(included_names("#include HEADER"), None);
    }
}
