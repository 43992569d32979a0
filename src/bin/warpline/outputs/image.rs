//! An image or a stack as a .npy or a picture, whichever its name says.

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};

use super::samples::SampleFile;
use super::{Destination, Draft, Staged};
use crate::formats::picture::PictureFormat;
use crate::formats::{
    Contents, Format, Layout, Metadata, Scalar, Series, Stored, convert, encode, npy, tiff,
};
use crate::notes::{Note, Notes};

#[derive(Clone)]
pub struct ImageName {
    pub path: PathBuf,
    pub format: Format,
}

impl ImageName {
    pub fn parser() -> impl TypedValueParser<Value = Self> {
        PathBufValueParser::new().try_map(|path| match Format::from_extension(&path) {
            Some(format) => Ok(Self { path, format }),
            None => {
                Err("the name must end in .npy, .png, .jpg, .tif, .bmp, .webp, .pgm, .ppm or .pam")
            }
        })
    }

    /// [`Self::plan`], for a picture that comes from no file.
    pub fn plan_picture(&self, sides: [usize; 3], depth: Scalar) -> Result<ImagePlan> {
        self.plan(Contents::of_image(Layout::new(sides, depth), Metadata::default()), depth)
    }

    /// Refuses, ahead of the work, results that the format cannot hold.
    ///
    /// A format that has only levels of 8 and 16 bits takes those that stand for the `input`'s type.
    pub fn plan(&self, mut contents: Contents, input: Scalar) -> Result<ImagePlan> {
        let result = contents.series[0].layout.depth;
        self.fit(&mut contents, input).with_context(|| super::cannot_write(&self.path))?;
        Ok(ImagePlan { format: self.format, contents, result })
    }

    fn fit(&self, contents: &mut Contents, input: Scalar) -> Result<()> {
        let Format::Picture(format) = self.format else {
            ensure!(contents.shape().is_some(), "the pages differ in size or type; write a TIFF");
            contents.series.iter_mut().for_each(|series| series.is_planar = false);
            return Ok(());
        };
        if format != PictureFormat::Tiff {
            let pages = contents.pages();
            ensure!(pages == 1, "{format} cannot hold {pages} pages; write a TIFF or a .npy");
            let Series { layout, no_data, .. } = &mut contents.series[0];
            layout.depth = input.levels();
            layout.are_bands &= layout.channels != 3;
            *no_data = no_data.map(|value| layout.depth.held(value).unwrap_or(0.0));
        }
        contents.series.iter().try_for_each(|series| format.ensure_holds(series.layout))
    }
}

/// How results will be stored.
pub struct ImagePlan {
    format: Format,
    contents: Contents,
    /// The first page's type, before the format had its say.
    result: Scalar,
}

impl ImagePlan {
    /// Fails if an output would replace the input with less than it held.
    pub fn ensure_keeps(&self, input: &Contents, note: &Note<'_>) -> Result<()> {
        if input.series[0].layout.depth.is_float() && !self.first().layout.depth.is_float() {
            note.ensure_kept("its floats would be rounded to levels")?;
        }
        let is_own = |own| matches!(self.format, Format::Picture(format) if format.is_like(own));
        if !input.metadata.is_empty() && !input.metadata.format.is_some_and(is_own) {
            note.ensure_kept("its metadata belongs to another format")?;
        }
        Ok(())
    }

    pub fn series(&self) -> &[Series] {
        &self.contents.series
    }

    fn first(&self) -> &Series {
        &self.contents.series[0]
    }

    pub fn begin<'a>(&'a self, destination: &'a Destination) -> Result<ImageWriter<'a>> {
        let (file, draft) = destination.begin()?;
        let start = || {
            let (depth, mut head) = (self.first().layout.depth, Vec::new());
            match (self.format, self.contents.shape()) {
                (Format::Npy, Some(shape)) => {
                    npy::write_header(&mut head, (depth.kind(), depth.size()), &shape)?;
                }
                (Format::Picture(PictureFormat::Tiff), _) => head = tiff::head(&self.contents)?,
                _ => {}
            }
            SampleFile::new(file, &head, self.series())
        };
        let file = start().with_context(|| destination.cannot_write())?;
        Ok(ImageWriter { plan: self, destination, file, draft, clamped: AtomicUsize::new(0) })
    }
}

/// An output that is being written.
pub struct ImageWriter<'a> {
    plan: &'a ImagePlan,
    destination: &'a Destination,
    file: SampleFile,
    draft: Draft,
    clamped: AtomicUsize,
}

impl ImageWriter<'_> {
    /// Writes whole rows in C order, the first of which is counted through all of a series' pages.
    ///
    /// A .npy and a TIFF take them in any order. The other formats need them all at once.
    pub fn write_rows(&self, series: usize, first_row: usize, values: Stored<'_>) -> Result<()> {
        let ImagePlan { format, contents, result } = self.plan;
        let Series { layout, no_data, .. } = contents.series[series];
        let write = || {
            let (samples, clamped) = convert(values, layout.depth, no_data)?;
            let (least, greatest) = layout.depth.limits();
            ensure!(
                clamped == 0 || result.is_float(),
                "{clamped} samples lie outside its range of {least} to {greatest}{}",
                if layout.depth == *result { "" } else { "; write a TIFF or a .npy" }
            );
            self.clamped.fetch_add(clamped, Ordering::Relaxed);
            match *format {
                Format::Picture(format) if format != PictureFormat::Tiff => {
                    let mut out = BufWriter::new(self.file.inner());
                    encode::write(format, &mut out, layout, &samples, &contents.metadata)?;
                    Ok(out.flush()?)
                }
                _ => self.file.write_rows(series, first_row, &samples),
            }
        };
        write().with_context(|| self.destination.cannot_write())
    }

    /// Every row has been written.
    pub fn finish(self, notes: &Notes) -> Result<Staged> {
        let (ImagePlan { format, contents, result }, layout) =
            (self.plan, self.plan.first().layout);
        let note = notes.about(self.destination.name());
        if result.is_float() && !layout.depth.is_float() {
            let (white, clamped) = (layout.depth.limits().1, self.clamped.into_inner());
            let all = layout.pixels() * layout.channels;
            note.say(&format!(
                "floats were rounded to 0..{white} without scaling, and {clamped} of {all} were \
                 clamped; .npy and TIFF keep them"
            ));
        }
        let is_map = contents.metadata.directories.iter().any(tiff::Directory::is_map);
        if is_map && *format != Format::Picture(PictureFormat::Tiff) {
            note.say(&match self.plan.first().no_data {
                Some(value) => format!("{value:?} stands for no data, but only a TIFF can say so"),
                None => "only a TIFF keeps a map's place".into(),
            });
        }
        self.draft.finish(self.file.into_inner())
    }
}
