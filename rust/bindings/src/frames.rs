//! Copying and writing single frames of the caller's.

use crate::{
    borrow::{Loan, Numpy, filled},
    choices::{Choice, Threads, layouts, limit},
    draft::Draft,
    errors::OrRaise,
};
use flowscore_core::{
    Result, buffer,
    format::{self, Format, Writing, png::Encoding},
    pairs::copy_frame,
    view::View,
};
use pyo3::{prelude::*, types::PyBytes};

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

/// Writes a frame into a draft. Returns the number of pixels that were clamped.
#[pyfunction]
pub fn write(
    draft: &Draft,
    flow: &Numpy,
    layout: Option<&Bound<PyAny>>,
    format: Choice<Format>,
    encoding: Choice<Encoding>,
    clamp: bool,
    threads: Threads,
) -> PyResult<u64> {
    let writing = Writing { encoding: encoding.0, clamp, threads: threads.0 };
    with_frame(flow, layout, |view| Ok(draft.with(|draft| format::save(draft, view, format.0, writing))))?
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
