//! `warpline median`: each sample becomes the median of the square around it.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use warpline::ndarray::s;
use warpline::{Border, Filter, Median};

use super::pages::{Level, Pages};
use super::transform::{Files, Operation, level_in};
use crate::console::Console;
use crate::formats::{Layout, PLANE, Series};
use crate::options::{Options, WrongUsage, parse_finite};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,

    /// The side of the window: odd, from 1 to 31
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = parse_window)]
    #[arg(allow_negative_numbers = true)]
    size: usize,

    /// What lies beyond the edges of a row a b c d
    #[arg(long, value_enum, ignore_case = true, default_value_t = BorderName::Nearest)]
    border: BorderName,

    /// The value of the constant border, in the image's own levels [default: 0]
    #[arg(long, value_name = "V", value_parser = parse_finite, allow_hyphen_values = true)]
    fill: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum BorderName {
    /// a a | a b c d | d d
    Nearest,
    /// b a | a b c d | d c, which is SciPy's default
    Reflect,
    /// c b | a b c d | c b
    Mirror,
    /// c d | a b c d | a b
    Wrap,
    /// The value of --fill
    Constant,
    /// Nothing: pixels whose window does not fit are copied
    Keep,
}

fn parse_window(text: &str) -> Result<usize, &'static str> {
    let size = text.parse().ok().filter(|size| size % 2 == 1 && *size <= 31);
    size.ok_or("expected an odd number from 1 to 31")
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    let window = Window { size: arguments.size, border: arguments.border()? };
    arguments.files.run(options, console, |_, _| Ok(window))
}

struct Window {
    size: usize,
    border: Border,
}

impl Operation for Window {
    type Output<T: Level> = T;

    fn result_of(&self, page: Layout) -> Result<Layout> {
        Ok(page)
    }

    fn run<T: Level>(&self, series: &Series, pages: &Pages<T>) -> Result<Pages<T>> {
        let (size, is_kept) = (self.size, self.border == Border::Keep);
        let border = match self.border {
            Border::Constant(fill) => Border::Constant(level_in(series, fill)),
            other => other,
        };
        let medians = Median::new(size).border(border).axes(PLANE).run(pages)?;
        let (_, height, width, _) = pages.dim();
        if series.no_data.is_none() || (is_kept && height.min(width) < size) {
            return Ok(medians);
        }

        // A median sorts NaN last, whereas in a maximum it wins.
        let border = if is_kept { Border::Nearest } else { border };
        let peaks = Filter::maximum([1, size, size, 1]).border(border).run(pages)?;
        let inset = if is_kept { size / 2 } else { 0 };
        let filtered = s![.., inset..height - inset, inset..width - inset, ..];
        let (peaks, mut medians) = (peaks.slice(filtered)?, medians);
        let spread = peaks.equal(&peaks)?.if_else(&medians.slice(filtered)?, &peaks)?;
        medians.slice_mut(filtered)?.copy_from(&spread)?;
        Ok(medians)
    }
}

impl Arguments {
    fn border(&self) -> Result<Border, WrongUsage> {
        Ok(match (self.border, self.fill) {
            (BorderName::Constant, fill) => Border::Constant(fill.unwrap_or(0.0)),
            (_, Some(_)) => return Err(WrongUsage("--fill needs --border constant".into())),
            (BorderName::Nearest, None) => Border::Nearest,
            (BorderName::Reflect, None) => Border::Reflect,
            (BorderName::Mirror, None) => Border::Mirror,
            (BorderName::Wrap, None) => Border::Wrap,
            (BorderName::Keep, None) => Border::Keep,
        })
    }
}
