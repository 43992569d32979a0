//! The library's only code that names cudarc or a CUDA library.
//!
//! Each of its parts uses only those before it: `card`, `library`, `code`, `queue` and `maths`.

mod card;
mod code;
mod library;
mod maths;
mod queue;

pub use card::LaunchLimits;
pub(crate) use card::{Bounds, Card, Described, card_count, driver_version, emulator};
#[cfg(test)]
pub(crate) use code::Claims;
pub use code::KernelSource;
pub(crate) use code::{
    Compiled, Entry, Function, Generated, Gpu, Module, Resources, Unit, UserCompiler, decoded,
    demangled, embedded, entries, fatbin, find_nvrtc, kernel_source, mirrored, variables_in_use,
};
pub use library::{LibraryInfo, add_python_folders};
pub(crate) use library::{find_cublas, find_cufft, find_cusolver};
#[cfg(feature = "linalg")]
pub(crate) use maths::Lapack;
pub(crate) use maths::{BlasMatrix, Direction, KEPT_PLANS, Transforms};
pub use queue::AddressMode;
pub(crate) use queue::{
    Argument, BLOCK, Channel, Event, Geometry, Graph, Grid, PinnedBlock, Replay, ResultBuffer,
    Sampling, Slot, Stream, Texel, Texture, WARP,
};

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    const PARTS: [&str; 5] = ["card", "library", "code", "queue", "maths"];

    /// The path and the text of each file below one of the crate's folders.
    pub fn files_in(folder: impl AsRef<Path>) -> Vec<(PathBuf, String)> {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        match path.read_dir() {
            Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
            Err(_) => Vec::from_iter(fs::read_to_string(&path).map(|text| (path, text))),
        }
    }

    #[test]
    fn each_part_uses_only_those_before_it() {
        for (at, part) in PARTS.iter().enumerate() {
            for (path, text) in files_in(format!("src/driver/{part}")) {
                for later in &PARTS[at + 1..] {
                    let uses = ["driver", "super"].map(|from| format!("{from}::{later}"));
                    assert!(!uses.iter().any(|it| text.contains(it)), "{path:?} uses {later}");
                }
            }
        }
    }
}
