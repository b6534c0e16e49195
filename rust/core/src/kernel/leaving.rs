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
    let (mut xs, mut ys) = ([0f32; STRIP], [0f32; STRIP]);
    for (strip, bits) in strips(pixels).zip(bits.as_chunks_mut().0) {
        let mut done = 0;
        while done < STRIP {
            let (x, y) = ((strip.start + done) % size.width, (strip.start + done) / size.width);
            let end = STRIP.min(done + size.width - x);
            xs[done..end].iter_mut().zip(x as i32..).for_each(|(out, x)| *out = x as f32);
            ys[done..end].fill(y as f32);
            done = end;
        }
        let flow = stage.strip(gt, &strip);
        for at in (0..STRIP).step_by(LaneSum::<S, f32>::WIDTH) {
            let (u, v) = flow.load(simd, at);
            let (x, y) = (load(simd, &xs, at) + u, load(simd, &ys, at) + v);
            mark::<S, f32>(bits, at, x.min(y).simd_lt(zero) | x.simd_gt(right) | y.simd_gt(bottom));
        }
    }
    bits
}
