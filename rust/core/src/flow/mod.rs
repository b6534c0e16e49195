//! One frame of flow from a file: decoded in memory, or read from disk or computed band by band.

mod adjust;
pub mod fill;
mod resize;

pub use adjust::{Adjust, Step, Transform, Unpad};

use crate::{
    Result, Size,
    kernel::{
        Band, Bits, Caps, Extent, Rule,
        pairs::{copy_band, copy_frame, void_unknown},
        scored_truth,
    },
    layout::{BAND, Buffer, Grid, Sample, View},
    parallel::pool,
    source::{Blob, Slice},
};
use std::ops::Range;

pub struct Flow {
    grid: Grid,
    data: Data,
}

enum Data {
    Memory(Buffer),
    Disk(Slice),
    Computed(Box<Compute>),
}

/// Writes a range of pixels as float32 pairs.
type Compute = dyn Fn(&Range<usize>, &mut [[f32; 2]]) -> Result<()> + Send + Sync;

/// Keeps the bytes of a band while it is looked at.
pub enum BandBytes<'a> {
    Borrowed(View<'a>),
    Read(Buffer, Grid),
}

impl BandBytes<'_> {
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

    /// Flow whose values stand in `blob` as `grid` describes them. A plain file is left on disk if it goes row by row.
    pub fn stored(blob: Blob, grid: Grid) -> Result<Self> {
        match blob {
            Blob::Plain(slice) if grid.row.abs() == grid.column * grid.size.width as isize => {
                Ok(Self { grid, data: Data::Disk(slice) })
            }
            blob => Ok(Self::in_memory(blob.load()?, grid)),
        }
    }

    /// Flow of which `compute` writes any range of pixels as float32 pairs.
    pub fn computed(
        size: Size,
        compute: impl Fn(&Range<usize>, &mut [[f32; 2]]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { grid: Grid::interleaved(Sample::F32, size, 2), data: Data::Computed(Box::new(compute)) }
    }

    /// Float32 pairs, row by row.
    pub fn of_pairs(buffer: Buffer, size: Size) -> Self {
        Self::in_memory(buffer, Grid::interleaved(Sample::F32, size, 2))
    }

    /// A copy of any view, which is unknown where `valid` is zero.
    pub fn copy_of(view: &View, valid: Option<&View>) -> Result<Self> {
        let size = view.grid.size;
        let mut buffer = Buffer::new(8 * size.pixels())?;
        copy_frame(view, valid, buffer.values_mut(), Some(1))?;
        Ok(Self::of_pairs(buffer, size))
    }

    pub fn size(&self) -> Size {
        self.grid.size
    }

    /// Whether the flow came from a PNG, which flags the pixels that it has no value for.
    pub fn is_packed(&self) -> bool {
        matches!(self.grid.sample, Sample::Packed(_))
    }

    pub fn is_read_by_bands(&self) -> bool {
        matches!(self.data, Data::Disk(_)) && self.grid.row > 0
    }

    /// The same values in another order, or some of them. Not for computed flow.
    pub fn rearranged(self, change: impl FnOnce(Grid) -> Grid) -> Self {
        assert!(!matches!(self.data, Data::Computed(_)));
        Self { grid: change(self.grid), ..self }
    }

    /// Reads what is still on disk and computes the rest, for flow that will be gone through more than once.
    pub fn loaded(self) -> Result<Self> {
        match self.data {
            Data::Disk(slice) => Ok(Self::in_memory(slice.load()?, self.grid)),
            Data::Computed(_) => Ok(Self::of_pairs(self.to_pairs()?, self.size())),
            Data::Memory(_) => Ok(self),
        }
    }

    /// For flow that will be gone through once, from the top. A file that starts at the bottom is read now: the system
    /// reads ahead only forwards.
    pub fn for_one_pass(self) -> Result<Self> {
        if self.grid.row < 0 { self.loaded() } else { Ok(self) }
    }

    /// A view in which `pixels` can be read.
    pub fn band(&self, pixels: &Range<usize>) -> Result<BandBytes<'_>> {
        match &self.data {
            Data::Memory(buffer) => Ok(BandBytes::Borrowed(View::new(buffer, self.grid))),
            Data::Disk(slice) => read_band(slice, self.grid, pixels),
            Data::Computed(compute) => {
                let mut buffer = Buffer::new(8 * pixels.len())?;
                compute(pixels, buffer.values_mut())?;
                Ok(BandBytes::Read(buffer, self.grid.moved(-8 * pixels.start as isize)))
            }
        }
    }

    /// Writes `pixels` to `out` as float32 pairs, with NaN in both where the flow is unknown.
    pub fn copy_pixels(&self, pixels: &Range<usize>, out: &mut [[f32; 2]]) -> Result<()> {
        match &self.data {
            Data::Disk(slice) if self.grid.is_pairs() => {
                slice.fill(self.grid.origin as u64 + 8 * pixels.start as u64, bytemuck::cast_slice_mut(out))?;
                void_unknown(out);
            }
            _ => copy_band(&self.band(pixels)?.view(), pixels, out),
        }
        Ok(())
    }

    /// The same for the whole frame.
    pub fn copy_to(&self, out: &mut [[f32; 2]], threads: Option<usize>) -> Result<()> {
        const AT_ONCE: usize = 2 * BAND;
        let numbered = out.chunks_mut(AT_ONCE).enumerate();
        let mut bands: Vec<_> =
            numbered.map(|(index, out)| (index * AT_ONCE..index * AT_ONCE + out.len(), out)).collect();
        if self.grid.row < 0 {
            bands.reverse();
        }
        let threads = pool::threads_for(self.size().pixels(), threads);
        pool::map(threads, bands.into_iter(), |(pixels, out)| self.copy_pixels(&pixels, out)).into_iter().collect()
    }

    pub fn extent(&self, threads: Option<usize>) -> Result<Extent> {
        let threads = pool::threads_for(self.size().pixels(), threads);
        let of_band = |pixels| self.band(&pixels).map(|band| Extent::of_band(&band.view(), &pixels));
        let bands = pool::map(threads, self.size().bands(), of_band);
        bands.into_iter().try_fold(Extent::NONE, |whole, band| Ok(whole.joined(band?)))
    }

    /// For each pixel of this prediction, the vector of `gt` that it is scored against, or NaN. If `gt` has twice the
    /// size, that is the nearest of four.
    pub fn scored_truth(&self, gt: &Flow, valid: Option<&[Bits]>, caps: Option<Caps>) -> Result<Self> {
        let mut pairs = Buffer::new(8 * self.size().pixels())?;
        let (pred, gt) = (self.band(&(0..self.size().pixels()))?, gt.band(&(0..gt.size().pixels()))?);
        let (pred, gt, rule) = (pred.view(), gt.view(), Rule::Paper);
        for (pixels, out) in self.size().bands().zip(pairs.values_mut().chunks_mut(BAND)) {
            let valid = valid.map(|bands| &bands[pixels.start / BAND]);
            if gt.grid.size == self.size() {
                scored_truth(&Band { pred, gt: [gt], pixels, valid, rule, caps }, out);
            } else {
                scored_truth(&Band { pred, gt: gt.corners(), pixels, valid, rule, caps }, out);
            }
        }
        Ok(Self::of_pairs(pairs, self.size()))
    }

    /// What [`Self::copy_to`] writes, in a new buffer.
    pub fn to_pairs(&self) -> Result<Buffer> {
        let mut buffer = Buffer::new(8 * self.size().pixels())?;
        self.copy_to(buffer.values_mut(), Some(1))?;
        Ok(buffer)
    }
}

/// Reads the stretch of a file that holds `pixels`, or the two stretches if u and v lie in planes.
fn read_band<'a>(slice: &Slice, grid: Grid, pixels: &Range<usize>) -> Result<BandBytes<'a>> {
    let (mut start, mut end) = (isize::MAX, 0);
    for (offset, place) in View::new(&[], grid).pieces(pixels) {
        (start, end) = (start.min(offset), end.max(offset + place.len() as isize * grid.column));
    }
    let (len, planar) = (end - start, grid.channel >= grid.column);
    let mut buffer = Buffer::new(len as usize * if planar { 2 } else { 1 })?;
    for (stretch, offset) in buffer.chunks_mut(len as usize).zip([start, start + grid.channel]) {
        slice.fill(offset as u64, stretch)?;
    }
    Ok(BandBytes::Read(buffer, Grid { channel: if planar { len } else { grid.channel }, ..grid.moved(-start) }))
}
