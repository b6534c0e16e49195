//! Copying and writing single frames of the caller's.

use crate::{
    borrow::{BorrowedArray, Numpy, filled},
    choices::{Choice, Threads, layouts, limit},
    errors::OrRaise,
    files::to_array,
    job::{Changes, Units},
    pending_file::PendingFile,
};
use flowscore_core::{
    Result, Size,
    flow::{Adjust, Flow, Transform},
    format::{self, FORMATS, WriteOptions, png::Encoding},
    kernel::pairs::copy_frame,
    layout::{View, buffer},
};
use pyo3::prelude::*;

pub fn with_frame<R: Send>(
    flow: &Numpy,
    layout: Option<&Bound<PyAny>>,
    work: impl FnOnce(&View) -> Result<R> + Send,
) -> PyResult<R> {
    let array = BorrowedArray::of(flow)?;
    let view = array.frame("flow", layouts(layout)?[0])?;
    let outcome = flow.py().detach(|| work(&view));
    buffer::trim();
    outcome.or_raise()
}

/// Writes a frame into a pending file. Returns the number of pixels that were clamped.
#[pyfunction]
pub fn write(
    pending: &PendingFile,
    flow: &Numpy,
    layout: Option<&Bound<PyAny>>,
    format: &str,
    encoding: Choice<Encoding>,
    clamp: bool,
    threads: Threads,
) -> PyResult<u64> {
    let options = WriteOptions { encoding: encoding.0, clamp, threads: threads.0 };
    let format = FORMATS.iter().find(|one| one.name == format).expect("Python takes the names from this table");
    with_frame(flow, layout, |view| Ok(pending.with(|pending| format::save(pending, view, format, options))))?
}

/// A frame as `flowscore.read` would give it, and unknown where `valid` is zero.
#[pyfunction]
pub fn to_pairs<'py>(
    flow: &Numpy<'py>,
    valid: Option<&Numpy>,
    layout: Option<&Bound<PyAny>>,
    threads: Option<Threads>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, array, valid) = (flow.py(), BorrowedArray::of(flow)?, valid.map(BorrowedArray::of).transpose()?);
    let field = array.flow("flow", layouts(layout)?[0])?;
    let view = field.single_frame("flow").or_raise()?;
    let valid = valid.as_ref().map(|valid| valid.mask("valid", &field)).transpose()?.map(|valid| valid.frame(0));
    filled::<f32>(py, &[view.grid.size.height, view.grid.size.width, 2], |out| {
        py.detach(|| copy_frame(&view, valid.as_ref(), out.as_chunks_mut().0, limit(threads))).or_raise()
    })
}

/// A frame or a batch of ground truth as scoring its files would see it: float32 pairs, in pixels.
#[pyfunction]
pub fn in_pixels<'py>(gt: &Numpy<'py>, layout: Option<&Bound<PyAny>>, units: Units) -> PyResult<Bound<'py, PyAny>> {
    let (py, array, steps) = (gt.py(), BorrowedArray::of(gt)?, units.steps());
    let field = array.flow("gt", layouts(layout)?[1])?;
    filled::<f32>(py, &[field.pixel_shape(), vec![2]].concat(), |out| {
        let frames = out.as_chunks_mut().0.chunks_mut(field.size().pixels().max(1));
        let fill =
            |(frame, out)| Flow::copy_of(&field.frame(frame), None)?.changed(steps.clone()).copy_to(out, Some(1));
        py.detach(|| frames.enumerate().try_for_each(fill)).or_raise()
    })
}

/// A prediction as the options change it for images of `width` and `height`. Messages call it `place`.
#[pyfunction]
pub fn adjusted<'py>(
    flow: &Numpy<'py>,
    changes: Changes,
    width: usize,
    height: usize,
    place: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let (adjust, size) = (Adjust::from(changes), Size { width, height });
    let changed = with_frame(flow, None, |view| {
        adjust.admit(view.grid.size, size).map_err(|error| error.at(place))?;
        adjust.apply(Flow::copy_of(view, None)?, size)
    })?;
    to_array(flow.py(), changed, place, Some(1))
}

/// A sample of a frame of `width` and `height`, as `--transform` would change it.
#[pyfunction]
pub fn transformed<'py>(
    flow: &Numpy<'py>,
    steps: Vec<Choice<Transform>>,
    width: usize,
    height: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let adjust = Adjust { transforms: steps.iter().map(|step| step.0).collect(), ..Adjust::default() };
    let changed =
        with_frame(flow, None, |view| adjust.transformed(Flow::copy_of(view, None)?, Size { width, height }))?;
    to_array(flow.py(), changed, "flow", Some(1))
}

/// For each pixel of `pred`, the nearest of its four vectors in `gt`, which has twice the size.
#[pyfunction]
pub fn scored_truth<'py>(pred: &Numpy<'py>, gt: &Numpy) -> PyResult<Bound<'py, PyAny>> {
    let [pred_flow, gt] = [pred, gt].map(|flow| with_frame(flow, None, |view| Flow::copy_of(view, None)));
    to_array(pred.py(), pred_flow?.scored_truth(&gt?, None, None).or_raise()?, "gt", Some(1))
}

#[pyfunction]
pub fn pack_chunks(
    flow: &Numpy,
    layout: Option<&Bound<PyAny>>,
    shape: [usize; 2],
    shuffled: bool,
    threads: Threads,
) -> PyResult<Vec<Vec<u8>>> {
    with_frame(flow, layout, |view| Ok(format::flo5::pack_chunks(view, shape, shuffled, threads.0)))
}
