//! What warpline says on machines that it cannot use.

use warpline::{Device, diagnostics};

use crate::machine::{self, Machine, assert_says};

/// Cards and drivers; see mock.rs. Each must give this kind of error, with these words.
const MACHINES: [(&str, &str, &[&str]); 9] = [
    ("34 0 0 0", "NoDriver", &["stub", "library path"]),
    ("100 13000 0 0", "NoDevice", &["no card", "CUDA_VISIBLE_DEVICES"]),
    ("803 13000 0 0", "NoDriver", &["reboot"]),
    ("12345 13000 0 0", "Driver", &["12345", "nvidia-smi"]),
    ("0 6050 1 1", "Unsupported", &["Mock", "1.1", "too old", "CPU"]),
    ("0 11040 3 0", "Unsupported", &["3.0", "too old"]),
    ("0 10020 7 5", "NoDriver", &["too old", "470"]),
    ("0 11040 3 7", "NoKernels", &["3.7", "CUDA 11.8", "pip install nvidia-cuda-nvrtc-cu11"]),
    ("", "NoDriver", &["libcuda.so.1", "install"]),
];

#[test]
fn each_trouble_has_its_own_message_and_the_cpu_still_works() {
    if machine::is_inside() {
        return report();
    }
    for (settings, kind, words) in MACHINES {
        let said = Machine::new(settings).with_variable("WARPLINE_NVRTC", "absent").run();
        assert_says(&said, &[&format!("({kind})")]);
        assert_says(&said, words);
    }
}

fn report() {
    let (error, device) = (Device::cuda(0).unwrap_err(), Device::best());
    assert_eq!(device, Device::cpu());
    assert_eq!(device.fallback_reason().unwrap().kind(), error.kind());
    assert_eq!(device.upload_slice(&[1, 2]).unwrap().max().unwrap(), 2);
    assert_eq!(Device::list().len(), 1 + diagnostics::card_count().unwrap_or(0));
    eprintln!("{error:?}");
}
