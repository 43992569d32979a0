//! `warpline convolve`: an image convolved with a filter from a .npy.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use warpline::ndarray::Ix2;
use warpline::{Convolve, ConvolveMode};

use super::pages::{Level, Pages};
use super::transform::{Files, Operation};
use crate::console::Console;
use crate::formats::{Layout, PLANE, Scalar, Series, npy};
use crate::options::Options;
use crate::timings::Phase;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,

    /// The weights: a matrix of up to 262,144 real numbers, each finite in the result's type
    #[arg(value_name = "FILTER.npy")]
    filter: PathBuf,

    /// Which part of the result to keep
    #[arg(long, value_enum, ignore_case = true, default_value_t = Mode::Same)]
    mode: Mode,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// Wherever an hxw filter touches the HxW image: (H+h-1)x(W+w-1)
    Full,
    /// The middle, with the image's size
    Same,
    /// Wherever the filter lies wholly inside the image: (H-h+1)x(W-w+1)
    Valid,
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    arguments.files.run(options, console, |job, contents| {
        let in_doubles = contents.series.iter().all(|series| series.computed() == Scalar::F64);
        let filter = job.open(&arguments.filter)?;
        job.step(&arguments.filter, Phase::Read, || arguments.read_filter(&filter, in_doubles))
    })
}

impl Operation for Convolve {
    type Output<T: Level> = T::Convolved;

    fn result_of(&self, page: Layout) -> Result<Layout> {
        let depth = if page.depth.computed() == Scalar::F64 { Scalar::F64 } else { Scalar::F32 };
        Ok(Layout { depth, ..page.with_size(self.output_size((page.height, page.width))?) })
    }

    fn run<T: Level>(&self, _: &Series, pages: &Pages<T>) -> Result<Pages<T::Convolved>> {
        Ok(Convolve::run(self, pages)?)
    }
}

impl Arguments {
    fn read_filter(&self, file: &[u8], in_doubles: bool) -> Result<Convolve> {
        let array = npy::parse(file)?;
        let shape = &array.shape;
        ensure!(shape.len() == 2, "a filter has two axes, but the shape is {shape:?}");
        let weights = array.to_native::<f64>()?.into_dimensionality::<Ix2>()?;
        let convolve = Convolve::new(&weights);
        // Every filter suits an image of its own size, so a fault found here is this file's.
        convolve.output_size((shape[0], shape[1]))?;
        for (at, &weight) in weights.indexed_iter() {
            ensure!(weight.is_finite(), "the weight at {at:?} is {weight}, but must be finite");
            ensure!(
                in_doubles || (weight as f32).is_finite(),
                "the weight at {at:?} is {weight:e}, which is too large for a float32 result"
            );
        }
        Ok(convolve.axes(PLANE).mode(match self.mode {
            Mode::Full => ConvolveMode::Full,
            Mode::Same => ConvolveMode::Same,
            Mode::Valid => ConvolveMode::Valid,
        }))
    }
}
