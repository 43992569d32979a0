//! The crate's one error type.

use std::fmt;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message names the operation, the offending value and the cure.
///
/// ```
/// use warpline::{Device, ErrorKind};
///
/// let error = Device::cpu().zeros::<f32, _>(0)?.max().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Empty);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

/// The class of an [`Error`], for callers that handle some and pass on the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A parameter, an index or a setting is outside what the call accepts.
    InvalidArgument,
    /// An array has the wrong shape.
    ShapeMismatch,
    /// The operands of one call are on different devices.
    DeviceMismatch,
    /// The result is not defined for an empty array.
    Empty,
    /// The memory asked for is not available. The device stays usable.
    OutOfMemory,
    /// The NVIDIA driver is missing, a stub, too old or not working.
    NoDriver,
    /// No device has that ordinal or meets that requirement.
    NoDevice,
    /// The device or the operation cannot do this, such as a card that is too old for any kernel.
    Unsupported,
    /// The card is supported, but neither the embedded kernels nor an NVRTC serves it.
    NoKernels,
    /// NVRTC, cuBLAS, cuFFT or cuSOLVER was not found.
    MissingLibrary,
    /// CUDA C did not compile.
    Compile,
    /// A module has no kernel or variable of that name.
    NotFound,
    /// A kernel's parameters or a variable's type differ between C and Rust.
    TypeMismatch,
    /// A file could not be read.
    Io,
    /// A kernel has faulted. No GPU work of this process can go on, and its arrays are gone.
    /// On the emulator, later calls still work.
    ContextLost,
    /// The driver refused a call.
    Driver,
    /// A matrix is singular or not positive definite, or its decomposition did not converge.
    Singular,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Box<str>>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    /// Puts the name of the operation before the message.
    pub(crate) fn during(self, operation: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{operation}: {}", self.message))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `unwrap` and `main` print this form, so it too must read well.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.message, self.kind)
    }
}

impl std::error::Error for Error {}

/// Runs the body of a public call, and names that call in whatever error comes of it.
pub(crate) fn during<T>(operation: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.during(operation))
}

/// Makes an [`Error`] from the name of a kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

/// A size as messages show it: exact, and rounded to a binary unit.
pub(crate) struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0)?;
        let power = self.0.max(1).ilog(1024);
        match power.checked_sub(1) {
            Some(unit) => {
                let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit as usize];
                write!(f, " ({:.1} {unit})", self.0 as f64 / 1024_f64.powi(power as i32))
            }
            None => Ok(()),
        }
    }
}
