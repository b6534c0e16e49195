//! Bilinear resampling, with pixel centres at half steps, as OpenCV's `INTER_LINEAR` and PyTorch's `align_corners=False`.

use crate::{
    Result, Size,
    flow::Flow,
    kernel::{simd::level, vectorised},
};
use fearless_simd::{dispatch, f32x4, f32x8, f64x4, prelude::*};

/// For some new columns: the old one at or before each, and the weight of the next for u and for v.
type Taps<'a> = (&'a [u32], &'a [[f32; 2]]);

/// The old position at or before a new one, and the weight of the next.
fn tap(index: usize, old: usize, new: usize) -> (u32, f32) {
    let at = ((index as f64 + 0.5) * old as f64 / new as f64 - 0.5).clamp(0.0, (old - 1) as f64);
    (at as u32, (at - f64::from(at as u32)) as f32)
}

/// A hole with no weight is not touched.
#[inline(always)]
fn blend(first: f32, second: f32, weight: f32) -> f32 {
    if weight > 0.0 { first + (second - first) * weight } else { first }
}

/// `flow` at the size `wanted`, with u rescaled by the width and v by the height.
pub fn resized(flow: &Flow, wanted: Size) -> Result<Flow> {
    let (size, source) = (flow.size(), flow.to_pairs()?);
    let (columns, weights): (Vec<_>, Vec<_>) = (0..wanted.width)
        .map(|x| tap(x, size.width, wanted.width))
        .map(|(column, weight)| (column, [weight; 2]))
        .unzip();
    let factors = [wanted.width as f32 / size.width as f32, wanted.height as f32 / size.height as f32];
    Ok(Flow::computed(wanted, move |pixels, out| {
        let mut blended = Vec::new();
        for y in pixels.start / wanted.width..pixels.end.div_ceil(wanted.width) {
            let (start, end) = (pixels.start.max(y * wanted.width), pixels.end.min((y + 1) * wanted.width));
            let part = start - y * wanted.width..end - y * wanted.width;
            let (first, last) = (columns[part.start] as usize, columns[part.end - 1] as usize + 1);
            let row = |y: usize| {
                let row = &source.values::<[f32; 2]>()[y.min(size.height - 1) * size.width..];
                row[first..size.width.min(last + 1)].as_flattened()
            };
            let (above, weight) = tap(y, size.height, wanted.height);
            let (upper, lower) = (row(above as usize), row(above as usize + 1));
            blended.resize(2 * (last + 1 - first), 0.0);
            vectorised!(for ((value, upper), lower) in blended.iter_mut().zip(upper).zip(lower) {
                *value = blend(*upper, *lower, weight);
            });
            let out = &mut out[start - pixels.start..end - pixels.start];
            let taps = (&columns[part.clone()], &weights[part]);
            dispatch!(level(), simd => across(simd, &blended, first, taps, factors, out));
        }
        Ok(())
    }))
}

/// Resamples a row of u and v that starts at the old column `first`. One load takes both neighbours of a pixel.
#[inline(always)]
fn across<S: Simd>(simd: S, row: &[f32], first: usize, taps: Taps, factors: [f32; 2], out: &mut [[f32; 2]]) {
    let ((columns, last_columns), (weights, last_weights)) = (taps.0.as_chunks::<4>(), taps.1.as_chunks::<4>());
    let (fours, rest) = out.as_chunks_mut::<4>();
    let all_factors = f32x8::from_slice(simd, [factors; 4].as_flattened());
    macro_rules! neighbours {
        ($column:expr) => {
            f32x4::from_slice(simd, &row[2 * (*$column as usize - first)..][..4])
        };
    }
    for ((out, [a, b, c, d]), weights) in fours.iter_mut().zip(columns).zip(weights) {
        let low = neighbours!(a).combine(neighbours!(b)).bitcast::<f64x4<S>>();
        let high = neighbours!(c).combine(neighbours!(d)).bitcast::<f64x4<S>>();
        let (left, right) = low.deinterleave(high);
        let (left, right) = (left.bitcast::<f32x8<S>>(), right.bitcast::<f32x8<S>>());
        let weights = f32x8::from_slice(simd, weights.as_flattened());
        let blended = weights.simd_gt(0.0).select(left + (right - left) * weights, left);
        (blended * all_factors).store_slice(out.as_flattened_mut());
    }
    for ((out, column), [weight, _]) in rest.iter_mut().zip(last_columns).zip(last_weights) {
        let both = neighbours!(column);
        *out = [0, 1].map(|channel| blend(both[channel], both[channel + 2], *weight) * factors[channel]);
    }
}
