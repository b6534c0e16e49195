//! Each pixel's error, with nothing counted.

use super::{
    band::{Band, Pixels, Stages, Work, measure},
    lanes::{LaneSum, splat},
    stage::{Strip, Vector},
};
use crate::{
    simd::{Real, level},
    view::{STRIP, strips},
};
use fearless_simd::{dispatch, prelude::*};

/// Fills `out`, which is as long as the band, with NaN at holes and at pixels that are not scored.
pub fn error_map<T: Real>(band: &Band<1>, out: &mut [T]) {
    band.by_rows(|band| dispatch!(level(), simd => fill(simd, band, out)));
}

/// Strips are taken on trust, as in the pass that counts, until one turns out to need care.
#[inline(always)]
fn fill<S: Simd, T: Real>(simd: S, band: &Band<1>, out: &mut [T]) {
    let (mut stages, mut spare, mut trusting) = (Stages::new(), [T::zeroed(); STRIP], true);
    for ((index, pixels), out) in strips(&band.pixels).enumerate().zip(out.chunks_mut(STRIP)) {
        let (work, short) = (stages.work(band, index, &pixels), out.len() < STRIP);
        let whole = out.first_chunk_mut().unwrap_or(&mut spare);
        // The arms are alike, but each is compiled for what it has matched.
        trusting = trusting
            && match (work.pred, work.gt[0], work.valid) {
                (pred @ Strip::Pairs(_), gt @ Strip::Pairs(_), None) => trusted(simd, pred, gt, whole),
                (pred @ Strip::Planes(..), gt @ Strip::Planes(..), None) => trusted(simd, pred, gt, whole),
                _ => false,
            };
        if !trusting {
            strip(simd, &work, whole);
        }
        if short {
            out.copy_from_slice(&spare[..pixels.len()]);
        }
    }
}

/// For two strips of the same layout. False if some value may be unknown: NaN, or not well under 1e9.
#[inline(always)]
fn trusted<S: Simd, T: Real>(simd: S, pred: Strip<T>, gt: Strip<T>, out: &mut [T; STRIP]) -> bool {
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
