//! Zip archives: the index, and members that are inflated and checked on demand.

use super::slice::Slice;
use crate::{Error, Result, error::ensure, layout::Buffer, source::deflate};
use rawzip::{
    CompressionMethod as Method, ZipArchive, ZipArchiveEntryWayfinder, ZipFileHeaderRecord, ZipLocator,
    extra_fields::ExtraFieldId,
};
use std::io::Read;

pub struct Zip(ZipArchive<Slice>);

/// What the index says of one member.
#[derive(Clone, Copy)]
pub struct Record {
    place: ZipArchiveEntryWayfinder,
    method: Method,
    checksum: u32,
    encrypted: bool,
    pub link: bool,
}

type Listed = (Vec<u8>, Record);

impl Zip {
    /// Opens the archive, and lists the name and record of each file in it, repeated names included.
    pub fn open(slice: Slice) -> Result<(Self, Vec<Listed>)> {
        let mut scratch = Buffer::new(rawzip::RECOMMENDED_BUFFER_SIZE)?;
        let located = ZipLocator::new().locate_in_reader(slice.clone(), &mut scratch, slice.len);
        ensure!(
            !is_split(&slice, located.as_ref().ok().map(ZipArchive::eocd_offset))?,
            "this is one part of a split zip; join the parts first, as with zip -s 0 PART.zip --out WHOLE.zip"
        );
        let archive = located.map_err(|(_, error)| damaged(error))?;
        let (mut entries, mut records, mut seen) = (archive.entries(&mut scratch), Vec::new(), 0);
        while let Some(entry) = entries.next_entry().map_err(damaged)? {
            seen += 1;
            let record = Record {
                place: entry.wayfinder(),
                method: entry.compression_method(),
                checksum: entry.crc32(),
                encrypted: entry.flags().is_encrypted(),
                link: entry.mode().is_symlink(),
            };
            if !entry.is_dir() {
                records.push((name_of(&entry), record));
            }
        }
        ensure!(seen >= archive.entries_hint(), "the zip archive is damaged: its index ends early");
        Ok((Self(archive), records))
    }

    pub fn member(&self, record: &Record) -> Result<Zipped> {
        ensure!(!record.encrypted, "the member is encrypted; make the archive again without a password");
        ensure!(!record.link, "the member is a symbolic link; make the archive again with the files themselves");
        let (start, end) = self.0.get_entry(record.place).map_err(damaged)?.compressed_data_range();
        let (method, checksum, len) = (record.method, record.checksum, record.place.uncompressed_size_hint());
        let mut packed = self.0.get_ref().part(start..end)?;
        if method == Method::DEFLATE {
            // Deflate never doubles its input, so more than this cannot be needed.
            packed.len = packed.len.min(len.saturating_mul(2).saturating_add(4096));
        }
        Ok(Zipped { packed, method, checksum, len })
    }
}

/// The record that ends a zip: this tag, the number of its part, and 16 more bytes before a comment.
const END: &[u8] = b"PK\x05\x06";

/// The number of the part that ends a zip, counted from 0, if the file ends as a zip does.
fn last_part(slice: &Slice) -> Result<Option<u16>> {
    let tail = slice.part(slice.len.saturating_sub(22 + 0xffff)..slice.len)?.load()?;
    let ends_file = |(at, record): &(usize, &[u8])| {
        record.starts_with(END) && at + 22 + usize::from(u16::from_le_bytes([record[20], record[21]])) == tail.len()
    };
    Ok(tail.windows(22).enumerate().rfind(ends_file).map(|(_, record)| u16::from_le_bytes([record[4], record[5]])))
}

pub fn has_end(slice: &Slice) -> bool {
    matches!(last_part(slice), Ok(Some(_)))
}

/// The first part has a tag of its own and no `end`; the last has its number there.
fn is_split(slice: &Slice, end: Option<u64>) -> Result<bool> {
    let part = match end {
        Some(end) => bytemuck::pod_read_unaligned(&slice.part(end + 4..end + 6)?.load()?),
        None if *slice.part(0..slice.len.min(4))?.load()? == *b"PK\x07\x08" => return Ok(true),
        None => last_part(slice)?.unwrap_or(0),
    };
    // The highest number only says that the true one stands in the zip64 record.
    Ok(!matches!(part, 0 | u16::MAX))
}

/// In UTF-8. Many tools write that without saying so; otherwise a name is in code page 437, or has a second spelling.
fn name_of(entry: &ZipFileHeaderRecord) -> Vec<u8> {
    let name = entry.file_path().as_bytes();
    let second = entry.extra_fields().find(|(id, _)| *id == ExtraFieldId::INFO_ZIP_UNICODE_PATH);
    match second.and_then(|(_, field)| field.split_first_chunk::<5>()) {
        Some(([1, checksum @ ..], spelt)) if u32::from_le_bytes(*checksum) == libdeflater::crc32(name) => {
            spelt.to_vec()
        }
        _ if str::from_utf8(name).is_ok() => name.to_vec(),
        _ => oem_cp::decode_string_complete_table(name, &oem_cp::code_table::DECODING_TABLE_CP437).into_bytes(),
    }
}

fn damaged(error: rawzip::Error) -> Error {
    Error::format(format!("the zip archive is cut short or damaged ({error})"))
}

pub struct Zipped {
    pub packed: Slice,
    method: Method,
    checksum: u32,
    /// The declared length. No more than this is ever inflated.
    pub len: u64,
}

impl Zipped {
    /// Fills `out` from the member's start, unchecked.
    pub fn start(&self, out: &mut [u8]) -> Result<()> {
        Ok(self.reader(4 << 10)?.read_exact(out)?)
    }

    fn reader(&self, at_once: usize) -> Result<Box<dyn Read>> {
        let packed = self.packed.buffered(at_once);
        Ok(match self.method {
            Method::STORE => Box::new(self.packed.cursor()),
            Method::DEFLATE => Box::new(deflate::raw_reader(packed)),
            Method::DEFLATE64 => Box::new(deflate64::Deflate64Decoder::with_buffer(packed)),
            Method::ZSTD | Method::ZSTD_DEPRECATED => Box::new(zstd::Decoder::with_buffer(packed)?),
            Method::BZIP2 => Box::new(bzip2::bufread::BzDecoder::new(packed)),
            Method::XZ => Box::new(liblzma::bufread::XzDecoder::new(packed)),
            other => {
                let supported = "stored, deflate, deflate64, zstd, bzip2 and xz";
                return Err(Error::format(format!("zip compression {other} is not supported, only {supported}")));
            }
        })
    }

    pub fn load(&self) -> Result<Buffer> {
        let mut bytes = Buffer::new(self.len as usize)?;
        let mut reader = self.reader(128 << 10)?;
        reader.read_exact(&mut bytes)?;
        ensure!(reader.read(&mut [0])? == 0, "the member inflates past its declared size of {} bytes", self.len);
        ensure!(libdeflater::crc32(&bytes) == self.checksum, "the member is damaged: its checksum does not match");
        Ok(bytes)
    }
}
