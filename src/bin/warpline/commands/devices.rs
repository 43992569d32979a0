//! `warpline devices`: what this machine can compute on, and what it lacks.

use std::fmt::Display;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use warpline::diagnostics::{self, LibraryInfo};
use warpline::{Device, DeviceInfo, DeviceKind, Version};

use crate::console::Console;
use crate::options::{DeviceChoice, Options};

pub fn run(options: &Options, console: &Console) -> Result<ExitCode> {
    let choice = options.device_choice()?;
    let start = Instant::now();
    let survey = Survey::take(choice, console);
    if options.timings {
        let milliseconds = start.elapsed().as_secs_f64() * 1e3;
        console.remark("timings", format_args!("run {milliseconds:.3} ms"));
    }
    if options.json {
        console.print(survey.to_json())?;
    } else {
        console.print(survey.to_text())?;
    }
    Ok(ExitCode::SUCCESS)
}

struct Survey {
    /// The device that other commands would be given.
    chosen: String,
    devices: Vec<DeviceInfo>,
    driver: warpline::Result<Version>,
    cards: warpline::Result<usize>,
    libraries: [(&'static str, warpline::Result<LibraryInfo>); 4],
}

impl Survey {
    fn take(choice: DeviceChoice, console: &Console) -> Self {
        let chosen = match choice {
            // The report says why, so `auto` needs no note.
            DeviceChoice::Auto => Device::best().to_string(),
            DeviceChoice::Cpu => Device::cpu().to_string(),
            DeviceChoice::Cuda(ordinal) => {
                // This is the command to run when a card fails, so it must not fail with it.
                if let Err(error) = Device::cuda(ordinal) {
                    console.note(format_args!("cuda:{ordinal} cannot be used: {error}"));
                }
                format!("cuda:{ordinal}")
            }
        };
        Self {
            chosen,
            devices: Device::list(),
            driver: diagnostics::driver(),
            cards: diagnostics::card_count(),
            libraries: [
                ("NVRTC", diagnostics::nvrtc()),
                ("cuBLAS", diagnostics::cublas()),
                ("cuFFT", diagnostics::cufft()),
                ("cuSOLVER", diagnostics::cusolver()),
            ],
        }
    }

    fn to_text(&self) -> String {
        let mut lines = Vec::new();
        for device in &self.devices {
            lines.extend(describe(device));
            lines.push(String::new());
        }
        let mut add = |label: &str, text: String| lines.push(format!("{label:<10}{text}"));
        add("Driver", found_or_cure(&self.driver, |version| format!("supports CUDA {version}")));
        // Without a driver this would only repeat the line above.
        if self.driver.is_ok() {
            add("Cards", found_or_cure(&self.cards, usize::to_string));
        }
        for (name, library) in &self.libraries {
            let place = |library: &LibraryInfo| {
                format!("{} at {}", library.version(), library.path().display())
            };
            add(name, found_or_cure(library, place));
        }
        add("Chosen", self.chosen.clone());
        lines.join("\n")
    }

    fn to_json(&self) -> Value {
        let mut report = json!({
            "device": self.chosen,
            "devices": self.devices.iter().map(device_json).collect::<Value>(),
            "driver": {
                "version": self.driver.as_ref().ok().map(Version::to_string),
                "error": self.driver.as_ref().err().or(self.cards.as_ref().err()).map(text),
            },
        });
        for (name, library) in &self.libraries {
            let found = library.as_ref().ok();
            report[name.to_lowercase()] = json!({
                "version": found.map(|library| text(library.version())),
                "path": found.map(|library| text(library.path().display())),
                "error": library.as_ref().err().map(text),
            });
        }
        report
    }
}

fn describe(device: &DeviceInfo) -> Vec<String> {
    let mut lines = vec![format!("{:<10}{}", device.to_string(), device.name())];
    let mut add = |label: &str, text: String| lines.push(format!("{:10}{label:<20}{text}", ""));
    add("memory", text(HumanBytes(device.memory() as u64)));
    add("compute units", text(device.compute_units()));
    if let Some(capability) = device.compute_capability() {
        add("compute capability", text(capability));
    }
    if let Some(limits) = device.launch_limits() {
        let sides = |[x, y, z]: [usize; 3]| format!("{x} x {y} x {z}");
        let shared_memory = HumanBytes(limits.shared_memory_per_block() as u64);
        add("threads per block", text(limits.threads_per_block()));
        add("largest block", sides(limits.block()));
        add("largest grid", sides(limits.grid()));
        add("shared memory", format!("{shared_memory} per block"));
        add("warp size", text(limits.warp_size()));
    }
    add("kernels", found_or_cure(&device.kernels(), |source| text(source)));
    lines
}

fn device_json(device: &DeviceInfo) -> Value {
    let kernels = device.kernels();
    json!({
        "kind": if device.kind() == DeviceKind::Cpu { "cpu" } else { "cuda" },
        "name": device.name(),
        "ordinal": device.ordinal(),
        "memory": device.memory(),
        "compute_units": device.compute_units(),
        "compute_capability": device.compute_capability().map(text),
        "limits": device.launch_limits().map(|limits| json!({
            "threads_per_block": limits.threads_per_block(),
            "block": limits.block(),
            "grid": limits.grid(),
            "shared_memory_per_block": limits.shared_memory_per_block(),
            "warp_size": limits.warp_size(),
        })),
        "kernels": kernels.as_ref().ok().map(text),
        "error": kernels.as_ref().err().map(text),
    })
}

fn found_or_cure<T>(part: &warpline::Result<T>, describe: impl FnOnce(&T) -> String) -> String {
    part.as_ref().map_or_else(text, describe)
}

fn text(value: impl Display) -> String {
    value.to_string()
}
