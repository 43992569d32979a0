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
    pub(super) ptx: &'static [Ptx],
    /// One for each of [`Build::cubins`], compressed.
    cubins: &'static [&'static [u8]],
}

/// PTX in compressed pieces; see build/pack.rs.
pub(super) struct Ptx {
    pub arch: Version,
    /// The kernel and the length of each. Those that all kernels share have an empty name.
    pieces: &'static [(&'static str, usize)],
    packed: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

impl Embedded {
    pub(super) fn unit(&self) -> Unit<'static> {
        Unit { file: self.file, text: self.source, headers: HEADERS, ..Unit::default() }
    }

    pub(super) fn cubin(&self, index: usize) -> Vec<u8> {
        unpacked(self.cubins[index])
    }
}

impl Ptx {
    /// Its text, with no kernel but this one.
    pub fn with_one_entry(&self, name: &str) -> Vec<u8> {
        let (mut text, mut start) = (Vec::new(), 0);
        for &(kernel, length) in self.pieces {
            if kernel.is_empty() || kernel == name {
                text.extend_from_slice(&unpacked(&self.packed[start..start + length]));
            }
            start += length;
        }
        text
    }
}

fn unpacked(bytes: &[u8]) -> Vec<u8> {
    miniz_oxide::inflate::decompress_to_vec(bytes).expect("the build compressed it")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::code::entries;

    #[test]
    #[ignore = "needs a build with nvcc"]
    fn each_kernel_unpacks_alone_and_each_cubin_whole() {
        let symbols =
            |code: Vec<u8>| Vec::from_iter(entries(&code).unwrap().into_iter().map(|it| it.symbol));
        assert!(BUILD.is_ok());
        for (module, ptx) in ALL.iter().flat_map(|it| it.ptx.iter().map(move |ptx| (it, ptx))) {
            let names =
                Vec::from_iter(ptx.pieces.iter().map(|it| it.0).filter(|it| !it.is_empty()));
            names.iter().for_each(|&name| assert_eq!(symbols(ptx.with_one_entry(name)), [name]));
            for index in 0..module.cubins.len() {
                assert_eq!(symbols(module.cubin(index)).len(), names.len(), "{}", module.file);
            }
        }
    }
}
