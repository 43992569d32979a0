//! A fatbin holds cubins and PTX for several architectures, each perhaps compressed.

use std::cmp::Reverse;
use std::io::Read;

use bytemuck::{AnyBitPattern, pod_read_unaligned};

use crate::Version;
use crate::error::{Result, ensure, error};

const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

/// LZ4 expands no further than this.
const MOST_EXPANSION: usize = 255;

#[derive(Clone, Copy, AnyBitPattern)]
#[repr(C)]
struct FileHeader {
    _magic_and_version: [u16; 3],
    header_size: u16,
    size: u64,
}

#[derive(Clone, Copy, AnyBitPattern)]
#[repr(C)]
struct ImageHeader {
    kind: u16,
    _version: u16,
    header_size: u32,
    padded_size: u64,
    compressed_size: u32,
    _options_and_code_version: [u32; 2],
    architecture: u32,
    _name: [u32; 2],
    flags: u64,
    _reserved: u64,
    size: u64,
}

pub(crate) fn is_fatbin(code: &[u8]) -> bool {
    code.starts_with(&MAGIC)
}

/// The images that may run on a card, best first: cubins before PTX, and newer before older.
pub(crate) fn images_for(code: &[u8], card: Version) -> Result<Vec<Vec<u8>>> {
    let damaged = || error!(InvalidArgument, "the fatbin is cut short or damaged; rebuild it");
    let mut images = images(code).ok_or_else(damaged)?;
    images.retain(|(header, _)| match header.kind {
        CUBIN => header.architecture / 10 == card.major() && header.architecture <= card.arch(),
        kind => kind == PTX && header.architecture <= card.arch(),
    });
    ensure!(
        !images.is_empty(),
        Unsupported,
        "the fatbin has no code for compute capability {card}; rebuild it with -arch=sm_{}",
        card.arch()
    );
    images.sort_by_key(|(header, _)| Reverse((header.kind, header.architecture)));
    images.iter().map(|(header, bytes)| expanded(header, bytes).ok_or_else(damaged)).collect()
}

fn header<T: AnyBitPattern>(bytes: &[u8]) -> Option<T> {
    bytes.get(..size_of::<T>()).map(pod_read_unaligned)
}

fn images(code: &[u8]) -> Option<Vec<(ImageHeader, &[u8])>> {
    let file: FileHeader = header(code)?;
    let mut rest = code.get(file.header_size.into()..)?.get(..file.size.try_into().ok()?)?;
    let mut images = Vec::new();
    while !rest.is_empty() {
        let (head, tail) =
            rest.split_at_checked(header::<ImageHeader>(rest)?.header_size as usize)?;
        let image: ImageHeader = header(head)?;
        let bytes;
        (bytes, rest) = tail.split_at_checked(image.padded_size.try_into().ok()?)?;
        images.push((image, bytes));
    }
    Some(images)
}

fn expanded(header: &ImageHeader, bytes: &[u8]) -> Option<Vec<u8>> {
    if header.flags & (LZ4 | ZSTD) == 0 {
        return Some(bytes.to_vec());
    }
    let (compressed, size) = (bytes.get(..header.compressed_size as usize)?, header.size as usize);
    let mut image = Vec::new();
    if header.flags & ZSTD != 0 {
        let decoder = ruzstd::decoding::StreamingDecoder::new(compressed).ok()?;
        decoder.take(header.size).read_to_end(&mut image).ok()?;
    } else if size / MOST_EXPANSION <= compressed.len() {
        image = lz4_flex::block::decompress(compressed, size).ok()?;
    }
    (image.len() == size).then_some(image)
}
