//! Listing and reading files.

use crate::{
    borrow::filled,
    choices::{Decoding, Threads, limit},
    errors::OrRaise,
    hdf5::H5py,
    wait::{polling, watching},
};
use flowscore_core::{
    Progress, Result, Size,
    flow::Flow,
    format::{self, Format, ReadOptions},
    kernel::Extent,
    layout::buffer,
    parallel::{IdleThreads, on_threads, pool},
    source,
};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::{prelude::*, types::PyBytes};
use std::{
    cell::Cell,
    ffi::{OsStr, OsString},
    path::PathBuf,
    sync::{Arc, Mutex},
};

#[pyfunction]
pub fn list_folder(py: Python, path: PathBuf) -> PyResult<Vec<OsString>> {
    polling(py, |progress| source::folder::list(&path, progress))
}

/// The file system, or one archive.
#[pyclass(frozen, module = "flowscore._native")]
pub struct Source(pub Arc<source::Source>);

#[pymethods]
impl Source {
    #[new]
    fn files() -> Self {
        Self(source::Source::Files.into())
    }

    #[staticmethod]
    fn archive(py: Python, path: PathBuf, spool: bool) -> PyResult<Option<Self>> {
        let opened = polling(py, |progress| source::Source::open(&path, spool, progress))?;
        Ok(opened.map(|source| Self(source.into())))
    }

    #[staticmethod]
    fn is_stream(path: PathBuf) -> bool {
        source::Source::is_stream(&path)
    }

    /// What follows `prefix` in the names of an archive's members, if it has an index.
    #[pyo3(signature = (prefix, hidden=false))]
    fn names(&self, prefix: &str, hidden: bool) -> Option<Vec<&str>> {
        match &*self.0 {
            source::Source::Archive(archive) if hidden => Some(archive.all_names(prefix).collect()),
            source::Source::Archive(archive) => Some(archive.names(prefix).collect()),
            _ => None,
        }
    }

    fn is_broken_link(&self, name: OsString) -> bool {
        self.0.is_broken_link(&name)
    }

    /// Which of these members hold something other than flow. One that cannot be read is not; it fails when it is scored.
    fn non_flow(&self, py: Python, names: Vec<OsString>, threads: Threads) -> PyResult<Vec<bool>> {
        watching(py, None, |progress| {
            let (found, queue) = (Mutex::new(vec![false; names.len()]), Mutex::new(names.iter().enumerate()));
            on_threads(threads.0.min(names.len() / 64), || {
                let next = || queue.lock().unwrap().next().filter(|_| progress.check().is_ok());
                while let Some((index, name)) = next() {
                    if self.0.with(name, progress, |mut blob| blob.head()).is_ok_and(|head| format::is_non_flow(&head))
                    {
                        found.lock().unwrap()[index] = true;
                    }
                }
            });
            found.into_inner().unwrap()
        })
    }

    /// A member's flow, and the name of its format.
    fn read<'py>(
        &self,
        py: Python<'py>,
        name: OsString,
        decoding: Decoding,
        threads: Option<Threads>,
    ) -> PyResult<(Bound<'py, PyAny>, &'static str)> {
        let (flow, format) = polling(py, |progress| self.flow(&name, decoding, limit(threads), progress))?;
        Ok((to_array(py, flow, &self.0.place(&name), limit(threads))?, format))
    }

    /// What `read` would give, in a few figures.
    fn describe(&self, py: Python, name: OsString, decoding: Decoding, threads: Threads) -> PyResult<Facts> {
        let facts = polling(py, |progress| {
            let (flow, format) = self.flow(&name, decoding, Some(threads.0), progress)?;
            let Size { width, height } = flow.size();
            let extent = flow.for_one_pass().and_then(|flow| flow.extent(Some(threads.0)));
            let Extent { known, least, greatest, speed_sum } = extent.map_err(|error| error.at(self.0.place(&name)))?;
            Ok(Facts { format, width, height, known, least, greatest, speed_sum })
        });
        buffer::trim();
        facts
    }

    /// A member as it is stored. The caller has read it as flow, which bounds its length.
    fn read_bytes<'py>(&self, py: Python<'py>, name: OsString) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &polling(py, |progress| self.0.with(&name, progress, |blob| blob.load()))?))
    }

    /// A member as an (H, W, 3) array of uint8.
    fn read_image<'py>(&self, py: Python<'py>, name: OsString) -> PyResult<Bound<'py, PyAny>> {
        let (pixels, size) = polling(py, |progress| self.0.with(&name, progress, format::image::read))?;
        Ok(PyArray1::from_vec(py, pixels).reshape([size.height, size.width, 3])?.into_any())
    }
}

impl Source {
    fn flow(
        &self,
        name: &OsStr,
        decoding: Decoding,
        threads: Option<usize>,
        progress: &Progress,
    ) -> Result<(Flow, &'static str)> {
        let seen = Cell::new("");
        let admit = &|format: &Format, _| {
            seen.set(format.name);
            Ok(())
        };
        let idle = &IdleThreads::new(threads.unwrap_or_else(pool::cores) - 1);
        let options = ReadOptions { decoding: &decoding.into(), place: &self.0.place(name), hdf5: &H5py, idle, admit };
        Ok((self.0.with(name, progress, |blob| format::read(blob, &options))?, seen.get()))
    }
}

/// A file's format and size, and the fields of its [`Extent`].
#[pyclass(frozen, get_all, module = "flowscore._native")]
pub struct Facts {
    format: &'static str,
    width: usize,
    height: usize,
    known: u64,
    least: [f32; 3],
    greatest: [f32; 3],
    speed_sum: f64,
}

pub fn to_array<'py>(py: Python<'py>, flow: Flow, place: &str, threads: Option<usize>) -> PyResult<Bound<'py, PyAny>> {
    let array = filled::<f32>(py, &[flow.size().height, flow.size().width, 2], |out| {
        py.detach(move || flow.copy_to(out.as_chunks_mut().0, threads)).map_err(|error| error.at(place)).or_raise()
    });
    buffer::trim();
    array
}
