//! The deflate family of formats, and which library is the fastest at each on flow.

use libdeflater::{CompressionLvl, Compressor, Decompressor};
use sirocco::{
    Format,
    inflate::{Decoder, Reader},
};
use std::io::{self, BufRead, Read};

/// Whether the zlib stream `packed` is sound and fills `out` exactly.
pub fn inflate(packed: &[u8], out: &mut [u8]) -> bool {
    let len = out.len();
    // This header marks a compressor's fastest level, as in OpenCV's PNGs. Only there is libdeflate ahead, by a tenth.
    if packed.starts_with(&[0x78, 0x01]) {
        return Decompressor::new().zlib_decompress(packed, out) == Ok(len);
    }
    Decoder::new(Format::Zlib).decompress(packed, out, true).is_ok_and(|got| got.done && got.output.len() == len)
}

/// A zlib stream.
pub fn deflate(data: &[u8], level: i32) -> Vec<u8> {
    let mut compressor = Compressor::new(CompressionLvl::new(level).expect("the level is from 1 to 12"));
    let mut packed = vec![0; compressor.zlib_compress_bound(data.len())];
    let len = compressor.zlib_compress(data, &mut packed).expect("the bound is enough");
    packed.truncate(len);
    packed
}

/// Reads a zip member's bare stream.
pub fn raw_reader(packed: impl BufRead) -> impl Read {
    Reader::new(Format::Deflate, packed)
}

/// Reads gzip streams that follow one another. What else follows is ignored, such as the zeros that BSD tar adds.
pub struct Gunzip<R>(Option<Reader<R>>);

impl<R: BufRead> Gunzip<R> {
    pub fn new(packed: R) -> Self {
        Self(Some(Reader::new(Format::Gzip, packed)))
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let len = stream.read(out)?;
            if len > 0 || out.is_empty() {
                return Ok(len);
            }
            let another = stream.get_mut().fill_buf()?.starts_with(&[0x1f]);
            self.0 = self.0.take().filter(|_| another).map(|ended| Reader::new(Format::Gzip, ended.into_inner()));
        }
        Ok(0)
    }
}
