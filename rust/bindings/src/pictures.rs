//! Pictures of flow and of errors.

use crate::{
    borrow::{BorrowedArray, Numpy, filled},
    choices::layouts,
    errors::OrRaise,
};
use flowscore_core::{Size, colour, format::png::write_rgb8, layout::Field};
use numpy::{PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;

#[pyfunction]
pub fn top_speed(flow: &Numpy, layout: Option<&Bound<PyAny>>) -> PyResult<f32> {
    let array = BorrowedArray::of(flow)?;
    let view = array.frame("flow", layouts(layout)?[0])?;
    Ok(flow.py().detach(|| colour::top_speed(&view, None)))
}

#[pyfunction]
pub fn paint_flow<'py>(flow: &Numpy<'py>, scale: f32, layout: Option<&Bound<PyAny>>) -> PyResult<Bound<'py, PyAny>> {
    let (py, array) = (flow.py(), BorrowedArray::of(flow)?);
    let view = array.frame("flow", layouts(layout)?[0])?;
    filled::<u8>(py, &[view.grid.size.height, view.grid.size.width, 3], |out| {
        py.detach(|| colour::paint_flow(&view, scale, out.as_chunks_mut().0, None));
        Ok(())
    })
}

#[pyfunction]
pub fn paint_errors<'py>(
    pred: &Numpy<'py>,
    gt: &Numpy,
    occluded: Option<&Numpy>,
    dilate: bool,
    layout: Option<&Bound<PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, [pred_layout, gt_layout]) = (pred.py(), layouts(layout)?);
    let (pred, gt, occluded) =
        (BorrowedArray::of(pred)?, BorrowedArray::of(gt)?, occluded.map(BorrowedArray::of).transpose()?);
    let (pred, gt) = (pred.flow("pred", pred_layout)?, gt.flow("gt", gt_layout)?);
    Field::check_same_shape(&pred, &gt).or_raise()?;
    let occluded = occluded.as_ref().map(|mask| mask.mask("occluded", &gt)).transpose()?.map(|mask| mask.frame(0));
    let (pred, gt) = (pred.single_frame("pred").or_raise()?, gt.single_frame("gt").or_raise()?);
    filled::<u8>(py, &[gt.grid.size.height, gt.grid.size.width, 3], |out| {
        let paint = || {
            let out = out.as_chunks_mut().0;
            colour::paint_errors(&pred, &gt, occluded.as_ref(), out, None)?;
            if dilate {
                colour::dilate(out, gt.grid.size);
            }
            Ok(())
        };
        py.detach(paint).or_raise()
    })
}

/// A contiguous (H, W, 3) array of uint8 as the bytes of a PNG.
#[pyfunction]
pub fn encode_picture(picture: PyReadonlyArray3<u8>) -> PyResult<Vec<u8>> {
    let (pixels, mut bytes) = (picture.as_slice()?, Vec::new());
    let size = Size::claimed(picture.shape()[1] as u64, picture.shape()[0] as u64).or_raise()?;
    picture.py().detach(|| write_rgb8(&mut bytes, pixels, size)).or_raise()?;
    Ok(bytes)
}
