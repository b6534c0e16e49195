//! Masks from PNGs of any kind.

use super::decode::{Header, Raster};
use crate::{
    Fault, Result, Size,
    kernel::vectorised,
    layout::{Buffer, Grid, Sample, View},
    source::Blob,
};

/// A mask with one byte for each pixel.
pub struct MaskImage {
    bytes: Buffer,
    grid: Grid,
}

impl MaskImage {
    /// Reads a PNG of any kind as a mask of `size`. A pixel is set if any of its first `channels` colours is not zero.
    /// With `may_halve` the PNG may have twice the size; two set pixels of four then set one.
    pub fn read(mut blob: Blob, size: Size, channels: usize, may_halve: bool) -> Result<Self> {
        let header = Header::parse(&blob.head()?)?;
        let halve = may_halve && header.size == size.doubled();
        if header.size != size && !halve {
            return Err(Fault::Shape(format!("the mask is {}, but its flow is {size}", header.size)).into());
        }
        let raster = header.decode(blob, true)?;
        let raster = if raster.pixel == 1 { raster } else { any_colour(&raster, channels)? };
        let raster = if halve { halved(&raster)? } else { raster };
        Ok(Self { grid: raster.grid(Sample::Whole(1)), bytes: raster.bytes })
    }

    pub fn view(&self) -> View<'_> {
        View::new(&self.bytes, self.grid)
    }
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
