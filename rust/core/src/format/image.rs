//! The camera frames that an estimator is given.

use crate::{Error, Result, Size, error::ensure, source::Blob};

const MAX_BYTES: u64 = 1 << 30;

/// Decodes a PNG, PPM, JPEG, TIFF, WebP or BMP to 8-bit RGB.
pub fn read(blob: Blob) -> Result<(Vec<u8>, Size)> {
    ensure!(blob.size() <= MAX_BYTES, "the image has {} bytes, over the limit of 1 GiB", blob.size());
    let image = image::load_from_memory(&blob.load()?).map_err(Error::format)?.into_rgb8();
    let size = Size::claimed(image.width(), image.height())?;
    Ok((image.into_raw(), size))
}
