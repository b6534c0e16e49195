//! The one loop that compares a prediction with its ground truth.

use super::{
    band::{Band, Bits, Pixels, Rule, Stages, Work, measure},
    lanes::{BLOCKS, Counter, LANES, LaneMask, LaneSum, Total, splat},
    stage::{Strip, Vector},
};
use crate::{
    kernel::simd::{Real, level},
    layout::{BAND, STRIP, strips},
};
use fearless_simd::{dispatch, prelude::*};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub pixels: u64,
    /// NaN if the prediction has a hole.
    pub error: f64,
    pub outliers: u64,
    /// Pixels whose error is above 1, 3 and 5.
    pub bad: [u64; 3],
    /// The sums of the ground truth's u, v and speed.
    pub truth_sums: [f64; 3],
}

impl Sums {
    pub fn add(&mut self, other: &Self) {
        self.pixels += other.pixels;
        self.error += other.error;
        self.outliers += other.outliers;
        for index in 0..3 {
            self.bad[index] += other.bad[index];
            self.truth_sums[index] += other.truth_sums[index];
        }
    }
}

/// What the comparison found at each pixel.
pub struct Detail<'a, T> {
    /// NaN at holes and at pixels that are not scored. Its length is a multiple of [`STRIP`].
    pub errors: &'a mut [T],
    pub marks: &'a mut Marks,
}

impl<T> Detail<'_, T> {
    /// One strip's errors, and its marks in the order of their fields.
    #[inline(always)]
    fn strip(&mut self, index: usize) -> (&mut [T; STRIP], [&mut [u16; BLOCKS]; 5]) {
        let Marks { inlier, within_1px, scored, slow, fast } = self.marks;
        let marks = [inlier, within_1px, scored, slow, fast].map(|bits| &mut bits.as_chunks_mut().0[index]);
        (&mut self.errors.as_chunks_mut().0[index], marks)
    }
}

/// For breakdowns. The last three depend on the ground truth alone, and are filled only with `SUM_TRUTH`.
pub struct Marks {
    pub inlier: Bits,
    pub within_1px: Bits,
    pub scored: Bits,
    /// The speed is under 10.
    pub slow: Bits,
    /// The speed is 40 or more.
    pub fast: Bits,
}

impl Default for Marks {
    fn default() -> Self {
        let none = [0; BAND / LANES];
        Self { inlier: none, within_1px: none, scored: none, slow: none, fast: none }
    }
}

/// Compares one band. The ground truth's own sums and marks are made only with `SUM_TRUTH`.
pub fn compare<T: Real, const N: usize, const SUM_TRUTH: bool>(band: &Band<N>, detail: Option<&mut Detail<T>>) -> Sums {
    band.by_rows(|band| match detail {
        None => dispatch!(level(), simd => pass::<_, T, N, SUM_TRUTH>(simd, band, None)),
        Some(detail) => dispatch!(level(), simd => pass::<_, T, N, SUM_TRUTH>(simd, band, Some(detail))),
    })
}

/// Most strips are known throughout and have no hole, and testing each pixel for that is a third of the work. So a strip
/// is first computed without those tests, and again with them if its sums show an unknown value. The tests then stay on
/// until a strip is known throughout. Both ways give the same bits.
#[inline(always)]
fn pass<S: Simd, T: Real, const N: usize, const SUM_TRUTH: bool>(
    simd: S,
    band: &Band<N>,
    mut detail: Option<&mut Detail<T>>,
) -> Sums {
    let mut stages = Stages::<T, N>::new();
    let (mut counts, mut sums) = ([Counter::<S, T>::new(simd); 5], [Total::default(); 4]);
    let (mut unchecked, mut uncounted, mut seen) = (band.max_flow.is_none(), 0, 0);
    for (index, pixels) in strips(&band.pixels).enumerate() {
        let work = stages.work(band, index, &pixels);
        let mut found = None;
        if N == 1 && unchecked {
            // The arms are alike, but each is compiled for what it has matched, without branches in its loop.
            macro_rules! unchecked_strip {
                ($($field:ident: $value:expr),*) => {
                    strip::<S, T, N, SUM_TRUTH, false>(simd, &Work { $($field: $value,)* ..work }, counts, &mut detail)
                };
            }
            let tried = match (work.pred, work.gt[0], work.rule, work.valid) {
                (.., Some(valid)) => unchecked_strip!(valid: Some(valid)),
                (Strip::Pairs(pred), Strip::Pairs(gt), Rule::Paper, _) if size_of::<T>() == 4 => {
                    unchecked_strip!(pred: Strip::Pairs(pred), gt: [Strip::Pairs(gt); N], rule: Rule::Paper, valid: None)
                }
                (Strip::Planes(pu, pv), Strip::Planes(gu, gv), Rule::Paper, _) if size_of::<T>() == 4 => {
                    unchecked_strip!(pred: Strip::Planes(pu, pv), gt: [Strip::Planes(gu, gv); N], rule: Rule::Paper, valid: None)
                }
                _ => unchecked_strip!(valid: None),
            };
            if tried.is_ordinary() {
                found = Some(tried);
                uncounted += if work.valid.is_none() { STRIP as u64 } else { 0 };
            }
        }
        let found = match found {
            Some(found) => found,
            None => {
                let found = strip::<S, T, N, SUM_TRUTH, true>(simd, &work, counts, &mut detail);
                unchecked = band.max_flow.is_none() && found.all_known.all_true();
                found
            }
        };
        counts = found.counts;
        for (sum, lanes) in sums.iter_mut().zip(&found.sums).take(if SUM_TRUTH { 4 } else { 1 }) {
            sum.add(lanes);
        }
        seen += STRIP as u64;
    }
    Sums {
        pixels: uncounted + counts[0].total(),
        error: sums[0].value(),
        outliers: seen - counts[1].total(),
        bad: [seen - counts[2].total(), seen - counts[3].total(), seen - counts[4].total()],
        truth_sums: [sums[1].value(), sums[2].value(), sums[3].value()],
    }
}

