//! A value for each pixel, with nothing counted.

use super::{
    band::{Band, Pixels, Stages, Work, measure},
    lanes::{LaneSum, splat},
    stage::{Strip, Vector},
};
use crate::{
    kernel::simd::{Real, level},
    layout::{STRIP, strips},
};
use fearless_simd::{dispatch, prelude::*};

/// Fills `out`, which is as long as the band, with NaN at holes and at pixels that are not scored.
pub fn error_map<T: Real>(band: &Band<1>, out: &mut [T]) {
    band.by_rows(|band| dispatch!(level(), simd => fill(simd, band, out)));
}

/// Pixels are not tested for unknown values until a strip turns out to have one.
#[inline(always)]
fn fill<S: Simd, T: Real>(simd: S, band: &Band<1>, out: &mut [T]) {
    let (mut stages, mut padded, mut unchecked) = (Stages::new(), [T::zeroed(); STRIP], true);
    for ((index, pixels), out) in strips(&band.pixels).enumerate().zip(out.chunks_mut(STRIP)) {
        let (work, short) = (stages.work(band, index, &pixels), out.len() < STRIP);
        let whole = out.first_chunk_mut().unwrap_or(&mut padded);
        // The arms are alike, but each is compiled for what it has matched.
        unchecked = unchecked
            && match (work.pred, work.gt[0], work.valid) {
                (pred @ Strip::Pairs(_), gt @ Strip::Pairs(_), None) => unchecked_strip(simd, pred, gt, whole),
                (pred @ Strip::Planes(..), gt @ Strip::Planes(..), None) => unchecked_strip(simd, pred, gt, whole),
                _ => false,
            };
        if !unchecked {
            strip(simd, &work, whole);
        }
        if short {
            out.copy_from_slice(&padded[..pixels.len()]);
        }
    }
}

/// For two strips of the same layout. False if some value may be unknown: NaN, or not well under 1e9.
#[inline(always)]
fn unchecked_strip<S: Simd, T: Real>(simd: S, pred: Strip<T>, gt: Strip<T>, out: &mut [T; STRIP]) -> bool {
    let width = LaneSum::<S, T>::WIDTH;
    let mut squares: Vector<S, T> = splat(simd, 0.0);
    for (index, out) in out.chunks_exact_mut(width).enumerate() {
        let ((p0, p1), (g0, g1)) = (pred.stored(simd, index * width), gt.stored(simd, index * width));
        let (d0, d1) = (p0 - g0, p1 - g1);
        let (uu, vv) = pred.separated::<S>((d0 * d0, d1 * d1));
        squares += uu + vv + (g0 * g0 + g1 * g1);
        (uu + vv).sqrt().store_slice(out);
    }
    squares.simd_lt(T::nearest(1e16)).all_true()
}

#[inline(always)]
fn strip<S: Simd, T: Real>(simd: S, work: &Work<T, 1>, out: &mut [T; STRIP]) {
    let width = LaneSum::<S, T>::WIDTH;
    for (index, out) in out.chunks_exact_mut(width).enumerate() {
        let Pixels { scored, square, .. } = measure::<S, T, 1, true>(simd, work, index * width);
        scored.select(square.sqrt(), splat(simd, f64::NAN)).store_slice(out);
    }
}

/// Fills `out` with the true vector that each pixel is scored against, and with NaN where none is.
pub fn scored_truth<const N: usize>(band: &Band<N>, out: &mut [[f32; 2]]) {
    let mut stages = Stages::<f32, N>::new();
    for ((index, pixels), out) in strips(&band.pixels).enumerate().zip(out.chunks_mut(STRIP)) {
        let work = stages.work(band, index, &pixels);
        dispatch!(level(), simd => pick_truth(simd, &work, out));
    }
}

#[inline(always)]
fn pick_truth<S: Simd, const N: usize>(simd: S, work: &Work<f32, N>, out: &mut [[f32; 2]]) {
    let width = LaneSum::<S, f32>::WIDTH;
    for (index, out) in out.chunks_mut(width).enumerate() {
        let Pixels { scored, nearest, .. } = measure::<S, f32, N, true>(simd, work, index * width);
        let [u, v] = nearest.map(|values| scored.select(values, splat(simd, f64::NAN)));
        out.iter_mut().zip(u.as_slice().iter().zip(v.as_slice())).for_each(|(out, (u, v))| *out = [*u, *v]);
    }
}
