//! A picture, a stack or a .npy, whose pages are read when they are asked for.

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};

use super::contents::{Contents, Part, Series};
use super::layout::Layout;
use super::metadata::Metadata;
use super::picture::{self, PictureFormat};
use super::raster::Raster;
use super::scalar::Scalar;
use super::{npy, tiff};
use crate::notes::Note;

/// The flag of every command that reads images.
#[derive(Args, Clone, Copy, Default)]
pub struct NpyAxes {
    /// What the last axis of a .npy is; any axes before the rows number the pages of a stack
    /// [default: channels if it is the third or fourth and has up to 4 entries, else width]
    #[arg(long, value_enum, ignore_case = true, value_name = "AXIS")]
    last_axis: Option<LastAxis>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LastAxis {
    /// The shape is HxW, NxHxW and so on
    Width,
    /// The shape is HxWxC, NxHxWxC and so on, where 1 to 4 channels are grey or RGB, and then alpha
    Channels,
    /// The same, where each channel is a measurement of its own
    Bands,
}

/// What becomes of the palette, inversion and orientation of a map or a microscope's TIFF.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// They are applied, as they always are in other pictures.
    Showing,
    /// The samples stay as they were measured.
    Measuring,
}

pub struct ImageFile<'a> {
    pub contents: Contents,
    pub pixels: Pixels<'a>,
}

pub enum Pixels<'a> {
    Npy(npy::Array<'a>),
    /// It is handed over, so that its memory is free once it is on the device.
    Decoded(Option<Raster<'a>>),
    Tiff(tiff::Pages<'a>),
}

impl<'a> ImageFile<'a> {
    /// Reads a picture or a .npy, whichever the content is. `note` hears of what is left out.
    pub fn open(bytes: &'a [u8], axes: NpyAxes, purpose: Purpose, note: &Note<'_>) -> Result<Self> {
        if bytes.starts_with(npy::MAGIC) {
            let array = npy::parse(bytes)?;
            return Ok(Self { contents: axes.contents_of(&array)?, pixels: Pixels::Npy(array) });
        }
        picture::open(PictureFormat::from_content(bytes)?, bytes, purpose, note)
    }
}

impl<'a> Pixels<'a> {
    /// The pages of a part of these contents. Each part can be had once.
    pub fn take(&mut self, contents: &Contents, part: &Part) -> Result<Raster<'a>> {
        let series = &contents.series[part.series];
        match self {
            Self::Npy(array) => {
                Raster::of_array(array, &contents.page_axes, series.layout, part.pages.clone())
            }
            Self::Decoded(raster) => raster.take().context("the picture was read twice"),
            Self::Tiff(pages) => picture::guarded(PictureFormat::Tiff, || pages.read(series, part)),
        }
    }
}

impl NpyAxes {
    fn contents_of(self, array: &npy::Array<'_>) -> Result<Contents> {
        let shape = &array.shape[..];
        let last_axis = match (self.last_axis, shape) {
            (Some(stated), _) => stated,
            (None, [_, _, ..=4] | [_, _, _, ..=4]) => LastAxis::Channels,
            (None, [_, _, _, _, ..]) => {
                bail!("the shape {shape:?} is ambiguous; give --last-axis width, channels or bands")
            }
            (None, _) => LastAxis::Width,
        };
        let (page_axes, height, width, channels) = match (last_axis, shape) {
            (LastAxis::Width, &[ref pages @ .., height, width]) => (pages, height, width, 1),
            (
                LastAxis::Channels | LastAxis::Bands,
                &[ref pages @ .., height, width, channels @ 1..=usize::MAX],
            ) => (pages, height, width, channels),
            _ => bail!("an image is HxW or HxWxC, but the shape is {shape:?}"),
        };
        // The file's size bounds no axis of an empty array.
        let is_empty_stack = !page_axes.is_empty() && shape.contains(&0);
        ensure!(!is_empty_stack, "a stack of the shape {shape:?} has no pixels");
        let depth = Some(array.values.scalar).filter(|&it| it != Scalar::Bool);
        let layout = Layout::new([height, width, channels], depth.unwrap_or(Scalar::U8));
        let are_bands = layout.are_bands || (last_axis == LastAxis::Bands && channels > 1);
        Ok(Contents {
            series: vec![Series::new(Layout { are_bands, ..layout }, page_axes.iter().product())],
            page_axes: page_axes.into(),
            has_channel_axis: last_axis != LastAxis::Width,
            metadata: Metadata::default(),
        })
    }
}
