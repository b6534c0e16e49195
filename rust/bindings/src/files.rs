//! Listing and reading files.

use crate::{
    borrow::filled,
    choices::{Decoding, Threads, limit},
    errors::OrRaise,
    libraries::Libraries,
    wait::{polling, watching},
};
use flowscore_core::{
    Error, Progress, Result, Size,
    flow::Flow,
    format::{self, Format, ReadOptions},
    kernel::Extent,
    layout::buffer,
    parallel::pool,
    source::{
        self, Slice,
        waiting::{Fetcher, small_requests},
    },
};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::{prelude::*, types::PyBytes};
use std::{
    cell::Cell,
    ffi::{OsStr, OsString},
    io,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::{SystemTime, UNIX_EPOCH},
};

#[pyfunction]
pub fn list_folder(py: Python, path: PathBuf, threads: Threads) -> PyResult<Vec<OsString>> {
    polling(py, |progress| source::folder::list(&path, threads.0, progress))
}

/// For each file, as bytes to hash: its size and date; and its time of change, which a copy does not keep. Zeros if it is
/// missing. Inode numbers would not do: many network mounts number their files anew each time.
#[pyfunction]
pub fn file_states(py: Python, paths: Vec<PathBuf>, threads: Threads) -> PyResult<Vec<[Vec<u8>; 2]>> {
    let state = |path: &PathBuf| {
        let about = path.metadata().ok()?;
        let nanoseconds =
            |time: io::Result<SystemTime>| Some(time.ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64);
        let own = cfg_select! {
            unix => {{
                use std::os::unix::fs::MetadataExt;
                (about.ctime() as u64).wrapping_mul(1_000_000_000).wrapping_add(about.ctime_nsec() as u64)
            }}
            _ => nanoseconds(about.created()).unwrap_or(0),
        };
        Some([about.len(), nanoseconds(about.modified()).unwrap_or(0), own].map(u64::to_le_bytes))
    };
    let states = polling(py, |progress| small_requests(&paths, threads.0, progress, state))?;
    Ok(states
        .into_iter()
        .map(Option::unwrap_or_default)
        .map(|state| [state[..2].concat(), state[2].to_vec()])
        .collect())
}

/// Up to `len` bytes of each file, from the given share of its length on. Nothing of one that cannot be read.
#[pyfunction]
pub fn file_pieces(py: Python, places: Vec<(PathBuf, f64)>, len: u64) -> PyResult<Vec<Vec<u8>>> {
    let piece = |(path, share): &(PathBuf, f64)| {
        let slice = Slice::open(path)?;
        let start = (slice.len as f64 * share) as u64;
        slice.part(start..slice.len.min(start + len))?.load().map(|bytes| bytes.to_vec())
    };
    polling(py, |progress| small_requests(&places, 1, progress, |place| piece(place).unwrap_or_default()))
}

/// The file system, or one archive; and within [`Source::each`], the member that is open already.
#[pyclass(frozen, module = "flowscore._native")]
pub struct Source(pub Arc<source::Source>, Option<Slice>);

#[pymethods]
impl Source {
    #[new]
    fn files() -> Self {
        Self(source::Source::Files.into(), None)
    }

    #[staticmethod]
    fn archive(py: Python, path: PathBuf, spool: bool) -> PyResult<Option<Self>> {
        let opened = polling(py, |progress| source::Source::open(&path, spool, progress))?;
        Ok(opened.map(|source| Self(source.into(), None)))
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
        polling(py, |progress| {
            let head = |name: &OsString| self.0.with(name, None, progress, |mut blob| blob.head());
            small_requests(&names, threads.0, progress, |name| head(name).is_ok_and(|head| format::is_non_flow(&head)))
        })
    }

    /// Calls `work(index, source)` for each of `names` on `threads` threads, with a source to read just that member from.
    fn each(
        &self,
        py: Python,
        names: Vec<OsString>,
        work: Py<PyAny>,
        threads: Threads,
        tick: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let failure = OnceLock::new();
        let results = watching(py, tick.as_ref(), |progress| {
            let member = |index: usize| (&self.0, names[index].as_os_str());
            Fetcher::default().for_each(
                names.len(),
                threads.0,
                progress,
                |index| vec![member(index)],
                |index, fetched| {
                    let source = Self(self.0.clone(), fetched.open(member(index)));
                    let result = Python::attach(|py| work.call1(py, (index, source)));
                    progress.advance(1);
                    result.map_err(|error| failure.set(error).map(|()| progress.cancel())).ok()
                },
            )
        })?;
        failure.into_inner().map_or_else(|| Ok(results.or_raise()?.into_iter().flatten().collect()), Err)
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

    /// A member as it is stored, if it has at most `limit` bytes.
    fn read_bytes<'py>(&self, py: Python<'py>, name: OsString, limit: u64) -> PyResult<Bound<'py, PyBytes>> {
        let load = |blob: source::Blob| match blob.size() {
            size if size > limit => Err(Error::format(format!("the file has {size} bytes, over the limit of {limit}"))),
            _ => blob.load(),
        };
        Ok(PyBytes::new(py, &polling(py, |progress| self.0.with(&name, self.1.clone(), progress, load))?))
    }

    /// A member as an (H, W, 3) array of uint8.
    fn read_image<'py>(&self, py: Python<'py>, name: OsString) -> PyResult<Bound<'py, PyAny>> {
        let (pixels, size) = polling(py, |progress| self.0.with(&name, self.1.clone(), progress, format::image::read))?;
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
        let threads = threads.unwrap_or_else(pool::cores);
        let options = ReadOptions {
            decoding: &decoding.into(),
            place: &self.0.place(name),
            libraries: &Libraries,
            threads,
            admit,
        };
        Ok((self.0.with(name, self.1.clone(), progress, |blob| format::read(blob, &options))?, seen.get()))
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
