//! The one pass that compares a prediction with its ground truth.

use super::{
    lanes::{LANES, LaneSum, splat},
    stage::{Stage, Strip, Vector},
};
use crate::{
    simd::{Real, level},
    view::{BAND, STRIP, UNKNOWN_BEYOND, View, strips},
};
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

/// Which pixels are outliers, with e the error and m the ground truth's length. The rules differ only on ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// An inlier has e < 3 or e < 0.05 m.
    Paper,
    /// An inlier has e ≤ 3 or e / m < 0.05, as in KITTI's program.
    Devkit,
    /// An inlier has e ≤ 3 or e ≤ 0.05 m, as on Spring's server.
    Spring,
}

/// One bit for each pixel of a band.
pub type Bits = [u16; BAND / LANES];

/// One band of work. Each predicted vector is held against the nearest of `N` true ones.
pub struct Band<'a, const N: usize> {
    pub pred: View<'a>,
    pub gt: [View<'a>; N],
    pub pixels: Range<usize>,
    pub valid: Option<&'a Bits>,
    pub rule: Rule,
    /// Only pixels whose true speed is under this are scored.
    pub max_flow: Option<f32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub pixels: u64,
    /// NaN if the prediction has a hole.
    pub error: f64,
    pub outliers: u64,
    /// Pixels whose error is above 1, 3 and 5.
    pub bad: [u64; 3],
    /// The sums of the ground truth's u, v and speed.
    pub survey: [f64; 3],
}

impl Sums {
    pub fn add(&mut self, other: &Self) {
        self.pixels += other.pixels;
        self.error += other.error;
        self.outliers += other.outliers;
        for index in 0..3 {
            self.bad[index] += other.bad[index];
            self.survey[index] += other.survey[index];
        }
    }
}

/// What the pass found at each pixel, for breakdowns.
pub struct Detail<'a, T> {
    /// NaN at holes and at pixels that are not scored. Its length is a multiple of [`STRIP`].
    pub errors: &'a mut [T],
    pub scored: Bits,
    pub outlier: Bits,
    pub above_1px: Bits,
    /// The speed is under 10.
    pub slow: Bits,
    /// The speed is 40 or more.
    pub fast: Bits,
}

impl<'a, T> Detail<'a, T> {
    pub fn new(errors: &'a mut [T]) -> Self {
        let none = [0; BAND / LANES];
        Self { errors, scored: none, outlier: none, above_1px: none, slow: none, fast: none }
    }
}

/// Compares one band. [`Sums::survey`] is filled only with `SURVEY`.
pub fn compare<T: Real, const N: usize, const SURVEY: bool>(band: &Band<N>, detail: Option<&mut Detail<T>>) -> Sums {
    match detail {
        None => dispatch!(level(), simd => pass::<_, T, N, SURVEY>(simd, band, None)),
        Some(detail) => dispatch!(level(), simd => pass::<_, T, N, SURVEY>(simd, band, Some(detail))),
    }
}

type Mask<S, T> = <Vector<S, T> as SimdBase<S>>::Mask;

/// What is known of one vector of pixels.
struct Pixels<S: Simd, T: Real> {
    known: Mask<S, T>,
    error: Vector<S, T>,
    /// The length of the longest true vector.
    longest: Vector<S, T>,
    /// u, v and length of the true vectors, averaged.
    survey: [Vector<S, T>; 3],
}

#[inline(always)]
fn measure<S: Simd, T: Real, const N: usize>(simd: S, pred: Strip<T>, gt: &[Strip<T>; N], at: usize) -> Pixels<S, T> {
    let limit: Vector<S, T> = splat(simd, UNKNOWN_BEYOND.into());
    let (pu, pv) = pred.load(simd, at);
    let (mut known, mut nearest, mut longest, mut survey) = (SimdMask::splat(simd, true), limit, limit, [limit; 3]);
    for (index, gt) in gt.iter().enumerate() {
        let (gu, gv) = gt.load(simd, at);
        let (du, dv) = (pu - gu, pv - gv);
        let (square, length) = (du * du + dv * dv, (gu * gu + gv * gv).sqrt());
        known &= gu.abs().simd_le(limit) & gv.abs().simd_le(limit);
        if index == 0 {
            (nearest, longest, survey) = (square, length, [gu, gv, length]);
        } else {
            (nearest, longest) = (nearest.min(square), longest.max(length));
            survey = [survey[0] + gu, survey[1] + gv, survey[2] + length];
        }
    }
    if N > 1 {
        let share = T::nearest(1.0 / N as f64);
        survey = [survey[0] * share, survey[1] * share, survey[2] * share];
    }
    // A NaN in the prediction reaches the error by itself.
    let hole = pu.abs().max(pv.abs()).simd_gt(limit);
    Pixels { known, error: hole.select(splat(simd, f64::NAN), nearest.sqrt()), longest, survey }
}

