//! Spring's `.flo5`: HDF5 with one dataset, `flow`, of shape (H, W, 2).
//!
//! An HDF5 library says where the chunks are. They are inflated here, outside that library's lock.

use super::{Admit, ReadOptions, Role, validity};
use crate::{
    Error, Result, Size,
    error::ensure,
    flow::Flow,
    layout::{BAND, Buffer, Grid, Sample, tuple},
    parallel::IdleThreads,
    source::{
        Blob, Slice,
        deflate::{deflate, inflate},
    },
};

pub const TAG: &[u8] = b"\x89HDF";

pub trait Hdf5: Sync {
    fn describe(&self, file: &Slice) -> Result<Dataset>;

    /// Has the library itself read the dataset into `out` as float32, for files that have no [`Dataset::chunks`].
    fn read(&self, file: &Slice, out: &mut [u8]) -> Result<()>;
}

pub struct Dataset {
    pub shape: Vec<usize>,
    /// The names of what else the file holds.
    pub beside: Vec<String>,
    /// None unless the values are little-endian floats, in chunks that are filtered by gzip alone.
    pub chunks: Option<Chunks>,
}

pub struct Chunks {
    pub sample: Sample,
    pub shape: [usize; 3],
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
    let ReadOptions { hdf5, idle, decoding, .. } = *options;
    let dataset = hdf5.describe(&file)?;
    let beside: Vec<&str> = dataset.beside.iter().map(String::as_str).collect();
    ensure!(
        decoding.role == Role::Prediction || matches!(validity::choose(&beside, decoding, |_| true), Ok(None)),
        "a .flo5 marks unknown flow with NaN, but this one seems to have a mask among {beside:?}; put NaN where the \
         flow is unknown, or pass --valid none to apply no mask (valid= in Python)"
    );
    let [height, width, 2] = dataset.shape[..] else {
        return Err(Error::format(format!("the dataset has shape {}, but flow is (H, W, 2)", tuple(&dataset.shape))));
    };
    let size = Size::claimed(width as u64, height as u64)?;
    admit(size)?;
    let fitting =
        |chunks: &Chunks| chunks.shape.iter().zip([height, width, 2]).all(|(len, most)| (1..=most).contains(len));
    match dataset.chunks.filter(fitting) {
        Some(chunks) => assemble(&file, size, chunks, idle),
        None => {
            let mut pairs = Buffer::new(8 * size.pixels())?;
            hdf5.read(&file, &mut pairs)?;
            Ok(Flow::of_pairs(pairs, size))
        }
    }
}

/// The frame is planar if a chunk holds one channel and interleaved if it holds both, so rows are copied whole.
fn assemble(file: &Slice, size: Size, mut chunks: Chunks, idle: &IdleThreads) -> Result<Flow> {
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
    let outcomes =
        idle.map(size.pixels() / BAND, chunk_rows.into_iter().zip(chunks.list.chunks(across)), |(chunk_row, list)| {
            let mut inflated = Buffer::new(rows * columns * pixel)?;
            for chunk in list {
                let packed = file.part(chunk.offset..chunk.offset.saturating_add(chunk.len))?.load()?;
                ensure!(
                    inflate(&packed, &mut inflated),
                    "the HDF5 file is damaged: the chunk at {:?} does not inflate",
                    chunk.corner
                );
                let (start, len) = (chunk.corner[1] * pixel, columns.min(size.width - chunk.corner[1]) * pixel);
                for (to, from) in chunk_row.chunks_mut(row).zip(inflated.chunks(columns * pixel)) {
                    to[start..start + len].copy_from_slice(&from[..len]);
                }
            }
            Ok(())
        });
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(Flow::in_memory(frame, grid))
}

/// One chunk as HDF5's gzip filter stores it, at the level of Spring's own writer.
pub fn deflate_chunk(values: &[u8]) -> Vec<u8> {
    deflate(values, 5, 1)
}
