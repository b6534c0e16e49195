//! NumPy's `.npy`. Only the header's three plain values are read; nothing is evaluated or unpickled.

use super::{Admit, ReadOptions, WriteOptions, after_header, all_in_channel, check_length, swap_bytes, write_pairs};
use crate::{
    Error, Result, Size,
    error::ensure,
    flow::Flow,
    kernel::vectorised,
    layout::{Buffer, Grid, Sample, View, tuple},
    source::Blob,
};
use std::io::Write;

pub struct Header {
    /// The number of bytes before the values.
    len: usize,
    descr: String,
    fortran_order: bool,
    pub shape: Vec<usize>,
}

impl Header {
    pub fn parse(head: &[u8]) -> Result<Self> {
        Self::try_parse(head)
            .ok_or_else(|| Error::format("the .npy header is damaged, cut short or not that of a plain array"))
    }

    fn try_parse(head: &[u8]) -> Option<Self> {
        let (start, len) = match *head.strip_prefix(b"\x93NUMPY")? {
            [1, _, a, b, ..] => (10, usize::from(u16::from_le_bytes([a, b]))),
            [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            _ => return None,
        };
        let text = str::from_utf8(head[start..].get(..len)?).ok()?.replace('"', "'").replace(' ', "");
        let value =
            |key: &str, open: &str, close: &[char]| text.split_once(&format!("'{key}':{open}"))?.1.split(close).next();
        let lengths = value("shape", "(", &[')'])?.split_terminator(',');
        Some(Self {
            len: start + len,
            descr: value("descr", "'", &['\''])?.into(),
            fortran_order: value("fortran_order", "", &[',', '}'])?.to_lowercase().parse().ok()?,
            shape: lengths.map(|length| length.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?,
        })
    }

    fn is_big_endian(&self) -> bool {
        self.descr.starts_with('>')
    }

    fn sample(&self) -> Result<Sample> {
        match self.descr.trim_start_matches(['<', '>', '=', '|']) {
            "f2" => Ok(Sample::F16),
            "f4" => Ok(Sample::F32),
            "f8" => Ok(Sample::F64),
            "b1" | "u1" | "i1" => Ok(Sample::Whole(1)),
            "u2" | "i2" => Ok(Sample::Whole(2)),
            "u4" | "i4" => Ok(Sample::Whole(4)),
            "u8" | "i8" => Ok(Sample::Whole(8)),
            "O" => Err(Error::format(
                "the array holds pickled objects, which are never unpickled; save a plain float array",
            )),
            _ => Err(self.not_numbers()),
        }
    }

    fn not_numbers(&self) -> Error {
        let descr = &self.descr;
        Error::format(format!("the array's type is {descr:?}, but flow is float16, float32, float64 or whole numbers"))
    }

    /// Whether the values are booleans, or bytes as pictures have them.
    fn is_8_bit(&self) -> bool {
        self.descr.ends_with("b1") || self.descr.ends_with("u1")
    }

    /// The values of a file, in the machine's byte order. `grid` counts from the first of them.
    fn load(self, blob: Blob, grid: Grid) -> Result<Values> {
        let mut bytes = blob.load()?;
        if self.is_big_endian() && grid.sample.bytes() > 1 {
            swap_bytes(&mut bytes[self.len..], grid.sample.bytes());
        }
        Ok(Values { bytes, grid: grid.moved(self.len as isize), header: self })
    }

    /// Length and stride of each axis, without leading axes of length 1 beyond `rank` axes.
    fn axes(&self, rank: usize) -> Result<Vec<(usize, isize)>> {
        let mut axes: Vec<(usize, isize)> = self.shape.iter().map(|len| (*len, 0)).collect();
        let mut stride = self.sample()?.bytes();
        for index in 0..axes.len() {
            let axis = if self.fortran_order { index } else { axes.len() - 1 - index };
            axes[axis].1 = stride as isize;
            stride = stride.saturating_mul(axes[axis].0);
        }
        let leading = axes.len().saturating_sub(rank);
        Ok(axes.split_off(axes.iter().take(leading).take_while(|(len, _)| *len == 1).count()))
    }

    fn grid(
        &self,
        rows: (usize, isize),
        columns: (usize, isize),
        channel: (usize, isize),
        file_len: u64,
    ) -> Result<Grid> {
        let (sample, size) = (self.sample()?, Size::claimed(columns.0 as u64, rows.0 as u64)?);
        check_length(file_len, (self.len + size.pixels() * channel.0 * sample.bytes()) as u64, size)?;
        Ok(Grid { sample, size, origin: 0, row: rows.1, column: columns.1, channel: channel.1 })
    }
}

/// An array that has been read.
pub struct Values {
    pub bytes: Buffer,
    pub grid: Grid,
    header: Header,
}

impl Values {
    /// As they are, or whole numbers as float32.
    pub fn floats(self) -> Result<(Buffer, Grid)> {
        let Self { bytes, grid, header } = self;
        let Sample::Whole(width) = grid.sample else { return Ok((bytes, grid)) };
        ensure!(!header.is_8_bit(), "the array's type is {:?}: it is a mask, or flow saved as a picture", header.descr);
        let values = &bytes[header.len..];
        let mut floats = Buffer::new(values.len() / width * 4)?;
        macro_rules! convert {
            ($whole:ty) => {
                vectorised!(for (float, value) in floats.values_mut::<f32>().iter_mut().zip(values.as_chunks().0) {
                    *float = <$whole>::from_le_bytes(*value) as f32;
                })
            };
        }
        match (header.descr.contains('i'), width) {
            (_, 1) => convert!(i8),
            (true, 2) => convert!(i16),
            (true, 4) => convert!(i32),
            (true, _) => convert!(i64),
            (false, 2) => convert!(u16),
            (false, 4) => convert!(u32),
            (false, _) => convert!(u64),
        }
        let [row, column, channel] = [grid.row, grid.column, grid.channel].map(|stride| stride / width as isize * 4);
        Ok((floats, Grid { sample: Sample::F32, origin: 0, row, column, channel, ..grid }))
    }
}

/// Reads an array with one value for each pixel.
pub fn read_plane(mut blob: Blob, admit: Admit) -> Result<Values> {
    let header = Header::parse(&blob.head()?)?;
    let ([rows, columns] | [rows, columns, (1, _)]) = header.axes(2)?[..] else {
        return Err(Error::format(format!("an array has shape {}, where (H, W) is needed", tuple(&header.shape))));
    };
    let grid = header.grid(rows, columns, (1, 0), blob.size())?;
    admit(grid.size)?;
    header.load(blob, grid)
}

pub fn is_non_flow(head: &[u8]) -> bool {
    Header::parse(head)
        .is_ok_and(|header| matches!(header.shape[..], [_, _] | [(3..), _, 1] | [1, _, (4..)]) || header.is_8_bit())
}

pub fn read(blob: Blob, head: &[u8], _: &ReadOptions, admit: Admit) -> Result<Flow> {
    let header = Header::parse(head)?;
    let whole = matches!(header.sample()?, Sample::Whole(_));
    let shape = tuple(&header.shape);
    let (rows, columns, channel) = match header.axes(3)?[..] {
        [rows, columns, channel @ (2, _)] | [channel @ (2, _), rows, columns] => (rows, columns, channel),
        [rows, columns, channel @ (3, _)] if !whole => (rows, columns, channel),
        [(frames, _), _, _, (2, _)] | [(frames, _), (2, _), _, _] => {
            let advice = "save one file for each, or load it with NumPy and pass it to flowscore.score";
            return Err(Error::format(format!("shape {shape} is a stack of {frames} frames; {advice}")));
        }
        _ => return Err(Error::format(format!("the array has shape {shape}, but flow is (H, W, 2) or (2, H, W)"))),
    };
    let grid = header.grid(rows, columns, channel, blob.size())?;
    admit(grid.size)?;
    if whole {
        return header.load(blob, grid)?.floats().map(|(floats, grid)| Flow::in_memory(floats, grid));
    }
    let flow = after_header(blob, header.len, grid, header.is_big_endian())?;
    if channel.0 == 2 {
        return Ok(flow);
    }
    let flow = flow.loaded()?;
    ensure!(
        !third_is_flags(&flow)?,
        "the third channel holds only 0 and 1 (or 255), so it may be validity, not depth; save two channels, with NaN where unknown"
    );
    Ok(flow)
}

/// A third channel is taken for depth, and ignored. That would be wrong if it marks unknown pixels.
fn third_is_flags(flow: &Flow) -> Result<bool> {
    let is_flag = |value| [0.0, 1.0, 255.0].contains(&value);
    Ok(all_in_channel(flow, 2, is_flag)?
        && !all_in_channel(flow, 2, |value| value == 0.0)?
        && !all_in_channel(flow, 2, |value| value != 0.0)?)
}

pub fn write(out: &mut dyn Write, flow: &View, _: WriteOptions) -> Result<u64> {
    let Size { width, height } = flow.grid.size;
    let text = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({height}, {width}, 2), }}");
    // 10 bytes, the padded text and a line end make 128.
    out.write_all(&[b"\x93NUMPY\x01\x00\x76\x00", format!("{text:117}\n").as_bytes()].concat())?;
    write_pairs(out, flow, f32::NAN).map(|()| 0)
}
