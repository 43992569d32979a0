//! A machine of mocks. A process loads the driver once, so each run has a process of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, thread};

use tempfile::TempDir;

const SETTINGS: &str = "WARPLINE_MOCK_DRIVER";

static DRIVER: LazyLock<Vec<u8>> = LazyLock::new(|| compile("mock.rs", ""));
pub static CUDA_11_7: LazyLock<Vec<u8>> = LazyLock::new(|| compile("mock_toolkit.rs", "11.7"));
pub static CUDA_12_8: LazyLock<Vec<u8>> = LazyLock::new(|| compile("mock_toolkit.rs", "12.8"));

/// Every name that is tried, so that a mock hides whatever the real machine has.
const LIBRARIES: [(&str, [&str; 4]); 3] = [
    ("libnvrtc.so", [".13", ".12", ".11.2", ""]),
    ("libcublas.so", [".13", ".12", ".11", ""]),
    ("libcufft.so", [".12", ".11", ".10", ""]),
];

fn compile(file: &str, toolkit: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("mock.so");
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", "-o"]).arg(&library);
    rustc.arg(Path::new("tests/drivers").join(file)).env("TOOLKIT", toolkit);
    assert!(rustc.status().unwrap().success());
    fs::read(library).unwrap()
}

/// Whether this is the process that [`Machine::run`] started.
pub fn is_inside() -> bool {
    env::var_os(SETTINGS).is_some()
}

pub struct Machine {
    root: TempDir,
    command: Command,
}

impl Machine {
    /// It has a driver with these settings of mock.rs, or none if they are empty, and no toolkit.
    pub fn new(settings: &str) -> Self {
        let (root, mut command) =
            (tempfile::tempdir().unwrap(), Command::new(env::current_exe().unwrap()));
        let test = thread::current().name().unwrap().to_owned();
        command.args(["--nocapture", "--include-ignored", "--exact", &test]).env_clear();
        command.envs([(SETTINGS, settings), ("WARPLINE_KERNELS", "nvrtc")]);
        command.env("HOME", root.path()).env("LD_LIBRARY_PATH", root.path().join("loader"));

        // An invalid library ends the loader's search, so a real one is not found instead.
        let machine = Self { root, command }.with_toolkit("loader", &[]);
        let driver = machine.path("loader/libcuda.so.1");
        fs::write(&driver, if settings.is_empty() { &[][..] } else { &DRIVER }).unwrap();
        std::os::unix::fs::symlink(driver, machine.path("loader/libcuda.so")).unwrap();
        machine
    }

    pub fn path(&self, below_root: &str) -> PathBuf {
        self.root.path().join(below_root)
    }

    /// Puts NVRTC, cuBLAS and cuFFT in a folder. `loader` is the one on the loader's path.
    pub fn with_toolkit(self, folder: &str, toolkit: &[u8]) -> Self {
        fs::create_dir_all(self.path(folder)).unwrap();
        for (name, endings) in LIBRARIES {
            for ending in endings {
                fs::write(self.path(&format!("{folder}/{name}{ending}")), toolkit).unwrap();
            }
        }
        self
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn with_folder_in(self, variable: &str, folder: &str) -> Self {
        let folder = self.path(folder);
        self.with_variable(variable, folder)
    }

    /// Runs the calling test there, and returns its standard error.
    #[track_caller]
    pub fn run(&mut self) -> String {
        let output = self.command.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{:?}: {said}", self.command);
        said
    }
}

#[track_caller]
pub fn assert_says(said: &str, words: &[&str]) {
    assert!(words.iter().all(|word| said.contains(word)), "{words:?} are not all in: {said}");
}
