//! Comparing a prediction with a [`TruthBand`]: one square root and at most four comparisons for each pixel.

use super::{
    TruthBand,
    band::{Band, Bits, Rule, Stages, Work, measure, specialised},
    compare::{BAD, Sums},
    lanes::{BLOCKS, Counter, LANES, LaneSum, Total, mark, splat},
    region::{Region, add_regions},
    simd::{Real, level},
    stage::{Strip, Vector, load, prefetch},
    wauc::weigh,
};
use crate::layout::{STRIP, strips};
use fearless_simd::{dispatch, prelude::*};

/// Room for one strip's values, on whole cache lines.
#[repr(align(64))]
pub struct Scratch<T>(pub [T; STRIP]);

impl<T: Real> Default for Scratch<T> {
    fn default() -> Self {
        Self([T::zeroed(); STRIP])
    }
}

/// What to find out besides the [`Sums`].
pub struct Breakdown<'a, 'out, T> {
    /// Each pixel's error: NaN at holes, and 0 where it is not scored. If it holds only one strip, it is mere scratch.
    pub errors: &'out mut [T],
    /// The regions to sum the error in, and their sums.
    pub regions: Vec<(&'a Region, Total)>,
    /// The same for 10,100 times each pixel's share of the WAUC.
    pub wauc: Vec<(&'a Region, Total)>,
    /// The inliers. All are set to begin with.
    pub inliers: Option<&'out mut Bits>,
    /// Limits, each with the pixels whose error is at most that. All are set to begin with.
    pub within: Vec<(T, Bits)>,
}

impl<T: Real> Breakdown<'_, '_, T> {
    /// The sums lack `pixels`, which is the same for every prediction.
    pub fn compare<const N: usize>(&mut self, band: &Band<N>, truth: &TruthBand) -> Sums {
        let band = Band { valid: Some(&truth.scored), pixels: band.pixels.clone(), ..*band };
        band.by_rows(|band| dispatch!(level(), simd => self.run(simd, band, truth)))
    }

    /// A strip is first computed as if the prediction had no hole, and again if its sum shows one. Its errors are then
    /// counted in a loop of their own, which the square roots do not hold up, and which good strips skip.
    #[inline(always)]
    fn run<S: Simd, const N: usize>(&mut self, simd: S, band: &Band<N>, truth: &TruthBand) -> Sums {
        let (mut stages, mut total) = (Stages::<T, N>::new(), Total::default());
        let (mut good, mut seen) = ([Counter::<S, T>::new(simd); 4], [0; 2]);
        let mut weights = Scratch::<T>::default();
        // Beside ground truth near the limit for known flow, a hole just beyond it has a small error.
        let (ordinary, kept) = (truth.sums[2] < 1e8, self.errors.len() > STRIP);
        let truths = truth.bounds.values().as_chunks().0.iter().zip(truth.scored.as_chunks::<BLOCKS>().0);
        for ((index, pixels), (bounds, scored)) in strips(&band.pixels).enumerate().zip(truths) {
            let errors = &mut self.errors.as_chunks_mut().0[if kept { index } else { 0 }];
            if *scored == [0; BLOCKS] {
                errors.fill(T::zeroed());
                continue;
            }
            let work = stages.work(band, index, &pixels);
            let (mut sum, mut top) =
                specialised!(work of any rule => strip::<S, T, N, false>(simd, &work, bounds, errors));
            if !(ordinary && sum.is_ordinary()) {
                (sum, top) = (strip::<S, T, N, true>(simd, &work, bounds, errors).0, splat(simd, f64::NAN));
            }
            let vectors = (0..STRIP).step_by(LaneSum::<S, T>::WIDTH).map(
                #[inline(always)]
                |at| (at, load(simd, errors, at)),
            );
            macro_rules! count {
                ($rule:expr) => {{
                    for (at, error) in vectors.clone() {
                        good[0].add($rule.inliers::<S, T>(error, load(simd, bounds, at)));
                        for (count, limit) in good[1..].iter_mut().zip(BAD) {
                            count.add(error.simd_le(T::from(limit)));
                        }
                    }
                    if let Some(inliers) = &mut self.inliers {
                        mark!(&mut inliers.as_chunks_mut().0[index], T, at => {
                            $rule.inliers::<S, T>(load(simd, errors, at), load(simd, bounds, at))
                        });
                    }
                }};
            }
            if !top.simd_lt(T::from(BAD[1])).all_true() {
                match band.rule {
                    Rule::Paper => count!(Rule::Paper),
                    Rule::Spring => count!(Rule::Spring),
                    _ => count!(band.rule),
                }
                seen = [seen[0] + STRIP as u64, seen[1] + STRIP as u64];
            } else if !top.simd_le(T::from(BAD[0])).all_true() {
                for (_, error) in vectors.clone() {
                    good[1].add(error.simd_le(T::from(BAD[0])));
                }
                seen[0] += STRIP as u64;
            }
            for (limit, bits) in &mut self.within {
                if !top.simd_le(*limit).all_true() {
                    let (bits, limit) = (&mut bits.as_chunks_mut().0[index], *limit);
                    mark!(bits, T, at => load(simd, errors, at).simd_le(limit));
                }
            }
            total.add(&sum);
            add_regions(simd, errors, &sum, index, &mut self.regions);
            if !self.wauc.is_empty() {
                let sum = weigh(simd, errors, &mut weights.0);
                add_regions(simd, &weights.0, &sum, index, &mut self.wauc);
            }
        }
        let bad = [seen[0] - good[1].total(), seen[1] - good[2].total(), seen[1] - good[3].total()];
        Sums { pixels: 0, error: total.value(), outliers: seen[1] - good[0].total(), bad }
    }
}

/// Fills `errors`, and returns their sum and their maximum.
#[inline(always)]
fn strip<S: Simd, T: Real, const N: usize, const CHECKED: bool>(
    simd: S,
    work: &Work<T, N>,
    bounds: &[T; STRIP],
    errors: &mut [T; STRIP],
) -> (LaneSum<S, T>, Vector<S, T>) {
    let (width, zero): (_, Vector<S, T>) = (LaneSum::<S, T>::WIDTH, splat(simd, 0.0));
    let (mut sum, mut top) = (LaneSum::new(simd), zero);
    for block in 0..BLOCKS {
        // A prediction that was decoded whole has left the second-level cache.
        prefetch(work.pred, block * LANES);
        for part in 0..LaneSum::<S, T>::PARTS {
            let at = block * LANES + part * width;
            let mut square = measure::<S, T, N, CHECKED>(simd, work, at).square;
            if work.valid.is_some() {
                square = load(simd, bounds, at).simd_lt(T::from(f32::INFINITY)).select(square, zero);
            }
            let error = square.sqrt();
            sum.add(part, error);
            top = top.max(square);
            error.store_slice(&mut errors[at..at + width]);
        }
    }
    (sum, top.sqrt())
}
