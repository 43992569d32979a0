//! `warpline mandelbrot`: escape counts, or a picture of them.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, value_parser};
use rayon::prelude::*;
use warpline::Mandelbrot;

use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::formats::{Format, Scalar, npy};
use crate::memory;
use crate::options::{Options, Size, parse_finite};
use crate::outputs::ImageName;
use crate::timings::Phase;

/// The colours of one cycle, evenly spaced. None is black, which is kept for the interior.
const PALETTE: [[u8; 3]; 8] = [
    [8, 12, 48],
    [16, 44, 112],
    [36, 124, 196],
    [164, 222, 240],
    [255, 248, 222],
    [252, 184, 56],
    [204, 76, 44],
    [84, 20, 76],
];

#[derive(Args)]
pub struct Arguments {
    /// Where to write the result: uint32 counts in a .npy, or a coloured picture
    #[arg(short, value_name = "FILE", value_parser = ImageName::parser())]
    output: ImageName,

    /// The size in pixels
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "800x800")]
    size: Size,

    /// The point at the top left pixel
    #[arg(long, value_name = "RE,IM", default_value = "-2,1.5", value_parser = parse_point)]
    #[arg(allow_hyphen_values = true)]
    origin: (f64, f64),

    /// What the real part grows by with each column, and the imaginary part falls by with each row
    /// [default: 3/WIDTH]
    #[arg(long, value_name = "S", value_parser = parse_finite, allow_hyphen_values = true)]
    step: Option<f64>,

    /// The count at which a point is taken to be inside the set
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = value_parser!(u32).range(1..))]
    #[arg(allow_negative_numbers = true)]
    iterations: u32,
}

fn parse_point(text: &str) -> Result<(f64, f64), &'static str> {
    let part = |text: &str| parse_finite(text.trim()).ok();
    text.split_once(',')
        .and_then(|(re, im)| part(re).zip(part(im)))
        .ok_or("expected two finite numbers, such as -2,1.5")
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    let Arguments { ref output, size: Size { width, height }, iterations, .. } = *arguments;
    single::run(&output.path, options, console, |job| {
        if output.format == Format::Npy {
            let counts = arguments.count(job)?;
            job.stage(|out| npy::write(out, &[height, width], &counts))?;
        } else {
            let plan = output.plan_picture([height, width, 3], Scalar::U8)?;
            let counts = arguments.count(job)?;
            job.stage_picture(&plan, || Ok(paint(counts, iterations)?.into_flattened()))?;
        }
        Ok(Outcome::of_size((height, width)))
    })
}

impl Arguments {
    fn count(&self, job: &mut Job<'_>) -> Result<Vec<u32>> {
        let (Size { width, height }, (re, im)) = (self.size, self.origin);
        let step = self.step.unwrap_or(3.0 / width as f64);
        let view = Mandelbrot::new().origin(re, im).step(step, step).limit(self.iterations);
        let (device, file) = (job.device, &self.output.path);
        let counts = job.step(file, Phase::Run, || Ok(view.run(device, (height, width))?))?;
        job.step(file, Phase::Download, move || Ok(counts.to_vec()?))
    }
}

fn paint(counts: Vec<u32>, limit: u32) -> Result<Vec<[u8; 3]>> {
    let mut pixels = memory::zeroed(&[counts.len()])?;
    let outside = pixels.par_iter_mut().zip(&counts).filter(|&(_, &count)| count < limit);
    outside.for_each(|(pixel, &count)| *pixel = colour(count));
    Ok(pixels)
}

/// Depends on the count alone, so that neighbouring views and the frames of a zoom match.
fn colour(count: u32) -> [u8; 3] {
    // Counts crowd together near the set. The root slows the cycle there, and the offset keeps
    // the first few bands, which are the widest, close in colour.
    let place = (f64::from(count) + 4.0).sqrt() * 0.75 - 1.5;
    let [from, to] = [0, 1].map(|next| PALETTE[(place as usize + next) % PALETTE.len()]);
    [0, 1, 2].map(|channel| {
        let (from, to) = (f64::from(from[channel]), f64::from(to[channel]));
        (from + (to - from) * place.fract()).round() as u8
    })
}
