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
mod pages;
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
    ///
    /// It loads the driver whatever --device says, and its status is 0 even if the chosen card is
    /// missing. Its only timing is run.
    ///
    /// In JSON, `device` is the one that --device selects, and `devices` lists the GPUs, usable or
    /// not, and then the CPU. Each has `kind` (cpu or cuda), `name`, `ordinal` (the N of cuda:N),
    /// `memory` in bytes, `compute_units`, `compute_capability` (a string such as "9.0"), `limits`
    /// (`threads_per_block`, `block`, `grid`, `shared_memory_per_block` and `warp_size`), and the
    /// `kernels` that would load or the `error` that stops them.
    ///
    /// `driver` has `version`, the newest CUDA that it supports, and `error`, why there is no driver
    /// or no card. `nvrtc`, `cublas`, `cufft` and `cusolver` have `version` and `path`, or `error`.
    /// A value that does not apply is null. The wording of `kernels` and `error` is for people and
    /// may change.
    Devices,
    /// Compute an image's horizontal and vertical differences, and their ranges
    ///
    /// Inputs are done in order. In JSON, `input` is null for a random image, and bytes of a name
    /// that are not UTF-8 appear as U+FFFD.
    ///
    /// An image goes through the device in bands with --memory-limit, when --device all finds
    /// several GPUs (which has not been run on a machine that has several), and when one piece would
    /// take over three quarters of the device's or the host's free memory, or runs out of it. In
    /// bands, --timings counts upload and download as run, because the three overlap.
    Gradients(gradients::Arguments),
    /// Replace each pixel with the median of the square around it
    Median(median::Arguments),
    /// Turn an image about its centre
    Rotate(rotate::Arguments),
    /// Convolve an image with a filter
    Convolve(convolve::Arguments),
    /// Measure the fractal dimension of a shape by counting boxes
    ///
    /// The dimension is null if nothing is occupied or there are fewer than two sides. In a .npy
    /// without --threshold, a pixel is occupied if any colour channel is not zero; NaN is not zero,
    /// and --light changes nothing.
    Boxcount(boxcount::Arguments),
    /// Draw the Mandelbrot set
    ///
    /// The counts are computed in float64, and are the same on every device. In a picture, points
    /// that reach the limit are black. The colour of any other depends only on its count, so views
    /// that adjoin or follow each other in a zoom match. JSON has `width` and `height`.
    Mandelbrot(mandelbrot::Arguments),
    /// Twist a mesh or a set of points about an axis
    ///
    /// A .npy is computed and written in float64 if it has that type, else in float32, in C order
    /// and this machine's byte order. A fourth column passes through. An integer that float32 would
    /// round is an error. A PLY's results are rounded to each property's type.
    Twist(twist::Arguments),
    /// Multiply a dense or sparse matrix by a dense matrix or vector
    ///
    /// The product has single precision if A and B are both stored as float32 or complex64, and
    /// double otherwise. With a dense A either may be complex, and then so is the product. A sparse
    /// A may have up to 2^31 - 1 rows, columns and entries, and its entries at the same place are
    /// summed. In JSON, `shape` has the product's rows and, unless B is a .npy vector, its columns.
    Matmul(matmul::Arguments),
    /// Compute the Fourier transform of an array along one axis
    ///
    /// In JSON, `shape` is that of the result.
    Fft(fft::Arguments),
    /// Generate maps from a tile set, by wave function collapse
    ///
    /// In JSON, `shape` is that of a .npy: HxW or DxHxW. A picture cannot have a depth. One map is
    /// made faster with --device cpu; a GPU pays with a large --count.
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
