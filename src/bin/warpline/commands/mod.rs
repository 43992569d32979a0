//! One module for each command.

mod devices;
mod gradients;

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
}

impl Command {
    /// A command that goes on after a failure reports it itself, and returns the status.
    pub fn run(&self, options: &Options, console: &Console) -> Result<ExitCode> {
        match self {
            Self::Devices => devices::run(options, console),
            Self::Gradients(arguments) => gradients::run(arguments, options, console),
        }
    }
}
