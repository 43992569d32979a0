//! Meshes and sets of points, read so that they can be written back with only their shape changed.

pub mod obj;
pub mod ply;
pub mod points;
mod splice;

use std::path::Path;

use anyhow::{Result, bail};
use encoding_rs::{Encoding, UTF_8};

pub use self::points::Vector;
use super::npy;

#[derive(Clone, Copy, PartialEq)]
pub enum MeshFormat {
    Obj,
    Ply,
    Npy,
}

impl MeshFormat {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Obj => "obj",
            Self::Ply => "ply",
            Self::Npy => "npy",
        }
    }

    pub fn from_extension(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::Obj, Self::Ply, Self::Npy]
            .into_iter()
            .find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }

    pub fn from_content(bytes: &[u8]) -> Result<Self> {
        if bytes.starts_with(npy::MAGIC) {
            Ok(Self::Npy)
        } else if ply::recognises(bytes) {
            Ok(Self::Ply)
        } else if obj::recognises(bytes) {
            Ok(Self::Obj)
        } else if Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8) {
            // The output is the input's bytes, with numbers spliced in.
            bail!("the text is UTF-16; save it as UTF-8")
        } else {
            bail!("the content is not OBJ, PLY or .npy")
        }
    }
}
