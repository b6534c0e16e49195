//! The bytes of one file or member, whose start can be looked at before memory is taken for the rest.

use super::{slice::Slice, zip::Zipped};
use crate::{Result, error::ensure, layout::Buffer};
use std::io::Read;

/// Enough for the header of every format.
const HEAD: u64 = 1024;
/// Up to this length, one read of everything is cheaper than two reads.
const READ_AT_ONCE: u64 = 64 << 10;
/// The most that a container (`.npz`, `.flo5`) inside a compressed archive may take; it must be inflated to be opened.
const MAX_NESTED: u64 = 1 << 30;

pub enum Blob<'a> {
    Plain(Slice),
    Memory(Buffer),
    Zipped(Zipped),
    /// Can be read only once, in order. `head` has been taken from `rest` already.
    Stream {
        len: u64,
        head: Vec<u8>,
        rest: &'a mut dyn Read,
    },
}

impl Blob<'_> {
    pub fn size(&self) -> u64 {
        match self {
            Self::Plain(slice) => slice.len,
            Self::Memory(buffer) => buffer.len() as u64,
            Self::Zipped(zipped) => zipped.len,
            Self::Stream { len, .. } => *len,
        }
    }

    pub fn head(&mut self) -> Result<Vec<u8>> {
        let mut start = vec![0; self.size().min(HEAD) as usize];
        match self {
            Self::Plain(slice) if slice.len <= READ_AT_ONCE => *self = Self::Memory(slice.load()?),
            Self::Zipped(zipped) if zipped.len <= READ_AT_ONCE => *self = Self::Memory(zipped.load()?),
            _ => {}
        }
        let len = start.len();
        match self {
            Self::Plain(slice) => slice.fill(0, &mut start)?,
            Self::Memory(buffer) => start.copy_from_slice(&buffer[..len]),
            Self::Zipped(zipped) => zipped.start(&mut start)?,
            Self::Stream { head, rest, .. } if head.is_empty() => {
                rest.read_exact(&mut start)?;
                head.clone_from(&start);
            }
            Self::Stream { head, .. } => start.clone_from(head),
        }
        Ok(start)
    }

    /// Reads everything. The caller has checked [`Self::size`].
    pub fn load(self) -> Result<Buffer> {
        match self {
            Self::Plain(slice) => slice.load(),
            Self::Memory(buffer) => Ok(buffer),
            Self::Zipped(zipped) => zipped.load(),
            Self::Stream { len, head, rest } => {
                let mut buffer = Buffer::new(len as usize)?;
                head.as_slice().chain(rest).read_exact(&mut buffer)?;
                Ok(buffer)
            }
        }
    }

    /// Random access to the bytes.
    pub fn into_slice(self) -> Result<Slice> {
        if let Self::Plain(slice) = self {
            return Ok(slice);
        }
        ensure!(
            self.size() <= MAX_NESTED,
            "it holds {} bytes; inside a compressed archive the limit is 1 GiB",
            self.size()
        );
        self.load().map(Slice::of_memory)
    }
}
