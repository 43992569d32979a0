//! Turns a TIFF's stored samples into grey or RGB levels, with straight alpha and any further bands.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::{Pod, cast_slice_mut};
use tiff::decoder::IfdDecoder;
use tiff::decoder::ifd::Value;
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation as Stated, Tag, Type};

use super::fields::Fields;
use super::page::Page;
use super::row::RowFormat;
use crate::formats::extent::CMYK;
use crate::formats::scalar::Scalar;

const YCBCR_COEFFICIENTS: Tag = Tag::Unknown(529);
const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);

#[derive(Default)]
enum Model {
    #[default]
    Grey,
    InvertedGrey,
    /// Grey that viewers invert, or look up in a palette, but whose samples stay as they are.
    Kept(Stated),
    Rgb,
    /// The shares of red, green and blue in luma, and the codes of each channel's zero and top.
    YCbCr(Box<([f64; 3], [f64; 6])>),
    Palette(Vec<[u8; 3]>),
}

/// What a page's samples mean.
#[derive(Default)]
pub struct Colours {
    model: Model,
    /// What each sample after the colours is.
    extras: Vec<ExtraSamples>,
    /// Whether any of those is not a picture's alpha.
    pub are_bands: bool,
    /// Whether the colours are to be divided by alpha.
    is_premultiplied: bool,
    scalar: Scalar,
    /// The greatest level that an unsigned sample of up to 16 bits can have.
    top: Option<u16>,
    /// What stands for no data in the file, and among the levels.
    stored_no_data: Option<f64>,
    pub no_data: Option<f64>,
}

impl Colours {
    /// With `as_stored`, neither an inversion nor a palette is applied to whole bytes.
    pub fn read(
        tags: &mut IfdDecoder<'_>,
        page: &Page<'_>,
        as_stored: bool,
        no_data: Option<f64>,
    ) -> Result<Self> {
        let RowFormat { scalar, bits, .. } = page.row;
        // Other samples have no agreed white.
        let top = matches!(scalar, Scalar::U8 | Scalar::U16).then(|| u16::MAX >> (16 - bits));
        let as_stored = as_stored && bits.is_multiple_of(8);
        let stated = Stated::from_u16(tags.get_tag_unsigned(Tag::PhotometricInterpretation)?);
        let (model, colours) = match stated.context("its colours are of an unknown kind")? {
            Stated::BlackIsZero => (Model::Grey, 1),
            Stated::WhiteIsZero if top.is_some() && !as_stored => (Model::InvertedGrey, 1),
            Stated::WhiteIsZero => (Model::Kept(Stated::WhiteIsZero), 1),
            Stated::RGB => (Model::Rgb, 3),
            Stated::RGBPalette if as_stored => (Model::Kept(Stated::RGBPalette), 1),
            Stated::RGBPalette if scalar == Scalar::U8 => (read_palette(tags, bits)?, 1),
            Stated::YCbCr if (scalar, bits) == (Scalar::U8, 8) => (read_ycbcr(tags, page)?, 3),
            Stated::CMYK => bail!(CMYK),
            other => bail!("{other:?} in {scalar:?} is not supported; convert the picture to RGB"),
        };

        let samples = page.samples;
        let stated = tags.find_tag_unsigned_vec(Tag::ExtraSamples)?.unwrap_or_default();
        let is_enough = samples >= colours + stated.len().min(1);
        ensure!(is_enough, "{samples} samples a pixel are too few for its colours");
        let known = |code| ExtraSamples::from_u16(code).unwrap_or(ExtraSamples::Unspecified);
        let mut extras = Vec::from_iter(stated.into_iter().map(known));
        // OpenCV writes alpha without declaring it.
        let is_alpha = samples == colours + 1;
        let undeclared = [ExtraSamples::Unspecified, ExtraSamples::UnassociatedAlpha];
        extras.resize(samples - colours, undeclared[usize::from(is_alpha)]);
        let is_premultiplied = extras.first() == Some(&ExtraSamples::AssociatedAlpha)
            && (top.is_some() || matches!(scalar, Scalar::F32 | Scalar::F64));
        if is_premultiplied {
            extras[0] = ExtraSamples::UnassociatedAlpha;
        }
        let are_bands = extras.len() > 1 || extras == [ExtraSamples::Unspecified];

        let is_level = |value: &f64| top.is_none_or(|top| *value <= top.into());
        let no_data = no_data.and_then(|value| scalar.held(value)).filter(is_level);
        let stored_no_data = no_data;
        let mut read = Self {
            model,
            extras,
            are_bands,
            is_premultiplied,
            scalar,
            top,
            stored_no_data,
            no_data,
        };
        read.no_data = no_data.map(|stored| read.reserve_level(stored));
        Ok(read)
    }

