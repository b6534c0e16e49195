//! Spring's `.flo5`: HDF5 with one dataset, `flow`, of shape (H, W, 2).
//!
//! An HDF5 library says where the chunks are. They are inflated here, outside that library's lock.

use super::{Admit, ReadOptions, Role, validity};
use crate::{
    Error, Result, Size,
    error::ensure,
    flow::Flow,
    kernel::{pairs::copy_band, simd::prefetch_beyond, vectorised},
    layout::{Buffer, Grid, Sample, View, tuple},
    parallel::pool,
    source::{
        Blob, Slice,
        deflate::{deflate, deflate_or_store, inflate},
    },
};

pub const TAG: &[u8] = b"\x89HDF";

pub struct Dataset {
    pub shape: Vec<usize>,
    /// The names of what else the file holds.
    pub beside: Vec<String>,
    /// None unless the values are little-endian floats, in chunks that are filtered by gzip, alone or after the shuffle.
    pub chunks: Option<Chunks>,
}

pub struct Chunks {
    pub sample: Sample,
    pub shape: [usize; 3],
    /// Whether a chunk holds the first bytes of all its values, then the second bytes, and so on.
    pub shuffled: bool,
    pub list: Vec<Chunk>,
}

pub struct Chunk {
    /// The index of its first value.
    pub corner: [usize; 3],
    pub offset: u64,
    pub len: u64,
}

