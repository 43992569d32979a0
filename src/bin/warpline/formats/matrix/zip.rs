//! The arrays in an .npz, which is a zip archive of .npy files.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use flate2::Crc;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipFileHeaderRecord, ZipSliceArchive};

use crate::formats::source::DEFLATE_RATIO;
use crate::memory;

pub const MAGIC: &[u8] = b"PK";

const DAMAGED: &str = "the .npz archive is truncated or damaged";

pub struct Archive<'a>(ZipSliceArchive<&'a [u8]>);

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        ZipArchive::from_slice(bytes).map(Self).context(DAMAGED)
    }

    /// An array's .npy file, borrowed unless it is compressed.
    pub fn read(&self, array: &str) -> Result<Cow<'a, [u8]>> {
        let Some(record) = self.find(array)? else {
            bail!(
                "the archive has {:?}, but no array '{array}'; write a sparse matrix with \
                 scipy.sparse.save_npz, and a dense one with numpy.save",
                self.members()?
            );
        };
        self.unpack(&record).with_context(|| format!("the array '{array}'"))
    }

    pub fn find(&self, array: &str) -> Result<Option<ZipFileHeaderRecord<'_>>> {
        for record in self.0.entries() {
            let record = record.context(DAMAGED)?;
            if record.file_path().as_bytes().strip_suffix(b".npy") == Some(array.as_bytes()) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    pub fn members(&self) -> Result<Vec<String>> {
        let name = |record: ZipFileHeaderRecord<'_>| {
            String::from_utf8_lossy(record.file_path().as_bytes()).into_owned()
        };
        self.0.entries().map(|record| record.map(name).context(DAMAGED)).collect()
    }

    fn unpack(&self, record: &ZipFileHeaderRecord<'_>) -> Result<Cow<'a, [u8]>> {
        let entry = self.0.get_entry(record.wayfinder()).context(DAMAGED)?;
        let (start, end) = entry.compressed_data_range();
        let packed = self.0.get_ref().get(start.try_into()?..end.try_into()?).context(DAMAGED)?;
        let content = match record.compression_method() {
            CompressionMethod::STORE => Cow::Borrowed(packed),
            CompressionMethod::DEFLATE => inflate(packed, record.uncompressed_size_hint())?.into(),
            other => bail!("its compression is {other}; only Deflate or none is supported"),
        };
        let mut checksum = Crc::new();
        checksum.update(&content);
        ensure!(checksum.sum() == record.crc32(), "it is damaged: its checksum is wrong");
        Ok(content)
    }
}

fn inflate(packed: &[u8], size: u64) -> Result<Vec<u8>> {
    let held = packed.len() as u64;
    ensure!(size / DEFLATE_RATIO <= held, "it is truncated: {held} bytes are too few for {size}");
    let mut content = memory::zeroed(&[size.try_into()?])?;
    DeflateDecoder::new(packed).read_exact(&mut content).context("it is damaged")?;
    Ok(content)
}
