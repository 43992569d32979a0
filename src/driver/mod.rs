//! The library's only code that names cudarc or a CUDA library.
//!
//! Each of its parts uses only those before it: `card`, `library`, `code`, `queue` and `maths`.

mod card;
mod code;
mod library;
mod maths;
mod queue;

pub use card::LaunchLimits;
pub(crate) use card::{Card, card_count, driver_version};
pub use code::KernelSource;
pub(crate) use code::{
    Compiled, Entry, Function, Generated, Gpu, Module, Resources, Unit, UserCompiler, decoded,
    demangled, embedded, entries, fatbin, find_nvrtc, kernel_source, variables_in_use,
};
pub use library::{LibraryInfo, add_python_folders};
pub(crate) use library::{find_cublas, find_cufft};
pub(crate) use maths::{BlasMatrix, Direction, KEPT_PLANS, Transforms};
pub use queue::AddressMode;
pub(crate) use queue::{
    Argument, BLOCK, Channel, Event, Geometry, Grid, PinnedBlock, ResultBuffer, Sampling, Slot,
    Stream, Texel, Texture, WARP,
};

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    const PARTS: [&str; 5] = ["card", "library", "code", "queue", "maths"];

    #[test]
    fn each_part_uses_only_those_before_it() {
        for (at, part) in PARTS.iter().enumerate() {
            let mut unread =
                vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("src/driver").join(part)];
            while let Some(path) = unread.pop() {
                if let Ok(folder) = path.read_dir() {
                    unread.extend(folder.map(|entry| entry.unwrap().path()));
                    continue;
                }
                let text = fs::read_to_string(&path).unwrap();
                for used in text.split("crate::driver::").skip(1) {
                    assert!(PARTS[..=at].iter().any(|it| used.starts_with(it)), "{path:?}");
                }
                for later in &PARTS[at + 1..] {
                    assert!(!text.contains(&format!("super::{later}")), "{path:?}");
                }
            }
        }
    }
}
