//! Builds the driver for the command to embed, since `cargo install` installs only executables.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    for input in ["driver", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let variable = |name| env::var(name).expect("Cargo sets it");
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return println!("cargo::error=the emulator needs Linux; on Windows, use WSL");
    }
    let embedded = out.join("driver.so");
    if cfg!(clippy) {
        return fs::write(embedded, []).expect("OUT_DIR is writable");
    }

    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--locked", "--package=emulated-driver", "--profile=driver"]);
    cargo.args(["--target", &target, "--target-dir"]).arg(&out);
    // The interpreter owes its speed to vector instructions. `native` would tie it to one model,
    // and a CI's cache carries it between machines.
    #[cfg(target_arch = "x86_64")]
    if target == variable("HOST") && is_x86_feature_detected!("avx2") {
        let flags = format!("-Ctarget-cpu=x86-64-v3\x1f{}", variable("CARGO_ENCODED_RUSTFLAGS"));
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.trim_end_matches('\x1f'));
    }
    assert!(cargo.status().is_ok_and(|status| status.success()), "the driver does not build");
    let built = out.join(target).join("driver/libemulated_driver.so");
    fs::copy(built, embedded).expect("Cargo has built it");
}
