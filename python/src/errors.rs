//! rlburn's errors as Python's exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use rlburn::Error;

/// `ValueError` for a user's mistake, an `OSError` for a file, and `RuntimeError` for any other failure.
pub(crate) fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::File { cause, .. } => std::io::Error::new(cause.kind(), message).into(),
        _ if error.is_mistake() => PyValueError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}
