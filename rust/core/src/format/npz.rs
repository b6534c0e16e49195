//! NumPy's `.npz`: a zip of named `.npy` arrays.

use super::{
    Admit, ReadOptions, WriteOptions,
    container::{self, Container, Entry},
    npy,
};
use crate::{
    Error, Result,
    error::ensure,
    flow::Flow,
    layout::View,
    source::{Archive, Blob},
};
use std::io::Write;

pub const PICKLE: &str = "this is a pickle or a PyTorch file, which is never unpickled; save the flow with numpy.save";

struct Npz(Archive, Vec<Entry>);

impl Container for Npz {
    fn entries(&self) -> &[Entry] {
        &self.1
    }

    fn array(&self, name: &str) -> Result<Blob<'static>> {
        self.0.blob(&format!("{name}.npy"))
    }
}

pub fn read(blob: Blob, _: &[u8], options: &ReadOptions, admit: Admit) -> Result<Flow> {
    let archive = Archive::of_zip(blob.into_slice()?)?;
    ensure!(!archive.names("").any(|name| name.ends_with(".pkl")), "{PICKLE}");
    let names: Vec<&str> = archive.names("").filter_map(|name| name.strip_suffix(".npy")).collect();
    ensure!(!names.is_empty(), "this is a zip archive without arrays, not a flow file");
    // An array that cannot be read fails only if it is chosen, and an only one is chosen whatever its shape.
    let header = |name| npy::Header::parse(&archive.blob(&format!("{name}.npy")).ok()?.head().ok()?).ok();
    let shape = |name| (names.len() > 1).then(|| header(name)).flatten().map(|header| header.shape).unwrap_or_default();
    let entries = names.iter().map(|name| Entry { name: name.to_string(), shape: shape(name) }).collect();
    container::read(&Npz(archive, entries), options, admit)
}

/// Stored, as `numpy.savez` does: floats barely deflate.
pub fn write(out: &mut dyn Write, flow: &View, options: WriteOptions) -> Result<u64> {
    let failed = |error: rawzip::Error| match error.into_kind() {
        rawzip::ErrorKind::IO(error) => Error::from(error),
        other => Error::format(other),
    };
    let mut archive = rawzip::ZipArchiveWriter::new(out);
    let (mut entry, config) = archive.new_file("flow.npy").start().map_err(failed)?;
    let mut writer = config.wrap(&mut entry);
    npy::write(&mut writer, flow, options)?;
    let (_, descriptor) = writer.finish().map_err(failed)?;
    entry.finish(descriptor).map_err(failed)?;
    archive.finish().map(|_| 0).map_err(failed)
}
