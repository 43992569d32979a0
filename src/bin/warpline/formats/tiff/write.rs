//! Writing an uncompressed TIFF.
//!
//! All the directories come first, and then all the samples without a gap. ImageJ needs that of a
//! stack, and it lets the samples be written in any order, as those of a .npy are.

use std::io::Cursor;
use std::ops::Range;

use anyhow::Result;
use serde_json::json;
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{Tag, Type};

use super::fields::{Fields, RESOLUTION, Value};
use crate::formats::contents::{Contents, Series};
use crate::formats::layout::Layout;
use crate::formats::metadata::Density;
use crate::memory;

/// Readers take a strip into memory whole.
const STRIP_BYTES: usize = 1 << 20;
/// The most tags that [`write_page`] adds.
const OWN_TAGS: usize = 13;

type Head<'a> = Cursor<&'a mut [u8]>;

/// Pages whose directories have the same tags.
struct Run<'a> {
    series: &'a Series,
    fields: &'a Fields,
    /// How many of the pages get a directory.
    listed: usize,
    /// Where the samples lie, counted from the first of all.
    span: Range<u64>,
}

/// All that comes before the samples.
pub fn head(contents: &Contents) -> Result<Vec<u8>> {
    let (own, none) = (own_fields(contents), Fields::default());
    let (mut runs, mut end) = (Vec::new(), 0);
    let mut add = |series: usize, fields, pages: usize, listed| {
        let (series, start) = (&contents.series[series], end);
        end += pages as u64 * series.layout.bytes() as u64;
        memory::push(&mut runs, Run { series, fields, listed, span: start..end })
    };
    for it in &contents.metadata.directories {
        add(it.series, &it.fields, it.pages, if it.is_one_for_all { 1 } else { it.pages })?;
    }
    if contents.metadata.directories.is_empty() {
        add(0, &own, 1, 1)?;
        add(0, &none, contents.pages() - 1, contents.pages() - 1)?;
    }

    // Classic TIFF, which more programs read, has 32-bit offsets.
    let size = head_size(&runs, 4);
    let last_listed =
        |run: &Run<'_>| run.span.start + (run.listed * run.series.layout.bytes()) as u64;
    match runs.iter().map(last_listed).max().unwrap_or(0).saturating_add(size as u64) {
        ..=0xFFFF_FFFF => write_head::<TiffKindStandard>(&runs, size),
        _ => write_head::<TiffKindBig>(&runs, head_size(&runs, 8)),
    }
}

/// The first page's tags, where the input was no TIFF.
fn own_fields(contents: &Contents) -> Fields {
    let (Contents { metadata, .. }, mut fields) = (contents, Fields::default());
    if let Some(shape) = contents.shape().filter(|_| contents.is_stack()) {
        fields.set_text(Tag::ImageDescription, json!({ "shape": shape }).to_string());
    }
    if let Some(profile) = metadata.profile_for(contents.series[0].layout) {
        fields.set(Tag::IccProfile, Type::UNDEFINED, profile);
    }
    let density = metadata.density.unwrap_or(Density { counts: [1.0; 2], unit: None });
    // These are the counts to a hundred inches, so that the fractions keep two decimals.
    let (counts, per) = match density.unit {
        Some(_) => (density.whole(100.0 * Density::INCH, u32::MAX), 100),
        None => (density.whole(1.0, u32::MAX), 1),
    };
    for (tag, count) in RESOLUTION.into_iter().zip(counts.into_iter().flatten()) {
        fields.set(tag, Type::RATIONAL, &[count, per]);
    }
    fields.set(Tag::ResolutionUnit, Type::SHORT, &[1 + u16::from(density.unit.is_some())]);
    fields
}

/// A little more than the directories take, with offsets of this many bytes.
fn head_size(runs: &[Run<'_>], offset: usize) -> usize {
    fn size_of_fields(fields: &Fields, entry: usize) -> usize {
        let size_of_value = |(_, value): &(u16, Value)| match value {
            Value::Plain(_, bytes) => bytes.len() + 1,
            Value::Nested(fields) => size_of_fields(fields, entry),
        };
        (fields.0.len() + 1) * entry + fields.0.iter().map(size_of_value).sum::<usize>()
    }
    let entry = 4 + 2 * offset;
    let size_of_run = |Run { series, fields, listed, .. }: &Run<'_>| {
        let lists = strips(series).count() * 2 * offset + series.layout.channels * 6;
        listed.saturating_mul(OWN_TAGS * entry + lists + size_of_fields(fields, entry))
    };
    // The samples start where any type is aligned.
    runs.iter().map(size_of_run).fold(16 + 63, usize::saturating_add) / 64 * 64
}

