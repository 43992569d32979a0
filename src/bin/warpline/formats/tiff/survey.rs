//! Finds a TIFF's pages among its directories, which also hold previews, overviews and masks.

use std::collections::HashSet;
use std::io::Cursor;

use anyhow::{Result, ensure};
use image::metadata::Orientation;
use tiff::decoder::Decoder;
use tiff::tags::{ByteOrder, IfdPointer, Tag, Type};

use super::colour::Colours;
use super::description::Description;
use super::directory::Directory;
use super::fields::Fields;
use super::page::{self, Page};
use crate::formats::contents::Series;
use crate::formats::image_file::Purpose;
use crate::formats::layout::Layout;
use crate::formats::source::TRUNCATED;
use crate::memory;
use crate::notes::Note;

const IMAGE_DEPTH: Tag = Tag::Unknown(32997);
/// MetaMorph's tag with an entry for each plane.
const UIC2: Tag = Tag::Unknown(33629);
/// The bits of NewSubfileType.
const REDUCED: u32 = 1;
const MASK: u32 = 4;

pub type File<'a, 'd> = &'d mut Decoder<Cursor<&'a [u8]>>;

/// A directory that holds one page or more.
pub struct Found<'a> {
    pub page: Page<'a>,
    /// As if they were a series by themselves.
    pub own: Series,
    pub directory: Directory,
}

struct Survey<'a, 'n> {
    bytes: &'a [u8],
    purpose: Purpose,
    note: &'n Note<'n>,
    found: Vec<Found<'a>>,
    /// The least size of a file that holds the pages so far.
    least_size: u64,
    /// How many more bytes of tags may be read. Pages share some, but without a limit, a small
    /// file whose directories overlap would take any time and memory.
    allowance: usize,
}

pub fn pages<'a>(
    file: File<'a, '_>,
    bytes: &'a [u8],
    purpose: Purpose,
    note: &Note<'_>,
) -> Result<Vec<Found<'a>>> {
    let allowance = bytes.len().saturating_mul(64);
    let mut survey = Survey { bytes, purpose, note, found: Vec::new(), least_size: 0, allowance };
    let first = file.ifd_pointer();
    // Each comes with the width of the page that it hangs from, if any.
    let (mut waiting, mut seen) = (Vec::from_iter(first.map(|it| (it, 0))), HashSet::new());
    let mut reduced = Vec::new();
    while let Some((place, parent_width)) = waiting.pop() {
        // A link may lead back to a directory that has been read.
        if place.0 == 0 || !seen.insert(place) {
            continue;
        }
        let directory = file.read_directory(place)?;
        survey.admit(&directory)?;
        let mut tags = file.read_directory_tags(&directory);
        let mut number = |tag| tags.find_tag_unsigned::<u32>(tag).unwrap_or(None).unwrap_or(0);
        let (kind, width) = (number(Tag::NewSubfileType), number(Tag::ImageWidth));
        let is_reduced = kind & REDUCED != 0 || number(Tag::SubfileType) == 2;
        let is_page = !is_reduced && width >= parent_width;
        let children = tags.find_tag(Tag::SubIfd)?.map(|it| it.into_u64_vec()).transpose()?;
        waiting.extend(directory.next().map(|next| (next, parent_width)));
        let children = children.into_iter().flatten().rev();
        waiting.extend(children.map(|it| (IfdPointer(it), if is_page { width } else { 0 })));

        if is_page && kind & MASK == 0 {
            survey.add(file, place, &directory)?;
        } else {
            // A file that is cut short in an overview is an error too.
            page::chunks(&mut tags, bytes)?;
            if is_page {
                note.omit("its mask was left out")?;
            } else if kind & MASK == 0 {
                memory::push(&mut reduced, (place, width))?;
            }
        }
    }
    // Overviews that were saved by themselves may still be marked as such.
    if survey.found.is_empty() {
        let widest = reduced.iter().map(|&(_, width)| width).max();
        let places = reduced.iter().filter(|it| Some(it.1) == widest).map(|it| it.0);
        for place in places.chain(first.filter(|_| reduced.is_empty())) {
            let directory = file.read_directory(place)?;
            survey.add(file, place, &directory)?;
        }
    }
    // Each of up to two outputs takes a copy of the tags.
    memory::ensure_available(&[2, allowance - survey.allowance])?;
    Ok(survey.found)
}