    /// The level that the stored value for no data becomes, and that nothing else does.
    fn reserve_level(&mut self, stored: f64) -> f64 {
        let level = if self.is_stretched() { self.stretched(stored as u8).into() } else { stored };
        match &mut self.model {
            Model::Palette(palette) => {
                palette.as_flattened_mut().iter_mut().for_each(|level| *level = (*level).max(1));
                palette[stored as usize] = [0; 3];
                0.0
            }
            Model::InvertedGrey => self.white().unwrap_or(0.0) - level,
            _ => level,
        }
    }

    fn has_colour(&self) -> bool {
        matches!(self.model, Model::Rgb | Model::YCbCr(_) | Model::Palette(_))
    }

    /// How many a pixel has once it is read.
    pub fn channels(&self) -> usize {
        1 + 2 * usize::from(self.has_colour()) + self.extras.len()
    }

    pub fn has_palette(&self) -> bool {
        matches!(self.model, Model::Kept(Stated::RGBPalette) | Model::Palette(_))
    }

    pub fn white(&self) -> Option<f64> {
        self.top.map(|top| top.max(255).into())
    }

    /// Makes the tags say what the levels are, where their count does not.
    pub fn describe(&self, fields: &mut Fields) {
        let is_special = self.are_bands || self.extras.contains(&ExtraSamples::AssociatedAlpha);
        let stated = match self.model {
            Model::Kept(stated) => Some(stated),
            _ if self.has_colour() => is_special.then_some(Stated::RGB),
            _ => is_special.then_some(Stated::BlackIsZero),
        };
        fields.remove(Tag::PhotometricInterpretation);
        fields.remove(Tag::ExtraSamples);
        if let Some(stated) = stated {
            fields.set(Tag::PhotometricInterpretation, Type::SHORT, &[stated.to_u16()]);
        }
        if is_special {
            let codes = Vec::from_iter(self.extras.iter().map(ExtraSamples::to_u16));
            fields.set(Tag::ExtraSamples, Type::SHORT, &codes);
        }
        if let Model::Palette(_) = self.model {
            fields.remove(Tag::ColorMap);
        }
        if self.no_data.map(f64::to_bits) != self.stored_no_data.map(f64::to_bits) {
            fields.set_no_data(self.no_data);
        }
    }

    /// The stored samples of a pixel that a sparse file leaves out: the value for no data, or zero.
    pub fn blank_pixel(&self) -> Vec<u8> {
        let sample = self.scalar.bytes_of(self.stored_no_data.unwrap_or(0.0));
        match &self.model {
            Model::YCbCr(stated) => {
                let mut pixel = sample.repeat(self.channels());
                pixel[1..3].copy_from_slice(&[stated.1[2] as u8, stated.1[4] as u8]);
                pixel
            }
            _ => sample,
        }
    }

    /// Turns the stored samples with which `image` starts into the levels that fill it.
    pub fn apply(&self, image: &mut [u8]) {
        let white = self.white().unwrap_or(1.0);
        match self.scalar {
            Scalar::U8 => {
                if let Model::Palette(palette) = &self.model {
                    return self.look_up(palette, image);
                }
                if self.is_stretched() {
                    let levels = Vec::from_iter((0..=255).map(|level| self.stretched(level)));
                    image.iter_mut().for_each(|level| *level = levels[usize::from(*level)]);
                }
                self.adjust(image, white, |level| level.round() as u8);
            }
            Scalar::U16 => self.adjust(image, white, |level| level.round().min(white) as u16),
            Scalar::F32 => self.adjust(image, white, |level| level as f32),
            Scalar::F64 => self.adjust(image, white, |level| level),
            _ => {}
        }
    }

    fn is_stretched(&self) -> bool {
        self.top.is_some_and(|top| top < 255)
    }

    fn stretched(&self, level: u8) -> u8 {
        let top = self.top.unwrap_or(255);
        ((u16::from(level) * 255 + top / 2) / top) as u8
    }

