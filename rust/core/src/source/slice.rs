//! A range of a file or of memory that many threads can read at once.

use crate::{Error, Result, layout::Buffer};
use rawzip::{FileReader, ReaderAt};
use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::Path,
    sync::Arc,
};

/// Files are read by position and never mapped: a mapped file that shrinks kills the process.
#[derive(Clone)]
pub struct Slice {
    store: Arc<dyn ReaderAt + Send + Sync>,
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
        Self { store: Arc::new(FileReader::from(file)), start: 0, len }
    }

    pub fn of_memory(buffer: Buffer) -> Self {
        Self { len: buffer.len() as u64, store: Arc::new(buffer), start: 0 }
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

    pub fn cursor(&self) -> Cursor {
        Cursor { slice: self.clone(), position: 0 }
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

impl ReaderAt for Buffer {
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        self[..].read_at(out, offset)
    }
}

pub struct Cursor {
    slice: Slice,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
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
