//! Compiles the kernels in `cuda/` with nvcc, where there is one, and embeds the results and the
//! sources.
//!
//! It never looks for a GPU, and a missing or failing nvcc fails it only under
//! `WARPLINE_KERNELS=embedded`.

#[path = "build/embed.rs"]
mod embed;
#[path = "build/jobs.rs"]
mod jobs;
#[path = "build/nvcc.rs"]
mod nvcc;
#[path = "build/pack.rs"]
mod pack;
#[path = "build/sources.rs"]
mod sources;

use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs};

use crate::nvcc::Nvcc;
use crate::sources::Sources;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result<()> {
    // SAFETY: no file has been opened yet, so the descriptors that cargo names are its own.
    let jobserver = unsafe { jobserver::Client::from_env() };
    println!("cargo::rerun-if-changed={}", sources::ROOT);
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let sources = Sources::find()?;
    let mode = tracked_variable("WARPLINE_KERNELS").unwrap_or_default();

    let build = if mode == "nvrtc" || tracked_variable("DOCS_RS").is_some() {
        Err("nvcc was turned off for this build")
    } else if let Some(nvcc) = Nvcc::find() {
        nvcc.compile_all(&sources.modules, &out_dir, jobserver).map_err(|error| {
            warn(&format!("{} failed: {error}", nvcc.path.display()));
            if nvcc.is_chosen {
                // Cargo cannot see an installation being mended, but a missing file always reruns.
                println!("cargo::rerun-if-changed={}", out_dir.join("absent").display());
            }
            "nvcc failed in this build"
        })
    } else {
        Err("this build found no nvcc")
    };
    if let (Err(reason), true) = (&build, mode == "embedded") {
        return Err(format!("WARPLINE_KERNELS is embedded, but {reason}").into());
    }
    fs::write(out_dir.join("embedded.rs"), embed::rust_source(&sources, &build, &out_dir)?)?;
    Ok(())
}

fn tracked_variable(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

fn warn(text: &str) {
    text.lines().for_each(|line| println!("cargo::warning={line}"));
}
