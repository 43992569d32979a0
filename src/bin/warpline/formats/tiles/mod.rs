//! Tile sets for wave function collapse, in JSON or in mxgmn's XML.

mod json;
mod pose;
mod xml;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use warpline::wfc::TileSet;

pub use self::pose::Pose;
use super::text::{self, Cursor};

pub struct TileFile {
    pub set: TileSet,
    /// In the order of their numbers.
    pub tiles: Vec<Tile>,
}

pub struct Tile {
    /// What an error calls it.
    pub title: String,
    weight: f64,
    /// A file, and how the tile shows it.
    pub picture: Option<(PathBuf, Pose)>,
}

impl TileFile {
    /// Pictures are sought beside `path`, but not opened. `note` hears of what is ignored.
    pub fn parse(bytes: &[u8], path: &Path, note: &dyn Fn(&str)) -> Result<Self> {
        text::ensure_readable(bytes)?;
        let mut cursor = Cursor::new(bytes);
        cursor.skip_space();
        // Blank lines stay in JSON, so that its errors count them. XML may not start with any.
        let (rules, tiles) = match cursor.rest().first() {
            Some(b'{' | b'[') => {
                let text = text::decode(Cursor::new(bytes).rest());
                json::parse(&text, path.parent().unwrap_or(path), note)?
            }
            Some(b'<') => xml::parse(&text::decode(cursor.rest()), &path.with_extension(""))?,
            _ => bail!("the content is neither JSON nor XML"),
        };
        let weights: Vec<_> = tiles.iter().map(|tile| tile.weight).collect();
        Ok(Self { set: rules.with_weights(&weights)?, tiles })
    }
}

/// The library checks weights too, but knows no tile by its name.
fn parse_weight(text: Option<&str>) -> Result<f64> {
    let Some(text) = text else { return Ok(1.0) };
    let weight =
        text.trim().parse().ok().filter(|weight: &f64| weight.is_finite() && *weight > 0.0);
    weight.with_context(|| format!("the weight {} is not a positive number", quoted(text)))
}

fn quoted(word: &str) -> String {
    text::quoted(word.as_bytes())
}
