//! The built-in modules as the build left them: a static for each `.cu` file, its stem in capitals.

use super::nvrtc::Unit;
use super::route::Build;
use crate::Version;

/// One `.cu` file, and what nvcc made of it.
pub(crate) struct Embedded {
    /// Below [`MODULES`], and different for every module.
    pub(super) index: usize,
    /// Its path from `cuda/`. [`HEADERS`] are named in the same way.
    pub(super) file: &'static str,
    pub(super) source: &'static str,
    /// For [`Build::ptx`], and for each later architecture that the source has a path for. None
    /// where [`BUILD`] is an error.
    pub(super) ptx: &'static [(Version, &'static str)],
    /// One for each of [`Build::cubins`].
    pub(super) cubins: &'static [&'static [u8]],
}

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

impl Embedded {
    pub(super) fn unit(&self) -> Unit<'static> {
        Unit { file: self.file, text: self.source, headers: HEADERS, ..Unit::default() }
    }
}
