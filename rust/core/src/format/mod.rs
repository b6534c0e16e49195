//! From bytes to flow and back. A file is known by its first bytes, not by its name.

pub mod container;
mod flo;
pub mod flo5;
pub mod image;
pub mod mask;
mod npy;
mod npz;
mod pfm;
pub mod png;
mod validity;

use crate::{
    Error, Result, Size,
    error::ensure,
    flow::Flow,
    kernel::{
        pairs::{all_known, copy_band},
        stage::Stage,
        vectorised,
    },
    layout::{BAND, Buffer, Grid, STRIP, View, strips},
    pending_file::PendingFile,
    source::Blob,
};
use std::io::Write;

#[cfg(target_endian = "big")]
compile_error!("the formats are read as a little-endian machine stores numbers");

/// What is known about one format.
pub struct Format {
    /// The usual extension.
    pub name: &'static str,
    /// What a file may start with.
    tags: &'static [&'static [u8]],
    read: fn(Blob, &[u8], &ReadOptions, Admit) -> Result<Flow>,
    /// Returns the number of pixels that were clamped. None for the formats that are left to their own libraries.
    pub write: Option<Writer>,
    /// The least that a written file holds for each pixel.
    least_bytes: u64,
    /// For a format in which tools also save pictures, depth or masks: whether a file that starts so is one of those.
    pub is_non_flow: Option<fn(&[u8]) -> bool>,
}

type Writer = fn(&mut dyn Write, &View, WriteOptions) -> Result<u64>;

#[rustfmt::skip]
pub static FORMATS: [Format; 9] = [
    Format { name: "flo", tags: &[b"PIEH"], read: flo::read, write: Some(flo::write), least_bytes: 8, is_non_flow: None },
    Format { name: "png", tags: &[b"\x89PNG"], read: png::read, write: Some(png::write), least_bytes: 0, is_non_flow: Some(png::is_non_flow) },
    Format { name: "pfm", tags: &[b"PF", b"Pf"], read: pfm::read, write: Some(pfm::write), least_bytes: 12, is_non_flow: Some(pfm::has_one_channel) },
    Format { name: "npy", tags: &[b"\x93NUMPY"], read: npy::read, write: Some(npy::write), least_bytes: 8, is_non_flow: Some(npy::is_non_flow) },
    Format { name: "npz", tags: &[b"PK"], read: npz::read, write: Some(npz::write), least_bytes: 8, is_non_flow: None },
    Format { name: "flo5", tags: &[flo5::TAG], read: flo5::read, write: None, least_bytes: 0, is_non_flow: None },
    Format { name: "h5", tags: &[], read: container::read_foreign, write: None, least_bytes: 0, is_non_flow: None },
    Format { name: "hdf5", tags: &[], read: container::read_foreign, write: None, least_bytes: 0, is_non_flow: None },
    Format { name: "mat", tags: &[b"MATLAB"], read: container::read_foreign, write: None, least_bytes: 0, is_non_flow: None },
];

impl Format {
    fn tagged(head: &[u8]) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.tags.iter().any(|tag| head.starts_with(tag)))
    }

    fn named(name: &str) -> &'static Self {
        FORMATS.iter().find(|format| format.name == name).expect("it is in the table")
    }

    /// Why a file that has no tag is not flow.
    fn refusal(head: &[u8]) -> Error {
        Error::format(match head {
            [] => "the file is empty".into(),
            [b'H', b'E', b'I', b'P', ..] => "this .flo file was written big-endian; the format is little-endian".into(),
            [0x80, 2..=5, ..] => npz::PICKLE.into(),
            [0xff, 0xd8, 0xff, ..] => "this is a JPEG picture, not flow".into(),
            [b'7', b'z', 0xbc, ..] | [b'R', b'a', b'r', b'!', ..] => {
                "7z and RAR archives are not read; use zip or tar".into()
            }
            _ if head.starts_with(b"version https://git-lfs") => "this is a Git LFS pointer; run git lfs pull".into(),
            _ => {
                let start = head[..head.len().min(4)].escape_ascii();
                format!(
                    "not a flow file: it starts with \"{start}\", not with the tag of .flo (\"PIEH\"), PNG, PFM, .npy, .npz, HDF5 or MATLAB"
                )
            }
        })
    }
}

