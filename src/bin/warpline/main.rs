//! The `warpline` command: the library's operations, from file to file.

mod commands;
mod console;
mod formats;
mod memory;
mod notes;
mod options;
mod outputs;
mod random;
mod timings;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::console::Console;
use crate::options::{Options, WrongUsage};

/// Image and array operations on an NVIDIA GPU, or on the CPU where there is none
#[derive(Parser)]
#[command(version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let CommandLine { command, options } = CommandLine::parse();
    let console = Console::new();
    command.run(&options, &console).unwrap_or_else(|error| {
        console.failure(&error);
        if error.is::<WrongUsage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
    })
}