#[inline(always)]
fn inliers<S: Simd, T: Real>(rule: Rule, error: Vector<S, T>, length: Vector<S, T>) -> Mask<S, T> {
    let (three, share) = (T::nearest(3.0), T::nearest(0.05));
    match rule {
        Rule::Paper => error.simd_lt(three) | error.simd_lt(length * share),
        Rule::Devkit => error.simd_le(three) | (error / length).simd_lt(share),
        Rule::Spring => error.simd_le(three) | error.simd_le(length * share),
    }
}

#[inline(always)]
fn pass<S: Simd, T: Real, const N: usize, const SURVEY: bool>(
    simd: S,
    band: &Band<N>,
    mut detail: Option<&mut Detail<T>>,
) -> Sums {
    let (width, parts) = (LaneSum::<S, T>::WIDTH, LaneSum::<S, T>::PARTS);
    let (zero, nan): (Vector<S, T>, Vector<S, T>) = (splat(simd, 0.0), splat(simd, f64::NAN));
    let (mut pred_stage, mut gt_stages) = (Stage::<T>::default(), [(); N].map(|()| Stage::<T>::default()));
    let mut error_sum = LaneSum::<S, T>::new(simd);
    let mut survey = [LaneSum::<S, T>::new(simd), LaneSum::new(simd), LaneSum::new(simd)];
    // Scored pixels, inliers, and errors within 1, 3 and 5. A pixel that is not scored gets an error of 0, and a hole
    // fails every comparison, so counting the good pixels needs no further masking.
    let mut counts = [Mask::<S, T>::splat(simd, false).to_vector(); 5];
    let mut seen = 0;
    for (strip, pixels) in strips(&band.pixels).enumerate() {
        let pred = pred_stage.strip(&band.pred, &pixels);
        let mut gt = [pred; N];
        for ((gt, stage), view) in gt.iter_mut().zip(&mut gt_stages).zip(&band.gt) {
            *gt = stage.strip(view, &pixels);
        }
        for block in 0..STRIP / LANES {
            let word = (strip * STRIP / LANES + block) % (BAND / LANES);
            let mut bits = [0; 5];
            for part in 0..parts {
                let at = block * LANES + part * width;
                let mut found = measure(simd, pred, &gt, at);
                if let Some(valid) = band.valid {
                    found.known &= Mask::<S, T>::from_bitmask(simd, u64::from(valid[word]) >> (part * width));
                }
                if let Some(max_flow) = band.max_flow {
                    found.known &= found.longest.simd_lt(T::from(max_flow));
                }
                let error = found.known.select(found.error, zero);
                let inlier = inliers::<S, T>(band.rule, error, found.longest);
                let within = |limit| error.simd_le(T::nearest(limit));
                error_sum.add(part, error);
                for (count, mask) in counts.iter_mut().zip([found.known, inlier, within(1.0), within(3.0), within(5.0)])
                {
                    *count -= mask.to_vector();
                }
                if SURVEY {
                    for (sum, values) in survey.iter_mut().zip(found.survey) {
                        sum.add(part, found.known.select(values, zero));
                    }
                }
                if let Some(detail) = &mut detail {
                    found.known.select(error, nan).store_slice(&mut detail.errors[strip * STRIP + at..][..width]);
                    let (slow, fast) =
                        (found.survey[2].simd_lt(T::nearest(10.0)), found.survey[2].simd_ge(T::nearest(40.0)));
                    for (bits, mask) in bits.iter_mut().zip([found.known, inlier, within(1.0), slow, fast]) {
                        *bits |= (mask.to_bitmask() as u16) << (part * width);
                    }
                }
            }
            if let Some(detail) = &mut detail {
                (detail.scored[word], detail.outlier[word], detail.above_1px[word]) = (bits[0], !bits[1], !bits[2]);
                (detail.slow[word], detail.fast[word]) = (bits[3], bits[4]);
            }
        }
        error_sum.end_strip(simd);
        if SURVEY {
            for sum in &mut survey {
                sum.end_strip(simd);
            }
        }
        seen += STRIP as u64;
    }
    let mut totals = [0; 5];
    for (total, count) in totals.iter_mut().zip(counts) {
        // Counts are far below 2^16, so the other halves of a lane are zero whatever its width.
        let bytes = count.to_bytes();
        *total = bytes.as_slice().as_chunks().0.iter().map(|half| u64::from(u16::from_ne_bytes(*half))).sum();
    }
    Sums {
        pixels: totals[0],
        error: error_sum.total(),
        outliers: seen - totals[1],
        bad: [seen - totals[2], seen - totals[3], seen - totals[4]],
        survey: [survey[0].total(), survey[1].total(), survey[2].total()],
    }
}
