//! The library's errors as Python's exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyNotImplementedError, PyRuntimeError, PyValueError};
use warpline::ErrorKind;

pub type Result<T> = std::result::Result<T, Exception>;

/// Lets `?` take the errors of both warpline and PyO3.
pub struct Exception(PyErr);

impl From<warpline::Error> for Exception {
    fn from(error: warpline::Error) -> Self {
        let message = error.to_string();
        Self(match error.kind() {
            ErrorKind::InvalidArgument
            | ErrorKind::ShapeMismatch
            | ErrorKind::DeviceMismatch
            | ErrorKind::Empty => PyValueError::new_err(message),
            ErrorKind::Unsupported => PyNotImplementedError::new_err(message),
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            _ => PyRuntimeError::new_err(message),
        })
    }
}

impl From<PyErr> for Exception {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        exception.0
    }
}

pub fn invalid(message: impl ToString) -> Exception {
    PyValueError::new_err(message.to_string()).into()
}

pub fn not_implemented(message: String) -> Exception {
    PyNotImplementedError::new_err(message).into()
}
