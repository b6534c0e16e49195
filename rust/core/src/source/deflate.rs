//! The deflate family of formats.
//!
//! sirocco inflates flow faster than libdeflate, fdeflate and zlib-rs. rapidgzip gained nothing on two cores. fdeflate's
//! encoder made files up to a third larger than OpenCV's.

use crate::parallel::pool;
use libdeflater::{Decompressor, adler32};
use sirocco::{
    Format,
    deflate::{Encoder, Flush, Level, compress_bound},
    inflate::{Decoder, Reader},
};
use std::io::{BufRead, Read};

/// The zlib header that marks a compressor's fastest level, which OpenCV uses.
const FASTEST: [u8; 2] = [0x78, 0x01];
const ZLIB_HEADER: [u8; 2] = [0x78, 0x9c];
/// Bytes that are compressed without regard to those before them.
const PIECE: usize = 256 << 10;

/// Whether the zlib stream `packed` is sound and fills `out` exactly.
pub fn inflate(packed: &[u8], out: &mut [u8]) -> bool {
    let len = out.len();
    // Only on such streams is libdeflate ahead: a KITTI sweep gains a tenth, and a single run 6 %.
    if packed.starts_with(&FASTEST) {
        return Decompressor::new().zlib_decompress(packed, out) == Ok(len);
    }
    Decoder::new(Format::Zlib).decompress(packed, out, true).is_ok_and(|got| got.done && got.output.len() == len)
}

/// A zlib stream. Its pieces are compressed side by side, and its bytes do not depend on the number of threads.
pub fn deflate(data: &[u8], level: u8, threads: usize) -> Vec<u8> {
    zlib_stream(data, pool::map(threads, data.chunks(PIECE), |piece| deflate_piece(piece, level)))
}

/// A zlib stream that is quick to inflate: a piece that would shrink by less than an eighth is stored as it is.
pub fn deflate_or_store(data: &[u8], piece_len: usize, level: u8) -> Vec<u8> {
    let pieces = data.chunks(piece_len).map(|piece| match deflate_piece(piece, level) {
        packed if packed.len() < piece.len() / 8 * 7 => packed,
        _ => deflate_piece(piece, 0),
    });
    zlib_stream(data, pieces.collect())
}

fn deflate_piece(piece: &[u8], level: u8) -> Vec<u8> {
    let mut packed = vec![0; compress_bound(Format::Zlib, piece.len()) + 16];
    let made = Encoder::new(Format::Deflate, Level::new(level)).compress(piece, &mut packed, Flush::Sync);
    assert!(!made.full, "the bound is enough");
    let len = made.output.len();
    packed.truncate(len);
    packed
}

fn zlib_stream(data: &[u8], pieces: Vec<Vec<u8>>) -> Vec<u8> {
    let checksum = adler32(data).to_be_bytes();
    let (header, empty_last_block) = (&ZLIB_HEADER[..], &[3, 0][..]);
    let parts = [header].into_iter().chain(pieces.iter().map(Vec::as_slice)).chain([empty_last_block, &checksum]);
    parts.collect::<Vec<_>>().concat()
}

/// Reads a zip member's bare stream.
pub fn raw_reader(packed: impl BufRead) -> impl Read {
    Reader::new(Format::Deflate, packed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_library_inflates_our_pieces_even_if_they_do_not_shrink() {
        let states =
            std::iter::successors(Some(1u64), |state| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1)));
        let noise: Vec<u8> = states.map(|state| (state >> 56) as u8).take(2 * PIECE + 1).collect();
        for len in [0, 1, 5000, PIECE - 1, PIECE, 2 * PIECE + 1] {
            for (level, kept_bits) in [(1, 255), (5, 255), (1, 1), (5, 0)] {
                let data: Vec<u8> = noise[..len].iter().map(|byte| byte & kept_bits).collect();
                let mut out = vec![0; len];
                assert_eq!(Decompressor::new().zlib_decompress(&deflate(&data, level, 2), &mut out), Ok(len));
                assert!(out == data);
            }
        }
    }
}
