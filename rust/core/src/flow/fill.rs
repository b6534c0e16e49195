//! The KITTI devkit's filling of holes in a prediction.

use crate::{Result, flow::Flow, kernel::vectorised};
use std::hint::select_unpredictable;

pub fn filled(flow: &Flow) -> Result<Flow> {
    let mut pairs = flow.to_pairs()?;
    fill(pairs.values_mut(), flow.size().width);
    Ok(Flow::of_pairs(pairs, flow.size()))
}

/// Replaces every NaN pair in a frame that is `width` wide.
///
/// A gap within a row gets the smaller u and the smaller v of its two ends; a gap at a row's end copies its neighbour.
/// Empty rows at the top and bottom copy the nearest row. Empty rows between others become zero flow.
fn fill(pairs: &mut [[f32; 2]], width: usize) {
    let mut from_left = vec![[0.0; 2]; width];
    let filled: Vec<bool> = pairs.chunks_mut(width).map(|row| fill_row(row, &mut from_left)).collect();
    let (Some(first), Some(last)) = (filled.iter().position(|row| *row), filled.iter().rposition(|row| *row)) else {
        return;
    };
    for row in (0..first).chain(last + 1..filled.len()) {
        let nearest = row.clamp(first, last);
        pairs.copy_within(nearest * width..(nearest + 1) * width, row * width);
    }
}

/// Returns whether the row had any value.
fn fill_row(row: &mut [[f32; 2]], from_left: &mut [[f32; 2]]) -> bool {
    from_left.copy_from_slice(row);
    carry(from_left.iter_mut());
    carry(row.iter_mut().rev());
    if row[0][0].is_nan() {
        row.fill([0.0; 2]);
        return false;
    }
    // Where one side has no value, `min` takes the other.
    vectorised!(for (right, left) in row.as_flattened_mut().iter_mut().zip(from_left.as_flattened()) {
        *right = right.min(*left);
    });
    true
}

/// Gives each hole the last value before it. Holes are often scattered, so this does not branch on them.
fn carry<'a>(pairs: impl Iterator<Item = &'a mut [f32; 2]>) {
    let mut last: u64 = bytemuck::cast([f32::NAN; 2]);
    for pair in pairs {
        last = select_unpredictable(pair[0].is_nan(), last, bytemuck::cast(*pair));
        *pair = bytemuck::cast(last);
    }
}
