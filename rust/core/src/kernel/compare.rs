//! Comparing one prediction with its ground truth in a single loop, for a score without breakdowns.
//!
//! On a Sintel frame in memory, this is 1.6 times as fast as going through a [`super::TruthBand`]. Comparing
//! squares instead of lengths gained under a tenth. Software pipelining, bands of 256 KiB and reads that start on a cache
//! line gained nothing.

use super::{
    band::{Band, Pixels, Rule, Stages, Work, measure, specialised},
    lanes::{BLOCKS, Counter, LANES, LaneMask, LaneSum, Total, splat},
    simd::{Real, level},
    stage::{Strip, Vector, prefetch},
};
use crate::layout::{STRIP, strips};
use fearless_simd::{dispatch, prelude::*};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub pixels: u64,
    /// NaN if the prediction has a hole.
    pub error: f64,
    pub outliers: u64,
    /// Pixels whose error is above 1, 3 and 5.
    pub bad: [u64; 3],
}

impl Sums {
    pub fn add(&mut self, other: &Self) {
        self.pixels += other.pixels;
        self.error += other.error;
        self.outliers += other.outliers;
        self.bad.iter_mut().zip(other.bad).for_each(|(bad, more)| *bad += more);
    }
}

/// The errors above which [`Sums::bad`] counts.
pub(super) const BAD: [f32; 3] = [1.0, 3.0, 5.0];

/// Compares one band, without a limit on the speed.
pub fn compare<T: Real>(band: &Band<1>) -> Sums {
    band.by_rows(|band| dispatch!(level(), simd => run::<_, T, 1>(simd, band)))
}

/// Most strips are known throughout and have no hole, and testing each pixel for that is a third of the work. So a strip
/// is first computed without those tests, and again with them if its sums show an unknown value. The tests then stay on
/// until a strip is known throughout. Both ways give the same bits.
#[inline(always)]
fn run<S: Simd, T: Real, const N: usize>(simd: S, band: &Band<N>) -> Sums {
    let (mut stages, mut total, mut whole_strips) = (Stages::<T, N>::new(), Total::default(), 0);
    let (mut counts, mut scored, mut unchecked) = ([Counter::new(simd); 4], Counter::new(simd), true);
    for (index, pixels) in strips(&band.pixels).enumerate() {
        let (work, mut found) = (stages.work(band, index, &pixels), None);
        if unchecked {
            let tried = specialised!(work => strip::<S, T, N, false>(simd, &work, counts, scored));
            // If speeds and errors are all under 1e8, no component is beyond 1e9. A NaN on either side reaches the errors.
            if (tried.sum.folded() + tried.top_speed).simd_lt(T::nearest(1e8)).all_true() {
                (found, whole_strips) = (Some(tried), whole_strips + u64::from(work.valid.is_none()));
            }
        }
        let found = match found {
            Some(found) => found,
            None => strip::<S, T, N, true>(simd, &work, counts, scored),
        };
        (counts, scored, unchecked) = (found.counts, found.scored, found.all_known.all_true());
        total.add(&found.sum);
    }
    let seen = band.pixels.len().next_multiple_of(STRIP) as u64;
    let bad = [seen - counts[1].total(), seen - counts[2].total(), seen - counts[3].total()];
    Sums {
        pixels: whole_strips * STRIP as u64 + scored.total(),
        error: total.value(),
        outliers: seen - counts[0].total(),
        bad,
    }
}

struct Found<S: Simd, T: Real> {
    /// Inliers, and errors within each of [`BAD`]. A pixel that is not scored gets an error of 0 and a hole fails every
    /// comparison, so counting the good pixels needs no further masking.
    counts: [Counter<S, T>; 4],
    /// Not counted in a strip that is scored throughout and computed without the tests.
    scored: Counter<S, T>,
    sum: LaneSum<S, T>,
    /// Kept only without the tests.
    top_speed: Vector<S, T>,
    /// Kept only with the tests.
    all_known: LaneMask<S, T>,
}

#[inline(always)]
fn strip<S: Simd, T: Real, const N: usize, const CHECKED: bool>(
    simd: S,
    work: &Work<T, N>,
    counts: [Counter<S, T>; 4],
    scored: Counter<S, T>,
) -> Found<S, T> {
    let zero: Vector<S, T> = splat(simd, 0.0);
    let mut found =
        Found { counts, scored, sum: LaneSum::new(simd), top_speed: zero, all_known: SimdMask::splat(simd, true) };
    for block in 0..BLOCKS {
        // Without this, a batch that is larger than the caches takes 1.3 times as long.
        prefetch(work.pred, block * LANES);
        prefetch(work.gt[0], block * LANES);
        for part in 0..LaneSum::<S, T>::PARTS {
            let at = block * LANES + part * LaneSum::<S, T>::WIDTH;
            let Pixels { known, scored, mut square, mut longest, .. } = measure::<S, T, N, CHECKED>(simd, work, at);
            if CHECKED || work.valid.is_some() {
                (square, longest) = (scored.select(square, zero), scored.select(longest, zero));
                found.scored.add(scored);
            }
            if CHECKED {
                found.all_known &= known;
            } else {
                found.top_speed = found.top_speed.max(longest);
            }
            let error = square.sqrt();
            found.counts[0].add(work.rule.inliers::<S, T>(error, work.rule.bound::<S, T>(longest)));
            for (count, limit) in found.counts[1..].iter_mut().zip(BAD) {
                count.add(error.simd_le(T::from(limit)));
            }
            found.sum.add(part, error);
        }
    }
    found
}
