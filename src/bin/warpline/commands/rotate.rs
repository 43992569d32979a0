//! `warpline rotate`: an image turned about its centre.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use warpline::{Interpolation, Rotate};

use super::transform::Files;
use crate::console::Console;
use crate::formats::{ImageFile, Raster};
use crate::options::{Options, parse_finite};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,

    /// The angle, anticlockwise
    #[arg(long, value_name = "D", value_parser = parse_finite, allow_hyphen_values = true)]
    degrees: f64,

    /// Enlarge the result to hold the whole image
    #[arg(long)]
    expand: bool,

    /// Take the nearest pixel instead of blending four
    #[arg(long)]
    nearest: bool,

    /// The value outside the image, in its own levels and in every channel
    #[arg(long, value_name = "V", value_parser = parse_finite, allow_hyphen_values = true)]
    #[arg(default_value_t = 0.0)]
    fill: f64,
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    let Arguments { ref files, degrees, expand, nearest, fill } = *arguments;
    files.run(options, console, |mut transform, file| {
        // The last channel of a .npy may be anything.
        let has_alpha = matches!(&file, ImageFile::Picture(it) if matches!(it.sides()[2], 2 | 4));
        let rotate = Rotate::new(degrees)
            .interpolation(if nearest { Interpolation::Nearest } else { Interpolation::Bilinear })
            .expand(expand)
            .fill(fill)
            .weight_by_alpha(has_alpha);
        transform.resize(|size| rotate.output_size(size))?;
        match transform.raster(file)? {
            Raster::U8(image) => transform.apply(image, |image| rotate.run(image)),
            Raster::U16(image) => transform.apply(image, |image| rotate.run(image)),
            Raster::F32(image) => transform.apply(image, |image| rotate.run(image)),
        }
    })
}
