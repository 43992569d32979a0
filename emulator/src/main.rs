//! `warpline-emulate`: runs a command with the emulator in place of NVIDIA's driver.

use std::convert::Infallible;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum, value_parser};

const DRIVER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/driver.so"));

#[derive(Clone, Copy, ValueEnum)]
enum Card {
    /// Compute capability 9.0, as of an H100. It needs NVRTC 11.8 or newer
    Hopper,
    /// Compute capability 3.7, under driver 470. It needs NVRTC 11
    K80,
}

/// Runs a warpline program on an emulated card, and checks its kernels.
///
/// It interprets the PTX that your NVRTC makes. It is not a GPU, and says nothing about speed.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Whose limits and instructions the card has
    #[arg(long, value_enum, default_value_t = Card::Hopper)]
    card: Card,
    /// How many cards there are
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=16))]
    cards: u8,
    /// Leave only this much of each card's 11 GiB free
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(..=11 << 10))]
    free: Option<u32>,
    /// Run faster, and check little but alignment and the bounds of allocations and variables
    #[arg(long)]
    unchecked: bool,
    /// Check all but races, for kernels that race on purpose
    #[arg(long)]
    allow_races: bool,
    /// Run the last block, warp and lane first, to show results that depend on their order
    #[arg(long)]
    reverse: bool,
    /// Report a fault as a card does: at a later call, and at every call after that
    #[arg(long)]
    late_faults: bool,
    /// The command and its arguments, such as `cargo test`
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Arguments {
    /// The words that driver/src/settings.rs reads, with the card first.
    fn settings(&self) -> String {
        let card = self.card.to_possible_value().expect("no card is hidden");
        let mut words = vec![card.get_name().to_owned(), format!("cards={}", self.cards)];
        words.extend(self.free.map(|mib| format!("free={mib}")));
        let switches = [
            (self.unchecked, "unchecked"),
            (self.allow_races, "allow-races"),
            (self.reverse, "reverse"),
            (self.late_faults, "late-faults"),
        ];
        words.extend(switches.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()));
        words.join(" ")
    }
}

/// Puts the driver in a folder of its own below `cache`, and gives that folder.
fn unpack(cache: &Path) -> Result<PathBuf> {
    let mut hash = DefaultHasher::new();
    DRIVER.hash(&mut hash);
    let folder = std::path::absolute(cache.join(format!("emulator-{:016x}", hash.finish())))?;
    let file = folder.join("libcuda.so.1");
    if !fs::read(&file).is_ok_and(|found| found == DRIVER) {
        fs::create_dir_all(&folder)?;
        // Another run may be loading it, so it appears whole or not at all.
        let whole = tempfile::NamedTempFile::new_in(&folder)?;
        fs::write(&whole, DRIVER)?;
        whole.persist(&file)?;
    }
    match symlink("libcuda.so.1", folder.join("libcuda.so")) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(folder),
    }
}

fn run(arguments: &Arguments) -> Result<Infallible> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let cure = "cannot store the emulator; set WARPLINE_CACHE_DIR to a writable folder";
    let cache = variable("WARPLINE_CACHE_DIR").map(PathBuf::from);
    let cache = cache.or_else(|| Some(dirs::cache_dir()?.join("warpline"))).context(cure)?;
    let mut folders = vec![unpack(&cache).context(cure)?];
    folders.extend(variable("LD_LIBRARY_PATH").iter().flat_map(env::split_paths));

    let (settings, program) = (arguments.settings(), &arguments.command[0]);
    eprintln!("warpline-emulate: CUDA runs on an emulator, not on a GPU ({settings})");
    let error = Command::new(program)
        .args(&arguments.command[1..])
        .env("LD_LIBRARY_PATH", env::join_paths(folders).context(cure)?)
        .env("WARPLINE_EMULATOR", settings)
        .exec();
    Err(error).with_context(|| format!("cannot run {}", program.display()))
}

fn main() -> ExitCode {
    let Err(error) = run(&Arguments::parse());
    eprintln!("warpline-emulate: {error:#}");
    ExitCode::FAILURE
}
