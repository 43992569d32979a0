//! `warpline gradients`: Dx, Dy and their ranges.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use serde_json::{Value, json};
use warpline::ndarray::{Array2, CowArray, Ix2};
use warpline::{Device, Gradient, Real, Sample};

use crate::console::{Console, one_line};
use crate::formats::picture::{self, PictureFormat};
use crate::formats::{self, Format, Grey, Source, npy};
use crate::options::{Options, Size, WrongUsage, parse_seed};
use crate::outputs::{self, Destination, Staged};
use crate::timings::{Phase, Stopwatch};
use crate::{memory, random};

#[derive(Args)]
pub struct Arguments {
    /// Pictures or .npy files; colour becomes grey
    #[arg(value_name = "IN", required_unless_present = "random")]
    inputs: Vec<PathBuf>,

    /// Write Dx, M[y, x-2] - M[y, x]: exact in a .npy, with zero as mid-grey in a picture
    #[arg(long, value_name = "FILE", value_parser = output_parser())]
    dx: Option<(PathBuf, Format)>,

    /// Write Dy, M[y-2, x] - M[y, x], in the same way
    #[arg(long, value_name = "FILE", value_parser = output_parser())]
    dy: Option<(PathBuf, Format)>,

    /// Use a random 8-bit image instead of a file
    #[arg(long, value_name = "WIDTHxHEIGHT", conflicts_with = "inputs")]
    random: Option<Size>,

    /// Which random image
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse_seed)]
    #[arg(conflicts_with = "inputs", allow_negative_numbers = true)]
    seed: u64,
}