/// What a file is to its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Truth,
    Prediction,
    /// A prediction as a benchmark's server reads it.
    Upload,
    /// It is read for its own sake, and may be either.
    Unknown,
}

/// What the caller knows about files, where their bytes do not say.
#[derive(Clone, Debug)]
pub struct Decoding {
    pub role: Role,
    /// Without one, a PNG is taken for KITTI's unless something speaks for another.
    pub encoding: Option<png::Encoding>,
    /// The caller's argument for that, which messages name.
    pub option: String,
    /// The array in a container that marks the known pixels, or [`validity::NONE`]. By default its name tells.
    pub valid: Option<String>,
    /// The array in a container that holds the flow, or two planes with a comma between them.
    pub array: Option<String>,
    /// The caller's argument for that.
    pub array_option: String,
}

/// How to read one file.
#[derive(Clone, Copy)]
pub struct ReadOptions<'a> {
    pub decoding: &'a Decoding,
    /// The file's path, which may tell what the bytes do not.
    pub place: &'a str,
    pub libraries: &'a dyn container::Libraries,
    /// For formats whose parts can be inflated side by side.
    pub threads: usize,
    /// Sees the size in the header, and may refuse the file before memory is taken for it.
    pub admit: &'a dyn Fn(&'static Format, Size) -> Result<()>,
}

pub fn read(mut blob: Blob, options: &ReadOptions) -> Result<Flow> {
    let (head, decoding) = (blob.head()?, options.decoding);
    let is_named = |extension| options.place.to_lowercase().ends_with(extension);
    let mut format = match Format::tagged(&head) {
        Some(format) => format,
        None if [".flo5", ".h5", ".hdf5"].into_iter().any(is_named) => {
            blob = Blob::Plain(flo5::with_user_block(blob.into_slice()?)?.ok_or_else(|| Format::refusal(&head))?);
            Format::named("flo5")
        }
        // Other programs write their own name into the header, and version 4 has none.
        None if is_named(".mat") && !head.is_empty() => Format::named("mat"),
        None => return Err(Format::refusal(&head)),
    };
    let valid = decoding.valid.as_ref().filter(|name| *name != validity::NONE);
    if format.name == "flo5"
        && (decoding.array.is_some() || valid.is_some() || [".h5", ".hdf5", ".mat"].into_iter().any(is_named))
    {
        format = Format::named("h5");
    }
    if let Some(name) = decoding.array.as_ref().or(valid) {
        ensure!(
            matches!(format.name, "npz" | "h5" | "mat"),
            "the array {name:?} was asked for, but this is a .{}, and only .npz, HDF5 and MATLAB files name their arrays{}",
            format.name,
            if decoding.array.is_none() { "; masks in files take a pattern, such as 'masks/{frame}.png'" } else { "" }
        );
    }
    (format.read)(blob, &head, options, &|size| (options.admit)(format, size))
}

pub type Admit<'a> = &'a dyn Fn(Size) -> Result<()>;

/// Whether a file is one of those that tools save beside their flow: a picture, a disparity map or a mask.
pub fn is_non_flow(head: &[u8]) -> bool {
    Format::tagged(head).and_then(|format| format.is_non_flow).is_some_and(|test| test(head))
}

