//! TIFF and BigTIFF, with the stacks of ImageJ, OME and tifffile, and the maps of GeoTIFF.
//!
//! The `tiff` crate reads and writes the tags. It cannot hand over palettes, packed samples or
//! sparse files, so strips and tiles go straight to their codecs.

mod codec;
mod colour;
mod description;
mod directory;
mod fields;
mod geo;
mod ome;
mod page;
mod row;
mod survey;
mod write;

use std::io::Cursor;

use anyhow::{Context, Result};
use rayon::prelude::*;
use tiff::decoder::Decoder;

pub use self::directory::Directory;
use self::page::Page;
use self::survey::Found;
pub use self::write::head;
use super::contents::{Contents, Part, Series};
use super::image_file::{ImageFile, Pixels, Purpose};
use super::metadata::Metadata;
use super::picture::PictureFormat;
use super::raster::Raster;
use crate::memory;
use crate::notes::Note;

/// Each directory's page, after the number of the first page that it stands for.
pub struct Pages<'a>(Vec<(usize, Page<'a>)>);

/// Reads the tags of every page, and checks that the file is large enough for what they promise.
pub fn open<'a>(bytes: &'a [u8], purpose: Purpose, note: &Note<'_>) -> Result<ImageFile<'a>> {
    let found = survey::pages(&mut Decoder::new(Cursor::new(bytes))?, bytes, purpose, note)?;
    let (mut series, mut pages, mut directories) = (Vec::<Series>::new(), Vec::new(), Vec::new());
    let mut count = 0;
    for Found { page, own, mut directory } in found {
        let is_turned_alike = |(_, last): &(_, Page<'_>)| last.orientation == page.orientation;
        match series.last_mut() {
            Some(last) if last.is_like(&own) && pages.last().is_some_and(is_turned_alike) => {
                last.pages += own.pages;
            }
            _ => memory::push(&mut series, own)?,
        }
        directory.series = series.len() - 1;
        memory::push(&mut directories, directory)?;
        memory::push(&mut pages, (count, page))?;
        count += own.pages;
    }
    if pages.iter().any(|(_, page)| page.is_sparse()) {
        note.say("the parts of the picture that the file leaves out were filled in");
    }

    let first = directories.first().context("it has no pages")?;
    let stated = first.page_axes(&series[0]).filter(|axes| description::product(axes) == count);
    let page_axes = stated.unwrap_or_else(|| Vec::from_iter((count > 1).then_some(count)));
    let (density, profile) = (first.density(), first.profile());
    let format = Some(PictureFormat::Tiff);
    let metadata = Metadata { format, density, profile, directories, ..Metadata::default() };
    let contents = Contents { series, page_axes, has_channel_axis: false, metadata };
    Ok(ImageFile { contents, pixels: Pixels::Tiff(Pages(pages)) })
}

impl Pages<'_> {
    pub fn read<'any>(&self, series: &Series, part: &Part) -> Result<Raster<'any>> {
        let find = |number| &self.0[self.0.partition_point(|(first, _)| *first <= number) - 1];
        let Page { extent, orientation, .. } = find(part.done).1;
        let shape = [part.pages.len(), extent.height, extent.width, series.layout.channels];
        let raster = Raster::decoded(shape, series.layout.depth, |samples| {
            let images = samples.par_chunks_mut(samples.len() / shape[0]).enumerate();
            images.try_for_each(|(at, image)| {
                let (first, page) = find(part.done + at);
                page.decode(part.done + at - first, image)
            })
        })?;
        Ok(raster.oriented(orientation).with_no_data(series.no_data))
    }
}
