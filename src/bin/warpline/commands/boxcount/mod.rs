//! `warpline boxcount`: the box-counting dimension of a shape.

mod mask;
mod plot;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use warpline::{BoxCount, BoxCounts};

use self::mask::Occupancy;
use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::options::{Options, parse_finite};
use crate::timings::Phase;

#[derive(Args)]
pub struct Arguments {
    /// A picture, whose dark pixels are occupied, or a .npy, whose non-zero ones are
    #[arg(value_name = "IN")]
    input: PathBuf,

    /// Grey below this level is occupied, in a .npy too [default: half of full scale]
    #[arg(long, value_name = "T", value_parser = parse_finite, allow_hyphen_values = true)]
    threshold: Option<f64>,

    /// Count grey that is at least the threshold instead
    #[arg(long)]
    light: bool,

    /// Draw the counts and the fitted line on logarithmic axes
    #[arg(long, value_name = "FILE.svg", value_parser = single::path_ending_in("svg"))]
    plot: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    let Arguments { input, plot, .. } = arguments;
    single::run_about(input, plot.as_slice(), options, console, |job| {
        let boxes = arguments.count(job)?;
        if plot.is_some() {
            let title = input.file_name().unwrap_or_default().to_string_lossy();
            job.stage(|out| Ok(plot::write(out, &title, &boxes)?))?;
        }
        let (sides, counts) = (boxes.sides(), boxes.counts());
        Ok(Outcome {
            summary: format!("{}; counts {counts:?} for sides {sides:?}", verdict(&boxes)),
            fields: vec![
                ("sides", sides.into()),
                ("counts", counts.into()),
                ("dimension", boxes.dimension().into()),
            ],
        })
    })
}

impl Arguments {
    fn count(&self, job: &mut Job<'_>) -> Result<BoxCounts> {
        let (device, input) = (job.device, &self.input);
        let (source, note) = (job.open(input)?, job.notes.about(input));
        let occupancy = Occupancy { threshold: self.threshold, light: self.light };
        let mask = job.step(input, Phase::Read, || occupancy.read_mask(&source, &note))?;
        let mask = job.step(input, Phase::Upload, move || Ok(device.upload(&mask)?))?;
        job.step(input, Phase::Run, || Ok(BoxCount::new().run(&mask)?))
    }
}

/// The dimension, or why there is none.
fn verdict(boxes: &BoxCounts) -> String {
    match boxes.dimension() {
        Some(dimension) => format!("dimension {dimension:.4}"),
        None if boxes.sides().len() < 2 => "no dimension, as a side is under 4 pixels".into(),
        None => "no dimension, as nothing is occupied".into(),
    }
}
