//! Turns a TIFF's stored samples into grey or RGB levels, with straight alpha.

use anyhow::{Context, Result, bail, ensure};
use tiff::decoder::IfdDecoder;
use tiff::decoder::ifd::Value;
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation as Stated, Tag};
use warpline::ndarray::{ArrayView3, ArrayViewMut3, Axis};

use super::page::Page;
use super::row::RowFormat;
use crate::formats::extent::{CMYK, Extent};
use crate::formats::raster::Raster;
use crate::formats::scalar::Scalar;

const YCBCR_COEFFICIENTS: Tag = Tag::Unknown(529);
const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);

enum Model {
    Grey,
    InvertedGrey,
    Rgb,
    /// The shares of red, green and blue in luma, and the codes of each channel's zero and top.
    YCbCr([f64; 3], [f64; 6]),
    Palette(Vec<[u8; 3]>),
}

/// What a page's samples mean.
pub struct Colours {
    model: Model,
    has_alpha: bool,
    is_premultiplied: bool,
    /// The greatest level that a sample of up to 16 bits can have.
    top: u16,
}

impl Colours {
    pub fn read(tags: &mut IfdDecoder<'_>, page: &Page<'_>) -> Result<Self> {
        let RowFormat { scalar, bits, .. } = page.row;
        // Other samples have no agreed white.
        let has_white = matches!(scalar, Scalar::U8 | Scalar::U16) || scalar.is_float();
        let stated = Stated::from_u16(tags.get_tag_unsigned(Tag::PhotometricInterpretation)?);
        let (model, colours) = match stated.context("its colours are of an unknown kind")? {
            Stated::BlackIsZero => (Model::Grey, 1),
            Stated::WhiteIsZero if has_white => (Model::InvertedGrey, 1),
            Stated::RGB => (Model::Rgb, 3),
            Stated::RGBPalette if scalar == Scalar::U8 => (read_palette(tags, bits)?, 1),
            Stated::YCbCr if (scalar, bits) == (Scalar::U8, 8) => (read_ycbcr(tags, page)?, 3),
            Stated::CMYK => bail!(CMYK),
            other => bail!("{other:?} in {scalar:?} is not supported; convert the picture to RGB"),
        };

        let extras = tags.find_tag_unsigned_vec(Tag::ExtraSamples)?.unwrap_or_default();
        let extra = extras.first().copied().and_then(ExtraSamples::from_u16);
        // OpenCV writes alpha without declaring it.
        let has_alpha =
            extra.map_or(page.samples == colours + 1, |it| it != ExtraSamples::Unspecified);
        let is_premultiplied = has_white && extra == Some(ExtraSamples::AssociatedAlpha);
        let (samples, needed) = (page.samples, colours + usize::from(has_alpha));
        ensure!(samples >= needed, "{samples} samples a pixel are too few for its colours");
        Ok(Self { model, has_alpha, is_premultiplied, top: u16::MAX >> (16 - bits.min(16)) })
    }

    /// How many of a pixel's stored samples are of use.
    pub fn channels(&self) -> usize {
        let has_colour = matches!(self.model, Model::Rgb | Model::YCbCr(..));
        1 + 2 * usize::from(has_colour) + usize::from(self.has_alpha)
    }

    /// The samples of a pixel that a sparse file leaves out: GDAL's value for no data, or zero.
    pub fn blank_pixel(&self, tags: &mut IfdDecoder<'_>, row: RowFormat) -> Vec<u8> {
        let text = tags.get_tag_ascii_string(Tag::GdalNodata).unwrap_or_default();
        let level = text.trim().parse().ok().filter(|_| row.bits >= 8).unwrap_or(0.0);
        let mut pixel = row.scalar.bytes_of(level).repeat(self.channels());
        if let Model::YCbCr(_, codes) = self.model {
            pixel[1..3].copy_from_slice(&[codes[2] as u8, codes[4] as u8]);
        }
        pixel
    }

    pub fn apply<'a>(&self, mut raster: Raster<'a>) -> Result<Raster<'a>> {
        match &mut raster {
            Raster::U8(image) => {
                if let Model::Palette(palette) = &self.model {
                    return self.look_up(palette, image.view());
                }
                if self.top < 255 {
                    let levels = Vec::from_iter((0..=255).map(|level| self.stretched(level)));
                    image.mapv_inplace(|level| levels[usize::from(level)]);
                }
                self.adjust(image.view_mut(), 255.0, |level| level.round() as u8);
            }
            Raster::U16(image) => {
                let white = self.top.into();
                self.adjust(image.view_mut(), white, |level| level.round().min(white) as u16);
            }
            Raster::F32(image) => self.adjust(image.view_mut(), 1.0, |level| level as f32),
        }
        Ok(raster)
    }

    fn stretched(&self, level: u8) -> u8 {
        ((u16::from(level) * 255 + self.top / 2) / self.top) as u8
    }

    fn adjust<T: Copy + Into<f64>>(
        &self,
        mut image: ArrayViewMut3<'_, T>,
        white: f64,
        to_sample: impl Fn(f64) -> T,
    ) {
        if let Model::InvertedGrey = self.model {
            image.index_axis_mut(Axis(2), 0).mapv_inplace(|level| to_sample(white - level.into()));
        }
        if let Model::YCbCr([of_red, of_green, of_blue], codes) = self.model {
            let gain = |at: usize, span: f64| span / (codes[at + 1] - codes[at]);
            let gains =
                [gain(0, 255.0), gain(2, 254.0 * (1.0 - of_blue)), gain(4, 254.0 * (1.0 - of_red))];
            for mut pixel in image.rows_mut() {
                let [luma, blue, red] =
                    [0, 1, 2].map(|at| (pixel[at].into() - codes[2 * at]) * gains[at]);
                let green = -(of_red * red + of_blue * blue) / of_green;
                [pixel[0], pixel[1], pixel[2]] = [red, green, blue].map(|it| to_sample(luma + it));
            }
        }
        if self.is_premultiplied {
            let colours = self.channels() - 1;
            for mut pixel in image.rows_mut() {
                let opacity = pixel[colours].into() / white;
                for sample in pixel.iter_mut().take(colours).filter(|_| opacity > 0.0) {
                    *sample = to_sample((*sample).into() / opacity);
                }
            }
        }
    }

    fn look_up<'a>(&self, palette: &[[u8; 3]], indices: ArrayView3<'_, u8>) -> Result<Raster<'a>> {
        let (height, width, stored) = indices.dim();
        let channels = stored + 2;
        Extent { height, width }.decode(channels, false, |image| {
            for (pixel, source) in image.chunks_exact_mut(channels).zip(indices.rows()) {
                pixel[..3].copy_from_slice(&palette[usize::from(source[0])]);
                if self.has_alpha {
                    pixel[3] = self.stretched(source[1]);
                }
            }
            Ok(())
        })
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
        return Ok(Model::YCbCr(REC_601, FULL_RANGE));
    }
    let is_whole = tags.find_tag_unsigned_vec(Tag::ChromaSubsampling)? == Some(vec![1_u16, 1]);
    ensure!(is_whole, "subsampled YCbCr is not supported; convert the picture to RGB");
    let shares = reals(tags, YCBCR_COEFFICIENTS).filter(|shares| shares[1] > 0.0);
    let codes =
        reals(tags, REFERENCE_BLACK_WHITE).filter(|it| it.chunks(2).all(|it| it[0] != it[1]));
    Ok(Model::YCbCr(shares.unwrap_or(REC_601), codes.unwrap_or(FULL_RANGE)))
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
