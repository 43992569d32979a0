//! The driver's status codes, each with a text that says what the emulator saw.

#[derive(Clone, Copy, Debug)]
pub enum Code {
    InvalidValue = 1,
    OutOfMemory = 2,
    InvalidDevice = 101,
    InvalidContext = 201,
    NoBinaryForGpu = 209,
    InvalidPtx = 218,
    UnsupportedPtxVersion = 222,
    InvalidHandle = 400,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    LaunchOutOfResources = 701,
    LaunchTimeout = 702,
    Assert = 710,
    MisalignedAddress = 716,
    LaunchFailed = 719,
    CaptureUnsupported = 900,
    CaptureInvalidated = 901,
    Unknown = 999,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub code: Code,
    pub text: String,
}

pub type Result<T = ()> = std::result::Result<T, Box<Failure>>;

macro_rules! failure {
    ($code:ident, $($text:tt)+) => {
        Box::new($crate::status::Failure {
            code: $crate::status::Code::$code,
            text: format!($($text)+),
        })
    };
}

macro_rules! ensure {
    ($condition:expr, $($failure:tt)+) => {
        if !$condition {
            return Err($crate::status::failure!($($failure)+));
        }
    };
}

pub(crate) use {ensure, failure};

/// Puts where it happened before a failure's text.
pub fn at(place: impl std::fmt::Display, mut failure: Box<Failure>) -> Box<Failure> {
    failure.text = format!("{place}: {}", failure.text);
    failure
}
