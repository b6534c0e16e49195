//! Listing, reading and writing files.

use crate::{
    borrow::{Loan, Numpy, filled},
    choices::{Choice, Threads, layouts, limit},
    errors::OrRaise,
    hdf5::H5py,
    wait::{polling, watching},
};
use flowscore_core::{
    Progress, Result, Size, buffer,
    flow::Flow,
    format::{self, Format, Reading, Writing, png::Encoding},
    kernel::Extent,
    pairs::copy_frame,
    pool, source,
    view::View,
};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::{prelude::*, types::PyBytes};
use std::{
    cell::Cell,
    ffi::{OsStr, OsString},
    fs::File,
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
    fn names(&self, prefix: &str) -> Option<Vec<&str>> {
        match &*self.0 {
            source::Source::Archive(archive) => {
                Some(archive.names().filter_map(|name| name.strip_prefix(prefix)).collect())
            }
            _ => None,
        }
    }

    /// Which of these members are pictures or masks. One that cannot be read is not; it fails when it is scored.
    fn pictures(&self, py: Python, names: Vec<OsString>, threads: Threads) -> PyResult<Vec<bool>> {
        watching(py, None, |progress| {
            let (found, queue) = (Mutex::new(vec![false; names.len()]), Mutex::new(names.iter().enumerate()));
            pool::crew(threads.0.min(names.len() / 64), || {
                let next = || queue.lock().unwrap().next().filter(|_| progress.check().is_ok());
                while let Some((index, name)) = next() {
                    if self.0.with(name, progress, |mut blob| blob.head()).is_ok_and(|head| format::is_picture(&head)) {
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
        encoding: Choice<Encoding>,
        predicted: bool,
        threads: Option<Threads>,
    ) -> PyResult<(Bound<'py, PyAny>, &'static str)> {
        let (flow, format) = polling(py, |progress| self.flow(&name, encoding.0, predicted, limit(threads), progress))?;
        Ok((to_array(py, flow, &self.0.place(&name), limit(threads))?, format.name()))
    }

    /// What `read` would give, in a few figures.
    fn describe(&self, py: Python, name: OsString, encoding: Choice<Encoding>, threads: Threads) -> PyResult<Facts> {
        let facts = polling(py, |progress| {
            let (flow, format) = self.flow(&name, encoding.0, false, Some(threads.0), progress)?;
            let Size { width, height } = flow.size();
            let extent = flow.for_one_pass().and_then(|flow| flow.extent(Some(threads.0)));
            let Extent { known, least, greatest, speed_sum } = extent.map_err(|error| error.at(self.0.place(&name)))?;
            Ok(Facts { format: format.name(), width, height, known, least, greatest, speed_sum })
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
        encoding: Encoding,
        predicted: bool,
        threads: Option<usize>,
        progress: &Progress,
    ) -> Result<(Flow, Format)> {
        let seen = Cell::new(Format::Flo);
        let admit = &|format, _| {
            seen.set(format);
            Ok(())
        };
        let reading = Reading { encoding, predicted, hdf5: &H5py, threads: threads.unwrap_or_else(pool::cores), admit };
        Ok((self.0.with(name, progress, |blob| format::read(blob, &reading))?, seen.get()))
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

pub fn with_frame<R: Send>(
    flow: &Numpy,
    layout: Option<&Bound<PyAny>>,
    work: impl FnOnce(&View) -> Result<R> + Send,
) -> PyResult<R> {
    let loan = Loan::of(flow)?;
    let view = loan.frame("flow", layouts(layout)?[0])?;
    let outcome = flow.py().detach(|| work(&view));
    buffer::trim();
    outcome.or_raise()
}

/// Writes a frame to the empty file `path`, which errors call `place`. Returns the number of pixels that were clamped.
#[pyfunction]
pub fn write(
    path: PathBuf,
    place: PathBuf,
    flow: &Numpy,
    layout: Option<&Bound<PyAny>>,
    format: Choice<Format>,
    png: (Choice<Encoding>, bool),
    threads: Threads,
) -> PyResult<u64> {
    let writing = Writing { encoding: png.0.0, clamp: png.1, threads: threads.0 };
    let write = |view: &View| format::write(&mut File::options().write(true).open(path)?, view, format.0, writing);
    with_frame(flow, layout, |view| write(view).map_err(|error: flowscore_core::Error| error.at(place.display())))
}

/// A frame as `flowscore.read` would give it, and unknown where `valid` is zero.
#[pyfunction]
pub fn to_pairs<'py>(
    flow: &Numpy<'py>,
    valid: Option<&Numpy>,
    layout: Option<&Bound<PyAny>>,
    threads: Option<Threads>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, loan, valid) = (flow.py(), Loan::of(flow)?, valid.map(Loan::of).transpose()?);
    let field = loan.flow("flow", layouts(layout)?[0])?;
    let view = field.single_frame("flow").or_raise()?;
    let valid = valid.as_ref().map(|valid| valid.mask("valid", &field)).transpose()?.map(|valid| valid.frame(0));
    filled::<f32>(py, &[view.grid.size.height, view.grid.size.width, 2], |out| {
        py.detach(|| copy_frame(&view, valid.as_ref(), out.as_chunks_mut().0, limit(threads))).or_raise()
    })
}

#[pyfunction]
pub fn deflate_chunk<'py>(py: Python<'py>, values: &[u8]) -> Bound<'py, PyBytes> {
    PyBytes::new(py, &py.detach(|| format::flo5::deflate_chunk(values)))
}
