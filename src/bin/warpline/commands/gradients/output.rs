//! Dx or Dy as a .npy or a picture.

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use warpline::ndarray::Dimension;
use warpline::{Device, Gradients, Real};

use crate::formats::picture::PictureFormat;
use crate::formats::{Change, Contents, Format, Layout, Native, Scalar, Series, Stored};
use crate::memory::Shortage;
use crate::notes::{Note, Notes};
use crate::outputs::{Destination, ImageName, ImagePlan, ImageWriter, SampleFile, Staged};

/// How far apart the two pixels of a difference are.
pub const LAG: usize = 2;

/// The shade of no-data, which no value has.
const BLANK: u8 = 0;

/// The type of the differences of these samples.
pub fn difference_of(depth: Scalar) -> Scalar {
    match depth.computed() {
        Scalar::U8 => Scalar::I16,
        Scalar::U16 | Scalar::I16 => Scalar::I32,
        float => float,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    X,
    Y,
}

impl Direction {
    pub fn result_of(self, page: Layout) -> Layout {
        let Layout { width, height, .. } = page;
        let (channels, depth) = (page.greys(), difference_of(page.depth));
        Layout { channels, depth, ..page }.with_size(match self {
            Self::X => (height, width + LAG),
            Self::Y => (height + LAG, width),
        })
    }

    pub fn of<T: Real, A, D: Dimension>(self, edges: &Gradients<T, A, D>) -> &A {
        match self {
            Self::X => edges.dx(),
            Self::Y => edges.dy(),
        }
    }
}

pub struct Output {
    pub direction: Direction,
    pub destination: Destination,
    pub name: ImageName,
}

impl Output {
    /// Whether it gets shades of grey, and not the values themselves.
    fn is_shaded(&self, input: &Contents) -> bool {
        let has_levels = |series: &Series| matches!(series.layout.depth, Scalar::U8 | Scalar::U16);
        match self.name.format {
            Format::Npy => false,
            Format::Picture(PictureFormat::Tiff) => input.series.iter().all(has_levels),
            Format::Picture(_) => true,
        }
    }

    /// Refuses results that the format or the host's memory has no room for.
    pub fn plan(&self, input: &Contents, note: &Note<'_>) -> Result<ImagePlan> {
        let is_shaded = self.is_shaded(input);
        let change = Change { gives_differences: true, ..Change::default() };
        let results = input.derive(change, note, |series| {
            let layout = self.direction.result_of(series.layout);
            let (depth, blank) = match layout.depth {
                _ if is_shaded => (Scalar::U8, Some(BLANK.into())),
                float if float.is_float() => (float, None),
                // No difference is this low, whereas it may well be the input's value for no data.
                integer => (integer, Some(integer.limits().0)),
            };
            Ok(Series {
                layout: Layout { depth, ..layout },
                no_data: series.no_data.map(|own| blank.unwrap_or(own)),
                is_planar: series.is_planar && layout.channels > 1,
                ..*series
            })
        })?;
        let plan = self.name.plan(results, Scalar::U8)?;
        plan.ensure_keeps(input, note)?;
        if is_shaded {
            let largest = plan.series().iter().map(|it| it.layout.bytes()).max().unwrap_or(0);
            ensure!(
                largest <= Device::cpu().free_memory()?,
                "{}: {}, as a picture is made whole; write a .npy",
                self.destination.cannot_write(),
                Shortage(largest as u64)
            );
        }
        Ok(plan)
    }

    pub fn begin<'a>(&'a self, plan: &'a ImagePlan, input: &'a Contents) -> Result<Sink<'a>> {
        let (writer, mut exact) = (plan.begin(&self.destination)?, Vec::new());
        let scratch = self.is_shaded(input).then(|| {
            exact.extend(input.series.iter().map(|series| {
                let computed = Layout { depth: series.computed(), ..series.layout };
                Series { layout: self.direction.result_of(computed), is_planar: false, ..*series }
            }));
            SampleFile::new(self.destination.scratch_file()?, &[], &exact)
        });
        Ok(Sink { output: self, plan, input, writer, scratch: scratch.transpose()?, exact })
    }
}

/// An output whose rows arrive in any order.
pub struct Sink<'a> {
    output: &'a Output,
    plan: &'a ImagePlan,
    input: &'a Contents,
    writer: ImageWriter<'a>,
    /// Shades depend on all the values, so those wait here, in the form of `exact`.
    scratch: Option<SampleFile>,
    exact: Vec<Series>,
}

impl Sink<'_> {
    pub fn direction(&self) -> Direction {
        self.output.direction
    }

    /// About how much memory [`Self::finish`] takes: the shades, and the encoder's own buffers.
    pub fn encoding_bytes_per_pixel(&self) -> usize {
        if self.scratch.is_some() { 4 } else { 0 }
    }

    /// Writes whole rows, from this one of this page of this series on.
    pub fn write(&self, [series, page, row]: [usize; 3], values: Stored<'_>) -> Result<()> {
        let row = page * self.plan.series()[series].layout.height + row;
        let Some(scratch) = &self.scratch else {
            return self.writer.write_rows(series, row, values);
        };
        let written = scratch.write_rows(series, row, values.bytes);
        written.with_context(|| self.output.destination.cannot_write())
    }

    /// Every row has been written.
    pub fn finish(self, notes: &Notes) -> Result<Staged> {
        let Some(scratch) = &self.scratch else { return self.writer.finish(notes) };
        let destination = &self.output.destination;
        // SAFETY: no other program can open the scratch file, and this one writes to it no more.
        let map = unsafe { Mmap::map(scratch.inner()) };
        let map = map.with_context(|| destination.cannot_write())?;

        let (mut rest, mut peak, mut all) = (&map[..], f64::MIN_POSITIVE, Vec::new());
        for Series { layout, pages, .. } in &self.exact {
            let bytes = rest.split_off(..pages * layout.bytes()).context("a row is missing")?;
            let values = Stored { scalar: layout.depth, swapped: false, bytes };
            values.for_each(|value| {
                let magnitude = f64::from_number(value).abs();
                peak = if magnitude > peak && magnitude.is_finite() { magnitude } else { peak };
            });
            all.push(values);
        }
        for (series, (values, Series { layout, no_data, .. })) in
            all.iter().zip(&self.exact).enumerate()
        {
            for (page, bytes) in values.bytes.chunks(layout.bytes()).enumerate() {
                let shades = shade(Stored { bytes, ..*values }, peak, no_data.is_some())?;
                self.writer.write_rows(series, page * layout.height, Stored::of(&shades))?;
            }
        }
        if self.input.series[0].layout.depth.is_float() {
            let note = notes.about(destination.name());
            note.say("floats were scaled and rounded to 8 bits; .npy and TIFF keep them");
        }
        self.writer.finish(notes)
    }
}

/// Grey levels in which zero is 128, and the magnitude `peak` is 1 or 255.
fn shade(values: Stored<'_>, peak: f64, has_no_data: bool) -> Result<Vec<u8>> {
    values.map(|value| match f64::from_number(value) {
        value if value.is_nan() && has_no_data => BLANK,
        // The cast takes NaN to zero.
        value => 128_u8.wrapping_add_signed(((value / peak * 127.0).round() as i8).max(-127)),
    })
}
