//! Turns a TIFF's stored samples into grey or RGB levels, with straight alpha.

use anyhow::{Result, bail, ensure};
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation, Tag};
use warpline::ndarray::{ArrayView3, ArrayViewMut3, Axis};

use super::Decoder;
use super::samples::Layout;
use crate::formats::Raster;
use crate::formats::picture::CMYK;
use crate::formats::scalar::Scalar;

enum Model {
    Grey,
    InvertedGrey,
    Rgb,
    YCbCr,
    Palette(Vec<[u8; 3]>),
}

#[derive(Clone, Copy, PartialEq)]
enum Alpha {
    Straight,
    Premultiplied,
}

/// What a page's samples mean.
pub struct Colours {
    model: Model,
    alpha: Option<Alpha>,
    /// The factor that takes samples of under 8 bits to full scale.
    stretch: u8,
}

impl Colours {
    pub fn read(
        decoder: &mut Decoder<'_>,
        photometric: PhotometricInterpretation,
        layout: &Layout,
    ) -> Result<Self> {
        use PhotometricInterpretation as Stated;
        let bytes = layout.scalar == Scalar::U8;
        // Other samples have no agreed white.
        let has_white = bytes || layout.scalar == Scalar::U16 || layout.scalar.is_float();
        let model = match photometric {
            Stated::BlackIsZero => Model::Grey,
            Stated::WhiteIsZero if has_white => Model::InvertedGrey,
            Stated::RGB => Model::Rgb,
            Stated::RGBPalette if bytes => Model::Palette(read_palette(decoder, layout.bits)?),
            Stated::YCbCr if layout.bits == 8 && bytes => {
                // JPEG's decoder restores subsampled colour; nothing else here does.
                ensure!(
                    layout.compression == CompressionMethod::ModernJPEG
                        || decoder.find_tag_unsigned_vec(Tag::ChromaSubsampling)?
                            == Some(vec![1_u16, 1]),
                    "subsampled YCbCr is not supported; convert the picture to RGB"
                );
                Model::YCbCr
            }
            Stated::CMYK => bail!(CMYK),
            other => bail!(
                "{other:?} with {:?} samples is not supported; convert the picture to RGB",
                layout.scalar
            ),
        };

        let extras = decoder.find_tag_unsigned_vec(Tag::ExtraSamples)?;
        let first_extra = extras.and_then(|extras| extras.first().copied());
        let alpha = match first_extra.and_then(ExtraSamples::from_u16) {
            Some(ExtraSamples::AssociatedAlpha) if has_white => Some(Alpha::Premultiplied),
            Some(ExtraSamples::AssociatedAlpha | ExtraSamples::UnassociatedAlpha) => {
                Some(Alpha::Straight)
            }
            // OpenCV writes alpha without declaring it.
            None if layout.samples == model.channels() + 1 => Some(Alpha::Straight),
            _ => None,
        };
        let stretch = match layout.bits {
            bits @ ..8 => u8::MAX / ((1 << bits) - 1),
            _ => 1,
        };
        let colours = Self { model, alpha, stretch };
        ensure!(
            colours.channels() <= layout.samples,
            "{} samples a pixel are too few for its colours",
            layout.samples
        );
        Ok(colours)
    }

    /// How many of a pixel's stored samples are of use.
    pub fn channels(&self) -> usize {
        self.model.channels() + usize::from(self.alpha.is_some())
    }

    pub fn apply<'a>(&self, mut raster: Raster<'a>) -> Result<Raster<'a>> {
        match &mut raster {
            Raster::U8(image) => {
                if let Model::Palette(palette) = &self.model {
                    return self.look_up(palette, image.view());
                }
                if self.stretch > 1 {
                    image.mapv_inplace(|sample| sample * self.stretch);
                }
                self.adjust(image.view_mut(), 255.0, |level| level.round() as u8);
            }
            Raster::U16(image) => {
                self.adjust(image.view_mut(), 65_535.0, |level| level.round() as u16);
            }
            Raster::F32(image) => self.adjust(image.view_mut(), 1.0, |level| level as f32),
        }
        Ok(raster)
    }

    fn adjust<T: Copy + Into<f64>>(
        &self,
        mut image: ArrayViewMut3<'_, T>,
        white: f64,
        to_sample: impl Fn(f64) -> T,
    ) {
        match self.model {
            Model::InvertedGrey => image
                .index_axis_mut(Axis(2), 0)
                .mapv_inplace(|level| to_sample(white - level.into())),
            Model::YCbCr => {
                for mut pixel in image.rows_mut() {
                    let rgb = ycbcr_to_rgb([0, 1, 2].map(|channel| pixel[channel].into()));
                    for (sample, level) in pixel.iter_mut().zip(rgb) {
                        *sample = to_sample(level);
                    }
                }
            }
            Model::Grey | Model::Rgb | Model::Palette(_) => {}
        }
        if self.alpha == Some(Alpha::Premultiplied) {
            let colours = self.model.channels();
            for mut pixel in image.rows_mut() {
                let opacity = pixel[colours].into() / white;
                if opacity > 0.0 {
                    for sample in pixel.iter_mut().take(colours) {
                        *sample = to_sample((*sample).into() / opacity);
                    }
                }
            }
        }
    }

    fn look_up<'a>(&self, palette: &[[u8; 3]], indices: ArrayView3<'_, u8>) -> Result<Raster<'a>> {
        let (height, width, stored) = indices.dim();
        let channels = stored + 2;
        Raster::decoded([height, width, channels], Scalar::U8, &|_| (), |image| {
            for (pixel, source) in image.chunks_exact_mut(channels).zip(indices.rows()) {
                pixel[..3].copy_from_slice(&palette[usize::from(source[0])]);
                if self.alpha.is_some() {
                    pixel[3] = source[1] * self.stretch;
                }
            }
            Ok(())
        })
    }
}

impl Model {
    fn channels(&self) -> usize {
        match self {
            Self::Grey | Self::InvertedGrey | Self::Palette(_) => 1,
            Self::Rgb | Self::YCbCr => 3,
        }
    }
}

fn read_palette(decoder: &mut Decoder<'_>, bits: usize) -> Result<Vec<[u8; 3]>> {
    // All the reds come first, then the greens, then the blues.
    let map = decoder.get_tag_u16_vec(Tag::ColorMap)?;
    let entries = map.len() / 3;
    ensure!(entries >= 1 << bits, "its palette is too short");
    // The levels should be 16-bit, but some writers store 8.
    let shift = if map.iter().all(|&level| level < 256) { 0 } else { 8 };
    Ok((0..entries)
        .map(|index| [0, 1, 2].map(|channel| (map[channel * entries + index] >> shift) as u8))
        .collect())
}

fn ycbcr_to_rgb([luma, blue, red]: [f64; 3]) -> [f64; 3] {
    let (blue, red) = (blue - 128.0, red - 128.0);
    [luma + 1.402 * red, luma - 0.344_136 * blue - 0.714_136 * red, luma + 1.772 * blue]
}