fn output_parser() -> impl TypedValueParser<Value = (PathBuf, Format)> {
    PathBufValueParser::new().try_map(|path| match Format::from_extension(&path) {
        Some(format) => Ok((path, format)),
        None => Err("the name must end in .npy, .png, .jpg, .tif, .bmp, .webp, .pgm or .ppm"),
    })
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    let choice = options.device_choice()?;
    let outputs = arguments.outputs()?;
    let batch = Batch { device: choice.open(console)?, outputs, options, console };
    let inputs = match arguments.random {
        Some(size) => vec![Input::Random(size, arguments.seed)],
        None => arguments.inputs.iter().map(|path| Input::File(path)).collect(),
    };

    console.start_progress(inputs.len())?;
    let mut status = ExitCode::SUCCESS;
    for input in inputs {
        if let Err(error) = batch.process(input) {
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
            let Some((path, format)) = file else { continue };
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
    device: Device,
    outputs: Vec<Output>,
    options: &'a Options,
    console: &'a Console,
}

/// A finished input, with its files not yet in place.
struct Outcome {
    size: Size,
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
        let mut stopwatch = Stopwatch::new(&name, &self.device, self.console);
        // The input is closed by the end of this, as Windows needs for an output to replace it.
        let outcome =
            self.read_and_compute(input, &name, &mut stopwatch).with_context(|| name.clone())?;

        let Outcome { size, dx, dy, .. } = &outcome;
        let Size { width, height } = size;
        let report = if self.options.json {
            json!({
                "input": matches!(input, Input::File(_)).then_some(&name),
                "device": self.device.to_string(),
                "width": width,
                "height": height,
                "bands": 1,
                "dx": dx.json,
                "dy": dy.json,
            })
            .to_string()
        } else {
            let (device, dx, dy) = (&self.device, &dx.text, &dy.text);
            one_line(format_args!("{name}: {width}x{height} on {device}, Dx {dx}, Dy {dy}"))
        };
        outputs::commit(outcome.files, || self.console.print(report))?;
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
        let source;
        let image = match input {
            Input::File(path) => {
                source = stopwatch.time(Phase::Read, || Source::open(path))?;
                let note = |text: &str| self.console.note(format_args!("{name}: {text}"));
                stopwatch.time(Phase::Read, || formats::read_image(&source, &note)?.into_grey())?
            }
            Input::Random(size, seed) => {
                let image = stopwatch.time(Phase::Read, || random::image(size, seed))?;
                Grey::U8(image.into())
            }
        };
        match image {
            Grey::U8(image) => self.compute(image, stopwatch),
            Grey::U16(image) => self.compute(image, stopwatch),
            Grey::F32(image) => self.compute(image, stopwatch),
        }
    }

    fn compute<T: Sample<Difference: npy::Element + Into<Value>>>(
        &self,
        host_image: CowArray<'_, T, Ix2>,
        stopwatch: &mut Stopwatch<'_>,
    ) -> Result<Outcome> {
        let (height, width) = host_image.dim();
        let size = Size { width, height };
        for output in &self.outputs {
            output.ensure_holds(size)?;
        }
        let image = stopwatch.time(Phase::Upload, || Ok(self.device.upload(&host_image)?))?;
        drop(host_image);

        let mut files = Vec::new();
        let (dx, dy) = if self.outputs.is_empty() {
            let ranges = stopwatch.time(Phase::Run, || Ok(Gradient::new().ranges(&image)?))?;
            stopwatch.time(Phase::Download, || Ok((ranges.dx()?, ranges.dy()?)))?
        } else {
            let edges = stopwatch.time(Phase::Run, || Ok(Gradient::new().run(&image)?))?;
            drop(image);
            for output in &self.outputs {
                let values = stopwatch.time(Phase::Download, || match output.direction {
                    Direction::X => Ok(edges.dx().to_host()?),
                    Direction::Y => Ok(edges.dy().to_host()?),
                })?;
                files.push(stopwatch.time(Phase::Write, || output.stage(values, self.console))?);
            }
            stopwatch.time(Phase::Download, || Ok((edges.dx_range()?, edges.dy_range()?)))?
        };
        Ok(Outcome { size, dx: Range::new(dx), dy: Range::new(dy), files })
    }
}

/// A least and a greatest value, in both forms of the report.
struct Range {
    text: String,
    json: Value,
}

impl Range {
    fn new<D: Real + Into<Value>>((min, max): (D, D)) -> Self {
        Self {
            text: format!("{min:?} to {max:?}"),
            // A float that is not finite converts to null.
            json: json!({ "min": min.into(), "max": max.into() }),
        }
    }
}

#[derive(Clone, Copy)]
enum Direction {
    X,
    Y,
}

struct Output {
    direction: Direction,
    destination: Destination,
    format: Format,
}

impl Output {
    fn ensure_holds(&self, Size { width, height }: Size) -> Result<()> {
        let Format::Picture(format) = self.format else {
            return Ok(());
        };
        match self.direction {
            Direction::X => format.ensure_holds(width + 2, height),
            Direction::Y => format.ensure_holds(width, height + 2),
        }
        .with_context(|| format!("cannot write {}", self.destination.name().display()))
    }

    fn stage<D: Real + npy::Element>(
        &self,
        values: Array2<D>,
        console: &Console,
    ) -> Result<Staged> {
        let Format::Picture(format) = self.format else {
            return self.destination.stage(|out| {
                let mut writer = npy::Writer::new(out, values.dim())?;
                writer.write_rows(values.view())?;
                writer.finish()
            });
        };
        let size = (values.ncols().try_into()?, values.nrows().try_into()?);
        let floats = (&values as &dyn Any).downcast_ref::<Array2<f32>>();
        if let (Some(floats), PictureFormat::Tiff) = (floats, format) {
            let floats = floats.as_standard_layout();
            let floats = floats.as_slice().context("the rows are not contiguous")?;
            return self.destination.stage(|out| picture::write_float_tiff(out, size, floats));
        }
        let staged = self
            .destination
            .stage(|out| picture::write_grey(format, out, size, &shade(&values)?))?;
        if floats.is_some() {
            console.note(format_args!(
                "{}: floats were scaled and rounded to 8 bits; .npy and TIFF keep them",
                self.destination.name().display()
            ));
        }
        Ok(staged)
    }
}

/// Grey levels in which zero is 128, and the largest finite magnitude is 1 or 255.
fn shade<D: Real>(values: &Array2<D>) -> Result<Vec<u8>> {
    let peak = values
        .iter()
        .map(|value| value.to_f64().abs())
        .filter(|magnitude| magnitude.is_finite())
        .fold(f64::MIN_POSITIVE, f64::max);
    let mut levels = memory::zeroed(values.shape())?;
    for (level, value) in levels.iter_mut().zip(values) {
        // The cast takes NaN to zero.
        let step = (value.to_f64() / peak * 127.0).round() as i8;
        *level = 128_u8.wrapping_add_signed(step.max(-127));
    }
    Ok(levels)
}
