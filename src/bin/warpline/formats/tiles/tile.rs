//! What JSON and XML both say of a tile.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::pose::Pose;
use crate::formats::text::quoted;

pub struct Tile {
    /// What an error calls it.
    pub title: String,
    /// Its place among all the tiles of its file, in a subset too.
    pub number: u16,
    pub weight: f64,
    /// A file, and how the tile shows it.
    pub picture: Option<(PathBuf, Pose)>,
}

/// The library checks weights too, but knows no tile by its name.
pub fn parse_weight(text: Option<&str>) -> Result<f64> {
    let Some(text) = text else { return Ok(1.0) };
    let weight =
        text.trim().parse().ok().filter(|weight: &f64| weight.is_finite() && *weight > 0.0);
    weight.with_context(|| format!("the weight {} is not a positive number", quoted(text)))
}
