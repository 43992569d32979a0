//! The compressions of a TIFF's strips and tiles.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use fax::decoder::{decode_g4, pels};
use flate2::bufread::ZlibDecoder;
use ruzstd::decoding::StreamingDecoder;
use tiff::decoder::IfdDecoder;
use tiff::tags::{CompressionMethod as Method, Tag};
use weezl::decode::Configuration;
use weezl::{BitOrder, LzwStatus};

use super::row::RowFormat;
use crate::formats::jpeg;
use crate::formats::source::{DEFLATE_RATIO, TRUNCATED};
use crate::memory;

pub struct Codec {
    pub method: Method,
    /// The most bytes that one byte can stand for.
    pub best_ratio: u64,
    /// The fill order of fax machines.
    low_bit_first: bool,
    jpeg_tables: Option<Vec<u8>>,
}

impl Codec {
    pub fn read(tags: &mut IfdDecoder<'_>, row: RowFormat) -> Result<Self> {
        let code = tags.find_tag_unsigned(Tag::Compression)?;
        let method = code.map_or(Method::None, Method::from_u16_exhaustive);
        let best_ratio = match (method, row.bits) {
            (Method::None, _) => 1,
            (Method::PackBits, _) => 64,
            (Method::Deflate | Method::OldDeflate, _) => DEFLATE_RATIO,
            // A code of 12 bits stands for under 4,096 bytes.
            (Method::LZW, _) => 2731,
            // A bit for each 8×8 block of three channels.
            (Method::ModernJPEG, 8) => 8 * 64 * 3,
            // Four bytes for a block of 128 KiB.
            (Method::ZSTD, _) => 32_768,
            // A bit for each row.
            (Method::Fax4, 1) if row.samples == 1 => row.width as u64,
            (_, bits) => bail!("{} compression is not supported; use LZW", name_of(method, bits)),
        };
        let low_bit_first = tags.find_tag_unsigned(Tag::FillOrder)? == Some(2_u16);
        let jpeg_tables = tags.get_tag_u8_vec(Tag::JPEGTables).ok();
        Ok(Self { method, best_ratio, low_bit_first, jpeg_tables })
    }

    /// Fills `rows` from the chunk of this `size` with which `data` starts. It may hold more.
    pub fn expand(&self, data: &[u8], size: usize, row: RowFormat, rows: &mut [u8]) -> Result<()> {
        let size = if self.method == Method::None { rows.len() } else { size };
        let mut packed = Cow::from(data.get(..size).context(TRUNCATED)?);
        if self.low_bit_first && self.method != Method::ModernJPEG {
            packed = memory::collect(packed.iter().map(|byte| byte.reverse_bits()))?.into();
        }
        match self.method {
            Method::None => Ok((&packed[..]).read_exact(rows)?),
            Method::PackBits => pack_bits(&packed, rows),
            Method::LZW => lzw(&packed, rows),
            Method::ZSTD => zstandard(&packed, rows),
            Method::Fax4 => group_4(&packed, row.width.try_into()?, rows),
            Method::ModernJPEG => {
                if let Some([tables @ .., _, _]) = self.jpeg_tables.as_deref() {
                    // One stream, without the tables' end marker or the chunk's start marker.
                    packed = [tables, packed.get(2..).context(TRUNCATED)?].concat().into();
                }
                jpeg::read_stored_rows(&packed, row.size(), rows)
            }
            _ => Ok(ZlibDecoder::new(&packed[..]).read_exact(rows)?),
        }
    }
}

fn name_of(method: Method, bits: usize) -> String {
    let name = match method.to_u16() {
        2 | 3 | 32_771 => "Group 3 fax",
        4 => return format!("{bits}-bit Group 4 fax"),
        6 => "old-style JPEG",
        7 => return format!("{bits}-bit JPEG"),
        22_610 | 34_934 => "JPEG XR",
        32_909 => "PixarLog",
        33_003..=33_005 | 34_712 => "JPEG 2000",
        34_661 => "JBIG",
        34_676 | 34_677 => "SGILog",
        34_887 => "LERC",
        34_925 => "LZMA",
        34_933 => "PNG",
        34_927 | 50_001 => "WebP",
        50_002 | 52_546 => "JPEG XL",
        code => return format!("type {code}"),
    };
    name.into()
}

fn zstandard(packed: &[u8], rows: &mut [u8]) -> Result<()> {
    // The decoder keeps what it has expanded in a growing buffer.
    memory::ensure_available(&[3, rows.len()])?;
    let expanded = StreamingDecoder::new(packed).ok().and_then(|mut it| it.read_exact(rows).ok());
    expanded.context("the Zstandard data is truncated or damaged")
}

fn pack_bits(mut packed: &[u8], mut rows: &mut [u8]) -> Result<()> {
    while !rows.is_empty() {
        let header = *packed.split_off_first().context(TRUNCATED)? as i8;
        let length = rows.len().min(usize::from(header.unsigned_abs()) + 1);
        match header {
            i8::MIN => continue,
            0.. => packed.read_exact(&mut rows[..length])?,
            _ => rows[..length].fill(*packed.split_off_first().context(TRUNCATED)?),
        }
        rows = &mut rows[length..];
    }
    Ok(())
}

fn lzw(mut packed: &[u8], mut rows: &mut [u8]) -> Result<()> {
    let options = Configuration::with_tiff_size_switch(BitOrder::Msb, 8);
    let mut decoder = options.with_yield_on_full_buffer(true).build();
    while !rows.is_empty() {
        let step = decoder.decode_bytes(packed, rows);
        ensure!(matches!(step.status?, LzwStatus::Ok) || step.consumed_out > 0, TRUNCATED);
        (packed, rows) = (&packed[step.consumed_in..], &mut rows[step.consumed_out..]);
    }
    Ok(())
}

fn group_4(packed: &[u8], width: u16, rows: &mut [u8]) -> Result<()> {
    rows.fill(0);
    let mut rows = rows.chunks_exact_mut(width.div_ceil(8).into());
    decode_g4(packed.iter().copied(), width, None, |changes| {
        let Some(row) = rows.next() else { return };
        for (x, colour) in pels(changes, width).enumerate() {
            row[x / 8] |= u8::from(colour == fax::Color::Black) << (7 - x % 8);
        }
    });
    ensure!(rows.next().is_none(), "the fax data is truncated or damaged");
    Ok(())
}
