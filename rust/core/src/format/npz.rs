//! NumPy's `.npz`: a zip of named `.npy` arrays.

use super::{
    Admit, ReadOptions, WriteOptions, npy, swap_bytes,
    validity::{self, Marks},
};
use crate::{
    Error, Result,
    error::ensure,
    flow::Flow,
    kernel::mask::{band_bits, is_set},
    layout::{Buffer, Grid, View},
    source::{Archive, Blob},
};
use std::io::Write;

pub const PICKLE: &str = "this is a pickle or a PyTorch file, which is never unpickled; save the flow with numpy.save";
/// The names that mean "the flow" among several arrays. `flow_fwd` is TartanAir's.
const NAMES: [&str; 2] = ["flow", "flow_fwd"];

pub fn read(blob: Blob, _: &[u8], options: &ReadOptions, admit: Admit) -> Result<Flow> {
    let archive = Archive::of_zip(blob.into_slice()?)?;
    ensure!(!archive.names("").any(|name| name.ends_with(".pkl")), "{PICKLE}");
    let keys: Vec<&str> = archive.names("").filter_map(|name| name.strip_suffix(".npy")).collect();
    let is_plane = |key: &str| open(&archive, key).is_ok_and(|(blob, header)| header.plane(blob.size()).is_ok());
    let mask = validity::choose(&keys, options.decoding, is_plane)?;
    let others: Vec<&str> = keys.iter().copied().filter(|key| !validity::is_mask(key) || !is_plane(key)).collect();
    let flow = match (NAMES.into_iter().find(|name| keys.contains(name)), &others[..]) {
        (Some(key), _) | (None, &[key]) => {
            let mut blob = archive.blob(&format!("{key}.npy"))?;
            let head = blob.head()?;
            npy::read(blob, &head, options, admit)?
        }
        _ if keys.contains(&"u") && keys.contains(&"v") => join(&archive, admit)?,
        _ if keys.is_empty() => return Err(Error::format("this is a zip archive without arrays, not a flow file")),
        _ => {
            let shown = &keys[..keys.len().min(8)];
            return Err(Error::format(format!("none of the arrays {shown:?} is named \"flow\", or \"u\" and \"v\"")));
        }
    };
    match mask {
        Some((key, marks)) => masked(&flow, &archive, key, marks),
        None => Ok(flow),
    }
}

fn open(archive: &Archive, key: &str) -> Result<(Blob<'static>, npy::Header)> {
    let mut blob = archive.blob(&format!("{key}.npy"))?;
    let header = npy::Header::parse(&blob.head()?)?;
    Ok((blob, header))
}

/// The array `key`, which has one value for each pixel, in the machine's byte order.
fn plane(archive: &Archive, key: &str, check: impl Fn(&npy::Header, &Grid) -> Result<()>) -> Result<(Buffer, Grid)> {
    let (blob, header) = open(archive, key)?;
    let grid = header.plane(blob.size())?;
    check(&header, &grid)?;
    let mut buffer = blob.load()?;
    if header.is_big_endian() && grid.sample.bytes() > 1 {
        swap_bytes(&mut buffer[header.len..], grid.sample.bytes());
    }
    Ok((buffer, grid.moved(header.len as isize)))
}

fn join(archive: &Archive, admit: Admit) -> Result<Flow> {
    let (u, grid) = plane(archive, "u", |header, grid| header.floats().and_then(|_| admit(grid.size)))?;
    let (v, second) = plane(archive, "v", |_, second| {
        let traits = |grid: &Grid| (grid.sample, grid.size, grid.row, grid.column);
        ensure!(traits(&grid) == traits(second), "the arrays \"u\" and \"v\" differ in shape, type or order");
        Ok(())
    })?;
    let mut both = Buffer::new(u.len() + v.len())?;
    both[..u.len()].copy_from_slice(&u);
    both[u.len()..].copy_from_slice(&v);
    Ok(Flow::in_memory(both, Grid { channel: u.len() as isize + second.origin - grid.origin, ..grid }))
}

fn masked(flow: &Flow, archive: &Archive, key: &str, marks: Marks) -> Result<Flow> {
    let size = flow.size();
    let (mask, grid) = plane(archive, key, |_, grid| {
        ensure!(grid.size == size, "the array {key:?} is {}, but the flow is {size}", grid.size);
        Ok(())
    })?;
    let mut pairs = flow.to_pairs()?;
    for pixels in size.bands() {
        let bits = band_bits(&View::new(&mask, grid), &pixels)?;
        for (index, pair) in pairs.values_mut::<[f32; 2]>()[pixels].iter_mut().enumerate() {
            *pair = if is_set(&bits, index) == (marks == Marks::Valid) { *pair } else { [f32::NAN; 2] };
        }
    }
    Ok(Flow::of_pairs(pairs, size))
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
