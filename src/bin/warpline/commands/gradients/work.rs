//! The gradients of one part of an input: in one piece if there is room, and else in bands.

use std::ops;

use anyhow::{Result, ensure};
use warpline::{Device, Gradient, GradientRanges, Real};

use super::Batch;
use super::output::{Direction, LAG, Sink, difference_of};
use super::range::{self, Range, Ranges};
use crate::commands::pages::{Level, Pages};
use crate::formats::{Layout, PLANE, Part, Raster, Series, Stored, into_grey};
use crate::memory;
use crate::random::RandomImage;
use crate::timings::{Phase, Stopwatch};

/// Enough for several bands, so that they can overlap.
const SLAB_BYTES_PER_DEVICE: usize = 64 << 20;

pub enum Image<'a> {
    Read(Raster<'a>),
    /// Its rows are made only when they are asked for.
    Random(RandomImage),
}

pub struct Work<'a, 's> {
    pub batch: &'a Batch<'a>,
    pub sinks: &'a [Sink<'a>],
    pub stopwatch: &'a mut Stopwatch<'s>,
    pub series: &'a Series,
    pub part: &'a Part,
    pub image: Image<'a>,
    /// How many the whole input has.
    pub all_pages: usize,
    /// How many pieces have gone through the devices.
    pub bands: usize,
}

/// Some rows of some of a part's pages.
pub struct Slab {
    pub pages: ops::Range<usize>,
    pub rows: ops::Range<usize>,
}

impl Slab {
    /// The first of the rows that it needs, which are its own and two above them.
    pub fn top(&self) -> usize {
        self.rows.start.saturating_sub(LAG)
    }

    /// The gradient that gives its own rows, from those that it needs of a page of this height.
    pub fn gradient(&self, height: usize) -> Gradient {
        // Only the last slab ends at the image's border, below which Dy goes on.
        let end = if self.rows.end == height { height + LAG } else { self.rows.end };
        Gradient::new().rows(self.rows.start - self.top()..end - self.top())
    }
}

impl Image<'_> {
    /// The rows that a slab needs.
    pub fn cut(&self, slab: &Slab) -> Result<Raster<'_>> {
        let rows = slab.top()..slab.rows.end;
        match self {
            Self::Read(raster) => Ok(raster.cut(slab.pages.clone(), rows)),
            Self::Random(random) => random.rows(rows),
        }
    }
}

