//! The KITTI devkit's filling of holes in a prediction.

use crate::{Result, flow::Flow};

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
    let filled: Vec<bool> = pairs.chunks_mut(width).map(fill_row).collect();
    let (Some(first), Some(last)) = (filled.iter().position(|row| *row), filled.iter().rposition(|row| *row)) else {
        return;
    };
    for row in (0..first).chain(last + 1..filled.len()) {
        let nearest = row.clamp(first, last);
        pairs.copy_within(nearest * width..(nearest + 1) * width, row * width);
    }
}

/// Returns whether the row had any value.
fn fill_row(row: &mut [[f32; 2]]) -> bool {
    let mut last: Option<usize> = None;
    for x in 0..row.len() {
        let [u, v] = row[x];
        if u.is_nan() {
            continue;
        }
        let gap = last.map_or(0, |last| last + 1)..x;
        if !gap.is_empty() {
            let [left_u, left_v] = row[last.unwrap_or(x)];
            row[gap].fill([u.min(left_u), v.min(left_v)]);
        }
        last = Some(x);
    }
    let value = last.map_or([0.0; 2], |last| row[last]);
    row[last.unwrap_or(0)..].fill(value);
    last.is_some()
}
