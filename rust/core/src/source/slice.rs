//! A range of a file or of memory that many threads can read at once.

use crate::{Error, Result, layout::Buffer};
use rawzip::ReaderAt;
use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::Path,
    sync::Arc,
};

/// What Linux reads ahead for one piece of advice, on any file system.
const REQUEST: u64 = 128 << 10;
/// The most of one file that is asked for before it is needed.
const MOST_AHEAD: u64 = 16 << 20;

enum Store {
    File(File),
    Memory(Buffer),
}

/// Files are read by position and never mapped: a mapped file that shrinks kills the process.
///
/// Mapping was also from 7 % faster to twice as slow on Sintel's files, by how the page cache held them, and a quarter
/// faster at best on 8K frames.
#[derive(Clone)]
pub struct Slice {
    store: Arc<Store>,
    start: u64,
    pub len: u64,
}

impl Slice {
    pub fn open(path: &Path) -> Result<Self> {
        // Asked first, because opening a named pipe waits for its writer.
        let about = path.metadata()?;
        if !about.is_file() {
            return Err(Error::format(if about.is_dir() {
                "this is a folder, not a file"
            } else {
                "this is not a regular file"
            }));
        }
        Ok(Self::of_file(File::open(path)?, about.len()))
    }

    pub fn of_file(file: File, len: u64) -> Self {
        Self { store: Arc::new(Store::File(file)), start: 0, len }
    }

    pub fn of_memory(buffer: Buffer) -> Self {
        Self { len: buffer.len() as u64, store: Arc::new(Store::Memory(buffer)), start: 0 }
    }

    pub fn part(&self, range: Range<u64>) -> Result<Self> {
        if range.start > range.end || range.end > self.len {
            return Err(Error::format(format!(
                "the data is cut short: it has {} bytes and needs {}",
                self.len, range.end
            )));
        }
        Ok(Self { store: self.store.clone(), start: self.start + range.start, len: range.end - range.start })
    }

    /// Fills `out` from `offset` on. The range must lie within the slice.
    pub fn fill(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.read_exact_at(out, offset).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::format("the file shrank while it was being read"),
            _ => error.into(),
        })
    }

    pub fn load(&self) -> Result<Buffer> {
        let mut buffer = Buffer::new(usize::try_from(self.len).unwrap_or(usize::MAX))?;
        self.fill(0, &mut buffer)?;
        Ok(buffer)
    }

    /// The offsets of the requests that make up the start of `range`.
    fn requests(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        (range.start..range.end.min(self.len).min(range.start.saturating_add(MOST_AHEAD))).step_by(REQUEST as usize)
    }

    /// Has the system read `range` into its cache, with all requests at once and without waiting for them.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn read_ahead(&self, range: Range<u64>) {
        #[cfg(target_os = "linux")]
        if let Store::File(file) = &*self.store {
            for offset in self.requests(range.clone()) {
                let len = REQUEST.min(range.end - offset).try_into().ok();
                let _ = rustix::fs::fadvise(file, self.start + offset, len, rustix::fs::Advice::WillNeed);
            }
        }
    }

    /// Waits until `range` is in the cache.
    pub fn touch(&self, range: Range<u64>) {
        self.requests(range).for_each(|offset| _ = self.read_at(&mut [0], offset));
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { slice: self.clone(), position: 0, asked_to: u64::MAX }
    }

    /// For reading all of a long file in order.
    pub fn streamed(&self) -> BufReader<Cursor> {
        BufReader::with_capacity(256 << 10, Cursor { asked_to: 0, ..self.cursor() })
    }

    pub fn buffered(&self, capacity: usize) -> BufReader<Cursor> {
        BufReader::with_capacity(capacity, self.cursor())
    }
}

impl ReaderAt for Slice {
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.len.saturating_sub(offset).min(out.len() as u64) {
            0 => Ok(0),
            len => self.store.read_at(&mut out[..len as usize], self.start + offset),
        }
    }
}

impl ReaderAt for Store {
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        match self {
            Self::Memory(buffer) => buffer[..].read_at(out, offset),
            #[cfg(unix)]
            Self::File(file) => std::os::unix::fs::FileExt::read_at(file, out, offset),
            #[cfg(windows)]
            Self::File(file) => std::os::windows::fs::FileExt::seek_read(file, out, offset),
        }
    }
}

pub struct Cursor {
    slice: Slice,
    position: u64,
    /// How far the system was asked to read ahead.
    asked_to: u64,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.position.saturating_add(MOST_AHEAD) > self.asked_to {
            self.slice.read_ahead(self.asked_to..self.position + MOST_AHEAD);
            self.asked_to = self.position + MOST_AHEAD;
        }
        self.slice.read_at(out, self.position).inspect(|len| self.position += *len as u64)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
            SeekFrom::End(step) => self.slice.len.saturating_add_signed(step),
        };
        Ok(self.position)
    }
}
