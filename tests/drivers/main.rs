//! What warpline says on machines that it cannot use, played by a mock of the NVIDIA driver.

#![cfg(target_os = "linux")]

use std::env;
use std::process::Command;

use warpline::{Device, diagnostics};

const MOCK: &str = "WARPLINE_MOCK_DRIVER";

/// Cards and drivers; see mock.rs. Each must give this kind of error, with these words.
const MACHINES: [(&str, &str, &[&str]); 9] = [
    ("34 0 0 0", "NoDriver", &["stub", "library path"]),
    ("100 13000 0 0", "NoDevice", &["no card", "CUDA_VISIBLE_DEVICES"]),
    ("803 13000 0 0", "NoDriver", &["reboot"]),
    ("12345 13000 0 0", "Driver", &["12345", "nvidia-smi"]),
    ("0 6050 1 1", "Unsupported", &["Mock", "1.1", "too old", "CPU"]),
    ("0 11040 3 0", "Unsupported", &["3.0", "too old"]),
    ("0 10020 7 5", "NoDriver", &["too old", "470"]),
    ("0 11040 3 7", "NoKernels", &["3.7", "CUDA 11.8"]),
    ("", "NoDriver", &["libcuda.so.1", "install"]),
];

#[test]
fn each_trouble_has_its_own_message_and_the_cpu_still_works() {
    if env::var_os(MOCK).is_some() {
        return report();
    }
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libcuda.so.1");
    let mut compile = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    compile.args(["--edition=2024", "--crate-type=cdylib", "tests/drivers/mock.rs", "-o"]);
    assert!(compile.arg(&library).status().unwrap().success());
    std::os::unix::fs::symlink(&library, folder.path().join("libcuda.so")).unwrap();

    for (machine, kind, words) in MACHINES {
        if machine.is_empty() {
            // An invalid library ends the loader's search, so a real driver is not found instead.
            std::fs::write(&library, "").unwrap();
        }
        let output = Command::new(env::current_exe().unwrap())
            .arg("--nocapture")
            .envs([(MOCK, machine), ("WARPLINE_KERNELS", "nvrtc"), ("WARPLINE_NVRTC", "absent")])
            .env("LD_LIBRARY_PATH", folder.path())
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{machine}: {said}");
        assert!(said.contains(&format!("({kind})")), "{machine}: {said}");
        assert!(words.iter().all(|word| said.contains(word)), "{machine}: {said}");
    }
}

/// Runs in a process of its own, because a process loads the driver once.
fn report() {
    let (error, device) = (Device::cuda(0).unwrap_err(), Device::best());
    assert_eq!(device, Device::cpu());
    assert_eq!(device.fallback_reason().unwrap().kind(), error.kind());
    assert_eq!(device.upload_slice(&[1, 2]).unwrap().max().unwrap(), 2);
    assert_eq!(Device::list().len(), 1 + diagnostics::card_count().unwrap_or(0));
    eprintln!("{error:?}");
}
