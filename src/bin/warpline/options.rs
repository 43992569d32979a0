//! The flags that every command takes, and the value types that commands share.

use std::env;
use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use warpline::Device;

use crate::console::Console;

const DEVICE_VARIABLE: &str = "WARPLINE_DEVICE";

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Options {
    /// Where to compute: auto, cpu, cuda or cuda:N [default: WARPLINE_DEVICE, else auto]
    #[arg(long, global = true)]
    device: Option<DeviceChoice>,

    /// Print each result as one line of JSON
    #[arg(long, global = true)]
    pub json: bool,

    /// Print how long each phase took, on standard error
    #[arg(long, global = true)]
    pub timings: bool,
}

impl Options {
    /// The flag, else the variable. clap would check the variable even when the flag is given.
    pub fn device_choice(&self) -> Result<DeviceChoice, WrongUsage> {
        if let Some(choice) = self.device {
            return Ok(choice);
        }
        match &*env::var_os(DEVICE_VARIABLE).unwrap_or_default().to_string_lossy() {
            "" => Ok(DeviceChoice::Auto),
            text => text.parse().map_err(|cure| {
                WrongUsage(format!("invalid value '{text}' for {DEVICE_VARIABLE}: {cure}"))
            }),
        }
    }
}

/// A mistake in the command line that clap cannot see. It has clap's exit status.
#[derive(Debug)]
pub struct WrongUsage(pub String);

impl fmt::Display for WrongUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongUsage {}

#[derive(Clone, Copy)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
}

impl DeviceChoice {
    pub fn open(self, console: &Console) -> Result<Device> {
        let device = match self {
            Self::Auto => Device::best(),
            Self::Cpu => Device::cpu(),
            Self::Cuda(ordinal) => Device::cuda(ordinal)?,
        };
        if let Some(reason) = device.fallback_reason() {
            console.note(format_args!("using the CPU: {reason}"));
        }
        Ok(device)
    }
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => other
                .strip_prefix("cuda:")
                .and_then(|ordinal| ordinal.parse().ok())
                .map(Self::Cuda)
                .ok_or("expected auto, cpu, cuda or cuda:N"),
        }
    }
}

/// WIDTHxHEIGHT, with neither zero.
#[derive(Clone, Copy)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |digits: &str| digits.parse().ok().filter(|&side| side > 0);
        text.split_once(['x', 'X'])
            .and_then(|(width, height)| side(width).zip(side(height)))
            .map(|(width, height)| Self { width, height })
            .ok_or("expected WIDTHxHEIGHT, both at least 1, such as 1920x1080")
    }
}

/// Any 64-bit integer, signed or not.
pub fn parse_seed(text: &str) -> Result<u64, &'static str> {
    text.parse()
        .or_else(|_| text.parse().map(i64::cast_unsigned))
        .map_err(|_| "expected a whole number of up to 64 bits")
}

pub fn parse_finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a finite number")
}
