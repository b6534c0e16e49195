//! PFM: `PF`, width, height and a scale whose sign gives the byte order, as text; then u, v and an unused third value
//! of each pixel as float32, bottom row first.

use super::{Admit, ReadOptions, WriteOptions, after_header, all_in_channel, check_length, for_each_piece};
use crate::{
    Error, Result, Size,
    error::ensure,
    flow::Flow,
    layout::{Grid, Sample, View},
    source::Blob,
};
use std::{io::Write, str::FromStr};

pub fn has_one_channel(head: &[u8]) -> bool {
    head.starts_with(b"Pf")
}

pub fn read(blob: Blob, head: &[u8], _: &ReadOptions, admit: Admit) -> Result<Flow> {
    ensure!(!has_one_channel(head), "this PFM has one channel: it holds disparity or depth, not flow");
    let mut rest = &head[2..];
    let (width, height, scale): (i64, i64, f64) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
    let size = Size::claimed(width, height)?;
    ensure!(scale.is_finite() && scale != 0.0, "the PFM header's scale, {scale}, gives no byte order");
    // The values may themselves look like white space, so only the line's own end is taken.
    let line_end = rest.iter().position(|byte| !matches!(byte, b' ' | b'\t' | b'\r')).filter(|at| rest[*at] == b'\n');
    let header = head.len() - rest.len() + line_end.ok_or_else(bad_header)? + 1;
    check_length(blob.size(), (header + 12 * size.pixels()) as u64, size)?;
    admit(size)?;
    let flow = after_header(blob, header, Grid::interleaved(Sample::F32, size, 3), scale > 0.0)?;
    ensure!(
        !is_reversed(&flow)?,
        "the channel order is reversed: the first channel holds only 0 (or 1), and the third holds flow; the order \
         must be u, v, 0 (OpenCV writes its channels from last to first)"
    );
    Ok(flow.rearranged(Grid::upside_down))
}

/// Whether u stands in the third channel, and the filler or a flag in the first.
fn is_reversed(flow: &Flow) -> Result<bool> {
    let is_zero = |value: f32| value == 0.0 || value.is_nan();
    let is_flag = |value| is_zero(value) || value == 1.0;
    Ok((all_in_channel(flow, 0, is_zero)? && !all_in_channel(flow, 2, is_zero)?)
        || (all_in_channel(flow, 0, is_flag)? && !all_in_channel(flow, 2, is_flag)?))
}

fn bad_header() -> Error {
    Error::format("the PFM header is not \"PF\", width, height and scale, followed by the end of a line")
}

/// Takes the next word from `text`, past white space and comments.
fn number<T: FromStr>(text: &mut &[u8]) -> Result<T> {
    *text = text.trim_ascii_start();
    while text.starts_with(b"#") {
        *text = text[text.iter().position(|byte| *byte == b'\n').ok_or_else(bad_header)?..].trim_ascii_start();
    }
    let word;
    (word, *text) = text.split_at(text.iter().position(u8::is_ascii_whitespace).ok_or_else(bad_header)?);
    str::from_utf8(word).ok().and_then(|word| word.parse().ok()).ok_or_else(bad_header)
}

pub fn write(out: &mut dyn Write, flow: &View, _: WriteOptions) -> Result<u64> {
    let Size { width, height } = flow.grid.size;
    out.write_all(format!("PF\n{width} {height}\n-1.0\n").as_bytes())?;
    let mut triples = Vec::new();
    for_each_piece(&View::new(flow.bytes, flow.grid.upside_down()), |pairs| {
        triples.clear();
        triples.extend(pairs.iter().map(|[u, v]| [*u, *v, 0.0]));
        out.write_all(bytemuck::cast_slice(&triples))
    })?;
    Ok(0)
}
