//! Flow packed into 16-bit RGB.

use super::{
    decode::{Header, Raster},
    encode,
};
use crate::{
    Error, Result, Size,
    error::ensure,
    flow::Flow,
    format::{Admit, Decoding, ReadOptions, Role, WriteOptions},
    kernel::{stage::Stage, vectorised},
    layout::{Buffer, Packing, STRIP, Sample, View, is_known, strips},
    parallel::pool,
    source::Blob,
};
use png::ColorType;
use std::{io::Write, ops::Range};

/// How a dataset packs flow into 16 bits. The file does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Kitti,
    Dsec,
    VirtualKitti,
    /// KITTI's scale, with u in B. R holds a code for occlusions, which is not applied.
    TartanAir,
}

const DSEC: Size = Size { width: 640, height: 480 };

impl Encoding {
    fn packing(self, size: Size) -> Packing {
        match self {
            Self::Kitti | Self::TartanAir => Packing { zero: 32768.0, step: [1.0 / 64.0; 2], flagged: true },
            Self::Dsec => Packing { zero: 32768.0, step: [1.0 / 128.0; 2], flagged: true },
            Self::VirtualKitti => {
                let step = [size.width, size.height].map(|len| (2.0 * (len - 1) as f64 / 65535.0) as f32);
                Packing { zero: 32767.5, step, flagged: true }
            }
        }
    }
}

impl Decoding {
    fn naming(&self, encoding: &str) -> String {
        format!("`{}='{encoding}'`", self.option)
    }

    /// The encoding that was named. Otherwise KITTI's, unless the file's size or folder is that of another dataset.
    fn png_encoding(&self, size: Size, place: &str) -> Result<Encoding> {
        let is_virtual_kitti = |folder: &str| {
            matches!(folder, "forwardFlow" | "backwardFlow")
                || (folder.starts_with("vkitti") && folder.ends_with("flowgt"))
        };
        let (doubt, other) = match self.encoding {
            Some(encoding) => return Ok(encoding),
            None if place.split(['/', '\\']).any(is_virtual_kitti) => {
                ("its folder is named as in Virtual KITTI, whose scale depends on the frame's size", "vkitti2")
            }
            None if size == DSEC => ("a 640x480 PNG may be DSEC's, whose scale is 128 where KITTI's is 64", "dsec"),
            None => return Ok(Encoding::Kitti),
        };
        Err(Error::format(format!("{doubt}; pass {} or {}", self.naming(other), self.naming("kitti"))))
    }
}

/// R, G and B of each pixel. From the last row up, since sparse ground truth starts with empty sky.
fn levels(raster: &Raster) -> impl Iterator<Item = [u16; 3]> {
    let pixels = raster.rows().rev().flat_map(|row| row.as_chunks::<6>().0);
    pixels.map(|pixel| bytemuck::cast::<_, [u16; 3]>(*pixel).map(u16::from_be))
}

/// Puts u into R, or fails if it is not where the encoding has it.
fn order_channels(raster: &mut Raster, encoding: Encoding, decoding: &Decoding) -> Result<()> {
    let holds_flags = |channel: usize| levels(raster).all(|pixel| pixel[channel] < 256 || pixel[channel] == u16::MAX);
    if encoding != Encoding::TartanAir {
        ensure!(
            !holds_flags(0) || holds_flags(2),
            "the channel order is reversed: R holds only flags, and B holds flow; for TartanAir V2 pass {}, and \
             otherwise save RGB as u, v, valid (OpenCV takes BGR)",
            decoding.naming("tartanair")
        );
        return Ok(());
    }
    ensure!(holds_flags(0), "R holds flow, so this is not TartanAir's channel order; try {}", decoding.naming("kitti"));
    for pixel in raster.rows_mut().flat_map(|row| row.as_chunks_mut::<6>().0) {
        pixel.copy_within(4.., 0);
    }
    Ok(())
}

/// Whether B marks the unknown pixels. Ground truth may have none that is known; flow under a B of 0 is not dropped.
fn is_flagged(raster: &Raster, encoding: Encoding, decoding: &Decoding) -> Result<bool> {
    let none_flagged = || levels(raster).all(|[_, _, valid]| valid == 0);
    let is_blank = |level: u16| matches!(level, 0 | 32767 | 32768);
    Ok(match (encoding, decoding.role) {
        // DSEC's server ignores B in a submission, and many tools leave it 0.
        (Encoding::TartanAir, _) | (Encoding::Dsec, Role::Prediction) => false,
        (Encoding::Dsec, Role::Upload) => {
            ensure!(levels(raster).all(|[_, _, blue]| blue <= 1), "B is above 1, which DSEC's server refuses");
            false
        }
        (Encoding::Dsec, Role::Unknown) => !none_flagged() || levels(raster).all(|pixel| pixel == [0; 3]),
        (_, Role::Truth | Role::Upload) => true,
        (_, Role::Unknown) if decoding.encoding.is_some() => true,
        _ => {
            ensure!(
                !none_flagged() || levels(raster).all(|[u, v, _]| is_blank(u) && is_blank(v)),
                "B is 0 everywhere, so no pixel is valid, although R and G hold values; set B to 1 where the flow is \
                 known, or pass {} for a DSEC upload (Kubric's PNGs cannot be read)",
                decoding.naming("dsec")
            );
            true
        }
    })
}

pub fn read(blob: Blob, head: &[u8], options: &ReadOptions, admit: Admit) -> Result<Flow> {
    let ReadOptions { decoding, place, .. } = *options;
    let header = Header::parse(head)?;
    let Header { size, depth, colour, .. } = header;
    ensure!(
        depth == 16,
        "this PNG has {depth}-bit samples: it is a picture, or flow saved in 8 bits, and flow needs 16-bit RGB"
    );
    ensure!(colour.samples() >= 3, "this PNG is grey: it may hold disparity or depth, and flow needs 16-bit RGB");
    ensure!(colour == ColorType::Rgb, "this PNG has an alpha channel (RGBA), and flow needs 16-bit RGB");
    admit(size)?;
    let (encoding, mut raster) = (decoding.png_encoding(size, place)?, header.decode(blob, false)?);
    order_channels(&mut raster, encoding, decoding)?;
    let packing = Packing { flagged: is_flagged(&raster, encoding, decoding)?, ..encoding.packing(size) };
    let grid = raster.grid(Sample::Packed(packing));
    Ok(Flow::in_memory(raster.bytes, grid))
}

pub fn write(out: &mut dyn Write, flow: &View, options: WriteOptions) -> Result<u64> {
    ensure!(
        options.encoding != Encoding::TartanAir,
        "the encoding tartanair is only read: it cannot mark unknown flow"
    );
    let size = flow.grid.size;
    let (packing, threads) = (options.encoding.packing(size), pool::threads_for(size.pixels(), Some(options.threads)));
    let mut rgb = Buffer::new(6 * size.pixels())?;
    let pack_band = |pixels, out: &mut _| pack(flow, &pixels, packing, out);
    let beyond: u64 = pool::by_bands(size, rgb.values_mut(), Some(threads), pack_band).iter().sum();
    let [u, v] = packing.step.map(|step| packing.zero * step);
    ensure!(
        beyond == 0 || options.clamp,
        "{beyond} pixel(s) move further than this PNG encoding can hold (u ±{u:.0}, v ±{v:.0}); \
         write .flo, or ask for clamping with `clamp=True`"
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
