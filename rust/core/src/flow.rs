//! One frame of flow from a file: decoded in memory, or still on disk and read band by band.

use crate::{
    Result, Size,
    buffer::Buffer,
    kernel::stage::{Stage, Strip},
    pool,
    simd::vectorised,
    source::{Blob, Slice},
    view::{BAND, Grid, STRIP, Sample, Strided, UNKNOWN_BEYOND, View, is_known, strips},
};
use std::ops::Range;

pub struct Flow {
    grid: Grid,
    data: Data,
}

enum Data {
    Memory(Buffer),
    Disk(Slice),
}

/// Keeps the bytes of a band while it is looked at.
pub enum Held<'a> {
    Borrowed(View<'a>),
    Read(Buffer, Grid),
}

impl Held<'_> {
    pub fn view(&self) -> View<'_> {
        match self {
            Self::Borrowed(view) => *view,
            Self::Read(buffer, grid) => View::new(buffer, *grid),
        }
    }
}

impl Flow {
    pub fn in_memory(buffer: Buffer, grid: Grid) -> Self {
        Self { grid, data: Data::Memory(buffer) }
    }

    /// Flow whose values stand in `blob` as `grid` describes them. A plain file is left on disk if each band is one
    /// stretch of it.
    pub fn stored(blob: Blob, grid: Grid) -> Result<Self> {
        let by_rows =
            grid.channel == grid.sample.bytes() as isize && grid.row.abs() == grid.column * grid.size.width as isize;
        match blob {
            Blob::Plain(slice) if by_rows => Ok(Self { grid, data: Data::Disk(slice) }),
            blob => Ok(Self::in_memory(blob.load()?, grid)),
        }
    }

    /// Float32 pairs, row by row.
    pub fn of_pairs(buffer: Buffer, size: Size) -> Self {
        Self::in_memory(buffer, Grid::interleaved(Sample::F32, size, 2))
    }

    /// A copy of any view.
    pub fn copy_of(view: &View) -> Result<Self> {
        let size = view.grid.size;
        let mut buffer = Buffer::new(8 * size.pixels())?;
        copy_band(view, &(0..size.pixels()), buffer.values_mut());
        Ok(Self::of_pairs(buffer, size))
    }

    pub fn size(&self) -> Size {
        self.grid.size
    }

    /// Whether the flow came from a PNG, which flags the pixels that it has no value for.
    pub fn is_packed(&self) -> bool {
        matches!(self.grid.sample, Sample::Packed(_))
    }

    /// Reads what is still on disk, for flow that will be gone through more than once.
    pub fn loaded(self) -> Result<Self> {
        match self.data {
            Data::Disk(slice) => Ok(Self::in_memory(slice.load()?, self.grid)),
            Data::Memory(_) => Ok(self),
        }
    }

    /// A view in which `pixels` can be read.
    pub fn band(&self, pixels: &Range<usize>) -> Result<Held<'_>> {
        let slice = match &self.data {
            Data::Memory(buffer) => return Ok(Held::Borrowed(View::new(buffer, self.grid))),
            Data::Disk(slice) => slice,
        };
        let Grid { origin, row, column, size, .. } = self.grid;
        let (start, end) = if row > 0 {
            (origin + pixels.start as isize * column, origin + pixels.end as isize * column)
        } else {
            let row_of = |pixel: usize| origin + (pixel / size.width) as isize * row;
            (row_of(pixels.end - 1), row_of(pixels.start) - row)
        };
        Ok(Held::Read(slice.part(start as u64..end as u64)?.load()?, self.grid.moved(-start)))
    }

    /// Writes the whole frame to `out` as float32 pairs, with NaN in both where it is unknown.
    pub fn copy_to(&self, out: &mut [[f32; 2]], threads: Option<usize>) -> Result<()> {
        let Grid { sample, size, origin, row, column, .. } = self.grid;
        let bands = size.bands().zip(out.chunks_mut(BAND));
        let outcomes = pool::map(pool::threads_for(size.pixels(), threads), bands, |(pixels, out)| {
            match &self.data {
                Data::Disk(slice) if sample == Sample::F32 && column == 8 && row > 0 => {
                    slice.fill(origin as u64 + 8 * pixels.start as u64, bytemuck::cast_slice_mut(out))?;
                    void_unknown(out);
                }
                _ => copy_band(&self.band(&pixels)?.view(), &pixels, out),
            }
            Ok(())
        });
        outcomes.into_iter().collect()
    }

    /// What [`Self::copy_to`] writes, in a new buffer.
    pub fn to_pairs(&self) -> Result<Buffer> {
        let mut buffer = Buffer::new(8 * self.size().pixels())?;
        self.copy_to(buffer.values_mut(), Some(1))?;
        Ok(buffer)
    }
}

/// Writes `pixels` of any view to `out` as float32 pairs, with NaN in both where the flow is unknown.
pub fn copy_band(view: &View, pixels: &Range<usize>, out: &mut [[f32; 2]]) {
    let Grid { sample, column, channel, .. } = view.grid;
    // PFM's triples.
    if sample == Sample::F32 && channel == 4 && column == 12 {
        for (offset, place) in view.pieces(pixels) {
            let out = &mut out[place];
            vectorised!({
                let (u, v) = (
                    Strided::new(view.bytes, offset, 12, out.len()),
                    Strided::new(view.bytes, offset + 4, 12, out.len()),
                );
                for (index, out) in out.iter_mut().enumerate() {
                    *out = [u.get(index), v.get(index)];
                }
            });
        }
        return void_unknown(out);
    }
    let mut stage = Stage::<f32>::default();
    for (strip, out) in strips(pixels).zip(out.chunks_mut(STRIP)) {
        match stage.strip(view, &strip) {
            Strip::Pairs(pairs) => out.copy_from_slice(&pairs.as_chunks().0[..strip.len()]),
            Strip::Planes(u, v) => vectorised!(for ((out, u), v) in out.iter_mut().zip(u).zip(v) {
                *out = [*u, *v];
            }),
        }
        void_unknown(out);
    }
}

fn void_unknown(pairs: &mut [[f32; 2]]) {
    // Without their signs, floats order as their bits do, with NaN on top. A maximum of integers vectorises.
    let values = pairs.as_flattened().iter();
    if vectorised!(values.fold(
        0,
        #[inline(always)]
        |top, value| top.max(value.abs().to_bits())
    )) > UNKNOWN_BEYOND.to_bits()
    {
        vectorised!(for [u, v] in pairs {
            let known = is_known(*u, *v);
            (*u, *v) = (if known { *u } else { f32::NAN }, if known { *v } else { f32::NAN });
        });
    }
}