/// The rows of a strip, and the bytes of a row.
fn strip_shape(&Series { layout, is_planar, .. }: &Series) -> (usize, usize) {
    let row = layout.width * layout.depth.size() * if is_planar { 1 } else { layout.channels };
    ((STRIP_BYTES / row).clamp(1, layout.height), row)
}

/// Where each strip lies among a page's samples.
fn strips(series: &Series) -> impl Iterator<Item = Range<usize>> {
    let (rows, row) = strip_shape(series);
    let (strip, plane) = (rows * row, series.layout.height * row);
    (0..series.layout.bytes()).step_by(plane).flat_map(move |start| {
        (start..start + plane).step_by(strip).map(move |at| at..(at + strip).min(start + plane))
    })
}

fn write_head<K: TiffKind>(runs: &[Run<'_>], size: usize) -> Result<Vec<u8>> {
    let mut head = memory::zeroed(&[size])?;
    let mut file = TiffEncoder::<_, K>::new_generic(Cursor::new(&mut head[..]))?;
    for run in runs {
        for page in 0..run.listed {
            let start = size as u64 + run.span.start + (page * run.series.layout.bytes()) as u64;
            write_page(&mut file, run, start)?;
        }
    }
    Ok(head)
}

fn write_page<K: TiffKind>(
    file: &mut TiffEncoder<Head<'_>, K>,
    &Run { series, fields, .. }: &Run<'_>,
    start: u64,
) -> Result<()> {
    let layout @ Layout { channels, depth, .. } = series.layout;
    let nested = write_nested(file, fields)?;
    let mut page = file.image_directory()?;
    let (width, height) = layout.size()?;
    page.write_tag(Tag::ImageWidth, width)?;
    page.write_tag(Tag::ImageLength, height)?;
    page.write_tag(Tag::SamplesPerPixel, u16::try_from(channels)?)?;
    page.write_tag(Tag::BitsPerSample, &vec![8 * depth.size() as u16; channels][..])?;
    page.write_tag(Tag::Compression, 1_u16)?;
    if depth.kind() != 'u' {
        page.write_tag(Tag::SampleFormat, &vec![2 + u16::from(depth.is_float()); channels][..])?;
    }
    if channels > 1 {
        page.write_tag(Tag::PlanarConfiguration, 1 + u16::from(series.is_planar))?;
    }
    page.write_tag(Tag::RowsPerStrip, strip_shape(series).0 as u32)?;
    let list = |of: &dyn Fn(Range<usize>) -> u64| {
        strips(series).map(|strip| K::convert_offset(of(strip))).collect::<Result<Vec<_>, _>>()
    };
    page.write_tag(Tag::StripOffsets, K::convert_slice(&list(&|it| start + it.start as u64)?))?;
    page.write_tag(Tag::StripByteCounts, K::convert_slice(&list(&|it| it.len() as u64)?))?;

    // The input's own tags, which follow, replace these where they say more.
    page.write_tag(Tag::PhotometricInterpretation, 1 + u16::from(layout.has_colour()))?;
    if layout.has_alpha() {
        page.write_tag(Tag::ExtraSamples, 2_u16)?;
    } else if layout.are_bands && !fields.has(Tag::PhotometricInterpretation) {
        page.write_tag(Tag::ExtraSamples, &vec![0_u16; channels - 1][..])?;
    }
    write_fields(&mut page, fields, &nested)?;
    Ok(page.finish()?)
}

/// Writes the directories that these fields hold, and says where each is.
fn write_nested<K: TiffKind>(
    file: &mut TiffEncoder<Head<'_>, K>,
    fields: &Fields,
) -> Result<Vec<(u16, u64)>> {
    let mut places = Vec::new();
    for (tag, value) in &fields.0 {
        let Value::Nested(fields) = value else { continue };
        let nested = write_nested(file, fields)?;
        let mut directory = file.extra_directory()?;
        write_fields(&mut directory, fields, &nested)?;
        places.push((*tag, directory.finish_with_offsets()?.pointer.0));
    }
    Ok(places)
}

fn write_fields<K: TiffKind>(
    directory: &mut DirectoryEncoder<'_, Head<'_>, K>,
    fields: &Fields,
    nested: &[(u16, u64)],
) -> Result<()> {
    let mut entries = tiff::Directory::empty();
    for (tag, value) in &fields.0 {
        let Value::Plain(kind, bytes) = value else { continue };
        let entry = directory.write_entry_bytes(*kind, bytes)?;
        entries.extend([(Tag::from_u16_exhaustive(*tag), entry)]);
        // Values and directories start at even offsets.
        if bytes.len() % 2 == 1 && bytes.len() > size_of::<K::OffsetType>() {
            directory.write_data(0_u8)?;
        }
    }
    directory.extend_from(&entries);
    for &(tag, place) in nested {
        directory.write_tag(Tag::from_u16_exhaustive(tag), K::convert_offset(place)?)?;
    }
    Ok(())
}
