//! What the commands that turn each page of an image into another have in common.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use warpline::Real;

use super::pages::{Level, Pages, room_for_a_part, with_level};
use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::formats::picture::PictureFormat;
use crate::formats::{
    Change, Contents, Format, ImageFile, Layout, Native, NpyAxes, Purpose, Raster, Series, Stored,
};
use crate::options::Options;
use crate::outputs::ImageName;
use crate::timings::Phase;

#[derive(Args)]
pub struct Files {
    /// A picture, a TIFF stack or map, or a .npy
    #[arg(value_name = "IN")]
    input: PathBuf,

    /// Where to write the result: a picture or a .npy
    #[arg(short, value_name = "FILE", value_parser = ImageName::parser())]
    output: ImageName,

    #[command(flatten)]
    axes: NpyAxes,
}

pub trait Operation {
    type Output<T: Level>: Real + Native;

    /// How far it turns the picture.
    fn degrees(&self) -> f64 {
        0.0
    }

    /// What it makes of a page.
    fn result_of(&self, page: Layout) -> Result<Layout>;

    /// Where the series has no-data, that is NaN in the pages, and in all that depends on it.
    fn run<T: Level>(&self, series: &Series, pages: &Pages<T>) -> Result<Pages<Self::Output<T>>>;
}

/// A level from the command line, as the pages of a series have it.
pub fn level_in(series: &Series, level: f64) -> f64 {
    let is_no_data = series.no_data.is_some() && series.layout.depth.held(level) == series.no_data;
    if is_no_data { f64::NAN } else { level }
}

impl Files {
    /// Runs a command, whose operation may depend on what the input holds.
    pub fn run<O: Operation>(
        &self,
        options: &Options,
        console: &Console,
        prepare: impl FnOnce(&mut Job<'_>, &Contents) -> Result<O>,
    ) -> Result<ExitCode> {
        let Self { input, output, axes } = self;
        let purpose = match output.format {
            Format::Npy | Format::Picture(PictureFormat::Tiff) => Purpose::Measuring,
            Format::Picture(_) => Purpose::Showing,
        };
        single::run(&output.path, options, console, |job| {
            let (source, note) = (job.open(input)?, job.notes.about(input));
            let ImageFile { contents, mut pixels } =
                job.step(input, Phase::Read, || ImageFile::open(&source, *axes, purpose, &note))?;
            let operation = prepare(job, &contents)?;
            let change = Change { degrees: operation.degrees(), ..Change::default() };
            let result_of =
                |it: &Series| Ok(Series { layout: operation.result_of(it.layout)?, ..*it });
            let results =
                job.step(input, Phase::Read, || contents.derive(change, &note, result_of))?;
            let plan = output.plan(results, contents.series[0].layout.depth)?;
            plan.ensure_keeps(&contents, &note).with_context(|| input.display().to_string())?;

            let parts = contents.parts(room_for_a_part(job.device)?, |series| {
                let result = plan.series()[series].computed_bytes();
                contents.series[series].computed_bytes().saturating_add(result)
            });
            let pages = contents.pages();
            job.stage_image(&plan, |job, writer| {
                parts.iter().try_for_each(|part| {
                    console.show_pages(part.done, pages)?;
                    let raster = job.step(input, Phase::Read, || pixels.take(&contents, part))?;
                    let series = &contents.series[part.series];
                    let first_row = part.pages.start * plan.series()[part.series].layout.height;
                    with_level!(series, |T| {
                        let values = self.compute::<T, O>(job, &operation, series, raster)?;
                        job.writing(|| {
                            writer.write_rows(part.series, first_row, Stored::of(&values))
                        })
                    })
                })
            })?;
            let Layout { height, width, .. } = plan.series()[0].layout;
            Ok(Outcome::of_size((height, width)).counting_pages_of(&contents))
        })
    }

    fn compute<T: Level, O: Operation>(
        &self,
        job: &mut Job<'_>,
        operation: &O,
        series: &Series,
        raster: Raster<'_>,
    ) -> Result<Vec<O::Output<T>>> {
        let (device, input) = (job.device, &self.input);
        let samples = job.step(input, Phase::Read, || raster.samples::<T>())?;
        let pages = job.step(input, Phase::Upload, move || Ok(device.upload(&samples)?))?;
        drop(raster);
        let result = job.step(input, Phase::Run, move || operation.run(series, &pages))?;
        job.step(&self.output.path, Phase::Download, move || Ok(result.to_vec()?))
    }
}