/// Whether `holds` is true of every value of one channel. It stops at the first that fails, and reads no further.
fn all_in_channel(flow: &Flow, channel: usize, mut holds: impl FnMut(f32) -> bool) -> Result<bool> {
    let mut stage = Stage::<f32>::default();
    let first = 0..flow.size().pixels().min(STRIP);
    for pixels in [first].into_iter().chain(flow.size().bands()) {
        let band = flow.band(&pixels)?;
        let View { bytes, grid, .. } = band.view();
        let alone = View::new(bytes, Grid { channel: 0, ..grid.moved(channel as isize * grid.channel) });
        if !strips(&pixels)
            .all(|strip| stage.planes(&alone, &strip)[0][..strip.len()].iter().all(|value| holds(*value)))
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// How to write flow to a PNG.
#[derive(Clone, Copy)]
pub struct WriteOptions {
    pub encoding: png::Encoding,
    /// Whether flow beyond the encoding's range is clamped, as opposed to refused.
    pub clamp: bool,
    pub threads: usize,
}

/// Writes one frame, and returns the number of pixels that were clamped.
pub fn save(file: &PendingFile, flow: &View, format: &Format, options: WriteOptions) -> Result<u64> {
    let size = Size::claimed(flow.grid.size.width as u64, flow.grid.size.height as u64)?;
    file.reserve(format.least_bytes * size.pixels() as u64);
    format.write.ok_or_else(|| Error::format("the core does not write this format"))?(&mut file.file()?, flow, options)
}

/// Writes float32 pairs, with `unknown` in both where the flow is.
fn write_pairs(out: &mut dyn Write, flow: &View, unknown: f32) -> Result<()> {
    if flow.grid.is_pairs() {
        let bytes = &flow.bytes[flow.grid.origin as usize..][..8 * flow.grid.size.pixels()];
        if bytemuck::try_cast_slice(bytes).is_ok_and(all_known) {
            return Ok(out.write_all(bytes)?);
        }
    }
    for_each_piece(flow, |pairs| {
        vectorised!(for value in pairs.as_flattened_mut() {
            *value = if value.is_nan() { unknown } else { *value };
        });
        out.write_all(bytemuck::cast_slice(pairs))
    })
}

/// Shows `write` `flow` piece by piece as float32 pairs, with NaN in both where it is unknown.
fn for_each_piece(flow: &View, mut write: impl FnMut(&mut [[f32; 2]]) -> std::io::Result<()>) -> Result<()> {
    const AT_ONCE: usize = 4 * BAND;
    let (total, mut buffer) = (flow.grid.size.pixels(), Buffer::new(8 * AT_ONCE.min(flow.grid.size.pixels()))?);
    for pixels in (0..total).step_by(AT_ONCE).map(|start| start..total.min(start + AT_ONCE)) {
        let pairs = &mut buffer.values_mut()[..pixels.len()];
        copy_band(flow, &pixels, pairs);
        write(pairs)?;
    }
    Ok(())
}

fn check_length(found: u64, needed: u64, size: Size) -> Result<()> {
    let fault = if found < needed { "is cut short" } else { "is longer than its header says" };
    ensure!(found == needed, "the file {fault}: it has {found} bytes, and {size} pixels need {needed}");
    Ok(())
}

/// Flow whose values follow `header` bytes of the file, in either byte order. `grid` counts from the first of them.
fn after_header(blob: Blob, header: usize, grid: Grid, big_endian: bool) -> Result<Flow> {
    let grid = grid.moved(header as isize);
    if !big_endian {
        return Flow::stored(blob, grid);
    }
    let mut buffer = blob.load()?;
    swap_bytes(&mut buffer[header..], grid.sample.bytes());
    Ok(Flow::in_memory(buffer, grid))
}

fn swap_bytes(values: &mut [u8], width: usize) {
    macro_rules! swap {
        ($whole:ty) => {
            vectorised!(for value in values.as_chunks_mut().0 {
                *value = <$whole>::from_be_bytes(*value).to_le_bytes();
            })
        };
    }
    match width {
        2 => swap!(u16),
        4 => swap!(u32),
        _ => swap!(u64),
    }
}
