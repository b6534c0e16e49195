//! The core's pending files, and locks on files, for `flowscore.files.gate`.

use crate::errors::{OrRaise, raise};
use flowscore_core::{Error, Result, pending_file};
use pyo3::prelude::*;
use std::{
    ffi::OsString,
    fs::{File, TryLockError},
    path::PathBuf,
};

#[pyclass(module = "flowscore._native")]
pub struct PendingFile {
    /// None once it is published or discarded.
    open: Option<pending_file::PendingFile>,
    target: PathBuf,
    /// Where to write.
    #[pyo3(get)]
    path: OsString,
}

#[pymethods]
impl PendingFile {
    /// A new, empty file; or with `file`, that one.
    #[new]
    #[pyo3(signature = (target, file=None))]
    fn new(py: Python, target: PathBuf, file: Option<PathBuf>) -> PyResult<Self> {
        let make = || {
            file.map_or_else(
                || pending_file::PendingFile::new(&target),
                |file| pending_file::PendingFile::of_file(&file, &target),
            )
        };
        let pending = py.detach(make).map_err(|error| error.at(target.display())).or_raise()?;
        Ok(Self { path: pending.path().into(), open: Some(pending), target })
    }

    fn sync(&self, py: Python) -> PyResult<()> {
        self.with(|pending| py.detach(|| pending.sync()))
    }

    /// Returns false, and stays pending, if its target exists.
    fn create(&mut self, py: Python) -> PyResult<bool> {
        let outcome = self.open.take().map_or(Ok(None), |pending| py.detach(|| pending.create()));
        self.open = self.placed(outcome)?;
        Ok(self.open.is_none())
    }

    fn replace(&mut self, py: Python) -> PyResult<()> {
        let outcome = self.open.take().map_or(Ok(()), |pending| py.detach(|| pending.replace()));
        self.placed(outcome)
    }

    fn discard(&mut self) {
        self.open = None;
    }
}

impl PendingFile {
    pub fn with<R>(&self, work: impl FnOnce(&pending_file::PendingFile) -> Result<R>) -> PyResult<R> {
        self.placed(work(self.open.as_ref().ok_or_else(|| raise("FileError", "the file is closed"))?))
    }

    fn placed<R>(&self, outcome: Result<R>) -> PyResult<R> {
        outcome.map_err(|error| error.at(self.target.display())).or_raise()
    }
}

/// An advisory lock on a file, which ends with its process at the latest.
#[pyclass(module = "flowscore._native")]
pub struct Lock(Option<File>);

#[pymethods]
impl Lock {
    #[new]
    fn new(py: Python, path: PathBuf) -> PyResult<Self> {
        // NFS locks a file only if it is open for writing.
        let file = py.detach(|| File::options().write(true).open(&path).or_else(|_| File::open(&path)));
        file.map(|file| Self(Some(file))).map_err(|error| Error::from(error).at(path.display())).or_raise()
    }

    /// Whether the lock was free and is now held. None if the file system has no locks.
    fn acquire(&self) -> Option<bool> {
        match self.0.as_ref()?.try_lock() {
            Ok(()) => Some(true),
            Err(TryLockError::WouldBlock) => Some(false),
            Err(TryLockError::Error(_)) => None,
        }
    }

    fn close(&mut self) {
        self.0 = None;
    }
}