struct Found<S: Simd, T: Real> {
    /// Scored pixels, inliers, and errors within 1, 3 and 5, so far in the band. A pixel that is not scored gets an
    /// error of 0 and a hole fails every comparison, so counting the good pixels needs no further masking.
    counts: [Counter<S, T>; 5],
    /// Of the error, and of the ground truth's u, v and speed.
    sums: [LaneSum<S, T>; 4],
    /// Kept only without the tests.
    top_speed: Vector<S, T>,
    /// Kept only with the tests.
    all_known: LaneMask<S, T>,
}

impl<S: Simd, T: Real> Found<S, T> {
    /// If speeds and errors are all under 1e8, no component is beyond 1e9. A NaN on either side reaches the errors.
    #[inline(always)]
    fn is_ordinary(&self) -> bool {
        (self.sums[0].folded() + self.top_speed).simd_lt(T::nearest(1e8)).all_true()
    }
}

#[inline(always)]
fn strip<S: Simd, T: Real, const N: usize, const SUM_TRUTH: bool, const CHECKED: bool>(
    simd: S,
    work: &Work<T, N>,
    counts: [Counter<S, T>; 5],
    detail: &mut Option<&mut Detail<T>>,
) -> Found<S, T> {
    let (width, parts) = (LaneSum::<S, T>::WIDTH, LaneSum::<S, T>::PARTS);
    let (zero, nan): (Vector<S, T>, Vector<S, T>) = (splat(simd, 0.0), splat(simd, f64::NAN));
    let mut found =
        Found { counts, sums: [LaneSum::new(simd); 4], top_speed: zero, all_known: SimdMask::splat(simd, true) };
    let mut shown = detail.as_mut().map(|detail| detail.strip(work.index));
    let kinds = if SUM_TRUTH { 5 } else { 2 };
    let picking = CHECKED || work.valid.is_some();
    for block in 0..BLOCKS {
        let mut bits = [0; 5];
        for part in 0..parts {
            let at = block * LANES + part * width;
            let Pixels { known, scored, mut square, mut longest, mut truth, .. } =
                measure::<S, T, N, CHECKED>(simd, work, at);
            if picking {
                (square, longest) = (scored.select(square, zero), scored.select(longest, zero));
                for values in &mut truth {
                    *values = scored.select(*values, zero);
                }
                found.counts[0].add(scored);
            }
            if CHECKED {
                found.all_known &= known;
            } else {
                found.top_speed = found.top_speed.max(longest);
            }
            let error = square.sqrt();
            let inlier = inliers::<S, T>(work.rule, error, longest);
            let within = [error.simd_le(T::from(1.0)), error.simd_le(T::from(3.0)), error.simd_le(T::from(5.0))];
            for (count, mask) in found.counts[1..].iter_mut().zip([inlier, within[0], within[1], within[2]]) {
                count.add(mask);
            }
            found.sums[0].add(part, error);
            if SUM_TRUTH {
                for (sum, values) in found.sums[1..].iter_mut().zip(truth) {
                    sum.add(part, values);
                }
            }
            if let Some((errors, _)) = &mut shown {
                (if picking { scored.select(error, nan) } else { error }).store_slice(&mut errors[at..at + width]);
                let (slow, fast) = (truth[2].simd_lt(T::from(10.0)), truth[2].simd_ge(T::from(40.0)));
                for (bits, mask) in bits.iter_mut().zip([inlier, within[0], scored, slow, fast]).take(kinds) {
                    *bits |= (mask.to_bitmask() as u16) << (part * width);
                }
            }
        }
        if let Some((_, marks)) = &mut shown {
            marks.iter_mut().zip(bits).take(kinds).for_each(|(marks, bits)| marks[block] = bits);
        }
    }
    found
}

#[inline(always)]
fn inliers<S: Simd, T: Real>(rule: Rule, error: Vector<S, T>, length: Vector<S, T>) -> LaneMask<S, T> {
    let (three, share) = (T::nearest(3.0), T::nearest(0.05));
    match rule {
        Rule::Paper => error.simd_lt((length * share).max(three)),
        Rule::Devkit => error.simd_le(three) | (error / length).simd_lt(share),
        Rule::Spring => error.simd_le((length * share).max(three)),
    }
}
