//! NumPy arrays as the core sees them. Nothing is copied.

use crate::errors::{OrRaise, raise};
use flowscore_core::layout::{Array, Field, Layout, Sample, View};
use numpy::{Element, PyArrayDyn, PyUntypedArray, npyffi::_PyArray_GET_ITEM_DATA, prelude::*};
use pyo3::{prelude::*, sync::PyOnceLock};

pub type Numpy<'py> = Bound<'py, PyUntypedArray>;

/// The memory of an array, which stays alive while this does.
pub struct BorrowedArray<'a> {
    bytes: &'a [u8],
    origin: isize,
    sample: Sample,
    // Copies: another thread may reshape the array in place once the GIL is released.
    shape: Vec<usize>,
    strides: Vec<isize>,
}

impl<'a> BorrowedArray<'a> {
    /// `flowscore._util.arrays` has converted whatever is not one of these types.
    pub fn of(array: &'a Numpy) -> PyResult<Self> {
        let dtype = array.dtype();
        let sample = match (dtype.kind(), dtype.itemsize()) {
            (b'f', 2) => Sample::F16,
            (b'V', 2) => Sample::Bf16,
            (b'f', 4) => Sample::F32,
            (b'f', 8) => Sample::F64,
            (b'b' | b'i' | b'u', bytes @ (1 | 2 | 4 | 8)) => Sample::Whole(bytes),
            _ => return Err(raise("DtypeError", format!("arrays of {dtype} are not supported"))),
        };
        let (shape, strides) = (array.shape().to_vec(), array.strides().to_vec());
        if array.is_empty() {
            return Ok(Self { bytes: &[], origin: 0, sample, shape, strides });
        }
        let reaches = || shape.iter().zip(&strides).map(|(len, stride)| (*len as isize - 1) * stride);
        let (before, after): (isize, isize) =
            (reaches().map(|reach| -reach.min(0)).sum(), reaches().map(|reach| reach.max(0)).sum());
        // SAFETY: The range runs from the array's lowest element to the end of its highest, so it lies in the one
        // allocation that the array views. The reference held for `'a` keeps that allocation, and NumPy refuses to
        // resize a referenced array. As with NumPy's own functions, callers must not write to it meanwhile; the bytes
        // are only ever read as numbers, never as addresses or lengths.
        let bytes = unsafe {
            let lowest = (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast::<u8>().offset(-before);
            std::slice::from_raw_parts(lowest, (before + after) as usize + sample.bytes())
        };
        Ok(Self { bytes, origin: before, sample, shape, strides })
    }

    fn array(&self) -> Array<'_> {
        Array {
            bytes: self.bytes,
            origin: self.origin,
            sample: self.sample,
            shape: &self.shape,
            strides: &self.strides,
        }
    }

    pub fn flow(&self, name: &str, layout: Option<Layout>) -> PyResult<Field<'_>> {
        if let Sample::Whole(_) = self.sample {
            return Err(raise("DtypeError", format!("{name} must hold floats")));
        }
        Field::flow(name, self.array(), layout).or_raise()
    }

    pub fn frame(&self, name: &str, layout: Option<Layout>) -> PyResult<View<'_>> {
        self.flow(name, layout)?.single_frame(name).or_raise()
    }

    pub fn mask(&self, name: &str, flow: &Field) -> PyResult<Field<'_>> {
        Field::mask(name, self.array(), flow).or_raise()
    }
}

/// A new array, which `fill` writes.
pub fn filled<'py, T: Element>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let array = EMPTY.import(py, "numpy", "empty")?.call1((shape, T::get_dtype(py)))?;
    fill(array.cast::<PyArrayDyn<T>>()?.readwrite().as_slice_mut()?)?;
    Ok(array)
}
