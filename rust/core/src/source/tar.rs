//! Tar archives: an index for plain ones, a single pass for compressed ones.

use super::slice::Slice;
use crate::{Error, Fault, Progress, Result, deflate::Gunzip};
use std::{
    cell::Cell,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};
use tar::EntryType;

const BLOCK: u64 = 512;
/// The most bytes of headers before a member, and of padding after the last. The tar library holds headers in memory.
const MAX_FILLER: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    /// Every one of these also reads streams that parallel compressors have put end to end.
    fn reader(self, slice: &Slice) -> Result<Box<dyn Read>> {
        let packed = slice.buffered(256 << 10);
        Ok(match self {
            Self::Gzip => Box::new(Gunzip::new(packed)),
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(packed)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?;
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
        })
    }
}

pub fn is_plain(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
}

/// Where a member's bytes are.
#[derive(Clone)]
pub enum Content {
    At(Range<u64>),
    /// In the member of this name, counted from the archive's root.
    Link(Vec<u8>),
    Sparse,
}

impl Content {
    /// None for a folder, a device and the like.
    fn of(entry: &tar::Entry<impl Read>) -> Option<Self> {
        let target = || entry.link_name_bytes().unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous => {
                let start = entry.raw_file_position();
                Some(Self::At(start..start.saturating_add(entry.size())))
            }
            EntryType::Link => Some(Self::Link(target())),
            EntryType::Symlink => Some(Self::Link([&entry.path_bytes()[..], b"/../", &target()].concat())),
            EntryType::GNUSparse => Some(Self::Sparse),
            _ => None,
        }
    }

    /// Why the bytes cannot be read from where they stand.
    pub fn refusal(&self) -> Error {
        Error::format(match self {
            Self::Sparse => "the member is stored sparse; make the archive again without --sparse",
            _ => "the member is a link; make the archive again with tar --dereference --hard-dereference",
        })
    }
}

/// A reader that stops when it is cancelled or its allowance is spent, and remembers whether its data ran out.
struct Guarded<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
    progress: &'a Progress,
    ran_out: bool,
}

impl<R: Read> Read for Guarded<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.progress.check()?;
        let most = out.len().min(4 << 20);
        let len = self.inner.read(&mut out[..most])?;
        self.ran_out |= len == 0 && most > 0;
        let left = self.allowance.get().checked_sub(len as u64);
        self.allowance
            .set(left.ok_or_else(|| Error::format("the tar archive has over 16 MiB of headers or padding in a row"))?);
        Ok(len)
    }
}

impl<R: Seek> Seek for Guarded<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}

/// Lists the members of a plain tar.
pub fn index(slice: &Slice, progress: &Progress) -> Result<Vec<(Vec<u8>, Content)>> {
    let allowance = Cell::new(MAX_FILLER);
    let mut archive =
        tar::Archive::new(Guarded { inner: slice.cursor(), allowance: &allowance, progress, ran_out: false });
    let mut members = Vec::new();
    let listed = archive.entries_with_seek()?.try_for_each(|entry| {
        let entry = entry?;
        allowance.set(MAX_FILLER);
        members.extend(Content::of(&entry).map(|content| (entry.path_bytes().into_owned(), content)));
        Ok::<_, Error>(())
    });
    let ran_out = archive.into_inner().ran_out;
    explained(listed, ran_out, members.last().map(|(name, _)| name))?;
    Ok(members)
}

/// Says how far reading got. A whole tar ends with a block of zeros, so reading it never meets the end of the data.
fn explained<T>(outcome: Result<T>, ran_out: bool, last: Option<&Vec<u8>>) -> Result<T> {
    let cause = match outcome {
        _ if ran_out => "the data is cut short".into(),
        Err(Error { fault: Fault::Format(cause), .. }) => cause,
        other => return other,
    };
    Err(Error::format(match last {
        Some(name) => format!("{cause}, in or after {}", String::from_utf8_lossy(name).escape_debug()),
        None => format!("this holds no tar archive, or not the start of one: {cause}"),
    }))
}

/// A member's length and bytes, or why it has none.
pub type Passing<'a> = Result<(u64, &'a mut dyn Read)>;

/// Decompresses a tar once and shows each member to `visit`, until that returns false.
pub fn scan(
    slice: &Slice,
    compression: Compression,
    progress: &Progress,
    mut visit: impl FnMut(&[u8], Passing) -> Result<bool>,
) -> Result<()> {
    let allowance = Cell::new(MAX_FILLER);
    let inner = compression.reader(slice)?;
    let mut archive = tar::Archive::new(Guarded { inner, allowance: &allowance, progress, ran_out: false });
    let mut last = None;
    let mut read_all = || {
        for entry in archive.entries()? {
            let mut entry = entry?;
            let name = last.insert(entry.path_bytes().into_owned());
            allowance.set(u64::MAX);
            let go_on = match Content::of(&entry) {
                Some(Content::At(_)) => visit(name, Ok((entry.size(), &mut entry)))?,
                Some(other) => visit(name, Err(other.refusal()))?,
                None => true,
            };
            if !go_on {
                return Ok(false);
            }
            // A sparse member's size counts its gaps; the tar library skips just what is stored.
            if entry.header().entry_type() == EntryType::GNUSparse {
                allowance.set(entry.header().entry_size()?.saturating_add(MAX_FILLER));
            } else {
                io::copy(&mut entry, &mut io::sink())?;
                allowance.set(MAX_FILLER + BLOCK);
            }
        }
        Ok::<_, Error>(true)
    };
    let reached_end = read_all();
    let mut rest = archive.into_inner();
    if explained(reached_end, rest.ran_out, last.as_ref())? {
        // The checksum is at the end of the compressed stream.
        io::copy(&mut rest, &mut io::sink())?;
    }
    Ok(())
}

/// Decompresses a tar into a temporary file. The file has no name, so it goes even if the process is killed.
pub fn spool(slice: &Slice, compression: Compression, progress: &Progress) -> Result<Slice> {
    let inner = compression.reader(slice)?;
    let mut from = Guarded { inner, allowance: &Cell::new(u64::MAX), progress, ran_out: false };
    let mut to = io::BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
    io::copy(&mut from, &mut to)?;
    let mut file = to.into_inner().map_err(io::IntoInnerError::into_error)?;
    let len = file.stream_position()?;
    Ok(Slice::of_file(file, len))
}
