//! h5py, by way of `flowscore.files.hdf5`, as the core's HDF5 library.

use crate::errors::{OrRaise, fault};
use flowscore_core::{
    Result,
    error::Error,
    format::flo5::{Chunk, Chunks, Dataset, Hdf5},
    layout::Sample,
    source::Slice,
};
use pyo3::{
    prelude::*,
    types::{PyBytes, PyCFunction},
};

pub struct H5py;

/// Calls `flowscore.files.hdf5.<function>(read_at, length)`.
fn call<R>(function: &str, file: &Slice, take: impl FnOnce(Bound<PyAny>) -> PyResult<R>) -> Result<R> {
    let (slice, len) = (file.clone(), file.len);
    Python::attach(|py| {
        let call = || {
            let read_at = PyCFunction::new_closure(py, None, None, move |arguments, _| {
                let (offset, count): (u64, u64) = arguments.extract()?;
                let range = offset.min(len)..offset.saturating_add(count).min(len);
                let bytes = slice.part(range).and_then(|part| part.load()).or_raise()?;
                Ok::<_, PyErr>(PyBytes::new(arguments.py(), &bytes).unbind())
            })?;
            take(py.import("flowscore.files.hdf5")?.call_method1(function, (read_at, len))?)
        };
        call().map_err(|error| fault(py, error))
    })
}

type Listed = (usize, [usize; 3], bool, Vec<([usize; 3], u64, u64)>);

impl Hdf5 for H5py {
    fn describe(&self, file: &Slice) -> Result<Dataset> {
        let (shape, beside, listed): (_, _, Option<Listed>) = call("describe", file, |answer| answer.extract())?;
        let chunks = listed.map(|(bytes, shape, shuffled, list)| Chunks {
            sample: match bytes {
                2 => Sample::F16,
                4 => Sample::F32,
                _ => Sample::F64,
            },
            shape,
            shuffled,
            list: list.into_iter().map(|(corner, offset, len)| Chunk { corner, offset, len }).collect(),
        });
        Ok(Dataset { shape, beside, chunks })
    }

    fn read(&self, file: &Slice, out: &mut [u8]) -> Result<()> {
        let copied = call("read", file, |answer| {
            let values = answer.cast::<PyBytes>()?.as_bytes();
            Ok((values.len() == out.len()).then(|| out.copy_from_slice(values)))
        })?;
        copied.ok_or_else(|| Error::format("the file changed while it was being read"))
    }
}