    fn adjust<T: Pod + Into<f64>>(
        &self,
        image: &mut [u8],
        white: f64,
        to_sample: impl Fn(f64) -> T,
    ) {
        let (image, channels) = (cast_slice_mut::<_, T>(image), self.channels());
        if let Model::InvertedGrey = self.model {
            let greys = image.iter_mut().step_by(channels);
            greys.for_each(|level| *level = to_sample(white - (*level).into()));
        }
        if let Model::YCbCr(stated) = &self.model {
            let ([of_red, of_green, of_blue], codes) = **stated;
            let gain = |at: usize, span: f64| span / (codes[at + 1] - codes[at]);
            let gains =
                [gain(0, 255.0), gain(2, 254.0 * (1.0 - of_blue)), gain(4, 254.0 * (1.0 - of_red))];
            for pixel in image.chunks_exact_mut(channels) {
                let [luma, blue, red] =
                    [0, 1, 2].map(|at| (pixel[at].into() - codes[2 * at]) * gains[at]);
                let green = -(of_red * red + of_blue * blue) / of_green;
                [pixel[0], pixel[1], pixel[2]] = [red, green, blue].map(|it| to_sample(luma + it));
            }
        }
        if self.is_premultiplied {
            let colours = channels - self.extras.len();
            for pixel in image.chunks_exact_mut(channels) {
                let opacity = pixel[colours].into() / white;
                for sample in pixel.iter_mut().take(colours).filter(|_| opacity > 0.0) {
                    *sample = to_sample((*sample).into() / opacity);
                }
            }
        }
    }

    /// It goes from the last pixel to the first, so that no index is overwritten before it is read.
    fn look_up(&self, palette: &[[u8; 3]], image: &mut [u8]) {
        let (stored, channels) = (1 + self.extras.len(), self.channels());
        for pixel in (0..image.len() / channels).rev() {
            let (from, to) = (pixel * stored, pixel * channels);
            for extra in (1..stored).rev() {
                image[to + 2 + extra] = self.stretched(image[from + extra]);
            }
            let colour = palette[usize::from(image[from])];
            image[to..to + 3].copy_from_slice(&colour);
        }
    }
}

fn read_palette(tags: &mut IfdDecoder<'_>, bits: usize) -> Result<Model> {
    // All the reds come first, then the greens, then the blues.
    let map = tags.get_tag_u16_vec(Tag::ColorMap)?;
    let entries = map.len() / 3;
    ensure!(entries >= 1 << bits, "its palette is too short");
    // The levels should be 16-bit, but some writers store 8.
    let shift = if map.iter().all(|&level| level < 256) { 0 } else { 8 };
    let colour = |index| [0, 1, 2].map(|channel| (map[channel * entries + index] >> shift) as u8);
    Ok(Model::Palette((0..entries).map(colour).collect()))
}

fn read_ycbcr(tags: &mut IfdDecoder<'_>, page: &Page<'_>) -> Result<Model> {
    const REC_601: [f64; 3] = [0.299, 0.587, 0.114];
    const FULL_RANGE: [f64; 6] = [0.0, 255.0, 128.0, 255.0, 128.0, 255.0];
    // JPEG restores subsampled colour, and libtiff holds it to JPEG's levels whatever the tags say.
    if page.codec.method == CompressionMethod::ModernJPEG {
        return Ok(Model::YCbCr(Box::new((REC_601, FULL_RANGE))));
    }
    let is_whole = tags.find_tag_unsigned_vec(Tag::ChromaSubsampling)? == Some(vec![1_u16, 1]);
    ensure!(is_whole, "subsampled YCbCr is not supported; convert the picture to RGB");
    let shares = reals(tags, YCBCR_COEFFICIENTS).filter(|shares| shares[1] > 0.0);
    let codes =
        reals(tags, REFERENCE_BLACK_WHITE).filter(|it| it.chunks(2).all(|it| it[0] != it[1]));
    Ok(Model::YCbCr(Box::new((shares.unwrap_or(REC_601), codes.unwrap_or(FULL_RANGE)))))
}

/// A tag's fractions, for which old writers have whole numbers.
fn reals<const N: usize>(tags: &mut IfdDecoder<'_>, tag: Tag) -> Option<[f64; N]> {
    let Value::List(values) = tags.get_tag(tag).ok()? else { return None };
    let real = |value| match value {
        Value::Rational(above, below @ 1..) => Some(f64::from(above) / f64::from(below)),
        other => other.into_u32().ok().map(f64::from),
    };
    values.into_iter().map(real).collect::<Option<Vec<_>>>()?.try_into().ok()
}
