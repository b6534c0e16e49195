//! h5py and SciPy, by way of `flowscore.files`, as the core's libraries for HDF5 and MATLAB files.

use crate::errors::{OrRaise, fault};
use flowscore_core::{
    Result,
    error::Error,
    flow::Flow,
    format::{
        Admit, ReadOptions,
        container::{self, Container, Entry},
        flo5::{self, Chunk, Chunks, Dataset},
    },
    layout::{Buffer, Sample},
    source::{Blob, Slice},
};
use pyo3::{
    prelude::*,
    types::{PyBytes, PyCFunction},
};
use std::collections::HashMap;

pub struct Libraries;

/// Calls `flowscore.files.<module>.<function>(read_at, length)`, and with `name` as a third argument if there is one.
fn call<R>(
    [module, function]: [&str; 2],
    file: &Slice,
    name: Option<&str>,
    take: impl FnOnce(Bound<PyAny>) -> PyResult<R>,
) -> Result<R> {
    let (slice, len) = (file.clone(), file.len);
    Python::attach(|py| {
        let call = || {
            let read_at = PyCFunction::new_closure(py, None, None, move |arguments, _| {
                let (offset, count): (u64, u64) = arguments.extract()?;
                let range = offset.min(len)..offset.saturating_add(count).min(len);
                let bytes = slice.part(range).and_then(|part| part.load()).or_raise()?;
                Ok::<_, PyErr>(PyBytes::new(arguments.py(), &bytes).unbind())
            })?;
            let function = py.import(format!("flowscore.files.{module}"))?.getattr(function)?;
            take(match name {
                Some(name) => function.call1((read_at, len, name))?,
                None => function.call1((read_at, len))?,
            })
        };
        call().map_err(|error| fault(py, error))
    })
}

type Listed = (usize, [usize; 3], bool, Vec<([usize; 3], u64, u64)>);

/// A `flowscore.files.containers.Container`.
struct Opened {
    file: Slice,
    entries: Vec<Entry>,
    /// Gives an array as a `flowscore.files.containers.Npy`.
    array: Py<PyAny>,
    /// The path of each array, if they are stored as HDF5 has them.
    paths: HashMap<String, String>,
}

impl Container for Opened {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn array(&self, name: &str) -> Result<Blob<'static>> {
        let (mut buffer, start, offset) = Python::attach(|py| -> Result<_> {
            let parts = self.array.bind(py).call1((name,)).and_then(|parts| parts.extract());
            let (first, offset, len): (Bound<PyBytes>, u64, u64) = parts.map_err(|error| fault(py, error))?;
            let (first, rest) = (first.as_bytes(), self.file.part(offset..offset.saturating_add(len))?);
            let mut buffer = Buffer::new(first.len() + rest.len as usize)?;
            buffer[..first.len()].copy_from_slice(first);
            Ok((buffer, first.len(), offset))
        })?;
        self.file.fill(offset, &mut buffer[start..])?;
        Ok(Blob::Memory(buffer))
    }

    fn quickly(&self, name: &str, options: &ReadOptions, admit: Admit) -> Result<Option<Flow>> {
        let Some(path) = self.paths.get(name) else { return Ok(None) };
        flo5::inflated(&self.file, options.libraries.describe(&self.file, path)?, options.threads, admit)
    }
}

impl container::Libraries for Libraries {
    fn open(&self, file: &Slice) -> Result<Box<dyn Container>> {
        let (shapes, array, paths): (Vec<(String, Vec<usize>)>, _, _) =
            call(["containers", "opened"], file, None, |answer| answer.extract())?;
        let entries = shapes.into_iter().map(|(name, shape)| Entry { name, shape }).collect();
        Ok(Box::new(Opened { file: file.clone(), entries, array, paths }))
    }

    fn describe(&self, file: &Slice, dataset: &str) -> Result<Dataset> {
        let (shape, beside, listed): (_, _, Option<Listed>) =
            call(["hdf5", "describe"], file, Some(dataset), |answer| answer.extract())?;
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
        let copied = call(["hdf5", "read"], file, None, |answer| {
            let values = answer.cast::<PyBytes>()?.as_bytes();
            Ok((values.len() == out.len()).then(|| out.copy_from_slice(values)))
        })?;
        copied.ok_or_else(|| Error::format("the file changed while it was being read"))
    }
}
