//! What the commands that turn one image into another have in common.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use warpline::ndarray::{CowArray, Ix3};
use warpline::{DeviceArray, Real};

use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::formats::{self, ImageFile, Native, Raster, npy};
use crate::options::Options;
use crate::outputs::ImageName;
use crate::timings::Phase;

#[derive(Args)]
pub struct Files {
    /// A picture, or a .npy of shape HxW or HxWxC
    #[arg(value_name = "IN")]
    input: PathBuf,

    /// Where to write the result: a picture or a .npy
    #[arg(short, value_name = "FILE", value_parser = ImageName::parser())]
    output: ImageName,
}

impl Files {
    /// Runs a command, whose `work` is given the input.
    pub fn run(
        &self,
        options: &Options,
        console: &Console,
        work: impl FnOnce(Transform<'_, '_>, ImageFile<'_>) -> Result<Outcome>,
    ) -> Result<ExitCode> {
        single::run(&self.output.path, options, console, |job| {
            let (source, note) = (job.open(&self.input)?, job.notes.about(&self.input));
            let file =
                job.step(&self.input, Phase::Read, || formats::read_image(&source, &note))?;
            work(Transform { files: self, shape: file.shape(), job }, file)
        })
    }
}

/// One image on its way from the input to the output.
pub struct Transform<'a, 'j> {
    pub job: &'a mut Job<'j>,
    files: &'a Files,
    /// As a .npy has it: the input's, and then the result's.
    shape: Vec<usize>,
}

impl Transform<'_, '_> {
    /// A step in reading the input.
    pub fn read<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.job.step(&self.files.input, Phase::Read, work)
    }

    pub fn raster<'f>(&mut self, file: ImageFile<'f>) -> Result<Raster<'f>> {
        let note = self.job.notes.about(&self.files.input);
        self.read(|| file.into_raster(&note))
    }

    /// For an operation whose result has another height and width than its input.
    pub fn resize(
        &mut self,
        output_size: impl FnOnce((usize, usize)) -> warpline::Result<(usize, usize)>,
    ) -> Result<()> {
        let input_size = (self.shape[0], self.shape[1]);
        (self.shape[0], self.shape[1]) = self.read(|| Ok(output_size(input_size)?))?;
        Ok(())
    }

    /// Uploads the image, applies the operation, and writes its result.
    pub fn apply<T: Real + Native, U: Real + Native + npy::Element>(
        self,
        image: CowArray<'_, T, Ix3>,
        operation: impl FnOnce(&DeviceArray<T, Ix3>) -> warpline::Result<DeviceArray<U, Ix3>>,
    ) -> Result<Outcome> {
        let Self { job, files: Files { input, output }, shape } = self;
        let plan = output.plan::<U>(&shape, T::SCALAR)?;
        if T::SCALAR.is_float() && !plan.holds_floats() {
            let kept = job.notes.about(input).ensure_kept("its floats would be rounded to levels");
            kept.with_context(|| input.display().to_string())?;
        }
        let (device, note) = (job.device, job.notes.about(&output.path));
        let image = job.step(input, Phase::Upload, move || Ok(device.upload(&image)?))?;
        let result = job.step(input, Phase::Run, move || Ok(operation(&image)?))?;
        let samples = job.step(&output.path, Phase::Download, move || Ok(result.to_vec()?))?;
        job.stage(|out| plan.write(out, &samples, &note))?;
        Ok(Outcome::of_size((shape[0], shape[1])))
    }
}
