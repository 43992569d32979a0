//! Meshes and sets of points, read so that they can be written back with only their shape changed.

pub mod obj;
pub mod ply;
pub mod points;
pub mod stl;

use std::path::Path;

use anyhow::{Result, bail};
use encoding_rs::{Encoding, UTF_8};

pub use self::points::Vector;
use super::npy;
use super::text::{Cursor, looks_binary};

pub const GLTF: &str = "glTF is not supported; export the mesh as OBJ, PLY or STL";

#[derive(Clone, Copy, PartialEq)]
pub enum MeshFormat {
    Obj,
    Ply,
    Stl,
    Npy,
}

impl MeshFormat {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Obj => "obj",
            Self::Ply => "ply",
            Self::Stl => "stl",
            Self::Npy => "npy",
        }
    }

    pub fn from_extension(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::Obj, Self::Ply, Self::Stl, Self::Npy]
            .into_iter()
            .find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }

    /// A binary STL of the wrong size is known only by being `expected`.
    pub fn from_content(bytes: &[u8], expected: Self) -> Result<Self> {
        if bytes.starts_with(npy::MAGIC) {
            Ok(Self::Npy)
        } else if stl::recognises(bytes) {
            Ok(Self::Stl)
        } else if is_gltf(bytes) {
            bail!(GLTF)
        } else if ply::recognises(bytes) {
            Ok(Self::Ply)
        } else if obj::recognises(bytes) {
            Ok(Self::Obj)
        } else if Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8) {
            // The output is the input's bytes, with numbers spliced in.
            bail!("the text is UTF-16; save it as UTF-8")
        } else if expected == Self::Stl && looks_binary(bytes) {
            Ok(Self::Stl)
        } else {
            bail!("the content is not OBJ, PLY, STL or .npy")
        }
    }
}

fn is_gltf(bytes: &[u8]) -> bool {
    let is_json = Cursor::new(bytes).rest().trim_ascii_start().starts_with(b"{");
    bytes.starts_with(b"glTF") || (is_json && memchr::memmem::find(bytes, b"\"asset\"").is_some())
}
