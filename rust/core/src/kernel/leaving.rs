//! The pixels whose true motion takes them out of the frame.

use super::{
    Bits,
    lanes::{BLOCKS, LANES, LaneSum, mark, splat},
    simd::level,
    stage::{Stage, Vector, load},
};
use crate::layout::{STRIP, Size, View, strips};
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

/// Marks those where x + u is outside 0 to W − 1, or y + v outside 0 to H − 1, in float32.
pub fn mark_leaving(gt: &View, pixels: &Range<usize>, bits: &mut Bits) {
    dispatch!(level(), simd => find(simd, gt, pixels, bits))
}

#[inline(always)]
fn find<S: Simd>(simd: S, gt: &View, pixels: &Range<usize>, bits: &mut Bits) {
    let (mut stage, Size { width, height }) = (Stage::<f32>::default(), gt.grid.size);
    let [zero, right, bottom]: [Vector<S, f32>; 3] = [0, width - 1, height - 1].map(|edge| splat(simd, edge as f64));
    let counted: [f32; STRIP] = std::array::from_fn(|index| index as f32);
    let (mut columns, mut rows) = ([0.0; STRIP], [0.0; STRIP]);
    for (strip, bits) in strips(pixels).zip(bits.as_chunks_mut().0) {
        let (flow, mut x, mut y) = (stage.strip(gt, &strip), strip.start % width, strip.start / width);
        macro_rules! mark_each {
            ($at:ident => $x:expr, $y:expr) => {
                mark!(bits, f32, $at => {
                    let (u, v): (Vector<S, f32>, _) = flow.load(simd, $at);
                    let (x, y) = (u + $x, v + $y);
                    x.min(y).simd_lt(zero) | x.simd_gt(right) | y.simd_gt(bottom)
                })
            };
        }
        if x + STRIP <= width {
            mark_each!(at => load(simd, &counted, at) + x as f32, y as f32);
            continue;
        }
        let mut start = 0;
        while start < STRIP {
            let end = STRIP.min(start + width - x);
            columns[start..end].iter_mut().zip(counted).for_each(|(column, step)| *column = x as f32 + step);
            rows[start..end].fill(y as f32);
            (start, x, y) = (end, 0, y + 1);
        }
        mark_each!(at => load(simd, &columns, at), load(simd, &rows, at));
    }
}
