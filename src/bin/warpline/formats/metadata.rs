//! What a picture says about itself: its pixels' size, its colour profile, EXIF and the like.

use anyhow::Result;
use image::metadata::Orientation;
use memchr::memmem;

use super::contents::{Change, Series};
use super::layout::Layout;
use super::picture::PictureFormat;
use super::tiff;
use crate::notes::Note;

#[derive(Clone, Default)]
pub struct Metadata {
    /// The format that it came from. A .npy has none.
    pub format: Option<PictureFormat>,
    pub density: Option<Density>,
    pub profile: Option<Vec<u8>>,
    /// Without JPEG's label.
    pub exif: Option<Vec<u8>>,
    /// The names and contents of the other chunks, segments or comments, which only `format` holds.
    pub blocks: Vec<([u8; 4], Vec<u8>)>,
    /// The tags of a TIFF's pages.
    pub directories: Vec<tiff::Directory>,
}

/// How many pixels there are to a unit of length.
#[derive(Clone, Copy)]
pub struct Density {
    /// Across and down.
    pub counts: [f64; 2],
    /// The unit, in metres. Without one, only the pixels' proportions are known.
    pub unit: Option<f64>,
}

impl Density {
    pub const INCH: f64 = 0.0254;
    pub const CENTIMETRE: f64 = 0.01;

    /// There is none if the numbers say nothing.
    pub fn new(counts: [f64; 2], unit: Option<f64>) -> Option<Self> {
        let is_valid = counts.iter().all(|count| count.is_normal());
        (is_valid && (unit.is_some() || counts[0] != counts[1])).then_some(Self { counts, unit })
    }

    /// The counts to another unit, as whole numbers, if they lie from 1 to `most`.
    pub fn whole(self, unit: f64, most: u32) -> Option<[u32; 2]> {
        let counts = self.counts.map(|count| (count * unit / self.unit.unwrap_or(unit)).round());
        let fit = counts.iter().all(|count| (1.0..=most.into()).contains(count));
        fit.then(|| counts.map(|count| count as u32))
    }
}

impl Metadata {
    /// Whether an output in another format would lose any of it.
    pub fn is_empty(&self) -> bool {
        let has_tags = self.directories.iter().any(tiff::Directory::has_tags);
        let has_common = self.density.is_some() || self.profile.is_some() || self.exif.is_some();
        !has_tags && !has_common && self.blocks.is_empty()
    }

    /// The colour profile, if it is one for such samples.
    pub fn profile_for(&self, layout: Layout) -> Option<&[u8]> {
        let space = if layout.has_colour() { b"RGB " } else { b"GRAY" };
        self.profile.as_deref().filter(|profile| profile.get(16..20) == Some(space))
    }

    /// Records that the picture has been turned upright, so that no viewer turns it again.
    pub fn set_upright(&mut self, applied: Orientation) {
        if applied == Orientation::NoTransforms {
            return;
        }
        if let Some(exif) = &mut self.exif {
            let _ = Orientation::remove_from_exif_chunk(exif);
        }
        self.blocks.iter_mut().for_each(|(_, block)| set_xmp_upright(block));
        if applied.to_exif() > 4 {
            self.density.iter_mut().for_each(|density| density.counts.reverse());
        }
    }

    /// That of a result. `series` are the input's and the result's.
    pub fn derive(&self, change: Change, series: [&[Series]; 2], note: &Note<'_>) -> Result<Self> {
        let mut derived = self.clone();
        derived.density = (self.density)
            .and_then(|it| Some(Density { counts: change.pixel_size(it.counts)?, ..it }));
        derived.profile.take_if(|_| change.gives_differences);
        derived.exif.as_deref_mut().and_then(remove_thumbnail);
        for directory in &mut derived.directories {
            directory.update(change, series, note)?;
        }
        Ok(derived)
    }
}

/// XMP repeats EXIF's orientation, as one digit in an attribute or an element.
pub fn set_xmp_upright(xmp: &mut [u8]) {
    const NAME: &str = "tiff:Orientation";
    let Some(end) = memmem::find(xmp, NAME.as_bytes()).map(|at| at + NAME.len()) else { return };
    if let Some(digit) = xmp[end..].iter_mut().take(4).find(|byte| byte.is_ascii_digit()) {
        *digit = b'1';
    }
}

/// EXIF's second directory is a thumbnail, which would go on showing the input.
fn remove_thumbnail(exif: &mut [u8]) -> Option<()> {
    let number = |at: usize, size: usize| {
        let (bytes, digit) = (exif.get(at..at + size)?, |sum, &it| sum << 8 | usize::from(it));
        Some(match exif[0] {
            b'M' => bytes.iter().fold(0, digit),
            _ => bytes.iter().rfold(0, digit),
        })
    };
    let first = number(4, 4)?;
    let link = first + 2 + 12 * number(first, 2)?;
    let second = number(link, 4).filter(|&it| it != 0)?;
    let value = |tag: usize| {
        let mut entries = (0..number(second, 2)?).map(|at| second + 2 + 12 * at);
        number(entries.find(|&at| number(at, 2) == Some(tag))? + 8, 4)
    };
    // These two tags give the start and the length of its JPEG.
    let picture = value(513).zip(value(514)).and_then(|(at, size)| exif.get_mut(at..at + size));
    picture.unwrap_or_default().fill(0);
    exif.get_mut(link..link + 4).map(|link| link.fill(0))
}
