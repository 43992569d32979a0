//! The tiles' pictures, and the maps that are drawn from them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use warpline::ndarray::{Array3, ArrayRef3, ArrayView2, Axis, s};

use crate::formats::tiles::{Pose, Tile};
use crate::formats::{ImageFile, Layout, Native, NpyAxes, Number, Part, Purpose, Scalar, Source};
use crate::memory;
use crate::notes::Notes;

/// The factor between the 8-bit and the 16-bit level of one shade.
const DEEPER: u16 = 257;

/// Pictures of one size, which may have been saved with different depths and channels.
#[derive(Default)]
pub struct Artwork {
    /// In their poses, as 16-bit RGBA.
    pictures: Vec<Array3<u16>>,
    pub is_deep: bool,
    has_colour: bool,
}

impl Artwork {
    pub fn read(tiles: &[Tile], notes: &Notes) -> Result<Self> {
        let mut artwork = Self::default();
        for Tile { title, picture, .. } in tiles {
            let (path, pose) = picture
                .as_ref()
                .with_context(|| format!("{title} has no image; give it one, or write a .npy"))?;
            artwork
                .add(path, *pose, &tiles[0].title, notes)
                .with_context(|| format!("{title}: {}", path.display()))?;
        }
        Ok(artwork)
    }

    fn add(&mut self, path: &Path, pose: Pose, first: &str, notes: &Notes) -> Result<()> {
        let (source, note) = (Source::open(path, notes)?, &notes.about(path));
        let ImageFile { contents, mut pixels } =
            ImageFile::open(&source, NpyAxes::default(), Purpose::Showing, note)?;
        if contents.pages() > 1 {
            note.omit("only the first page was read")?;
        }
        let layout @ Layout { height, width, channels, depth, .. } = contents.series[0].layout;
        ensure!(height.min(width) > 0, "a {width}x{height} image has no pixels");
        ensure!(!depth.is_float(), "a tile's picture must have 8 or 16 bits, not floats");
        ensure!(
            !layout.are_bands || channels == 3,
            "a tile's picture cannot have {channels} bands"
        );
        let is_deep = depth.levels() == Scalar::U16;
        self.has_colour |= channels >= 3;
        self.is_deep |= is_deep;

        let raster = pixels.take(&contents, &Part { series: 0, pages: 0..1, done: 0 })?;
        let (levels, white) = (raster.samples::<f64>()?, depth.levels().limits().1);
        let is_odd = |level: &f64| *level < 0.0 || *level > white;
        ensure!(!levels.iter().any(is_odd), "a tile's levels must lie from 0 to {white}");
        let levels = pose.apply(levels.index_axis(Axis(0), 0));
        let picture = deep_rgba(&levels, if is_deep { 1 } else { DEEPER })?;
        if let Some((rows, columns, _)) = self.pictures.first().map(|first| first.dim()) {
            ensure!(
                (height, width) == (rows, columns),
                "the picture is {width}x{height}, but that of {first} is {columns}x{rows}"
            );
            let fits = picture.dim() == (rows, columns, 4);
            ensure!(fits, "the picture is {width}x{height}, but one that is turned must be square");
        }
        self.pictures.push(picture);
        Ok(())
    }

    /// `T` is `u16` if the artwork is deep, else `u8`. Alpha is left out where all is opaque.
    pub fn into_atlas<T: Native>(self) -> Result<Atlas<T>> {
        let is_opaque = |it: &Array3<u16>| it.slice(s![.., .., 3]).iter().all(|&a| a == u16::MAX);
        let colours = if self.has_colour { 0..3 } else { 0..1 };
        let alpha = (!self.pictures.iter().all(is_opaque)).then_some(3);
        let channels: Vec<usize> = colours.chain(alpha).collect();
        let divisor = if self.is_deep { 1 } else { DEEPER };

        let (height, width, _) = self.pictures[0].dim();
        let mut samples = memory::zeroed(&[self.pictures.len(), height, width, channels.len()])?;
        let pixels = self.pictures.iter().flat_map(|picture| picture.rows());
        for (kept, pixel) in samples.chunks_exact_mut(channels.len()).zip(pixels) {
            for (sample, &channel) in kept.iter_mut().zip(&channels) {
                *sample = T::from_number(Number::Integer((pixel[channel] / divisor).into()));
            }
        }
        Ok(Atlas { tile: [height, width, channels.len()], samples })
    }
}

fn deep_rgba(image: &ArrayRef3<f64>, factor: u16) -> Result<Array3<u16>> {
    let (height, width, channels) = image.dim();
    let sides = [height, width, 4];
    let mut rgba = Array3::from_shape_vec(sides, memory::zeroed(&sides)?)?;
    for ((y, x, channel), sample) in rgba.indexed_iter_mut() {
        let level = |channel| image[[y, x, channel]] as u16 * factor;
        *sample = match (channel, channels) {
            (3, 2 | 4) => level(channels - 1),
            (3, _) => u16::MAX,
            (_, 1 | 2) => level(0),
            _ => level(channel),
        };
    }
    Ok(rgba)
}

/// Every tile's samples as a map has them, one tile after another.
pub struct Atlas<T> {
    /// Height, width and channels.
    tile: [usize; 3],
    samples: Vec<T>,
}

impl<T: Native + Send + Sync> Atlas<T> {
    /// The height, width and channels of the picture of a grid.
    pub fn sides_for(&self, (rows, columns): (usize, usize)) -> [usize; 3] {
        let [height, width, channels] = self.tile;
        [rows.saturating_mul(height), columns.saturating_mul(width), channels]
    }

    pub fn draw(&self, grid: ArrayView2<'_, u16>) -> Result<Vec<T>> {
        let (height, run) = (self.tile[0], self.tile[1] * self.tile[2]);
        let mut map = memory::zeroed(&self.sides_for(grid.dim()))?;
        map.par_chunks_mut(run * grid.ncols()).enumerate().for_each(|(y, line)| {
            for (part, &tile) in line.chunks_exact_mut(run).zip(grid.row(y / height)) {
                let start = (usize::from(tile) * height + y % height) * run;
                part.copy_from_slice(&self.samples[start..start + run]);
            }
        });
        Ok(map)
    }
}
