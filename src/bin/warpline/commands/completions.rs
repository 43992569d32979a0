//! `warpline completions`: the script with which a shell completes a command line.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::CommandLine;
use crate::console::Console;

#[derive(Args)]
pub struct Arguments {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(arguments: &Arguments, console: &Console) -> Result<ExitCode> {
    // The generator would panic if it wrote to a closed pipe itself.
    let mut script = Vec::new();
    let name = env!("CARGO_BIN_NAME");
    clap_complete::generate(arguments.shell, &mut CommandLine::command(), name, &mut script);
    console.print(String::from_utf8(script)?.trim_end())?;
    Ok(ExitCode::SUCCESS)
}
