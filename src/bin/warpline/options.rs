//! The flags that every command takes, and the value types that commands share.

use std::env;
use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use warpline::{Device, DeviceKind};

use crate::console::Console;

const DEVICE_VARIABLE: &str = "WARPLINE_DEVICE";

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Options {
    /// Where to compute: auto, cpu, cuda, cuda:N or, for gradients, all [default: WARPLINE_DEVICE, else auto]
    ///
    /// cpu leaves the NVIDIA driver unloaded. cuda is cuda:0, and fails if that GPU is not usable.
    /// all shares an image among every usable GPU, or else takes the CPU and prints the reason. If
    /// the variable says all, the commands that use one device take it for auto.
    #[arg(long, global = true)]
    device: Option<DevicesChoice>,

    /// Print each result as one line of JSON, whose `device` is cpu, cuda:N or all
    #[arg(long, global = true)]
    pub json: bool,

    /// Print how long each phase took, on standard error
    #[arg(long, global = true)]
    pub timings: bool,
}

impl Options {
    /// For a command that works on one device. The variable is set for every command at once, so
    /// its `all` is no mistake here.
    pub fn device_choice(&self) -> Result<DeviceChoice, WrongUsage> {
        match self.devices_choice()? {
            DevicesChoice::One(choice) => Ok(choice),
            DevicesChoice::All if self.device.is_none() => Ok(DeviceChoice::Auto),
            DevicesChoice::All => Err(WrongUsage(
                "only gradients takes --device all; use auto, cpu, cuda or cuda:N".into(),
            )),
        }
    }

    /// The flag, else the variable. clap would check the variable even when the flag is given.
    pub fn devices_choice(&self) -> Result<DevicesChoice, WrongUsage> {
        if let Some(choice) = self.device {
            return Ok(choice);
        }
        match &*env::var_os(DEVICE_VARIABLE).unwrap_or_default().to_string_lossy() {
            "" => Ok(DevicesChoice::One(DeviceChoice::Auto)),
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

#[derive(Clone, Copy)]
pub enum DevicesChoice {
    One(DeviceChoice),
    All,
}

impl DevicesChoice {
    /// At least one device, and the name that reports give them.
    pub fn open(self, console: &Console) -> Result<(Vec<Device>, String)> {
        if let Self::One(choice) = self {
            let device = choice.open(console)?;
            let name = device.to_string();
            return Ok((vec![device], name));
        }
        let first = DeviceChoice::Auto.open(console)?;
        if first.fallback_reason().is_some() {
            return Ok((vec![first], "all".into()));
        }
        let usable = |card| {
            let skip = |error: &_| console.note(format_args!("leaving out a GPU: {error}"));
            Device::open(&card).inspect_err(skip).ok()
        };
        let cards = Device::list().into_iter().filter(|info| info.kind() != DeviceKind::Cpu);
        Ok((cards.filter_map(usable).collect(), "all".into()))
    }
}

impl FromStr for DevicesChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self::One(match text.to_ascii_lowercase().as_str() {
            "all" => return Ok(Self::All),
            "auto" => DeviceChoice::Auto,
            "cpu" => DeviceChoice::Cpu,
            "cuda" => DeviceChoice::Cuda(0),
            other => other
                .strip_prefix("cuda:")
                .and_then(|ordinal| ordinal.parse().ok())
                .map(DeviceChoice::Cuda)
                .ok_or("expected auto, cpu, cuda, cuda:N or all")?,
        }))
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
        text.split_once(['x', 'X'])
            .and_then(|(width, height)| parse_side(width).zip(parse_side(height)))
            .map(|(width, height)| Self { width, height })
            .ok_or("expected WIDTHxHEIGHT, both at least 1, such as 1920x1080")
    }
}

pub fn parse_side(digits: &str) -> Option<usize> {
    digits.parse().ok().filter(|&side| side > 0)
}

/// An amount of memory such as `1.5GiB`, in bytes.
pub fn parse_bytes(text: &str) -> Result<usize, &'static str> {
    let text = text.to_ascii_lowercase();
    let in_unit = |(unit, bytes): (&str, u32)| {
        Some(parse_finite(text.strip_suffix(unit)?.trim()).ok()? * f64::from(bytes))
    };
    [("kib", 1 << 10), ("mib", 1 << 20), ("gib", 1 << 30)]
        .into_iter()
        .find_map(in_unit)
        .map(|bytes| bytes as usize)
        .filter(|&bytes| bytes > 0)
        .ok_or("expected a positive number and KiB, MiB or GiB, such as 256MiB")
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
