//! Runs the command in a folder of its own, and holds the reference for its results.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use warpline::ndarray::{Array2, Array3, ArrayD, Axis};

pub const CAMERA_PNG: &[u8] = include_bytes!("../../examples/data/camera.png");
pub const ROCKET_JPEG: &[u8] = include_bytes!("../../examples/data/rocket.jpg");

pub struct Sandbox(TempDir);

impl Sandbox {
    /// Checks that a .npy is of the type `c8` or `c16`, and has exactly these parts.
    #[track_caller]
    pub fn assert_complex(&self, name: &str, code: &str, parts: &[f64]) {
        let file = self.read(name);
        let (header, data) = file.split_at(10 + usize::from(file[8]));
        assert_mentions(&String::from_utf8_lossy(header), &[&format!("{code}'")]);
        let found: Vec<f64> = match code {
            "c8" => data.as_chunks().0.iter().map(|&it| f32::from_ne_bytes(it).into()).collect(),
            _ => data.as_chunks().0.iter().map(|&it| f64::from_ne_bytes(it)).collect(),
        };
        assert_eq!(found, parts);
    }

    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A sandbox that holds one file.
    pub fn with(name: &str, content: &[u8]) -> Self {
        let sandbox = Self::new();
        sandbox.write(name, content);
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: &[u8]) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Every entry, with its content if it is a file.
    pub fn contents(&self) -> BTreeMap<OsString, Option<Vec<u8>>> {
        fs::read_dir(self.0.path())
            .unwrap()
            .map(Result::unwrap)
            .map(|entry| (entry.file_name(), fs::read(entry.path()).ok()))
            .collect()
    }

    /// The command with these space-separated arguments, on the CPU unless they say otherwise.
    pub fn command(&self, arguments: &str) -> Command {
        self.launch(binary(), arguments)
    }

    /// The same, after a shell line that sets limits or redirections.
    #[cfg(target_os = "linux")]
    pub fn command_after(&self, setup: &str, arguments: &str) -> Command {
        let mut shell = self.launch("sh".into(), "-c");
        shell.arg(format!("{setup}; exec \"$0\" {arguments}")).arg(binary());
        shell
    }

    fn launch(&self, program: OsString, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env("WARPLINE_DEVICE", "cpu")
            .env("WARPLINE_TEST_POISON", "1")
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// The one JSON object of a run that must succeed.
    #[track_caller]
    pub fn report(&self, arguments: &str) -> Value {
        let run = self.run(&format!("{arguments} --json"));
        assert_eq!(run.status, Some(0), "{}", run.stderr);
        let [report] = run.reports().try_into().unwrap();
        report
    }

    /// Checks for a failure that changes no file, and returns its message.
    #[track_caller]
    pub fn failure(&self, status: i32, command: &mut Command) -> String {
        let before = self.contents();
        let run = Run::of(command);
        assert_eq!(run.status, Some(status), "{command:?}: {}", run.stderr);
        assert_eq!(run.stdout, "");
        assert!(status == 2 || run.stderr.lines().count() == 1, "{}", run.stderr);
        assert!(self.contents() == before, "{command:?} changed a file");
        run.stderr
    }

    /// Checks that the command fails, with status 1 and a message that has these words.
    #[track_caller]
    pub fn assert_refuses(&self, arguments: &str, words: &[&str]) {
        assert_mentions(&self.failure(1, &mut self.command(arguments)), words);
    }

    /// The type and the values of a matrix that the command wrote. A vector is one column.
    pub fn load(&self, name: impl AsRef<Path>) -> (String, Array2<f64>) {
        let (code, mut values) = self.load_array(name);
        if values.ndim() == 1 {
            values.insert_axis_inplace(Axis(1));
        }
        (code, values.into_dimensionality().unwrap())
    }

    /// The type and the values of a .npy that the command wrote.
    pub fn load_array(&self, name: impl AsRef<Path>) -> (String, ArrayD<f64>) {
        let bytes = self.read(name);
        assert!(bytes.starts_with(b"\x93NUMPY\x01\x00"));
        let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
        assert_eq!((start % 64, bytes[start - 1]), (0, b'\n'));
        let header = str::from_utf8(&bytes[10..start]).unwrap();
        let code = &header.split('\'').nth(3).unwrap()[1..];
        let shape = header.split(['(', ')']).nth(1).unwrap();
        let sides = shape.split_terminator(',').map(|side| side.trim().parse().unwrap());
        let values = decode(code, &bytes[start..]);
        (code.into(), ArrayD::from_shape_vec(sides.collect::<Vec<_>>(), values).unwrap())
    }

    /// The type and the values of the .npy that a command writes.
    #[track_caller]
    pub fn result(&self, arguments: &str) -> (String, ArrayD<f64>) {
        self.report(&format!("{arguments} -o result.npy"));
        self.load_array("result.npy")
    }

    /// The type and the samples of a picture, which a window of one pixel copies.
    #[track_caller]
    pub fn load_picture(&self, name: &str) -> (String, ArrayD<f64>) {
        self.result(&format!("median {name} --size 1"))
    }

    /// Checks for a mistake in the command line, with status 2 and a message that has these words.
    #[track_caller]
    pub fn assert_wrong_usage(&self, arguments: &str, words: &[&str]) {
        assert_mentions(&self.failure(2, &mut self.command(arguments)), words);
    }
}

/// `WARPLINE` names the command where the tests run away from their build folder.
fn binary() -> OsString {
    env::var_os("WARPLINE").unwrap_or_else(|| env!("CARGO_BIN_EXE_warpline").into())
}

/// Numbers of a NumPy type such as `i4`, in this machine's byte order.
pub fn decode(code: &str, bytes: &[u8]) -> Vec<f64> {
    match code {
        "u1" => widen::<u8>(bytes),
        "u2" => widen::<u16>(bytes),
        "u4" => widen::<u32>(bytes),
        "i1" => widen::<i8>(bytes),
        "i2" => widen::<i16>(bytes),
        "i4" => widen::<i32>(bytes),
        "i8" => bytes.as_chunks().0.iter().map(|&it| i64::from_ne_bytes(it) as f64).collect(),
        "f2" => widen::<half::f16>(bytes),
        "f4" => widen::<f32>(bytes),
        "f8" => widen::<f64>(bytes),
        other => panic!("unexpected type {other}"),
    }
}

fn widen<T: bytemuck::Pod + Into<f64>>(bytes: &[u8]) -> Vec<f64> {
    let values: Vec<T> = bytemuck::pod_collect_to_vec(bytes);
    values.into_iter().map(Into::into).collect()
}

pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr,
        }
    }

    pub fn reports(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "no {word:?} in {message:?}");
    }
}

