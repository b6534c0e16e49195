//! The core's errors as the exceptions of `flowscore.errors`.

use flowscore_core::{Error, Fault};
use pyo3::{exceptions::PyKeyboardInterrupt, prelude::*};
use std::io::ErrorKind;

pub fn raise(class: &str, message: impl ToString) -> PyErr {
    Python::attach(|py| {
        let made = py.import("flowscore.errors").and_then(|module| module.call_method1(class, (message.to_string(),)));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

pub fn exception(error: Error) -> PyErr {
    let class = match &error.fault {
        Fault::Io(cause) => match cause.kind() {
            ErrorKind::NotFound => "NotFoundError",
            ErrorKind::PermissionDenied => "AccessDeniedError",
            _ => "FileError",
        },
        Fault::Format(_) => "FormatError",
        Fault::Shape(_) => "ShapeError",
        Fault::Mask(_) => "InputError",
        Fault::Holes { .. } => "HoleError",
        Fault::MissingLibrary(_) => "MissingExtraError",
        Fault::Cancelled => return PyKeyboardInterrupt::new_err(()),
    };
    raise(class, error)
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for flowscore_core::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

/// What went wrong in Python code that the core called, as an error of the core.
pub fn fault(py: Python, error: PyErr) -> Error {
    let message = error.value(py).to_string();
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        Fault::Cancelled.into()
    } else if error.is_instance_of::<pyo3::exceptions::PyImportError>(py) {
        Fault::MissingLibrary(message).into()
    } else {
        Error::format(message)
    }
}
