//! Masks in files of their own.

use super::{npy, png};
use crate::{
    Error, Fault, Result, Size,
    kernel::{Bits, mask::band_bits},
    layout::View,
    source::Blob,
};

/// The bits of each band.
pub type Mask = Vec<Bits>;

/// Reads a PNG or a `.npy` as a mask of `size`. With `may_halve`, a PNG may have twice that size.
pub fn read(mut blob: Blob, size: Size, channels: usize, may_halve: bool) -> Result<Mask> {
    let head = blob.head()?;
    let is_png = head.starts_with(b"\x89PNG");
    let admit = &|found: Size| match found == size || (is_png && may_halve && found == size.doubled()) {
        true => Ok(()),
        false => Err(Fault::Shape(format!("the mask is {found}, but its flow is {size}")).into()),
    };
    let (bytes, grid) = match head.starts_with(b"\x93NUMPY") {
        true => npy::read_plane(blob, admit).map(|values| (values.bytes, values.grid))?,
        false if is_png => png::read_flags(blob, size, channels, admit)?,
        false => return Err(Error::format("a mask must be a PNG or a .npy file, and this is neither")),
    };
    size.bands().map(|pixels| band_bits(&View::new(&bytes, grid), &pixels)).collect()
}
