//! The compressors that a tar may be wrapped in.

use super::slice::Slice;
use sirocco::{Format, inflate::Reader};
use std::io::{self, BufRead, Read};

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

    /// Reads streams that follow one another, as parallel compressors write them. What else follows is ignored, such
    /// as the zeros that BSD tar adds when it writes to a pipe.
    pub fn reader(self, slice: &Slice) -> io::Result<Box<dyn Read>> {
        let packed = slice.streamed();
        match self {
            Self::Gzip => Streams::read(
                packed,
                |byte| byte == 0x1f,
                |from| Ok(Reader::new(Format::Gzip, from)),
                Reader::into_inner,
            ),
            Self::Xz => {
                use liblzma::bufread::XzDecoder;
                Streams::read(packed, |byte| byte == 0xfd, |from| Ok(XzDecoder::new(from)), XzDecoder::into_inner)
            }
            Self::Bzip2 => {
                use bzip2::bufread::BzDecoder;
                Streams::read(packed, |byte| byte == b'B', |from| Ok(BzDecoder::new(from)), BzDecoder::into_inner)
            }
            Self::Zstd => {
                let open = |from| {
                    let mut decoder = zstd::Decoder::with_buffer(from)?.single_frame();
                    decoder.window_log_max(31).map(|()| decoder)
                };
                Streams::read(packed, |byte| matches!(byte, 0x28 | 0x50..=0x5f), open, zstd::Decoder::finish)
            }
        }
    }
}

struct Streams<R, D> {
    /// None after the last stream.
    decoder: Option<D>,
    is_first_byte: fn(u8) -> bool,
    open: fn(R) -> io::Result<D>,
    close: fn(D) -> R,
}

impl<R: BufRead + 'static, D: Read + 'static> Streams<R, D> {
    fn read(
        packed: R,
        is_first_byte: fn(u8) -> bool,
        open: fn(R) -> io::Result<D>,
        close: fn(D) -> R,
    ) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(Self { decoder: Some(open(packed)?), is_first_byte, open, close }))
    }
}

impl<R: BufRead, D: Read> Read for Streams<R, D> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let len = decoder.read(out)?;
            if len > 0 || out.is_empty() {
                return Ok(len);
            }
            let mut rest = (self.close)(self.decoder.take().expect("it was just read"));
            // xz allows zeros between two streams too.
            let zeros = rest.fill_buf()?.iter().take_while(|byte| **byte == 0).count();
            rest.consume(zeros);
            if rest.fill_buf()?.first().is_some_and(|byte| (self.is_first_byte)(*byte)) {
                self.decoder = Some((self.open)(rest)?);
            }
        }
        Ok(0)
    }
}
