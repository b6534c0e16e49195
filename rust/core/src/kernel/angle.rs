//! Middlebury's angular error.

use super::stage::Stage;
use crate::{
    kernel::{simd::Real, vectorised},
    layout::{STRIP, View, strips},
};
use std::{
    f32::consts::{FRAC_PI_2, PI},
    ops::Range,
};

/// Writes, for each pixel, the angle in degrees between (u, v, 1) of the prediction and of the ground truth.
///
/// It is taken from the cross product, which is built on the difference of the two vectors. The usual arc cosine of
/// the dot product loses every angle under 0.02° in float32.
pub fn angles<T: Real>(pred: &View, gt: &View, pixels: &Range<usize>, out: &mut [T]) {
    let (mut pred_stage, mut gt_stage) = (Stage::<f32>::default(), Stage::<f32>::default());
    for (strip, out) in strips(pixels).zip(out.as_chunks_mut::<STRIP>().0) {
        let ([pu, pv], [gu, gv]) = (pred_stage.planes(pred, &strip), gt_stage.planes(gt, &strip));
        vectorised!(for index in 0..STRIP {
            let (du, dv) = (pu[index] - gu[index], pv[index] - gv[index]);
            let twist = du * gv[index] - dv * gu[index];
            let cross = (du * du + dv * dv + twist * twist).sqrt();
            out[index] = atan2(cross, pu[index] * gu[index] + pv[index] * gv[index] + 1.0).to_degrees().into();
        });
    }
}

/// `y.atan2(x)` within a relative 1e-6, without branches or library calls, so that loops over it vectorise.
#[inline(always)]
pub fn atan2(y: f32, x: f32) -> f32 {
    /// A least-squares fit of atan(t) / t in t², for t from 0 to 1, highest power first.
    const FIT: [f32; 9] =
        [0.0028338407, -0.016004128, 0.04258611, -0.07495314, 0.10636689, -0.14202552, 0.19992481, -0.33333066, 1.0];
    let steep = y.abs() > x.abs();
    let (small, large) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let ratio = if large == 0.0 { 0.0 } else { small / large };
    let square = ratio * ratio;
    let angle = ratio * FIT[1..].iter().fold(FIT[0], |sum, term| sum * square + term);
    let angle = if steep { FRAC_PI_2 - angle } else { angle };
    (if x.is_sign_negative() { PI - angle } else { angle }).copysign(y)
}
