//! The core's errors as the exceptions of `flowscore.errors`.

use flowscore_core::{Error, Fault};
use pyo3::{call::PyCallArgs, exceptions::PyKeyboardInterrupt, prelude::*};
use std::{
    io::{self, ErrorKind},
    sync::Arc,
};

pub fn raise(class: &str, message: impl ToString) -> PyErr {
    make(class, (message.to_string(),))
}

fn make(class: &str, arguments: impl for<'py> PyCallArgs<'py>) -> PyErr {
    Python::attach(|py| {
        let made = py.import("flowscore.errors").and_then(|module| module.call_method1(class, arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// Whether `error` is of a class of `flowscore.errors`.
pub fn is_a(py: Python, error: &PyErr, class: &str) -> bool {
    py.import("flowscore.errors")
        .and_then(|module| module.getattr(class))
        .is_ok_and(|class| error.is_instance(py, &class))
}

pub fn exception(error: Error) -> PyErr {
    let class = match &error.fault {
        Fault::Io(cause) => return file_error(&error, cause),
        Fault::Format(_) => "FormatError",
        Fault::Shape(_) => "ShapeError",
        Fault::NotBinary(_) => "InputError",
        Fault::Holes { .. } => "HoleError",
        Fault::MissingLibrary(_) => "MissingExtraError",
        Fault::Callback(cause) => {
            let raised: &PyErr = cause.downcast_ref().expect("every callback is Python's");
            return Python::attach(|py| raised.clone_ref(py));
        }
        Fault::Cancelled => return PyKeyboardInterrupt::new_err(()),
    };
    raise(class, error)
}

fn file_error(error: &Error, cause: &io::Error) -> PyErr {
    let class = match cause.kind() {
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::PermissionDenied => "AccessDeniedError",
        _ => "FileError",
    };
    // Windows has codes of its own, which are no errno.
    make(class, (error.to_string(), error.place.clone(), cause.raw_os_error().filter(|_| cfg!(unix))))
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for flowscore_core::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

/// What went wrong in Python code that the core called. Only a `FormatError` is blamed on the file.
pub fn fault(py: Python, error: PyErr) -> Error {
    let message = error.value(py).to_string();
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        Fault::Cancelled.into()
    } else if is_a(py, &error, "MissingExtraError") {
        Fault::MissingLibrary(message).into()
    } else if is_a(py, &error, "FormatError") {
        Error::format(message)
    } else {
        Fault::Callback(Arc::new(error)).into()
    }
}
