//! From RGB rows to a PNG file.

use super::decode::SIGNATURE;
use crate::{Result, Size, kernel::vectorised, layout::Buffer, parallel::pool, source::deflate::deflate};
use libdeflater::Crc;
use std::io::Write;

pub fn write_rgb8(out: &mut dyn Write, pixels: &[u8], size: Size) -> Result<()> {
    write::<3>(out, pixels, size, pool::threads_for(size.pixels(), None))
}

/// Writes RGB pixels of `PIXEL` bytes each. The Sub filter at the fastest level gives about OpenCV's size; the
/// `png` crate's fast mode, whose fixed code suits 8-bit pictures, is up to a third larger on flow.
pub fn write<const PIXEL: usize>(out: &mut dyn Write, pixels: &[u8], size: Size, threads: usize) -> Result<()> {
    let row = PIXEL * size.width;
    let mut filtered = Buffer::new((1 + row) * size.height)?;
    for (to, from) in filtered.chunks_exact_mut(1 + row).zip(pixels.chunks_exact(row)) {
        to[0] = 1;
        to[1..=PIXEL].copy_from_slice(&from[..PIXEL]);
        vectorised!(for ((to, value), left) in to[1 + PIXEL..].iter_mut().zip(&from[PIXEL..]).zip(from) {
            *to = value.wrapping_sub(*left);
        });
    }
    let [width, height] = [size.width, size.height].map(|len| (len as u32).to_be_bytes());
    out.write_all(SIGNATURE)?;
    chunk(out, b"IHDR", &[&width[..], &height, &[8 * PIXEL as u8 / 3, 2, 0, 0, 0]].concat())?;
    if PIXEL == 3 {
        // By this a picture is known as ours, and so may be replaced.
        chunk(out, b"tEXt", b"Software\0flowscore")?;
    }
    // Some readers refuse very long chunks.
    deflate(&filtered, 1, threads).chunks(1 << 20).try_for_each(|part| chunk(out, b"IDAT", part))?;
    chunk(out, b"IEND", &[])
}

fn chunk(out: &mut dyn Write, kind: &[u8; 4], data: &[u8]) -> Result<()> {
    let mut checksum = Crc::new();
    checksum.update(kind);
    checksum.update(data);
    out.write_all([(data.len() as u32).to_be_bytes(), *kind].as_flattened())?;
    out.write_all(data)?;
    Ok(out.write_all(&checksum.sum().to_be_bytes())?)
}
