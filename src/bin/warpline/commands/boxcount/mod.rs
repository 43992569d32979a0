//! `warpline boxcount`: the box-counting dimension of a shape.

mod mask;
mod plot;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;
use warpline::{BoxCount, BoxCounts};

use self::mask::Occupancy;
use super::pages::{planes, room_for_a_part};
use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::formats::{Contents, ImageFile, NpyAxes, PLANE, Purpose};
use crate::options::{Options, parse_finite};
use crate::timings::Phase;

#[derive(Args)]
pub struct Arguments {
    /// A picture, whose dark pixels are occupied, or a .npy, whose non-zero ones are
    #[arg(value_name = "IN")]
    input: PathBuf,

    /// Grey below this level is occupied, in a .npy too
    /// [default: half of the file's white, such as 128, 2048 for 12 bits, or 0.5 for floats]
    #[arg(long, value_name = "T", value_parser = parse_finite, allow_hyphen_values = true)]
    threshold: Option<f64>,

    /// Count grey that is at least the threshold instead
    #[arg(long)]
    light: bool,

    /// Draw the counts and the fitted line on logarithmic axes
    #[arg(long, value_name = "FILE.svg", value_parser = single::path_ending_in("svg"))]
    plot: Option<PathBuf>,

    #[command(flatten)]
    axes: NpyAxes,
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    let Arguments { input, plot, .. } = arguments;
    single::run_about(input, plot.as_slice(), options, console, |job| {
        let (contents, all) = arguments.count(job, console)?;
        if contents.has_planes() {
            let each = || planes(&contents).zip(&all);
            let list = Value::from_iter(each().map(|(plane, boxes)| plane.json(fields_of(boxes))));
            let fields = vec![("pages", contents.pages().into()), ("planes", list)];
            let details = each().map(|(plane, boxes)| format!("{plane}: {}", summary_of(boxes)));
            let summary = format!("the boxes of {} planes", all.len());
            return Ok(Outcome { details: details.collect(), ..Outcome::new(summary, fields) });
        }
        if plot.is_some() {
            let title = input.file_name().unwrap_or_default().to_string_lossy();
            job.stage(|out| Ok(plot::write(out, &title, &all[0])?))?;
        }
        Ok(Outcome::new(summary_of(&all[0]), fields_of(&all[0]).into()))
    })
}

impl Arguments {
    /// What the input holds, and the counts of each of its planes.
    fn count(&self, job: &mut Job<'_>, console: &Console) -> Result<(Contents, Vec<BoxCounts>)> {
        let Self { ref input, threshold, light, axes, .. } = *self;
        let (device, source, note) = (job.device, job.open(input)?, job.notes.about(input));
        let ImageFile { contents, mut pixels } = job
            .step(input, Phase::Read, || ImageFile::open(&source, axes, Purpose::Showing, &note))?;
        if let Some(plot) = self.plot.as_ref().map(|it| it.display()) {
            let cause = "a plot shows one image, not several pages or bands";
            ensure!(!contents.has_planes(), "cannot write {plot}: {cause}");
        }

        let occupancy =
            Occupancy { threshold, light, is_array: contents.metadata.format.is_none() };
        let (mut all, pages) = (Vec::new(), contents.pages());
        let parts =
            contents.parts(room_for_a_part(device)?, |it| contents.series[it].computed_bytes());
        for part in &parts {
            console.show_pages(part.done, pages)?;
            let raster = job.step(input, Phase::Read, || pixels.take(&contents, part))?;
            let series = &contents.series[part.series];
            let mask = job.step(input, Phase::Read, || occupancy.mask(&raster, series))?;
            let mask = job.step(input, Phase::Upload, move || Ok(device.upload(&mask)?))?;
            let count = || Ok(BoxCount::new().axes(PLANE).run_each(&mask)?);
            all.extend(job.step(input, Phase::Run, count)?);
        }
        Ok((contents, all))
    }
}

fn summary_of(boxes: &BoxCounts) -> String {
    format!("{}; counts {:?} for sides {:?}", verdict(boxes), boxes.counts(), boxes.sides())
}

fn fields_of(boxes: &BoxCounts) -> [(&'static str, Value); 3] {
    [
        ("sides", boxes.sides().into()),
        ("counts", boxes.counts().into()),
        ("dimension", boxes.dimension().into()),
    ]
}

/// The dimension, or why there is none.
fn verdict(boxes: &BoxCounts) -> String {
    match boxes.dimension() {
        Some(dimension) => format!("dimension {dimension:.4}"),
        None if boxes.sides().len() < 2 => "no dimension, as a side is under 4 pixels".into(),
        None => "no dimension, as nothing is occupied".into(),
    }
}
