//! A borrowed, strided view of one frame.
//!
//! Pixels are numbered row by row, and everything works on ranges of those numbers: a *band* is the unit of parallel
//! work and of reading from disk, a *strip* the unit of the vector code. Neither depends on the width or the memory
//! layout, which is why results do not.

use crate::{Result, error::ensure};
use std::{fmt, marker::PhantomData, ops::Range};

/// Pixels in a strip. Each of 16 lanes then adds 16 values in float32, which keeps sums within a relative 1e-6.
pub const STRIP: usize = 256;
/// Pixels in a band: 128 KiB of a `.flo` file, which stays in the second-level cache.
pub const BAND: usize = 16384;
/// The most pixels that a file may hold: four 8K frames.
pub const MAX_PIXELS: u64 = 1 << 27;
/// Flow with a component beyond this is unknown.
pub const UNKNOWN_BEYOND: f32 = 1e9;

#[inline(always)]
pub fn is_known(u: f32, v: f32) -> bool {
    (u.abs() <= UNKNOWN_BEYOND) & (v.abs() <= UNKNOWN_BEYOND)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    /// The size that a file's header claims, if a file may have it.
    pub fn claimed(width: impl Into<i128>, height: impl Into<i128>) -> Result<Self> {
        let (width, height) = (width.into(), height.into());
        ensure!(width > 0 && height > 0, "the header gives an impossible size, {width}x{height}");
        ensure!(
            width.saturating_mul(height) <= MAX_PIXELS.into(),
            "the header claims {width}x{height} pixels, over the limit of {MAX_PIXELS} (2^27)"
        );
        Ok(Self { width: width as usize, height: height as usize })
    }

    pub fn pixels(self) -> usize {
        self.width * self.height
    }

    pub fn halved(self) -> Self {
        Self { width: self.width / 2, height: self.height / 2 }
    }

    pub fn doubled(self) -> Self {
        Self { width: 2 * self.width, height: 2 * self.height }
    }

    pub fn band(self, index: usize) -> Range<usize> {
        index * BAND..self.pixels().min((index + 1) * BAND)
    }

    pub fn bands(self) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
        (0..self.pixels().div_ceil(BAND)).map(move |index| self.band(index))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}x{}", self.width, self.height)
    }
}

/// Cuts a range of pixels into strips.
#[inline(always)]
pub fn strips(pixels: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
    let end = pixels.end;
    pixels.clone().step_by(STRIP).map(move |start| start..end.min(start + STRIP))
}

/// How flow is packed into the big-endian 16-bit R, G and B of a PNG pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packing {
    /// The stored value that stands for no motion.
    pub zero: f32,
    /// Pixels of u and of v for each stored unit.
    pub step: [f32; 2],
    /// Whether B = 0 marks the pixel as unknown.
    pub flagged: bool,
}

/// How one value is stored, in the machine's byte order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample {
    F16,
    Bf16,
    F32,
    F64,
    Packed(Packing),
    /// A boolean or an integer of this many bytes. Only masks hold these.
    Whole(usize),
}

impl Sample {
    pub fn bytes(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 | Self::Packed(_) => 2,
            Self::F32 => 4,
            Self::F64 => 8,
            Self::Whole(bytes) => bytes,
        }
    }
}

/// Where the values of a frame lie: u of pixel (x, y) is at byte `origin + y * row + x * column`, and v is `channel`
/// bytes further on.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub sample: Sample,
    pub size: Size,
    pub origin: isize,
    pub row: isize,
    pub column: isize,
    pub channel: isize,
}

impl Grid {
    /// Rows from the top, with the `channels` values of each pixel side by side.
    pub fn interleaved(sample: Sample, size: Size, channels: usize) -> Self {
        let (channel, column) = (sample.bytes() as isize, (sample.bytes() * channels) as isize);
        Self { sample, size, origin: 0, row: column * size.width as isize, column, channel }
    }

    /// All of u, then all of v.
    pub fn planar(sample: Sample, size: Size) -> Self {
        Self { channel: (sample.bytes() * size.pixels()) as isize, ..Self::interleaved(sample, size, 1) }
    }

    /// Whether the values are float32 pairs, row by row from the top and without gaps.
    pub fn is_pairs(&self) -> bool {
        (self.sample, self.channel, self.column, self.row) == (Sample::F32, 4, 8, 8 * self.size.width as isize)
    }

    /// Every second row and column.
    pub fn top_left(self) -> Self {
        Self { size: self.size.halved(), row: 2 * self.row, column: 2 * self.column, ..self }
    }

    pub fn upside_down(self) -> Self {
        Self { row: -self.row, ..self.moved(self.row * (self.size.height as isize - 1)) }
    }

    /// The same grid, `bytes` further on.
    pub fn moved(self, bytes: isize) -> Self {
        Self { origin: self.origin + bytes, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub bytes: &'a [u8],
    pub grid: Grid,
    /// Whether one stride leads through all pixels, across the ends of rows.
    seamless: bool,
}

impl<'a> View<'a> {
    pub fn new(bytes: &'a [u8], grid: Grid) -> Self {
        let seamless = grid.size.height == 1 || grid.row == grid.column * grid.size.width as isize;
        Self { bytes, grid, seamless }
    }

    /// The pixels at each corner of every 2×2 block, as four frames of half the size.
    pub fn corners(&self) -> [Self; 4] {
        let Grid { row, column, .. } = self.grid;
        [0, column, row, row + column].map(|corner| Self::new(self.bytes, self.grid.top_left().moved(corner)))
    }

    /// The byte offset of a pixel, and how many pixels from there on lie one column stride apart.
    #[inline(always)]
    pub fn locate(&self, pixel: usize) -> (isize, usize) {
        let Grid { origin, row, column, size, .. } = self.grid;
        if self.seamless {
            return (origin + pixel as isize * column, usize::MAX);
        }
        let (y, x) = (pixel / size.width, pixel % size.width);
        (origin + y as isize * row + x as isize * column, size.width - x)
    }

    /// Cuts `pixels` at the ends of rows: the byte offset of each piece, and its place counted from `pixels.start`.
    #[inline(always)]
    pub fn pieces(&self, pixels: &Range<usize>) -> impl Iterator<Item = (isize, Range<usize>)> {
        let mut done = 0;
        std::iter::from_fn(move || {
            let left = pixels.len().checked_sub(done).filter(|left| *left > 0)?;
            let (offset, run) = self.locate(pixels.start + done);
            let place = done..done + run.min(left);
            done = place.end;
            Some((offset, place))
        })
    }
}

/// Values of any alignment that lie a fixed number of bytes apart. Bounds are checked once, so loops over it vectorise.
#[derive(Clone, Copy)]
pub struct Strided<'a, T> {
    first: *const u8,
    step: isize,
    len: usize,
    borrowed: PhantomData<&'a [T]>,
}

impl<'a, T: bytemuck::Pod> Strided<'a, T> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], offset: isize, step: isize, len: usize) -> Self {
        let last = offset as i128 + step as i128 * len.saturating_sub(1) as i128;
        let inside = 0..=bytes.len() as i128 - size_of::<T>() as i128;
        assert!(inside.contains(&(offset as i128)) && inside.contains(&last), "a view reaches outside its bytes");
        Self { first: bytes.as_ptr().wrapping_offset(offset), step, len, borrowed: PhantomData }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> T {
        assert!(index < self.len);
        // SAFETY: `new` checked that the first and the last value lie inside the borrowed bytes, so those between do.
        // Every bit pattern is a valid `Pod` value, and the read needs no alignment.
        unsafe { self.first.offset(index as isize * self.step).cast::<T>().read_unaligned() }
    }
}
