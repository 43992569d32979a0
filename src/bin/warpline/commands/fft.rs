//! `warpline fft`: the complex Fourier transform along one axis.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use warpline::ndarray::Axis;
use warpline::{Engine, Fft, Float};

use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::formats::{Native, npy};
use crate::options::Options;
use crate::timings::Phase;

#[derive(Args)]
pub struct Arguments {
    /// A .npy of real or complex numbers
    #[arg(value_name = "IN.npy")]
    input: PathBuf,

    /// Where to write the result: complex64 for float32 or complex64, else complex128
    #[arg(short, value_name = "FILE.npy", value_parser = single::path_ending_in("npy"))]
    output: PathBuf,

    /// Compute the inverse transform, which is scaled by 1/n
    #[arg(long)]
    inverse: bool,

    /// The axis to transform along; a negative one counts from the last
    #[arg(long, default_value_t = -1, allow_negative_numbers = true)]
    axis: isize,
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    single::run(&arguments.output, options, console, |job| arguments.transform_file(job, console))
}

impl Arguments {
    fn transform_file(&self, job: &mut Job<'_>, console: &Console) -> Result<Outcome> {
        let source = job.open(&self.input)?;
        let numbers = job.step(&self.input, Phase::Read, || npy::parse_numbers(&source))?;
        let shape = numbers.shape();
        let fft = Fft::new().axis(job.step(&self.input, Phase::Read, || self.axis_of(shape))?);
        if job.device.info().ordinal().is_some()
            && let Err(reason) = fft.clone().require(Engine::Cufft).engine(job.device)
        {
            console.remark("note", format_args!("transforming on the CPU: {reason}"));
        }
        if numbers.is_single_precision() {
            self.transform::<f32>(job, &fft, &numbers)?;
        } else {
            self.transform::<f64>(job, &fft, &numbers)?;
        }
        let summary = format!("a transform of shape {shape:?}");
        Ok(Outcome::new(summary, vec![("shape", shape.into())]))
    }

    fn axis_of(&self, shape: &[usize]) -> Result<Axis> {
        let from = if self.axis < 0 { shape.len() } else { 0 };
        let axis = from.checked_add_signed(self.axis).filter(|&axis| axis < shape.len());
        axis.map(Axis).with_context(|| format!("the shape {shape:?} has no axis {}", self.axis))
    }

    fn transform<T: Float + Native>(
        &self,
        job: &mut Job<'_>,
        fft: &Fft,
        numbers: &npy::Numbers<'_>,
    ) -> Result<()> {
        let device = job.device;
        let host = job.step(&self.input, Phase::Read, || numbers.to_complex::<T>())?;
        let mut values = job.step(&self.input, Phase::Upload, move || Ok(device.upload(&host)?))?;
        job.step(&self.input, Phase::Run, || match self.inverse {
            true => Ok(fft.inverse_in_place(&mut values)?),
            false => Ok(fft.forward_in_place(&mut values)?),
        })?;
        let values = job.step(&self.output, Phase::Download, move || Ok(values.to_vec()?))?;
        job.stage(|out| npy::write(out, numbers.shape(), &values))
    }
}
