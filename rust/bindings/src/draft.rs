//! The core's drafts, for the files that Python writes.

use crate::errors::OrRaise;
use flowscore_core::draft;
use pyo3::prelude::*;
use std::{ffi::OsString, path::PathBuf};

#[pyclass(module = "flowscore._native")]
pub struct Draft {
    /// None once it is finished or discarded.
    open: Option<draft::Draft>,
    target: PathBuf,
    /// Where to write.
    #[pyo3(get)]
    path: OsString,
}

#[pymethods]
impl Draft {
    #[new]
    fn new(py: Python, target: PathBuf) -> PyResult<Self> {
        let draft = py.detach(|| draft::Draft::new(&target)).map_err(|error| error.at(target.display())).or_raise()?;
        Ok(Self { path: draft.path().into(), open: Some(draft), target })
    }

    fn finish(&mut self, py: Python, durable: bool) -> PyResult<()> {
        let outcome = self.open.take().map_or(Ok(()), |draft| py.detach(|| draft.finish(durable)));
        outcome.map_err(|error| error.at(self.target.display())).or_raise()
    }

    fn discard(&mut self) {
        self.open = None;
    }
}
