//! `warpline rotate`: an image turned about its centre.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use warpline::{Interpolation, Rotate};

use super::pages::{Level, Pages};
use super::transform::{Files, Operation, level_in};
use crate::console::Console;
use crate::formats::{Layout, PLANE, Series};
use crate::options::{Options, parse_finite};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,

    /// The angle, anticlockwise
    #[arg(long, value_name = "D", value_parser = parse_finite, allow_hyphen_values = true)]
    degrees: f64,

    /// Enlarge the result to hold the whole image; multiples of 90 then copy pixels exactly
    #[arg(long)]
    expand: bool,

    /// Take the nearest pixel instead of blending four
    #[arg(long)]
    nearest: bool,

    /// The value outside the image, in its own levels and in every channel, alpha included
    /// [default: a map's value for no data, else 0]
    #[arg(long, value_name = "V", value_parser = parse_finite, allow_hyphen_values = true)]
    fill: Option<f64>,
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    let Arguments { ref files, degrees, expand, .. } = *arguments;
    let rotate = Rotate::new(degrees).expand(expand).axes(PLANE);
    files.run(options, console, |_, contents| {
        Ok(Turn { arguments, rotate, is_picture: contents.metadata.format.is_some() })
    })
}

struct Turn<'a> {
    arguments: &'a Arguments,
    rotate: Rotate,
    /// Otherwise it is a .npy, whose last channel may be anything.
    is_picture: bool,
}

impl Operation for Turn<'_> {
    type Output<T: Level> = T;

    fn degrees(&self) -> f64 {
        self.arguments.degrees
    }

    fn result_of(&self, page: Layout) -> Result<Layout> {
        Ok(page.with_size(self.rotate.output_size((page.height, page.width))?))
    }

    fn run<T: Level>(&self, series: &Series, pages: &Pages<T>) -> Result<Pages<T>> {
        let Arguments { nearest, fill, .. } = *self.arguments;
        let is_nearest = nearest || series.are_classes;
        // An opaque alpha may equal the value for no data, which would spread to every colour.
        let has_weights = self.is_picture && series.layout.has_alpha() && series.no_data.is_none();
        let rotate = (self.rotate.clone())
            .interpolation(if is_nearest {
                Interpolation::Nearest
            } else {
                Interpolation::Bilinear
            })
            .fill(level_in(series, fill.or(series.no_data).unwrap_or(0.0)))
            .weight_by_alpha(has_weights);
        Ok(rotate.run(pages)?)
    }
}
