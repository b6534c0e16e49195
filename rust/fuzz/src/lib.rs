//! What the fuzz targets do with their bytes. Any error is fine; a panic, a hang or runaway memory is a finding.

use flowscore_core::{
    Error, Progress, Result, Size,
    format::{
        self, Decoding, ReadOptions, Role,
        container::{Container, Libraries},
        flo5::Dataset,
    },
    layout::Buffer,
    source::{Blob, Slice, Source},
};
use libdeflater::{CompressionLvl, Compressor, crc32};
use std::{io, path::Path};

struct NoLibraries;

impl Libraries for NoLibraries {
    fn open(&self, _: &Slice) -> Result<Box<dyn Container>> {
        Err(Error::format("HDF5 and MATLAB have their own parsers"))
    }

    fn describe(&self, _: &Slice, _: &str) -> Result<Dataset> {
        Err(Error::format("HDF5 has its own parser"))
    }

    fn read(&self, _: &Slice, _: &mut [u8]) -> Result<()> {
        unreachable!()
    }
}

fn buffer(data: &[u8]) -> Buffer {
    let mut buffer = Buffer::new(data.len()).unwrap();
    buffer.copy_from_slice(data);
    buffer
}

/// The pixels as bits, so that NaN equals NaN.
fn decode(blob: Blob) -> Option<Vec<u8>> {
    // As when the ground truth is known: larger frames would only make each try slow.
    let admit = &|_, size: Size| if size.pixels() <= 1 << 20 { Ok(()) } else { Err(Error::format("large")) };
    let decoding = &Decoding {
        role: Role::Unknown,
        encoding: None,
        option: String::new(),
        valid: None,
        array: None,
        array_option: String::new(),
    };
    let options = ReadOptions { decoding, place: "", libraries: &NoLibraries, threads: 1, admit };
    Some(format::read(blob, &options).ok()?.to_pairs().ok()?.to_vec())
}

/// Reads a file from memory and as a stream, which must agree.
fn flow(file: &[u8]) {
    format::is_non_flow(file);
    let streamed = decode(Blob::Stream { len: file.len() as u64, head: Vec::new(), rest: &mut io::Cursor::new(file) });
    assert!(decode(Blob::Plain(Slice::of_memory(buffer(file)))) == streamed);
}

pub fn flow_after(tag: &[u8], data: &[u8]) {
    flow(&[tag, data].concat());
}

/// As flow, and as a mask of the size that the seeds have.
pub fn npy(data: &[u8]) {
    let file = [b"\x93NUMPY", data].concat();
    flow(&file);
    drop(format::mask::read(Blob::Memory(buffer(&file)), Size { width: 7, height: 5 }, 3, false));
}

/// Checksums would stop a fuzzer at the door, so half of the inputs are wrapped in a sound file first.
pub fn png(data: &[u8]) {
    let file = match data {
        [kind, width, rows @ ..] if kind % 2 == 0 => {
            let (depth, colour, pixel) = [(16, 2, 6), (8, 0, 1), (8, 2, 3), (16, 0, 2)][usize::from(kind / 2 % 4)];
            let stride = 1 + pixel * usize::from(*width);
            let height = (rows.len() / stride) as u32;
            let header = [&[0, 0, 0, *width][..], &height.to_be_bytes(), &[depth, colour, 0, 0, kind >> 7]].concat();
            let mut packed = vec![0; rows.len() + 100];
            let rows = &rows[..height as usize * stride];
            let len = Compressor::new(CompressionLvl::new(0).unwrap()).zlib_compress(rows, &mut packed).unwrap();
            let chunk = |kind: &[u8], data: &[u8]| {
                let body = [kind, data].concat();
                [&(data.len() as u32).to_be_bytes()[..], &body, &crc32(&body).to_be_bytes()].concat()
            };
            [b"\x89PNG\r\n\x1a\n".into(), chunk(b"IHDR", &header), chunk(b"IDAT", &packed[..len]), chunk(b"IEND", b"")]
                .concat()
        }
        _ => data.to_vec(),
    };
    flow(&file);
    let Some(&[_, _, _, width, _, _, _, height]) = file.get(16..24) else { return };
    let whole = Size { width: width.into(), height: height.into() };
    for size in [whole, whole.halved()] {
        drop(format::mask::read(Blob::Memory(buffer(&file)), size, 2, true));
    }
}

/// The input as it is, and its parts between bytes 0xfe as the arrays of a sound zip.
pub fn npz(data: &[u8]) {
    flow(data);
    let names: &[&str] =
        if data.len().is_multiple_of(2) { &["u.npy", "v.npy", "valid.npy"] } else { &["flow.npy", "valid.npy"] };
    let (mut body, mut index, mut count) = (Vec::new(), Vec::new(), 0);
    for (name, array) in names.iter().zip(data.split(|byte| *byte == 0xfe)) {
        let sizes = [crc32(array), array.len() as u32, array.len() as u32, name.len() as u32].map(u32::to_le_bytes);
        let common = [&[20, 0, 0, 0, 0, 0, 0, 0, 0x21, 0][..], sizes.as_flattened()].concat();
        index.extend(
            [&b"PK\x01\x02\x14\x00"[..], &common, &[0; 10], &(body.len() as u32).to_le_bytes(), name.as_bytes()]
                .concat(),
        );
        body.extend([b"PK\x03\x04", &common[..], name.as_bytes(), array].concat());
        count += 1;
    }
    let places = [index.len() as u32, body.len() as u32].map(u32::to_le_bytes);
    flow(&[&body[..], &index, b"PK\x05\x06\0\0\0\0", &[count, 0, count, 0], places.as_flattened(), &[0, 0]].concat());
}

/// The input as it is; and, if it is a tar, with its first checksum mended, both plain and as a gzip stream.
pub fn archive(data: &[u8]) {
    members(data);
    if data.get(257..262) == Some(b"ustar") && data.len() >= 512 {
        let mut tar = data.to_vec();
        tar[148..156].fill(b' ');
        let sum: u32 = tar[..512].iter().map(|byte| u32::from(*byte)).sum();
        tar[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
        members(&tar);
        let mut packed = vec![0; tar.len() + 100];
        let len = Compressor::new(CompressionLvl::new(0).unwrap()).gzip_compress(&tar, &mut packed).unwrap();
        members(&packed[..len]);
    }
}

fn members(file: &[u8]) {
    let progress = Progress::default();
    let inside = |name: &str| assert!(name.split('/').all(|part| !matches!(part, "" | "." | "..")));
    match Source::of_slice(Slice::of_memory(buffer(file)), Path::new("a"), false, &progress) {
        Ok(Some(Source::Archive(archive))) => archive.names("").for_each(|name| {
            inside(name);
            archive.blob(name).ok().and_then(decode);
        }),
        Ok(Some(Source::Stream(stream))) => drop(stream.scan(&progress, |name, blob| {
            inside(name);
            blob.ok().and_then(decode);
            Ok(true)
        })),
        _ => {}
    }
}