/// The grey image that the command finds in a file, recovered by summing its Dx.
#[track_caller]
pub fn grey_seen_in(file: &[u8]) -> Array2<f64> {
    let sandbox = Sandbox::with("in", file);
    sandbox.report("gradients in --dx dx.npy");
    let (_, dx) = sandbox.load("dx.npy");
    let mut image = Array2::zeros((dx.nrows(), dx.ncols() - 2));
    for (y, x) in warpline::ndarray::indices(image.dim()) {
        image[[y, x]] = if x < 2 { 0.0 } else { image[[y, x - 2]] } - dx[[y, x]];
    }
    image
}

/// The message with which the command refuses a file.
#[track_caller]
pub fn refusal_of(file: &[u8]) -> String {
    let sandbox = Sandbox::with("bad.input", file);
    sandbox.write("old.npy", b"precious");
    let arguments = "gradients bad.input --dx old.npy --dy new.png";
    let message = sandbox.failure(1, &mut sandbox.command(arguments));
    assert_mentions(&message, &["bad.input"]);
    message
}

/// Dx and Dy, straight from their definition.
pub fn gradients_of(image: &Array2<f64>) -> [Array2<f64>; 2] {
    let (height, width) = image.dim();
    let at = |y, x| image.get((y, x)).copied().unwrap_or(0.0);
    [
        Array2::from_shape_fn((height, width + 2), |(y, x)| at(y, x.wrapping_sub(2)) - at(y, x)),
        Array2::from_shape_fn((height + 2, width), |(y, x)| at(y.wrapping_sub(2), x) - at(y, x)),
    ]
}

/// An H×W×C image of whole numbers from 0 to `top`, the same each time.
pub fn noise(shape: (usize, usize, usize), top: u16) -> Array3<u16> {
    let mut random = fastrand::Rng::with_seed(7);
    Array3::from_shape_simple_fn(shape, || random.u16(..=top))
}

/// The grey that an image stands for: its first channel, or Rec. 601 of its first three.
pub fn grey_of(image: &Array3<u16>) -> Array2<f64> {
    image.mapv(f64::from).map_axis(Axis(2), |pixel| {
        if pixel.len() < 3 {
            pixel[0]
        } else {
            0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2]
        }
    })
}

/// Enough for a grey level that was rounded from a mix of 8-bit colours, and no more.
pub const ROUNDING: f64 = 0.505;

#[track_caller]
pub fn assert_close(got: &Array2<f64>, want: &Array2<f64>, tolerance: f64) {
    assert_eq!(got.dim(), want.dim());
    for ((at, got), want) in got.indexed_iter().zip(want) {
        assert!((got - want).abs() <= tolerance, "{got} at {at:?}, not {want}");
    }
}
