//! Flow packed into 16-bit RGB.

use super::{decode::Header, encode};
use crate::{
    Result, Size,
    buffer::Buffer,
    error::ensure,
    flow::Flow,
    format::{Admit, Writing},
    kernel::stage::Stage,
    pool,
    simd::vectorised,
    source::Blob,
    view::{Packing, STRIP, Sample, View, is_known, strips},
};
use png::ColorType;
use std::{io::Write, ops::Range};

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

pub fn read_flow(blob: Blob, head: &[u8], encoding: Encoding, predicted: bool, admit: Admit) -> Result<Flow> {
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

pub fn write_flow(out: &mut dyn Write, flow: &View, writing: Writing) -> Result<u64> {
    let size = flow.grid.size;
    let (packing, threads) =
        (writing.encoding.packing(size, false), pool::threads_for(size.pixels(), Some(writing.threads)));
    let mut rgb = Buffer::new(6 * size.pixels())?;
    let pack_band = |pixels, out: &mut _| pack(flow, &pixels, packing, out);
    let beyond: u64 = pool::by_bands(size, rgb.values_mut(), Some(threads), pack_band).iter().sum();
    let [u, v] = packing.step.map(|step| packing.zero * step);
    ensure!(
        beyond == 0 || writing.clamp,
        "{beyond} pixel(s) move further than this PNG encoding can hold (u ±{u:.0}, v ±{v:.0}); \
         write .flo, or ask for clamping with --clamp (clamp=True)"
    );
    encode::write::<6>(out, &rgb, size, threads)?;
    Ok(beyond)
}

/// Returns the number of pixels that had to be clamped.
fn pack(flow: &View, pixels: &Range<usize>, Packing { zero, step, .. }: Packing, out: &mut [[u16; 3]]) -> u64 {
    let (mut stage, mut beyond) = (Stage::<f32>::default(), 0);
    // The whole part of the offset is added last, where it cannot round a value that lies near the middle of two steps.
    let (whole, fraction, scale) = (zero.floor(), zero.fract(), step.map(|step| 1.0 / step.max(1e-20)));
    let [mut r, mut g, mut b] = [[0; STRIP]; 3];
    for (strip, out) in strips(pixels).zip(out.chunks_mut(STRIP)) {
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
    beyond
}

/// A whole number, clamped to 16 bits. Unlike a cast, this vectorises.
#[inline(always)]
fn low_bits(level: f32) -> u16 {
    (level.clamp(0.0, 65535.0) + (1 << 23) as f32).to_bits() as u16
}
