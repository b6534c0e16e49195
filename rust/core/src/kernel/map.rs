//! Each pixel's error, with nothing counted.

use super::{
    band::{Band, Pixels, Stages, Work, measure},
    lanes::{LaneSum, splat},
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

#[inline(always)]
fn fill<S: Simd, T: Real>(simd: S, band: &Band<1>, out: &mut [T]) {
    let (mut stages, mut spare) = (Stages::new(), [T::zeroed(); STRIP]);
    for ((index, pixels), out) in strips(&band.pixels).enumerate().zip(out.chunks_mut(STRIP)) {
        let short = out.len() < STRIP;
        strip(simd, &stages.work(band, index, &pixels), out.first_chunk_mut().unwrap_or(&mut spare));
        if short {
            out.copy_from_slice(&spare[..pixels.len()]);
        }
    }
}

#[inline(always)]
fn strip<S: Simd, T: Real>(simd: S, work: &Work<T, 1>, out: &mut [T; STRIP]) {
    let width = LaneSum::<S, T>::WIDTH;
    for (index, out) in out.chunks_exact_mut(width).enumerate() {
        let Pixels { scored, square, .. } = measure::<S, T, 1, true>(simd, work, index * width);
        scored.select(square.sqrt(), splat(simd, f64::NAN)).store_slice(out);
    }
}
