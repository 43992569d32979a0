//! The built-in modules as the build left them: a static for each `.cu` file, its stem in capitals.

use super::nvrtc::Unit;
use super::route::Build;

/// One `.cu` file, and what nvcc made of it.
pub(crate) struct Embedded {
    /// Below [`MODULES`], and different for every module.
    pub(super) index: usize,
    /// Its path from `cuda/`. [`HEADERS`] are named in the same way.
    pub(super) file: &'static str,
    pub(super) source: &'static str,
    /// Empty where [`BUILD`] is an error.
    pub(super) ptx: &'static [u8],
    /// One for each of [`Build::cubins`].
    pub(super) cubins: &'static [&'static [u8]],
}

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

impl Embedded {
    pub(super) fn unit(&self) -> Unit<'static> {
        Unit { file: self.file, text: self.source, headers: HEADERS, ..Unit::default() }
    }
}
