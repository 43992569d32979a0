//! A crate that has warpline's build script and a few empty kernels.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const WARPLINE: &str = env!("CARGO_MANIFEST_DIR");

const FILES: [(&str, &str); 7] = [
    ("src/lib.rs", ""),
    ("cuda/plain.cu", ""),
    ("cuda/compute/add.cu", "#include \"compute/pack.cuh\""),
    ("cuda/compute/map.cuh", "#include \"compute/pack.cuh\""),
    ("cuda/compute/pack.cuh", "#include \"compute/map.cuh\""),
    ("cuda/ops/image/blur.cu", "#include \"compute/map.cuh\""),
    ("cuda/user/extra.cu", ""),
];

pub struct Project {
    name: String,
    root: PathBuf,
}

impl Project {
    pub fn new(name: &str) -> Self {
        let project = Self { name: name.to_owned(), root: shared().join(name) };
        fs::remove_dir_all(&project.root).ok();
        FILES.iter().for_each(|(file, text)| project.write(file, text));
        let ours = include_str!("../../Cargo.toml");
        let dependencies = ours.split("\n\n").find(|it| it.starts_with("[build-dep")).unwrap();
        let script = Path::new(WARPLINE).join("build.rs");
        let package = format!("[package]\nname = {name:?}\nedition = \"2024\"\nbuild = {script:?}");
        project.write("Cargo.toml", &format!("{package}\n[workspace]\n{dependencies}"));
        project.write("Cargo.lock", include_str!("../../Cargo.lock"));
        // A link, because a script that is being written cannot be run by another thread's child.
        std::os::unix::fs::symlink(Path::new(WARPLINE).join("tests/build/nvcc"), project.nvcc())
            .unwrap();
        let cleaned = project.cargo("clean").args(["--package", name]).output().unwrap();
        assert!(cleaned.status.success(), "{}", String::from_utf8_lossy(&cleaned.stderr));
        project
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    pub fn nvcc(&self) -> PathBuf {
        self.path("nvcc")
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([subcommand, "--offline", "--color=never"]).current_dir(&self.root);
        for name in ["WARPLINE_KERNELS", "WARPLINE_CUDA_ARCHS", "CARGO_MAKEFLAGS", "MAKEFLAGS"] {
            cargo.env_remove(name);
        }
        cargo.env("CARGO_TARGET_DIR", shared().join("target")).env("WARPLINE_NVCC", self.nvcc());
        cargo
    }

    pub fn build(&self) -> Command {
        self.cargo("check")
    }

    /// Runs a build, and returns the modules that it had nvcc compile.
    #[track_caller]
    pub fn compiled_by(&self, build: &mut Command) -> Vec<String> {
        self.write("calls", "");
        let output = build.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let calls = self.calls().join(" ");
        let modules = calls.split(' ').filter_map(|word| word.strip_prefix("cuda/"));
        let mut modules = Vec::from_iter(modules.map(str::to_owned));
        modules.sort();
        modules
    }

    /// The arguments of each compilation in the last build.
    pub fn calls(&self) -> Vec<String> {
        fs::read_to_string(self.path("calls")).unwrap().lines().map(str::to_owned).collect()
    }

    pub fn most_at_once(&self) -> usize {
        let counts = fs::read_to_string(self.path("at-once")).unwrap();
        counts.lines().map(|count| count.parse().unwrap()).max().unwrap()
    }

    pub fn embedded(&self) -> String {
        fs::read_to_string(self.built("out/embedded.rs")).unwrap()
    }

    pub fn script(&self) -> PathBuf {
        self.built("build-script-build")
    }

    fn built(&self, file: &str) -> PathBuf {
        let folders = shared().join("target/debug/build").read_dir().unwrap().flatten();
        let own = folders.filter(|it| it.file_name().to_string_lossy().starts_with(&self.name));
        own.map(|folder| folder.path().join(file)).find(|path| path.exists()).unwrap()
    }
}

/// The projects share a target folder, so that the script's dependencies are compiled once.
fn shared() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("build-script")
}
