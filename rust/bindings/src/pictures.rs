//! Pictures of flow and of errors.

use crate::{
    borrow::{BorrowedArray, Numpy, filled},
    choices::layouts,
    errors::OrRaise,
};
use flowscore_core::{
    Size, colour,
    drawing::{self, Canvas},
    format::png::write_rgb8,
    layout::Field,
};
use numpy::{PyReadonlyArray3, PyReadonlyArray4, PyUntypedArrayMethods};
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

/// The same for (N, H, W, 3), as an animated PNG or a GIF.
#[pyfunction]
pub fn encode_animation(pictures: PyReadonlyArray4<u8>, gif: bool) -> PyResult<Vec<u8>> {
    let (pixels, encode) = (pictures.as_slice()?, if gif { drawing::gif } else { drawing::apng });
    let size = Size::claimed(pictures.shape()[2] as u64, pictures.shape()[1] as u64).or_raise()?;
    pictures.py().detach(|| encode(pixels, size)).or_raise()
}

/// A copy in which each pixel that is not black is a 3×3 block.
#[pyfunction]
pub fn dilated<'py>(picture: PyReadonlyArray3<'py, u8>) -> PyResult<Bound<'py, PyAny>> {
    changed(&picture, colour::dilate)
}

/// A copy with text at its top.
#[pyfunction]
pub fn labelled<'py>(picture: PyReadonlyArray3<'py, u8>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    changed(&picture, |pixels, size| Canvas(pixels, size).label(text))
}

fn changed<'py>(
    picture: &PyReadonlyArray3<'py, u8>,
    change: impl FnOnce(&mut [[u8; 3]], Size),
) -> PyResult<Bound<'py, PyAny>> {
    filled::<u8>(picture.py(), picture.shape(), |out| {
        out.copy_from_slice(picture.as_slice()?);
        change(out.as_chunks_mut().0, Size { width: picture.shape()[1], height: picture.shape()[0] });
        Ok(())
    })
}
