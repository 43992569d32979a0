//! What a TIFF holds besides the pixels of its first page.

use std::io::Cursor;

use anyhow::Result;
use tiff::decoder::{Decoder, IfdDecoder};
use tiff::tags::Tag;

use crate::notes::Note;

const IMAGE_DEPTH: Tag = Tag::Unknown(32997);
/// MetaMorph's tag with an entry for each plane.
const UIC2: Tag = Tag::Unknown(33629);
const MAP_TAGS: [Tag; 5] = [
    Tag::ModelPixelScaleTag,
    Tag::ModelTiepointTag,
    Tag::ModelTransformationTag,
    Tag::GeoKeyDirectoryTag,
    Tag::GdalNodata,
];

pub fn report(decoder: &mut Decoder<Cursor<&[u8]>>, note: &Note<'_>) -> Result<()> {
    let is_chained = decoder.more_images();
    let mut tags = decoder.image_ifd();
    if is_chained || tags.find_entry(Tag::SubIfd).is_some() || has_planes_behind(&mut tags)? {
        note.omit("only the first page was read")?;
    }
    if MAP_TAGS.iter().any(|&tag| tags.find_entry(tag).is_some()) {
        note.ensure_kept("its place on the map and its value for no data are not carried over")?;
    }
    Ok(())
}

/// Whether one directory stands for a whole stack, as it does in ImageJ's files of over 4 GiB.
fn has_planes_behind(tags: &mut IfdDecoder<'_>) -> Result<bool> {
    let mut start = [0; 4096];
    let length = tags.find_tag_bytes(Tag::ImageDescription, &mut start, 0)?.unwrap_or(0);
    let description = String::from_utf8_lossy(&start[..length]);
    let counts_several = |line: &str| line.strip_prefix("images=").is_some_and(|it| it != "1");
    let is_imagej = description.contains("ImageJ=") && description.lines().any(counts_several);
    // This is how tifffile marks it.
    let is_truncated = description.contains("\"truncated\": true");
    let depth = tags.find_tag_unsigned::<u64>(IMAGE_DEPTH).unwrap_or(None);
    let planes = tags.find_entry(UIC2).map(|entry| entry.count());
    Ok(is_imagej || is_truncated || depth.max(planes) > Some(1))
}
