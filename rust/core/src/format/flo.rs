//! Middlebury `.flo`: the tag `PIEH`, width and height as int32, then u and v of each pixel as float32.

use super::{Admit, ReadOptions, WriteOptions, check_length, write_pairs};
use crate::{
    Result, Size,
    error::ensure,
    flow::Flow,
    layout::{Grid, Sample, View},
    source::Blob,
};
use std::io::Write;

const HEADER: u64 = 12;
/// What Middlebury's code writes for unknown flow.
const UNKNOWN: f32 = 1e10;

pub fn read(blob: Blob, head: &[u8], _: &ReadOptions, admit: Admit) -> Result<Flow> {
    let len = blob.size();
    ensure!(len >= HEADER, "the file is cut short: it has {len} bytes, and the header alone needs {HEADER}");
    let [_, width, height] = bytemuck::pod_read_unaligned::<[i32; 3]>(&head[..12]);
    let size = Size::claimed(width, height)?;
    let needed = |bytes: u64| HEADER + 2 * bytes * size.pixels() as u64;
    for (bytes, name) in [(8, "float64"), (2, "float16")] {
        ensure!(
            len != needed(bytes),
            "the file has {len} bytes, and {size} pixels need {}: its values look like {name}, but .flo holds float32",
            needed(4)
        );
    }
    check_length(len, needed(4), size)?;
    admit(size)?;
    Flow::stored(blob, Grid::interleaved(Sample::F32, size, 2).moved(HEADER as isize))
}

pub fn write(out: &mut dyn Write, flow: &View, _: WriteOptions) -> Result<u64> {
    let Size { width, height } = flow.grid.size;
    out.write_all([*b"PIEH", (width as i32).to_le_bytes(), (height as i32).to_le_bytes()].as_flattened())?;
    write_pairs(out, flow, UNKNOWN).map(|()| 0)
}
