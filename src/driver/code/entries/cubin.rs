//! A cubin is an ELF file, with a section of attribute records for each kernel.

use std::collections::BTreeMap;

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use super::Entry;

/// Marks a kernel in a symbol's `st_other`.
const ENTRY: u8 = 0x10;

/// The format of a record whose third and fourth bytes give the length of what follows.
const SIZED: u8 = 4;

/// Attributes that describe a parameter. The second is for kernels with over 4 KiB of them.
const PARAMETER: u8 = 0x17;
const LARGE_PARAMETER: u8 = 0x45;

pub(super) fn entries(code: &[u8]) -> Option<Vec<Entry>> {
    let file = ElfFile64::<LittleEndian>::parse(code).ok()?;
    for section in file.sections() {
        // Shared memory has a size, but no bytes in the file.
        if !section.name().ok()?.starts_with(".nv.shared") {
            section.data().ok()?;
        }
    }
    for segment in file.elf_program_headers() {
        segment.data(LittleEndian, code).ok()?;
    }
    let kernels = file.symbols().filter(|symbol| symbol.elf_symbol().st_other.0 & ENTRY != 0);
    let entry = |symbol: &str| {
        let records = file.section_by_name(&format!(".nv.info.{symbol}"))?.data().ok()?;
        Some(Entry { symbol: symbol.to_owned(), parameter_sizes: parameter_sizes(records)? })
    };
    kernels.map(|symbol| entry(symbol.name().ok()?)).collect()
}

fn parameter_sizes(mut records: &[u8]) -> Option<Vec<usize>> {
    let mut sizes = BTreeMap::new();
    while let Some((&[format, attribute, low, high], rest)) = records.split_first_chunk() {
        let length = if format == SIZED { u16::from_le_bytes([low, high]) } else { 0 };
        let value;
        (value, records) = rest.split_at_checked(length.into())?;
        let half = |index| value.as_chunks().0.get(index).map(|&two| u16::from_le_bytes(two));
        match attribute {
            PARAMETER => sizes.insert(half(2)?, half(5)? >> 2),
            LARGE_PARAMETER => sizes.insert(half(2)?, half(4)?),
            _ => None,
        };
    }
    Some(sizes.into_values().map(usize::from).collect())
}
