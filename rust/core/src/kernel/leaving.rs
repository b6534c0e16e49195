//! The pixels whose true motion takes them out of the frame.

use super::{
    Bits,
    lanes::{LANES, LaneSum, mark, splat},
    simd::level,
    stage::{Stage, Vector, load},
};
use crate::layout::{BAND, STRIP, View, strips};
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

/// Those where x + u is outside 0 to W − 1, or y + v outside 0 to H − 1, in float32.
pub fn leaving(gt: &View, pixels: &Range<usize>) -> Bits {
    dispatch!(level(), simd => find(simd, gt, pixels))
}

#[inline(always)]
fn find<S: Simd>(simd: S, gt: &View, pixels: &Range<usize>) -> Bits {
    let (mut bits, mut stage, size) = ([0; BAND / LANES], Stage::<f32>::default(), gt.grid.size);
    let [zero, right, bottom]: [Vector<S, f32>; 3] =
        [0, size.width - 1, size.height - 1].map(|edge| splat(simd, edge as f64));
    let (lanes, width) = (LaneSum::<S, f32>::WIDTH, size.width);
    let [mut x, mut y] =
        [|pixel, width| pixel % width, |pixel, width| pixel / width].map(|place: fn(usize, usize) -> usize| {
            load(simd, &std::array::from_fn::<_, LANES, _>(|lane| place(pixels.start + lane, width) as f32), 0)
        });
    for (strip, bits) in strips(pixels).zip(bits.as_chunks_mut().0) {
        let flow = stage.strip(gt, &strip);
        for at in (0..STRIP).step_by(lanes) {
            let (u, v) = flow.load(simd, at);
            let (to_x, to_y) = (x + u, y + v);
            mark::<S, f32>(bits, at, to_x.min(to_y).simd_lt(zero) | to_x.simd_gt(right) | to_y.simd_gt(bottom));
            let (across, down) = ((lanes % width) as f32, (lanes / width) as f32);
            let wraps = x.simd_gt(right - across);
            x = wraps.select(x + (across - width as f32), x + across);
            y = wraps.select(y + (down + 1.0), y + down);
        }
    }
    bits
}
