//! A band of a transposed view, copied so that its rows are contiguous.
//!
//! Going along a row of such a view touches a new cache line and a new page for every pixel. Taking all rows of the band
//! in narrow tiles uses each line once.

use crate::layout::{Buffer, Grid, Sample, Strided, View};
use bytemuck::Pod;
use std::ops::Range;

const TILE: usize = 8;

pub struct Rowwise<'a> {
    original: View<'a>,
    copy: Option<(Buffer, Grid)>,
}

impl<'a> Rowwise<'a> {
    #[inline]
    pub fn of(view: &View<'a>, pixels: &Range<usize>) -> Self {
        let Grid { row, column, size, .. } = view.grid;
        let transposed = column.abs() > 64 && row.abs() <= 16 && pixels.len() >= 2 * size.width;
        Self { original: *view, copy: transposed.then(|| copy(view, pixels)).flatten() }
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        self.copy.as_ref().map_or(self.original, |(buffer, grid)| View::new(buffer, *grid))
    }
}

fn copy(view: &View, pixels: &Range<usize>) -> Option<(Buffer, Grid)> {
    let Grid { sample, size, .. } = view.grid;
    let rows = pixels.start / size.width..pixels.end.div_ceil(size.width);
    let grid = Grid::interleaved(sample, size, 2);
    let mut buffer = Buffer::new(rows.len() * grid.row as usize).ok()?;
    match sample {
        Sample::F32 => transpose::<u32>(view, &rows, buffer.values_mut()),
        Sample::F64 => transpose::<u64>(view, &rows, buffer.values_mut()),
        _ => transpose::<u16>(view, &rows, buffer.values_mut()),
    }
    Some((buffer, grid.moved(-grid.row * rows.start as isize)))
}

fn transpose<R: Pod>(view: &View, rows: &Range<usize>, out: &mut [[R; 2]]) {
    let Grid { origin, row, column, channel, size, .. } = view.grid;
    let down = |x: usize, shift: isize| {
        let offset = origin + rows.start as isize * row + x.min(size.width - 1) as isize * column + shift;
        Strided::<R>::new(view.bytes, offset, row, rows.len())
    };
    for left in (0..size.width).step_by(TILE) {
        let columns: [_; TILE] = std::array::from_fn(|x| (down(left + x, 0), down(left + x, channel)));
        for (y, out) in out.chunks_exact_mut(size.width).enumerate() {
            for (out, (u, v)) in out[left..].iter_mut().zip(&columns) {
                *out = [u.get(y), v.get(y)];
            }
        }
    }
}
