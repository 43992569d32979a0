//! One module for each command.

mod boxcount;
mod completions;
mod convolve;
mod devices;
mod fft;
mod gradients;
mod mandelbrot;
mod matmul;
mod median;
mod rotate;
mod single;
mod transform;
mod twist;
mod wfc;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::console::Console;
use crate::options::Options;

#[derive(Subcommand)]
pub enum Command {
    /// List the devices and CUDA libraries, with the cure for whatever is missing
    Devices,
    /// Compute an image's horizontal and vertical differences, and their ranges
    Gradients(gradients::Arguments),
    /// Replace each pixel with the median of the square around it
    Median(median::Arguments),
    /// Turn an image about its centre
    Rotate(rotate::Arguments),
    /// Convolve an image with a filter
    Convolve(convolve::Arguments),
    /// Measure the fractal dimension of a shape by counting boxes
    Boxcount(boxcount::Arguments),
    /// Draw the Mandelbrot set
    Mandelbrot(mandelbrot::Arguments),
    /// Twist a mesh or a set of points about an axis
    Twist(twist::Arguments),
    /// Multiply a dense or sparse matrix by a dense matrix or vector
    Matmul(matmul::Arguments),
    /// Compute the Fourier transform of an array along one axis
    Fft(fft::Arguments),
    /// Generate maps from a tile set, by wave function collapse
    Wfc(wfc::Arguments),
    /// Print a script with which a shell completes commands and flags
    Completions(completions::Arguments),
}

impl Command {
    /// A command that goes on after a failure reports it itself, and returns the status.
    pub fn run(&self, options: &Options, console: &Console) -> Result<ExitCode> {
        match self {
            Self::Devices => devices::run(options, console),
            Self::Gradients(arguments) => gradients::run(arguments, options, console),
            Self::Median(arguments) => median::run(arguments, options, console),
            Self::Rotate(arguments) => rotate::run(arguments, options, console),
            Self::Convolve(arguments) => convolve::run(arguments, options, console),
            Self::Boxcount(arguments) => boxcount::run(arguments, options, console),
            Self::Mandelbrot(arguments) => mandelbrot::run(arguments, options, console),
            Self::Twist(arguments) => twist::run(arguments, options, console),
            Self::Matmul(arguments) => matmul::run(arguments, options, console),
            Self::Fft(arguments) => fft::run(arguments, options, console),
            Self::Wfc(arguments) => wfc::run(arguments, options, console),
            Self::Completions(arguments) => completions::run(arguments, console),
        }
    }
}
