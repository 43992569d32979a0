//! Tile sets for wave function collapse, in JSON or in mxgmn's XML.

mod json;
mod pose;
mod tile;
mod xml;

use std::path::Path;

use anyhow::{Result, bail};
use warpline::wfc::TileSet;

pub use self::pose::Pose;
pub use self::tile::Tile;
use super::text;
use crate::notes::Note;

pub struct TileFile {
    pub set: TileSet,
    /// Those of `set`, in its order.
    pub tiles: Vec<Tile>,
}

impl TileFile {
    /// Pictures are sought beside `path`, but not opened. `note` hears of what is ignored.
    pub fn parse(bytes: &[u8], path: &Path, subset: Option<&str>, note: &Note<'_>) -> Result<Self> {
        if subset.is_some() {
            note.ensure_kept("only a subset of its tiles is used")?;
        }
        let text = text::decode(bytes);
        // Blank lines stay in JSON, so that its errors count them. XML may not start with any.
        let trimmed = text.trim_start_matches(|letter| letter <= ' ');
        let (rules, tiles) = match trimmed.chars().next() {
            Some('{' | '[') if subset.is_some() => bail!("only a tile set in XML has subsets"),
            Some('{' | '[') => json::parse(&text, bytes, path.parent().unwrap_or(path), note)?,
            Some('<') => xml::parse(trimmed, &path.with_extension(""), subset, note)?,
            _ => bail!("the content is neither JSON nor XML"),
        };
        let weights: Vec<_> = tiles.iter().map(|tile| tile.weight).collect();
        Ok(Self { set: rules.with_weights(&weights)?, tiles })
    }
}
