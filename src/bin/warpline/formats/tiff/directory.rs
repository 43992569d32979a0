//! A TIFF's directories of tags, one for each page, read straight from its bytes.

use anyhow::{Context, Result, ensure};
use tiff::tags::{Tag, Type};

use crate::formats::picture::TRUNCATED;

#[derive(Clone, Copy)]
pub struct Directory<'a> {
    bytes: &'a [u8],
    /// 4, or 8 in BigTIFF.
    offset_size: u64,
    start: u64,
}

/// Where a tag's values lie.
#[derive(Clone, Copy)]
pub struct Field {
    tag: u64,
    start: u64,
    count: u64,
    /// Of one value. Zero for an unknown type, which readers must pass over.
    size: u64,
}

impl<'a> Directory<'a> {
    pub fn first(bytes: &'a [u8]) -> Result<Self> {
        const BIG_TIFF: u64 = 43;
        let header = Self { bytes, offset_size: 4, start: 0 };
        let offset_size = if header.number(2, 2)? == BIG_TIFF { 8 } else { 4 };
        Ok(Self { bytes, offset_size, start: header.number(offset_size, offset_size)? })
    }

    /// Also checks that the file reaches the end of each page, which decoding the first would not.
    pub fn count_pages(mut self) -> Result<usize> {
        let mut pages = 1;
        loop {
            self.ensure_whole()?;
            let link = self.entry_start(self.len()?);
            self.start = self.number(link, self.offset_size)?;
            // A link that leads back may form a loop, so the pages after it go unchecked.
            if self.start < link {
                return Ok(pages + usize::from(self.start != 0));
            }
            pages += 1;
        }
    }

    pub fn find(self, tag: Tag) -> Result<Option<Field>> {
        for index in 0..self.len()? {
            let field = self.field(index)?;
            if field.tag == u64::from(tag.to_u16()) {
                return Ok(Some(field));
            }
        }
        Ok(None)
    }

    pub fn last_value(self, field: Field) -> Result<u64> {
        self.number(field.start + field.count.saturating_sub(1) * field.size, field.size)
    }

    /// The position of the least significant byte of a field's first value.
    pub fn low_byte(self, field: Field) -> u64 {
        field.start + if self.is_big_endian() { field.size.saturating_sub(1) } else { 0 }
    }

    fn ensure_whole(self) -> Result<()> {
        for index in 0..self.len()? {
            self.field(index)?;
        }
        for (offsets, sizes) in
            [(Tag::StripOffsets, Tag::StripByteCounts), (Tag::TileOffsets, Tag::TileByteCounts)]
        {
            if let Some((offsets, sizes)) = self.find(offsets)?.zip(self.find(sizes)?) {
                self.ensure_holds(self.last_value(offsets)?, self.last_value(sizes)?)?;
            }
        }
        Ok(())
    }

    /// An entry is a tag, a type, a count, and the values or, if they are too long, their offset.
    fn field(self, index: u64) -> Result<Field> {
        let (entry, offset_size) = (self.entry_start(index), self.offset_size);
        let (tag, kind) = (self.number(entry, 2)?, self.number(entry + 2, 2)?);
        let size = Type::from_u16(kind as u16).map_or(0, size_of_value);
        let count = self.number(entry + 4, offset_size)?;
        let (slot, length) = (entry + 4 + offset_size, count.saturating_mul(size));
        let start = if length > offset_size { self.number(slot, offset_size)? } else { slot };
        self.ensure_holds(start, length)?;
        Ok(Field { tag, start, count, size })
    }

    fn len(self) -> Result<u64> {
        self.number(self.start, self.len_size())
    }

    fn len_size(self) -> u64 {
        if self.offset_size == 8 { 8 } else { 2 }
    }

    fn entry_start(self, index: u64) -> u64 {
        self.start + self.len_size() + index * (4 + 2 * self.offset_size)
    }

    fn ensure_holds(self, start: u64, length: u64) -> Result<()> {
        ensure!(start.saturating_add(length) <= self.bytes.len() as u64, TRUNCATED);
        Ok(())
    }

    fn number(self, at: u64, size: u64) -> Result<u64> {
        let digits = usize::try_from(at)
            .ok()
            .and_then(|at| self.bytes.get(at..)?.get(..size as usize))
            .context(TRUNCATED)?;
        let append = |number: u64, &digit: &u8| number << 8 | u64::from(digit);
        Ok(match self.is_big_endian() {
            true => digits.iter().fold(0, append),
            false => digits.iter().rfold(0, append),
        })
    }

    fn is_big_endian(self) -> bool {
        self.bytes.starts_with(b"MM")
    }
}

fn size_of_value(kind: Type) -> u64 {
    match kind {
        Type::BYTE | Type::SBYTE | Type::ASCII | Type::UNDEFINED => 1,
        Type::SHORT | Type::SSHORT => 2,
        Type::LONG | Type::SLONG | Type::FLOAT | Type::IFD => 4,
        _ => 8,
    }
}
