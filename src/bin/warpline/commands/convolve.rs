//! `warpline convolve`: an image convolved with a filter from a .npy.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use warpline::ndarray::Ix2;
use warpline::{Convolve, ConvolveMode};

use super::transform::Files;
use crate::console::Console;
use crate::formats::{ImageFile, Raster, npy};
use crate::options::Options;
use crate::timings::Phase;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,

    /// The weights: a matrix of up to 262,144 real numbers
    #[arg(value_name = "FILTER.npy")]
    filter: PathBuf,

    /// Which part of the result to keep
    #[arg(long, value_enum, ignore_case = true, default_value_t = Mode::Same)]
    mode: Mode,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// Wherever the filter touches the image
    Full,
    /// The middle, with the image's size
    Same,
    /// Wherever the filter lies wholly inside the image
    Valid,
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    arguments.files.run(options, console, |mut transform, file| {
        let in_doubles = matches!(&file, ImageFile::Npy(stored) if stored.has_doubles());
        let filter = transform.job.open(&arguments.filter)?;
        let read_filter = || arguments.read_filter(&filter, in_doubles);
        let convolve = transform.job.step(&arguments.filter, Phase::Read, read_filter)?;
        transform.resize(|size| convolve.output_size(size))?;
        if let ImageFile::Npy(stored) = &file
            && in_doubles
        {
            let image = transform.read(|| stored.doubles())?;
            return transform.apply(image, |image| convolve.run(image));
        }
        match transform.raster(file)? {
            Raster::U8(image) => transform.apply(image, |image| convolve.run(image)),
            Raster::U16(image) => transform.apply(image, |image| convolve.run(image)),
            Raster::F32(image) => transform.apply(image, |image| convolve.run(image)),
        }
    })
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
        Ok(convolve.mode(match self.mode {
            Mode::Full => ConvolveMode::Full,
            Mode::Same => ConvolveMode::Same,
            Mode::Valid => ConvolveMode::Valid,
        }))
    }
}