/// The file, if it is HDF5 behind a user block, whose length is 512 bytes times a power of two.
pub fn with_user_block(file: Slice) -> Result<Option<Slice>> {
    let mut signature = [0; 4];
    for offset in (9..63).map(|power| 1 << power).take_while(|offset| offset + 4 <= file.len) {
        file.fill(offset, &mut signature)?;
        if signature == TAG {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

pub fn read(blob: Blob, _: &[u8], options: &ReadOptions, admit: Admit) -> Result<Flow> {
    let file = blob.into_slice()?;
    let ReadOptions { libraries, threads, decoding, .. } = *options;
    let dataset = libraries.describe(&file, "flow")?;
    let beside: Vec<&str> = dataset.beside.iter().map(String::as_str).collect();
    ensure!(
        decoding.role == Role::Prediction || matches!(validity::choose(&beside, decoding, |_| true), Ok(None)),
        "a .flo5 marks unknown flow with NaN, but this one seems to have a mask among {beside:?}; pass `valid='NAME'` \
         to apply it, or `valid='none'` to apply no mask"
    );
    let [height, width, 2] = dataset.shape[..] else {
        return Err(Error::format(format!("the dataset has shape {}, but flow is (H, W, 2)", tuple(&dataset.shape))));
    };
    let size = Size::claimed(width as u64, height as u64)?;
    admit(size)?;
    if let Some(flow) = inflated(&file, dataset, threads, &|_| Ok(()))? {
        return Ok(flow);
    }
    let mut pairs = Buffer::new(8 * size.pixels())?;
    libraries.read(&file, &mut pairs)?;
    Ok(Flow::of_pairs(pairs, size))
}

/// A dataset of any HDF5 file, if it is (H, W, 2) in chunks that can be inflated here.
pub fn inflated(file: &Slice, dataset: Dataset, threads: usize, admit: Admit) -> Result<Option<Flow>> {
    let (&[height, width, 2], Some(chunks)) = (&dataset.shape[..], dataset.chunks) else { return Ok(None) };
    let size = Size::claimed(width as u64, height as u64)?;
    let fits = chunks.shape.iter().zip([height, width, 2]).all(|(len, most)| (1..=most).contains(len));
    fits.then(|| admit(size).and_then(|()| assemble(file, size, chunks, threads))).transpose()
}

/// The frame is planar if a chunk holds one channel and interleaved if it holds both, so rows are copied whole.
fn assemble(file: &Slice, size: Size, mut chunks: Chunks, threads: usize) -> Result<Flow> {
    let [rows, columns, channels] = chunks.shape;
    let grid =
        if channels == 1 { Grid::planar(chunks.sample, size) } else { Grid::interleaved(chunks.sample, size, 2) };
    let (pixel, row) = (grid.column as usize, grid.row as usize);

    let (down, across) = (size.height.div_ceil(rows), size.width.div_ceil(columns));
    chunks.list.sort_by_key(|Chunk { corner: [y, x, channel], .. }| [*channel, *y, *x]);
    let corner = |index: usize| [index / across % down * rows, index % across * columns, index / across / down];
    let complete = chunks.list.len() == down * across * 2 / channels;
    let in_place = chunks.list.iter().enumerate().all(|(index, chunk)| chunk.corner == corner(index));
    ensure!(complete && in_place, "the HDF5 file is damaged: its chunks do not cover the dataset");

    let mut frame = Buffer::new(size.pixels() * 2 * chunks.sample.bytes())?;
    let chunk_rows: Vec<&mut [u8]> =
        frame.chunks_mut(size.height * row).flat_map(|plane| plane.chunks_mut(rows * row)).collect();
    let outcomes = pool::map(
        pool::threads_for(size.pixels(), Some(threads)),
        chunk_rows.into_iter().zip(chunks.list.chunks(across)),
        |(chunk_row, list)| {
            let mut inflated = Buffer::new(rows * columns * pixel)?;
            for chunk in list {
                let packed = file.part(chunk.offset..chunk.offset.saturating_add(chunk.len))?.load()?;
                ensure!(
                    inflate(&packed, &mut inflated),
                    "the HDF5 file is damaged: the chunk at {:?} does not inflate",
                    chunk.corner
                );
                let (start, len) = (chunk.corner[1] * pixel, columns.min(size.width - chunk.corner[1]) * pixel);
                for (y, to) in chunk_row.chunks_mut(row).map(|to| &mut to[start..start + len]).enumerate() {
                    let from = y * columns * pixel;
                    to.iter().step_by(64).for_each(|line| prefetch_beyond(line));
                    match (chunks.shuffled, chunks.sample.bytes()) {
                        (false, _) => to.copy_from_slice(&inflated[from..from + len]),
                        (true, 2) => unshuffle::<2>(&inflated, from / 2, to),
                        (true, 4) => unshuffle::<4>(&inflated, from / 4, to),
                        (true, _) => unshuffle::<8>(&inflated, from / 8, to),
                    }
                }
            }
            Ok(())
        },
    );
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(Flow::in_memory(frame, grid))
}

/// Fills `out` with the values of a shuffled chunk from number `first` on.
fn unshuffle<const BYTES: usize>(chunk: &[u8], first: usize, out: &mut [u8]) {
    let out = out.as_chunks_mut::<BYTES>().0;
    vectorised!({
        let len = out.len();
        let planes: [&[u8]; BYTES] = std::array::from_fn(|byte| &chunk[byte * chunk.len() / BYTES + first..][..len]);
        for (index, value) in (0..len).zip(out) {
            let word = (0..BYTES).fold(0, |word, byte| word | u64::from(planes[byte][index]) << (8 * byte));
            value.copy_from_slice(&word.to_le_bytes()[..BYTES]);
        }
    });
}

/// Float32 chunks of one channel each, by rows, columns and channels, as HDF5's filters store them.
///
/// Unshuffled, they have the level of Spring's own writer. Shuffled, the low bytes, which are noise, are stored as they
/// are, and the high bytes shrink to little. That is smaller, and inflates several times as fast.
pub fn pack_chunks(flow: &View, [rows, columns]: [usize; 2], shuffled: bool, threads: usize) -> Vec<Vec<u8>> {
    let Size { width, height } = flow.grid.size;
    let corners = (0..height).step_by(rows).flat_map(|y| (0..width).step_by(columns).map(move |x| (y, x)));
    let chunks = pool::map(threads, corners.collect::<Vec<_>>().into_iter(), |(top, left)| {
        let mut pairs = vec![[0.0; 2]; rows * columns];
        for (y, out) in (top..height).zip(pairs.chunks_mut(columns)) {
            let pixels = y * width + left..y * width + width.min(left + columns);
            copy_band(flow, &pixels, &mut out[..pixels.len()]);
        }
        [0, 1].map(|channel| {
            let values = || pairs.iter().map(|pair| pair[channel].to_le_bytes());
            if !shuffled {
                return deflate(values().collect::<Vec<_>>().as_flattened(), 5, 1);
            }
            let planes = [0, 1, 2, 3].map(|byte| values().map(|value| value[byte]).collect::<Vec<_>>());
            deflate_or_store(&planes.concat(), pairs.len(), 5)
        })
    });
    chunks.into_iter().flatten().collect()
}
