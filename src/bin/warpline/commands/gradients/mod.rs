//! `warpline gradients`: Dx, Dy and their ranges.

mod banded;
mod output;
mod range;
mod report;
mod work;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use warpline::Device;

use self::output::{Direction, Output};
use self::report::Report;
use self::work::{Image, Work};
use super::pages::{room_for_a_part, with_level};
use crate::console::Console;
use crate::formats::{Contents, ImageFile, Layout, NpyAxes, Part, Purpose, Source};
use crate::notes::{Note, Notes};
use crate::options::{Options, Size, WrongUsage, parse_bytes, parse_seed};
use crate::outputs::{self, Destination, ImageName, Staged};
use crate::random::RandomImage;
use crate::timings::{Phase, Stopwatch};

#[derive(Args)]
pub struct Arguments {
    /// Pictures, TIFF stacks or maps, or .npy files; colour becomes grey
    #[arg(value_name = "IN", required_unless_present = "random")]
    inputs: Vec<PathBuf>,

    /// Write Dx, M[y, x-2] - M[y, x]: exact in a .npy, with zero as mid-grey in a picture
    ///
    /// It takes a single input. In a picture, NaN is 128 too, and no-data is 0.
    #[arg(long, value_name = "FILE", value_parser = ImageName::parser())]
    dx: Option<ImageName>,

    /// Write Dy, M[y-2, x] - M[y, x], in the same way
    #[arg(long, value_name = "FILE", value_parser = ImageName::parser())]
    dy: Option<ImageName>,

    /// Work in bands that take no more of each device, such as 256MiB [default: what is free]
    ///
    /// The unit is KiB, MiB or GiB, and the CPU counts as a device. A limit with no room for a band
    /// of one row is an error that gives the amount needed.
    ///
    /// The host holds more besides. A grey .npy of uint8, uint16, int16, float32 or float64 in this
    /// machine's byte order is mapped, so its disk time shows under upload or run; Fortran order is
    /// slow if the file exceeds memory. Any other .npy, and --random, take up to 64 MiB for each
    /// device, within the limit, and at least three rows. A picture's page, and any input that is
    /// gzipped or comes from a pipe, is held whole.
    ///
    /// An output of exact values takes a copy of the bands being written. A picture takes a byte a
    /// pixel and the encoder's buffers, while the values wait in a scratch file in its folder.
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    memory_limit: Option<usize>,

    /// Use a random 8-bit image instead of a file
    ///
    /// Its pixels are the little-endian bytes of SplitMix64, row after row, and may number 2^48.
    #[arg(long, value_name = "WIDTHxHEIGHT", conflicts_with = "inputs")]
    random: Option<Size>,

    /// Which random image: any 64-bit integer, with the same image on every system and release
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse_seed)]
    #[arg(conflicts_with = "inputs", allow_negative_numbers = true)]
    seed: u64,

    #[command(flatten)]
    axes: NpyAxes,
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
        None => arguments.inputs.iter().map(|path| Input::File(path, arguments.axes)).collect(),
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
            let Some(name) = file else { continue };
            if self.inputs.len() > 1 {
                return Err(WrongUsage("--dx and --dy need a single input".into()).into());
            }
            let destination = Destination::new(&name.path)?;
            outputs.push(Output { direction, destination, name: name.clone() });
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
    File(&'a Path, NpyAxes),
    Random(Size, u64),
}

/// What the inputs of one command line share.
pub struct Batch<'a> {
    devices: Vec<Device>,
    devices_name: String,
    memory_limit: Option<usize>,
    outputs: Vec<Output>,
    options: &'a Options,
    console: &'a Console,
    /// Those of the input in hand.
    notes: Notes,
}

impl Batch<'_> {
    fn process(&self, input: Input<'_>) -> Result<()> {
        let path = match input {
            Input::File(path, _) => path,
            Input::Random(..) => Path::new("random"),
        };
        let name = path.display().to_string();
        let mut stopwatch = Stopwatch::new(&name, &self.devices, self.console);
        // The input is closed by the end of this, as Windows needs for an output to replace it.
        let (report, files) = self
            .read_and_compute(input, &self.notes.about(path), &mut stopwatch)
            .with_context(|| name.clone())?;
        let report = match self.options.json {
            true => {
                report.json(matches!(input, Input::File(..)).then_some(&name), &self.devices_name)
            }
            false => report.text(&name, &self.devices_name),
        };
        outputs::commit(files, || self.console.print(report))?;
        self.notes.print(self.console);
        if self.options.timings {
            self.console.remark("timings", stopwatch);
        }
        Ok(())
    }

    fn read_and_compute(
        &self,
        input: Input<'_>,
        note: &Note<'_>,
        stopwatch: &mut Stopwatch<'_>,
    ) -> Result<(Report, Vec<Staged>)> {
        let (path, axes) = match input {
            Input::File(path, axes) => (path, axes),
            Input::Random(size, seed) => {
                let random = RandomImage::new(size, seed)?;
                return self.compute(random.contents(), note, stopwatch, &mut |_, _| {
                    Ok(Image::Random(random))
                });
            }
        };
        let source = stopwatch.time(Phase::Read, || Source::open(path, &self.notes))?;
        let ImageFile { contents, mut pixels } = stopwatch
            .time(Phase::Read, || ImageFile::open(&source, axes, Purpose::Measuring, note))?;
        let first @ Layout { width, height, .. } = contents.series[0].layout;
        ensure!(first.pixels() > 0, "a {width}x{height} image has no pixels");
        if contents.series.iter().any(|it| it.layout.channels > it.layout.greys()) {
            note.ensure_kept("its channels are read as one grey")?;
        }
        self.compute(contents, note, stopwatch, &mut |all, part| {
            pixels.take(all, part).map(Image::Read)
        })
    }

    /// The report, and the outputs, which are not yet in place.
    fn compute<'i>(
        &self,
        contents: Contents,
        note: &Note<'_>,
        stopwatch: &mut Stopwatch<'_>,
        read: &mut dyn FnMut(&Contents, &Part) -> Result<Image<'i>>,
    ) -> Result<(Report, Vec<Staged>)> {
        let plans: Vec<_> =
            self.outputs.iter().map(|it| it.plan(&contents, note)).collect::<Result<_>>()?;
        let sinks: Vec<_> = stopwatch.time(Phase::Write, || {
            self.outputs.iter().zip(&plans).map(|(it, plan)| it.begin(plan, &contents)).collect()
        })?;
        let room = room_for_a_part(&self.devices[0])?.min(self.memory_limit.unwrap_or(usize::MAX));
        let parts = contents.parts(room, |series| {
            let series = &contents.series[series];
            let work = series.layout.pixels().saturating_mul(work::bytes_per_pixel(series, &sinks));
            work.saturating_add(series.layout.bytes())
        });

        let (all_pages, mut bands, mut ranges) = (contents.pages(), 0, Vec::new());
        for part in &parts {
            self.console.show_pages(part.done, all_pages)?;
            let image = stopwatch.time(Phase::Read, || read(&contents, part))?;
            let (series, sinks) = (&contents.series[part.series], &sinks[..]);
            let mut work =
                Work { batch: self, sinks, stopwatch, series, part, image, all_pages, bands };
            ranges.extend(with_level!(series, |T| work.compute::<T>())?);
            bands = work.bands;
        }
        let files = stopwatch
            .time(Phase::Write, || sinks.into_iter().map(|it| it.finish(&self.notes)).collect())?;
        Ok((Report { contents, bands, ranges }, files))
    }
}
