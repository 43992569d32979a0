//! TIFF and BigTIFF. Of several pages, the first is read.
//!
//! The `tiff` crate reads the tags. It cannot hand over palettes, packed samples or sparse files,
//! so strips and tiles go straight to their codecs.

mod codec;
mod colour;
mod page;
mod row;
mod unread;
mod write;

use std::io::Cursor;

use anyhow::Result;
use image::metadata::Orientation;
use tiff::decoder::Decoder;
use tiff::tags::Tag;

use self::colour::Colours;
use self::page::Page;
pub use self::write::write;
use super::raster::Raster;
use crate::notes::Note;

pub fn read<'a>(bytes: &[u8], note: &Note<'_>) -> Result<Raster<'a>> {
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    let page = Page::first(&mut decoder, bytes)?;
    unread::report(&mut decoder, note)?;
    let mut tags = decoder.image_ifd();
    let colours = Colours::read(&mut tags, &page)?;
    let orientation = tags.find_tag_unsigned(Tag::Orientation).unwrap_or(None);
    if colours.channels() < page.samples {
        note.omit("extra channels were left out")?;
    }

    let sides = [page.extent.height, page.extent.width, colours.channels()];
    let stored = Raster::decoded(sides, page.row.scalar, note, |image| {
        if page.is_sparse() {
            note.say("the parts of the picture that the file leaves out were filled in");
            let blank = colours.blank_pixel(&mut tags, page.row);
            image.chunks_exact_mut(blank.len()).for_each(|pixel| pixel.copy_from_slice(&blank));
        }
        page.decode(colours.channels(), image)
    })?;
    Ok(colours.apply(stored)?.upright(orientation.and_then(Orientation::from_exif)))
}