/// The most memory that a pixel takes, on the device and the host together.
pub fn bytes_per_pixel(series: &Series, sinks: &[Sink<'_>]) -> usize {
    let (layout, depth) = (series.layout, series.computed());
    // Dx and Dy on the device, and one of them at a time on the host.
    let has_results = !sinks.is_empty() || series.no_data.is_some();
    let results = 3 * usize::from(has_results) * difference_of(depth).size();
    let encoding = sinks.iter().map(Sink::encoding_bytes_per_pixel).max().unwrap_or(0);
    layout.greys() * (depth.size() + results + encoding)
}

impl Work<'_, '_> {
    /// The ranges of each page, and of each of its bands.
    pub fn compute<T: Level>(&mut self) -> Result<Vec<Ranges>> {
        let (Batch { devices, memory_limit, .. }, layout) = (self.batch, self.series.layout);
        let (pages, height) = (self.part.pages.len(), layout.height);
        let made = self.bytes_made_per_pixel::<T>();
        let per_pixel = made + bytes_per_pixel(self.series, self.sinks);
        // A quarter stays free, of the device and of the host.
        let room = devices[0].free_memory()?.min(Device::cpu().free_memory()?) / 4 * 3;
        let fits = layout.pixels().saturating_mul(pages).saturating_mul(per_pixel) <= room;
        if fits && (pages > 1 || (devices.len() == 1 && memory_limit.is_none())) {
            match self.in_one_piece::<T>(&Slab { pages: 0..pages, rows: 0..height }) {
                // Free memory shows neither a limit on this process nor what others are about to take.
                Err(error) if memory::ran_out(&error) => {}
                outcome => return outcome,
            }
        }
        // Bands have pools of their own, which cannot use what these have cached.
        devices.iter().for_each(Device::trim);

        // The pipeline takes one grey image, and its ranges would include no-data.
        let streams = layout.greys() == 1 && self.series.no_data.is_none();
        let step = self.slab_height(if streams { made } else { per_pixel }, streams)?;
        let mut all = Vec::new();
        for page in 0..pages {
            let starts = (0..height).step_by(step);
            let slabs =
                starts.map(|it| Slab { pages: page..page + 1, rows: it..height.min(it + step) });
            if streams {
                all.push(self.streamed::<T>(slabs)?);
                continue;
            }
            let mut ranges = vec![[Range::EMPTY; 2]; layout.greys()];
            for slab in slabs {
                self.batch.console.meter()?(self.shares_of(&slab).start);
                let found = self.in_one_piece::<T>(&slab)?;
                ranges.iter_mut().zip(found).for_each(|(all, it)| *all = range::union(*all, it));
            }
            all.extend(ranges);
        }
        Ok(all)
    }

    /// The shares of the whole input that are done before and after a slab of one page.
    pub fn shares_of(&self, slab: &Slab) -> ops::Range<f64> {
        let (done, height) = (self.part.done + slab.pages.start, self.series.layout.height);
        let share = |row| (done as f64 + row as f64 / height as f64) / self.all_pages as f64;
        share(slab.rows.start)..share(slab.rows.end)
    }

    /// The host memory that a pixel takes on its way to grey. It is zero where that is borrowed.
    fn bytes_made_per_pixel<T: Level>(&self) -> usize {
        let layout = self.series.layout;
        let is_borrowed = matches!(&self.image, Image::Read(it) if it.borrowed::<T>().is_some());
        let converted = if is_borrowed { 0 } else { layout.channels };
        (converted + usize::from(layout.has_colour())) * size_of::<T>()
    }

    /// How many rows to take at a time, not counting the two above them.
    fn slab_height(&self, bytes_per_pixel: usize, streams: bool) -> Result<usize> {
        let Layout { width, height, .. } = self.series.layout;
        let preferred = SLAB_BYTES_PER_DEVICE.saturating_mul(self.batch.devices.len());
        let limit = self.batch.memory_limit.unwrap_or(usize::MAX);
        let row = width.saturating_mul(bytes_per_pixel);
        let least = row.saturating_mul(LAG + 1);
        ensure!(streams || least <= limit, "one row needs {least} bytes; raise the memory limit");
        let rows = limit.min(preferred).checked_div(row);
        Ok(rows.map_or(height, |rows| rows.saturating_sub(LAG).max(1)))
    }

    fn in_one_piece<T: Level>(&mut self, slab: &Slab) -> Result<Vec<Ranges>> {
        let Self { batch, sinks, series, part, ref image, ref mut stopwatch, .. } = *self;
        let (device, layout) = (&batch.devices[0], series.layout);
        let raster = stopwatch.time(Phase::Read, || image.cut(slab))?;
        let grey = stopwatch.time(Phase::Read, || into_grey(raster.samples::<T>()?, layout))?;
        let pages: Pages<T> = stopwatch.time(Phase::Upload, move || Ok(device.upload(&grey)?))?;
        drop(raster);

        let gradient = slab.gradient(layout.height).axes(PLANE);
        let each = |ranges: &GradientRanges<T::Difference, _>| {
            let [dx, dy] = [ranges.dx_of_each()?, ranges.dy_of_each()?].map(ranges_between);
            anyhow::Ok(dx?.into_iter().zip(dy?).map(<[_; 2]>::from).collect::<Vec<_>>())
        };
        let has_no_data = series.no_data.is_some();
        if sinks.is_empty() && !has_no_data {
            let ranges = stopwatch.time(Phase::Run, || Ok(gradient.ranges(&pages)?))?;
            let found = stopwatch.time(Phase::Download, || each(&ranges))?;
            self.bands += 1;
            return Ok(found);
        }

        let edges = stopwatch.time(Phase::Run, move || Ok(gradient.run(&pages)?))?;
        let mut found = stopwatch.time(Phase::Download, || each(edges.ranges()))?;
        for direction in [Direction::X, Direction::Y] {
            let sink = sinks.iter().find(|sink| sink.direction() == direction);
            if sink.is_none() && !has_no_data {
                continue;
            }
            let values =
                stopwatch.time(Phase::Download, || Ok(direction.of(&edges).to_vec()?))?;
            if has_no_data {
                let pages = values.chunks(values.len() / slab.pages.len());
                for (values, found) in pages.zip(found.chunks_mut(layout.greys())) {
                    for (band, found) in found.iter_mut().enumerate() {
                        found[direction as usize] = known_range(&values[band..], layout.greys());
                    }
                }
            }
            let place = [part.series, part.pages.start + slab.pages.start, slab.rows.start];
            let write = || sink.map_or(Ok(()), |sink| sink.write(place, Stored::of(&values)));
            stopwatch.time(Phase::Write, write)?;
        }
        self.bands += 1;
        Ok(found)
    }
}

fn ranges_between<D: Real>((least, greatest): (Pages<D>, Pages<D>)) -> Result<Vec<Range>> {
    Ok(least.to_vec()?.into_iter().zip(greatest.to_vec()?).map(Range::of).collect())
}

/// The range of every `step`th value, without NaN.
fn known_range(values: &[impl Real], step: usize) -> Range {
    values.iter().step_by(step).map(|value| value.to_f64()).fold(Range::EMPTY, |range, value| {
        Range { min: range.min.min(value), max: range.max.max(value) }
    })
}
