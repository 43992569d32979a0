//! Meshes and sets of points, read so that they can be written back with only their shape changed.

pub mod obj;
pub mod ply;
pub mod points;
mod splice;

use std::path::Path;

use anyhow::{Result, bail};

use super::{npy, text};

/// A position or a direction.
pub type Vector = [f64; 3];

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
        text::ensure_readable(bytes)?;
        if bytes.starts_with(npy::MAGIC) {
            Ok(Self::Npy)
        } else if ply::recognises(bytes) {
            Ok(Self::Ply)
        } else if obj::recognises(bytes) {
            Ok(Self::Obj)
        } else {
            bail!("the content is not OBJ, PLY or .npy")
        }
    }
}

/// Whether a number can stay as the file has it.
fn is_unchanged(old: f64, new: f64) -> bool {
    old == new || (old.is_nan() && new.is_nan())
}
