//! `warpline gradients`: Dx, Dy and their ranges.

mod banded;
mod image;
mod output;
mod range;
mod row_file;
mod whole;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use warpline::Device;

use self::image::{Image, Level};
use self::output::{Direction, Output};
use self::range::Range;
use crate::console::{Console, one_line};
use crate::formats::{Scalar, Source};
use crate::memory;
use crate::notes::Notes;
use crate::options::{Options, Size, WrongUsage, parse_bytes, parse_seed};
use crate::outputs::{self, Destination, ImageName, Staged};
use crate::random::RandomImage;
use crate::timings::{Phase, Stopwatch};

#[derive(Args)]
pub struct Arguments {
    /// Pictures or .npy files; colour becomes grey
    #[arg(value_name = "IN", required_unless_present = "random")]
    inputs: Vec<PathBuf>,

    /// Write Dx, M[y, x-2] - M[y, x]: exact in a .npy, with zero as mid-grey in a picture
    #[arg(long, value_name = "FILE", value_parser = ImageName::parser())]
    dx: Option<ImageName>,

    /// Write Dy, M[y-2, x] - M[y, x], in the same way
    #[arg(long, value_name = "FILE", value_parser = ImageName::parser())]
    dy: Option<ImageName>,

    /// Work in bands that take no more of each device, such as 256MiB [default: what is free]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    memory_limit: Option<usize>,

    /// Use a random 8-bit image instead of a file
    #[arg(long, value_name = "WIDTHxHEIGHT", conflicts_with = "inputs")]
    random: Option<Size>,

    /// Which random image
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse_seed)]
    #[arg(conflicts_with = "inputs", allow_negative_numbers = true)]
    seed: u64,
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    let choice = options.devices_choice()?;
    let outputs = arguments.outputs()?;
    let (devices, devices_name) = choice.open(console)?;
    let notes = Notes::new(outputs.iter().map(|output| &output.destination));
    let memory_limit = arguments.memory_limit;
    let batch = Batch { devices, devices_name, memory_limit, outputs, options, console, notes };
    let inputs = match arguments.random {
        Some(size) => vec![Input::Random(size, arguments.seed)],
        None => arguments.inputs.iter().map(|path| Input::File(path)).collect(),
    };

    console.start_progress(inputs.len())?;
    let mut status = ExitCode::SUCCESS;
    for input in inputs {
        if let Err(error) = batch.process(input) {
            batch.notes.discard();
            console.failure(&error);
            status = ExitCode::FAILURE;
        }
        console.finish_job();
        if console.output_closed() {
            break;
        }
    }
    Ok(status)
}

impl Arguments {
    fn outputs(&self) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for (direction, file) in [(Direction::X, &self.dx), (Direction::Y, &self.dy)] {
            let Some(ImageName { path, format }) = file else { continue };
            if self.inputs.len() > 1 {
                return Err(WrongUsage("--dx and --dy need a single input".into()).into());
            }
            outputs.push(Output {
                direction,
                destination: Destination::new(path)?,
                format: *format,
            });
        }
        if let [dx, dy] = &outputs[..]
            && dx.destination.is_same_file(&dy.destination)
        {
            let name = dy.destination.name().display();
            return Err(WrongUsage(format!("--dx and --dy are the same file, {name}")).into());
        }
        Ok(outputs)
    }
}

#[derive(Clone, Copy)]
enum Input<'a> {
    File(&'a Path),
    Random(Size, u64),
}

/// What the inputs of one command line share.
struct Batch<'a> {
    devices: Vec<Device>,
    devices_name: String,
    memory_limit: Option<usize>,
    outputs: Vec<Output>,
    options: &'a Options,
    console: &'a Console,
    /// Those of the input in hand.
    notes: Notes,
}

/// A finished input, with its files not yet in place.
struct Outcome {
    size: Size,
    bands: usize,
    dx: Range,
    dy: Range,
    files: Vec<Staged>,
}

impl Batch<'_> {
    fn process(&self, input: Input<'_>) -> Result<()> {
        let name = match input {
            Input::File(path) => path.display().to_string(),
            Input::Random(..) => "random".to_owned(),
        };
        let mut stopwatch = Stopwatch::new(&name, &self.devices, self.console);
        // The input is closed by the end of this, as Windows needs for an output to replace it.
        let outcome =
            self.read_and_compute(input, &name, &mut stopwatch).with_context(|| name.clone())?;

        let Outcome { size, bands, dx, dy, .. } = &outcome;
        let Size { width, height } = size;
        let report = if self.options.json {
            json!({
                "input": matches!(input, Input::File(_)).then_some(&name),
                "device": self.devices_name,
                "width": width,
                "height": height,
                "bands": bands,
                "dx": dx.json,
                "dy": dy.json,
            })
            .to_string()
        } else {
            let (device, dx, dy) = (&self.devices_name, &dx.text, &dy.text);
            let parts = if *bands > 1 { format!(" in {bands} bands") } else { String::new() };
            one_line(format_args!("{name}: {width}x{height} on {device}{parts}, Dx {dx}, Dy {dy}"))
        };
        outputs::commit(outcome.files, || self.console.print(report))?;
        self.notes.print(self.console);
        if self.options.timings {
            self.console.remark("timings", stopwatch);
        }
        Ok(())
    }

    fn read_and_compute(
        &self,
        input: Input<'_>,
        name: &str,
        stopwatch: &mut Stopwatch<'_>,
    ) -> Result<Outcome> {
        let file = match input {
            Input::File(path) => path,
            Input::Random(..) => Path::new(name),
        };
        let note = self.notes.about(file);
        let source;
        let image = match input {
            Input::File(path) => {
                source = stopwatch.time(Phase::Read, || Source::open(path, &self.notes))?;
                stopwatch.time(Phase::Read, || Image::read(&source, &note))?
            }
            Input::Random(size, seed) => Image::Random(RandomImage::new(size, seed)?),
        };
        for output in &self.outputs {
            output.ensure_holds(image.size())?;
        }
        let outcome = match image.depth() {
            Scalar::U8 => self.compute::<u8>(&image, stopwatch),
            Scalar::U16 => self.compute::<u16>(&image, stopwatch),
            _ => self.compute::<f32>(&image, stopwatch),
        }?;
        image.note_losses(&note)?;
        Ok(outcome)
    }

    fn compute<T: Level>(
        &self,
        image: &Image<'_>,
        stopwatch: &mut Stopwatch<'_>,
    ) -> Result<Outcome> {
        if let ([device], None) = (&self.devices[..], self.memory_limit)
            && whole::fits::<T>(self, device, image)?
        {
            match whole::compute::<T>(self, device, image, stopwatch) {
                // Free memory shows neither a limit on this process nor what others are about to take.
                Err(error) if memory::ran_out(&error) => {}
                outcome => return outcome,
            }
        }
        // Bands have pools of their own, which cannot use what these have cached.
        self.devices.iter().for_each(Device::trim);
        banded::compute::<T>(self, image, stopwatch)
    }
}
