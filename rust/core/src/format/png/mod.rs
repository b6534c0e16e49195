//! PNG: flow packed into 16-bit RGB, masks, and pictures.

mod decode;
mod encode;
mod unfilter;

pub use encode::write_rgb8;

use super::{Admit, Writing};
use crate::{
    Result, Size,
    buffer::Buffer,
    error::ensure,
    flow::Flow,
    kernel::stage::Stage,
    simd::vectorised,
    source::Blob,
    view::{Grid, Packing, STRIP, Sample, View, is_known, strips},
};
use decode::{Header, Raster};
use png::ColorType;
use std::io::Write;

/// How a dataset packs flow into 16 bits. The file does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Kitti,
    Dsec,
    VirtualKitti,
}

impl Encoding {
    fn packing(self, size: Size, predicted: bool) -> Packing {
        match self {
            Self::Kitti => Packing { zero: 32768.0, step: [1.0 / 64.0; 2], flagged: true },
            // DSEC's server ignores B in a submission, and many tools leave it 0.
            Self::Dsec => Packing { zero: 32768.0, step: [1.0 / 128.0; 2], flagged: !predicted },
            Self::VirtualKitti => {
                let step = [size.width, size.height].map(|len| (2.0 * (len - 1) as f64 / 65535.0) as f32);
                Packing { zero: 32767.5, step, flagged: true }
            }
        }
    }
}

pub(super) fn is_picture(head: &[u8]) -> bool {
    Header::parse(head).is_ok_and(|header| header.depth < 16 || header.colour.samples() < 3)
}

pub(super) fn read_flow(blob: Blob, head: &[u8], encoding: Encoding, predicted: bool, admit: Admit) -> Result<Flow> {
    let header = Header::parse(head)?;
    let Header { size, depth, colour, .. } = header;
    ensure!(
        depth == 16,
        "this PNG has {depth}-bit samples: it is a picture, or flow saved in 8 bits, and flow needs 16-bit RGB"
    );
    ensure!(colour.samples() >= 3, "this PNG is grey: it may hold disparity or depth, and flow needs 16-bit RGB");
    ensure!(colour == ColorType::Rgb, "this PNG has an alpha channel (RGBA), and flow needs 16-bit RGB");
    admit(size)?;
    let raster = header.decode(blob, false)?;
    let pixels = || raster.rows().flat_map(|row| row.as_chunks::<6>().0);
    let is_flag = |high: u8, low: u8| high == 0 && low <= 1;
    ensure!(
        !pixels().all(|pixel| is_flag(pixel[0], pixel[1])) || pixels().all(|pixel| is_flag(pixel[4], pixel[5])),
        "the channel order is reversed: R holds only 0 and 1, and B holds flow; RGB must be u, v, valid (OpenCV takes BGR)"
    );
    let grid = raster.grid(Sample::Packed(encoding.packing(size, predicted)));
    Ok(Flow::in_memory(raster.bytes, grid))
}

/// A mask with one byte for each pixel.
pub struct Mask {
    bytes: Buffer,
    grid: Grid,
}

impl Mask {
    /// Reads a PNG of any kind as a mask of `size`. A pixel is set if any of its first `channels` colours is not zero.
    /// With `may_halve` the PNG may have twice the size; two set pixels of four then set one.
    pub fn read(mut blob: Blob, size: Size, channels: usize, may_halve: bool) -> Result<Self> {
        let header = Header::parse(&blob.head()?)?;
        let halve = may_halve && header.size == size.doubled();
        if header.size != size && !halve {
            return Err(crate::Fault::Shape(format!("the mask is {}, but its flow is {size}", header.size)).into());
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

pub(super) fn write_flow(out: &mut dyn Write, flow: &View, writing: Writing) -> Result<u64> {
    let size = flow.grid.size;
    let Packing { zero, step, .. } = writing.encoding.packing(size, false);
    let (mut pixels, mut stage, mut beyond) = (Buffer::new(6 * size.pixels())?, Stage::<f32>::default(), 0);
    // The whole part of the offset is added last, where it cannot round a value that lies near the middle of two steps.
    let (whole, fraction, scale) = (zero.floor(), zero.fract(), step.map(|step| 1.0 / step.max(1e-20)));
    let [mut r, mut g, mut b] = [[0; STRIP]; 3];
    for (strip, out) in strips(&(0..size.pixels())).zip(pixels.values_mut::<[u16; 3]>().chunks_mut(STRIP)) {
        let [u, v] = stage.planes(flow, &strip);
        beyond += u64::from(vectorised!({
            let mut count = 0;
            for index in 0..STRIP {
                let known = is_known(u[index], v[index]);
                let level = |value: f32, scale: f32| {
                    ((if known { value } else { 0.0 }) * scale + fraction).round_ties_even() + whole
                };
                let (red, green) = (level(u[index], scale[0]), level(v[index], scale[1]));
                count += u32::from((red < 0.0) | (green < 0.0) | (red > 65535.0) | (green > 65535.0));
                (r[index], g[index], b[index]) =
                    (low_bits(red).to_be(), low_bits(green).to_be(), u16::from(known).to_be());
            }
            for (((out, r), g), b) in out.iter_mut().zip(&r).zip(&g).zip(&b) {
                *out = [*r, *g, *b];
            }
            count
        }));
    }
    let [u, v] = step.map(|step| zero * step);
    ensure!(
        beyond == 0 || writing.clamp,
        "{beyond} pixel(s) move further than this PNG encoding can hold (u ±{u:.0}, v ±{v:.0}); \
         write .flo, or ask for clamping with --clamp (clamp=True)"
    );
    encode::write::<6>(out, &pixels, size)?;
    Ok(beyond)
}

/// A whole number, clamped to 16 bits. Unlike a cast, this vectorises.
#[inline(always)]
fn low_bits(level: f32) -> u16 {
    (level.clamp(0.0, 65535.0) + (1 << 23) as f32).to_bits() as u16
}