impl<'a> Survey<'a, '_> {
    /// Checks the lengths of a directory's tags, before memory is taken for any.
    fn admit(&mut self, directory: &tiff::Directory) -> Result<()> {
        for (_, entry) in directory.iter() {
            ensure!(entry.count() <= self.bytes.len() as u64, TRUNCATED);
            let size = match entry.field_type() {
                Type::BYTE | Type::SBYTE | Type::ASCII | Type::UNDEFINED => 1,
                Type::SHORT | Type::SSHORT => 2,
                _ => 8,
            };
            self.allowance = self.allowance.saturating_sub(12 + size * entry.count() as usize);
        }
        ensure!(self.allowance > 0, "its directories overlap");
        Ok(())
    }

    /// How many entries a directory lists. The crate keeps only the last of a repeated tag.
    fn entries_at(&self, place: IfdPointer, order: ByteOrder) -> usize {
        let is_big_tiff = self.bytes[2..4].contains(&43);
        let count = self.bytes[place.0 as usize..].iter().take(if is_big_tiff { 8 } else { 2 });
        let digit = |sum: usize, &it: &u8| sum << 8 | usize::from(it);
        if order == ByteOrder::BigEndian { count.fold(0, digit) } else { count.rfold(0, digit) }
    }

    fn add(
        &mut self,
        file: File<'a, '_>,
        place: IfdPointer,
        stored: &tiff::Directory,
    ) -> Result<()> {
        let mut fields = Fields::read(file, stored, self.note, &mut |it| self.admit(it))?;
        let order = file.byte_order();
        if self.entries_at(place, order) > stored.len() {
            self.note
                .omit("a repeated or damaged tag, such as a second description, was left out")?;
        }
        let mut tags = file.read_directory_tags(stored);
        let first = self.found.first().map(|first| &first.directory);
        let is_measured = first.is_some_and(|it| it.is_measured) || Directory::measures(&fields);
        let as_stored = is_measured && self.purpose == Purpose::Measuring;
        // Some writers state it on the first page only.
        let no_data = fields.no_data().or_else(|| first?.fields.no_data());

        let mut page = Page::read(&mut tags, self.bytes, order)?;
        page.colours = Colours::read(&mut tags, &page, as_stored, no_data)?;
        if as_stored && page.row.bits < 8 {
            self.note.omit("its samples of under 8 bits were read as 8-bit shades or colours")?;
        }
        if !as_stored {
            let code = tags.find_tag_unsigned(Tag::Orientation).unwrap_or(None);
            page.orientation =
                code.and_then(Orientation::from_exif).unwrap_or(Orientation::NoTransforms);
            fields.set_upright(page.orientation);
        }
        page.colours.describe(&mut fields);
        if tags.find_tag_unsigned::<u64>(IMAGE_DEPTH).unwrap_or(None) > Some(1) {
            self.note.omit("only the first page of its volume was read")?;
        }

        // One directory may stand for a whole stack, as it does in ImageJ's files of over 4 GiB.
        let is_alone = self.found.is_empty() && stored.next().is_none();
        let described = Description::of(&fields).pages_behind(is_alone, page.sample_count());
        let mut pages = described.or(stored.get(UIC2).map(|it| it.count() as usize)).unwrap_or(1);
        if pages > 1 && !page.can_repeat(pages, place.0 as usize)? {
            // A program that saved one page of the stack has copied its description.
            self.note.omit(&format!("it describes {pages} pages, but only one was found"))?;
            fields.remove(Tag::ImageDescription);
            pages = 1;
        }
        let pages = pages.max(1);
        self.least_size = self.least_size.saturating_add(page.least_size() * pages as u64);
        page.extent.ensure_backed(self.bytes.len(), self.least_size)?;

        let Page { extent, ref colours, row, .. } = page;
        let layout = Layout::new([extent.height, extent.width, colours.channels()], row.scalar);
        let layout = Layout { are_bands: colours.are_bands, ..layout.upright(page.orientation) };
        let plain = Series::new(layout, pages);
        let own = Series {
            white: colours.white().unwrap_or(plain.white),
            no_data: colours.no_data,
            is_planar: row.samples < page.samples,
            are_classes: colours.has_palette() && fields.is_map(),
            ..plain
        };
        let is_one_for_all = pages > 1 && described.is_some();
        let stored_sides = [extent.height, extent.width, page.samples];
        let directory =
            Directory { fields, series: 0, pages, is_one_for_all, is_measured, stored_sides };
        memory::push(&mut self.found, Found { page, own, directory })
    }
}
