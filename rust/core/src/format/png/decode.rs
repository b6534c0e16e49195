//! From the bytes of a PNG to its rows.
//!
//! The two kinds that datasets use in bulk, 16-bit RGB and 8-bit grey without interlacing, are inflated in one call,
//! which is faster than inflating by rows. Every other kind goes through the `png` crate.

use super::unfilter::unfilter;
use crate::{
    Error, Result, Size,
    error::ensure,
    layout::{Buffer, Grid, Sample},
    source::{Blob, deflate::inflate},
};
use libdeflater::crc32;
use png::{ColorType, Transformations};

pub const SIGNATURE: &[u8; 8] = b"\x89PNG\r\n\x1a\n";
/// Deflate cannot shrink data by more than this.
const MAX_RATIO: u64 = 1032;

#[derive(Clone, Copy)]
pub struct Header {
    pub size: Size,
    pub depth: u8,
    pub colour: ColorType,
    interlaced: bool,
}

/// Decoded rows.
pub struct Raster {
    pub bytes: Buffer,
    pub size: Size,
    /// Bytes before each row.
    lead: usize,
    /// Bytes in a pixel.
    pub pixel: usize,
    /// Bytes in a sample.
    pub sample: usize,
    /// Samples in a pixel, without alpha.
    pub colours: usize,
}

impl Raster {
    pub fn grey(size: Size) -> Result<Self> {
        Ok(Self { bytes: Buffer::new(size.pixels())?, size, lead: 0, pixel: 1, sample: 1, colours: 1 })
    }

    fn stride(&self) -> usize {
        self.lead + self.pixel * self.size.width
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.bytes.chunks_exact(self.stride()).map(|row| &row[self.lead..])
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        let (stride, lead) = (self.stride(), self.lead);
        self.bytes.chunks_exact_mut(stride).map(move |row| &mut row[lead..])
    }

    pub fn grid(&self, sample: Sample) -> Grid {
        let [origin, row, column, channel] =
            [self.lead, self.stride(), self.pixel, self.sample].map(|bytes| bytes as isize);
        Grid { sample, size: self.size, origin, row, column, channel }
    }
}

impl Header {
    pub fn parse(head: &[u8]) -> Result<Self> {
        ensure!(head.starts_with(SIGNATURE), "not a PNG file: its signature is wrong");
        let info = png::Decoder::new(std::io::Cursor::new(head)).read_header_info().map_err(damaged)?.clone();
        let size = Size::claimed(info.width, info.height)?;
        Ok(Self { size, depth: info.bit_depth as u8, colour: info.color_type, interlaced: info.interlaced })
    }

    /// With `expand`, palettes become colours and small samples become bytes.
    pub fn decode(self, blob: Blob, expand: bool) -> Result<Raster> {
        let Self { size, depth, colour, interlaced } = self;
        let (len, raw) = (blob.size(), (size.pixels() * colour.samples()) as u64 * u64::from(depth) / 8);
        ensure!(len * MAX_RATIO >= raw, "the PNG is cut short: {len} bytes cannot hold {size} pixels");
        ensure!(
            len <= 2 * (raw + size.height as u64) + (16 << 20),
            "the PNG has {len} bytes, far more than {size} pixels need"
        );
        let file = blob.load()?;
        match (colour, depth, interlaced) {
            (ColorType::Rgb, 16, false) => inflate_whole::<6>(file, size, 2),
            (ColorType::Grayscale, 8, false) => inflate_whole::<1>(file, size, 1),
            _ => decode_any(&file, size, expand),
        }
    }
}

fn damaged(error: png::DecodingError) -> Error {
    match error {
        png::DecodingError::IoError(_) => Error::format("the PNG is cut short"),
        error => Error::format(format!("the PNG is damaged: {error}")),
    }
}

fn decode_any(file: &[u8], size: Size, expand: bool) -> Result<Raster> {
    let limits = png::Limits { bytes: (64 << 20) + 16 * size.width };
    let mut decoder = png::Decoder::new_with_limits(std::io::Cursor::new(file), limits);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder.set_transformations(if expand { Transformations::EXPAND } else { Transformations::IDENTITY });
    let mut reader = decoder.read_info().map_err(damaged)?;
    let mut bytes = Buffer::new(reader.output_buffer_size().unwrap_or(usize::MAX))?;
    let frame = reader.next_frame(&mut bytes).map_err(damaged)?;
    ensure!((frame.width as usize, frame.height as usize) == (size.width, size.height), "the PNG is an animation");
    reader.finish().map_err(damaged)?;
    let (samples, sample) = (frame.color_type.samples(), frame.bit_depth as usize / 8);
    Ok(Raster { bytes, size, lead: 0, pixel: samples * sample, sample, colours: if samples < 3 { 1 } else { 3 } })
}

/// The two kinds that datasets hold. With the `png` crate instead, a KITTI run takes 1.5 times as long.
fn inflate_whole<const PIXEL: usize>(mut file: Buffer, size: Size, sample: usize) -> Result<Raster> {
    let packed = join_image_data(&mut file)?;
    let stride = 1 + PIXEL * size.width;
    let mut bytes = Buffer::new(stride * size.height)?;
    ensure!(inflate(packed, &mut bytes), "the PNG is damaged: its image data does not inflate to {size} pixels");
    unfilter::<PIXEL>(&mut bytes, stride)?;
    Ok(Raster { bytes, size, lead: 1, pixel: PIXEL, sample, colours: PIXEL / sample })
}

/// Checks the IDAT chunks and moves their contents together, to the front of `file`.
fn join_image_data(file: &mut [u8]) -> Result<&[u8]> {
    let (mut at, mut joined) = (SIGNATURE.len(), 0);
    loop {
        let word = |at: usize| {
            file.get(at..at + 4).map(bytemuck::pod_read_unaligned).ok_or_else(|| Error::format("the PNG is cut short"))
        };
        let (data, kind): (_, [u8; 4]) = (at + 8..at + 8 + u32::from_be_bytes(word(at)?) as usize, word(at + 4)?);
        let checksum = u32::from_be_bytes(word(data.end)?);
        match &kind {
            b"IEND" => return Ok(&file[..joined]),
            b"IDAT" => {
                ensure!(crc32(&file[at + 4..data.end]) == checksum, "the PNG is damaged: a checksum does not match");
                file.copy_within(data.clone(), joined);
                joined += data.len();
            }
            _ => {}
        }
        at = data.end + 4;
    }
}
