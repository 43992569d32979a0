//! Where NVRTC, cuBLAS and cuFFT are found, and which copy a card gets.

use std::path::Path;

use warpline::{Device, Engine, Fft, Matmul, diagnostics};

use crate::machine::{self, CUDA_11_7, CUDA_12_8, Machine, assert_says};

/// The search reaches such a toolkit before conda's and pip's folders, and no mock can hide it.
fn has_a_real_toolkit() -> bool {
    let entries = Path::new("/usr/local").read_dir().into_iter().flatten().flatten();
    entries.into_iter().any(|entry| entry.file_name().to_string_lossy().starts_with("cuda"))
}

#[test]
fn a_maths_library_older_than_the_card_is_passed_over() {
    if machine::is_inside() {
        let device = Device::cuda(0).unwrap();
        eprintln!("{:?} {:?}", Matmul::new().engine(&device), Fft::new().engine(&device));
        eprintln!("{:?}", Matmul::new().require(Engine::Cublas).engine(&device));
        return eprintln!("{:?}", Fft::new().require(Engine::Cufft).engine(&device));
    }
    let with_card =
        |card| Machine::new(&format!("0 12080 {card}")).with_toolkit("loader", &CUDA_11_7);
    let only_old = |card| {
        let machine = with_card(card).with_folder_in("WARPLINE_CUBLAS", "loader");
        machine.with_folder_in("WARPLINE_CUFFT", "loader").run()
    };
    assert_says(&only_old("8 6"), &["Ok(Cublas) Ok(Cufft)"]);
    let advice = ["too old", "CUDA 11.8", "nvidia-cublas-cu12", "nvidia-cufft-cu12"];
    assert_says(&only_old("8 9"), &[&["Ok(BuiltIn) Ok(Cpu)"][..], &advice].concat());
    let both = with_card("8 9").with_toolkit("new/lib64", &CUDA_12_8);
    assert_says(&both.with_folder_in("CUDA_HOME", "new").run(), &["Ok(Cublas) Ok(Cufft)"]);
}

#[test]
fn every_usual_folder_is_searched_and_a_failure_lists_them() {
    if machine::is_inside() {
        for library in [diagnostics::nvrtc(), diagnostics::cublas(), diagnostics::cufft()] {
            eprintln!("{library:?}");
        }
        return eprintln!("{:?}", Device::cuda(0).map(drop));
    }
    if has_a_real_toolkit() {
        return eprintln!("skipped: /usr/local has a CUDA toolkit");
    }
    for (variable, value, folder) in [
        ("CUDA_HOME", "cuda", "cuda/lib64"),
        ("CUDA_PATH", "cuda", "cuda/bin/x64"),
        ("CONDA_PREFIX", "conda", "conda/lib"),
        ("CONDA_PREFIX", "conda", "conda/Library/bin"),
        ("CONDA_PREFIX", "conda", "conda/Library/bin/x64"),
        ("VIRTUAL_ENV", "venv", "venv/lib/python3.12/site-packages/nvidia/cublas/lib"),
        ("VIRTUAL_ENV", "venv", "venv/lib64/python3.9/site-packages/nvidia/cu13/lib"),
        ("HOME", "home", "home/.local/lib/python3.12/site-packages/nvidia/cu13/lib"),
        ("APPDATA", "data", "data/Python/Python312/site-packages/nvidia/cu13/bin/x86_64"),
        ("PATH", "usr/bin", "usr/lib64/python3.9/site-packages/nvidia/cu13/lib"),
        ("PATH", "python", "python/Lib/site-packages/nvidia/cufft/bin"),
    ] {
        let machine = |toolkit: &[u8]| {
            Machine::new("0 12080 9 0")
                .with_toolkit(folder, toolkit)
                .with_folder_in(variable, value)
        };
        let mut installed = machine(&CUDA_12_8);
        let (said, path) = (installed.run(), installed.path(folder).display().to_string());
        assert_eq!(said.matches(&path).count(), 3, "{said}");

        let mut broken = machine(&[]);
        let root = folder.split_once("/nvidia").map_or(value, |(packages, _)| packages);
        let (said, root) = (broken.run(), broken.path(root).display().to_string());
        assert_eq!(said.lines().filter(|line| line.contains(&root)).count(), 4, "{said}");
        assert_says(&said, &["loader's path", "nvidia-cuda-nvrtc-cu12", "nvidia-cufft-cu12"]);
    }
}
