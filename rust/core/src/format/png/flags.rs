//! A PNG of any kind, as a flag for each pixel.

use super::decode::{Header, Raster};
use crate::{
    Result, Size,
    format::Admit,
    kernel::vectorised,
    layout::{Buffer, Grid, Sample},
    source::Blob,
};

/// A pixel is set if any of its first `channels` colours is not zero. If the PNG has twice the `size`, two set pixels
/// of four set one.
pub fn read_flags(mut blob: Blob, size: Size, channels: usize, admit: Admit) -> Result<(Buffer, Grid)> {
    let header = Header::parse(&blob.head()?)?;
    admit(header.size)?;
    let raster = header.decode(blob, true)?;
    let raster = if raster.pixel == 1 { raster } else { any_colour(&raster, channels)? };
    let raster = if raster.size == size { raster } else { halved(&raster)? };
    let grid = raster.grid(Sample::Whole(1));
    Ok((raster.bytes, grid))
}

fn any_colour(raster: &Raster, channels: usize) -> Result<Raster> {
    let mut flags = Raster::grey(raster.size)?;
    let used = raster.colours.min(channels) * raster.sample;
    for (flags, row) in flags.bytes.chunks_mut(raster.size.width).zip(raster.rows()) {
        macro_rules! reduce {
            ($pixel:expr) => {
                vectorised!(for (flag, pixel) in flags.iter_mut().zip(row.chunks_exact($pixel)) {
                    *flag = (0..$pixel).fold(0, |any, byte| any | if byte < used { pixel[byte] } else { 0 });
                })
            };
        }
        match raster.pixel {
            3 => reduce!(3),
            4 => reduce!(4),
            _ => reduce!(raster.pixel),
        }
    }
    Ok(flags)
}

fn halved(raster: &Raster) -> Result<Raster> {
    let (mut flags, mut rows) = (Raster::grey(raster.size.halved())?, raster.rows());
    for flags in flags.bytes.chunks_mut(raster.size.width / 2) {
        let [upper, lower] = [(); 2].map(|()| rows.next().expect("there are twice as many rows").as_chunks::<2>().0);
        vectorised!(for ((flag, [a, b]), [c, d]) in flags.iter_mut().zip(upper).zip(lower) {
            *flag = u8::from(a.min(&1) + b.min(&1) + c.min(&1) + d.min(&1) >= 2);
        });
    }
    Ok(flags)
}
