//! Tar archives: an index for plain ones, a single pass for compressed ones.

use super::{compression::Compression, slice::Slice, waiting::Latency};
use crate::{Error, Fault, Progress, Result};
use std::{
    cell::Cell,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
};
use tar::EntryType;

const BLOCK: u64 = 512;
/// The most bytes of headers before a member, and of padding after the last. The tar library holds headers in memory.
const MAX_FILLER: u64 = 16 << 20;

/// The oldest format, and the label of GNU tar, have no tag, and are known by the checksum of their first header.
pub fn is_plain(head: &[u8]) -> bool {
    let has_checksum = |block: &[u8]| {
        let sum: u32 = block[..148].iter().chain(&[b' '; 8]).chain(&block[156..]).map(|byte| u32::from(*byte)).sum();
        tar::Header::from_byte_slice(block).cksum().is_ok_and(|stated| stated == sum)
    };
    head.get(257..262) == Some(b"ustar") || head.get(..BLOCK as usize).is_some_and(has_checksum)
}

/// Whether a header is GNU tar's label of the whole archive, whose empty fields the tar library refuses.
fn is_label(block: &[u8]) -> bool {
    block.get(156) == Some(&b'V') && is_plain(block)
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
    /// A member's name and content. None for a folder, a device and the like.
    fn of(entry: &mut tar::Entry<impl Read>) -> Result<Option<(Vec<u8>, Self)>> {
        let mut name = entry.path_bytes().into_owned();
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        let content = match entry.header().entry_type() {
            // The oldest format marks a folder in its name alone.
            _ if name.ends_with(b"/") => return Ok(None),
            EntryType::Regular | EntryType::Continuous => {
                let start = entry.raw_file_position();
                let mut content = Self::At(start..start.saturating_add(entry.size()));
                for field in entry.pax_extensions()?.into_iter().flatten().flatten() {
                    if let Some(key) = field.key_bytes().strip_prefix(b"GNU.sparse.") {
                        content = Self::Sparse;
                        name = if key == b"name" { field.value_bytes().to_vec() } else { name };
                    }
                }
                content
            }
            EntryType::Link => Self::Link(target),
            EntryType::Symlink => Self::Link([&name[..], b"/../", &target].concat()),
            EntryType::GNUSparse => Self::Sparse,
            _ => return Ok(None),
        };
        Ok(Some((name, content)))
    }

    /// Why the bytes cannot be read from where they stand.
    pub fn refusal(&self) -> Error {
        Error::format(match self {
            Self::Sparse => {
                "the member is stored sparse; make the archive again without --sparse, or with bsdtar --no-read-sparse"
            }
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
    let label = if is_label(&slice.part(0..slice.len.min(BLOCK))?.load()?) { BLOCK } else { 0 };
    let (allowance, inner) = (Cell::new(MAX_FILLER), slice.part(label..slice.len)?.cursor());
    let mut archive = tar::Archive::new(Guarded { inner, allowance: &allowance, progress, ran_out: false });
    let mut members = Vec::new();
    let (latency, mut last_end, mut asked_to) = (Latency::default(), 0, 0..0);
    let mut entries = archive.entries_with_seek()?;
    let listed = std::iter::from_fn(|| latency.timing(|| entries.next())).try_for_each(|entry| {
        allowance.set(MAX_FILLER);
        let mut entry = entry?;
        let end =
            (label + entry.raw_file_position()).saturating_add(entry.size()).min(slice.len).next_multiple_of(BLOCK);
        if latency.is_high() {
            ask_for_headers(slice, end, end.saturating_sub(last_end), &mut asked_to);
        }
        last_end = end;
        members.extend(Content::of(&mut entry)?.map(|member| match member {
            (name, Content::At(range)) => (name, Content::At(range.start + label..range.end.saturating_add(label))),
            other => other,
        }));
        Ok::<_, Error>(())
    });
    let ran_out = archive.into_inner().ran_out;
    explained(listed, ran_out, members.last().map(|(name, _)| name))?;
    Ok(members)
}

/// Each header tells only where the next one is. Large members are taken to be as long as the last, as flow files are;
/// small ones are read ahead whole.
fn ask_for_headers(slice: &Slice, next: u64, stride: u64, asked_to: &mut Range<u64>) {
    const AHEAD: u64 = 32;
    let (stride, len) = if stride < 1 << 20 { (256 << 10, 256 << 10) } else { (stride, 8 * BLOCK) };
    let as_expected = asked_to.contains(&next) && (len == stride || (asked_to.end - next).is_multiple_of(stride));
    let (first, end) = (if as_expected { asked_to.end } else { next }, next + AHEAD * stride);
    (first..end).step_by(stride as usize).for_each(|header| slice.read_ahead(header..header + len));
    *asked_to = next..first + end.saturating_sub(first).next_multiple_of(stride);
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
    let (mut rest, mut first) = (compression.reader(slice)?, Vec::new());
    explained(rest.by_ref().take(BLOCK).read_to_end(&mut first).map_err(Error::from), false, None)?;
    let inner = if is_label(&first) { &[][..] } else { &first }.chain(rest);
    let mut archive = tar::Archive::new(Guarded { inner, allowance: &allowance, progress, ran_out: false });
    let mut last = None;
    let mut read_all = || {
        for entry in archive.entries()? {
            let mut entry = entry?;
            last = Some(entry.path_bytes().into_owned());
            allowance.set(u64::MAX);
            let go_on = match Content::of(&mut entry)? {
                Some((name, Content::At(_))) => visit(&name, Ok((entry.size(), &mut entry)))?,
                Some((name, other)) => visit(&name, Err(other.refusal()))?,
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
    let no_room = |error: io::Error| {
        let folder = format!(
            "{} (the temporary folder, TMPDIR, into which a compressed tar is unpacked)",
            tempfile::env::temp_dir().display()
        );
        Error::from(Fault::Io(error.into())).at(folder)
    };
    let (mut file, mut piece, mut len) = (tempfile::tempfile().map_err(no_room)?, Vec::new(), 0);
    while from.by_ref().take(1 << 20).read_to_end(&mut piece)? > 0 {
        file.write_all(&piece).map_err(no_room)?;
        len += piece.len() as u64;
        piece.clear();
    }
    Ok(Slice::of_file(file, len))
}
