//! A band of work, its strips, and what is measured at each of their pixels.

use super::{
    lanes::{BLOCKS, LANES, LaneMask, splat},
    rowwise::Rowwise,
    stage::{Stage, Strip, Vector},
};
use crate::{
    kernel::simd::Real,
    layout::{BAND, UNKNOWN_BEYOND, View},
};
use fearless_simd::prelude::*;
use std::ops::Range;

/// Which pixels are outliers, with e the error and m the ground truth's length. The rules differ only on ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rule {
    /// An inlier has e < 3 or e < 0.05 m.
    #[default]
    Paper,
    /// An inlier has e ≤ 3 or e / m < 0.05, as in KITTI's program.
    Devkit,
    /// An inlier has e ≤ 3 or e ≤ 0.05 m, as on Spring's server.
    Spring,
    /// An inlier has e ≤ 3 or e / m ≤ 0.05, as in RAFT's code. It differs from Spring's only by rounding.
    Raft,
}

/// Only pixels whose true vector stays under both are scored.
#[derive(Clone, Copy, Debug)]
pub struct Caps {
    pub speed: f32,
    pub component: f32,
}

/// One bit for each pixel of a band.
pub type Bits = [u16; BAND / LANES];

/// One band of work. Each predicted vector is compared with the nearest of `N` true ones.
pub struct Band<'a, const N: usize> {
    pub pred: View<'a>,
    pub gt: [View<'a>; N],
    pub pixels: Range<usize>,
    pub valid: Option<&'a Bits>,
    pub rule: Rule,
    pub caps: Option<Caps>,
}

impl<const N: usize> Band<'_, N> {
    /// Shows `work` this band with no view transposed.
    #[inline(always)]
    pub(super) fn by_rows<R>(&self, work: impl FnOnce(&Band<N>) -> R) -> R {
        let rowwise = |view| Rowwise::of(view, &self.pixels);
        let (pred, gt) = (rowwise(&self.pred), self.gt.each_ref().map(rowwise));
        work(&Band { pred: pred.view(), gt: gt.each_ref().map(Rowwise::view), pixels: self.pixels.clone(), ..*self })
    }
}

/// Room for one strip of each view of a band.
pub struct Stages<T, const N: usize> {
    pred: Stage<T>,
    gt: [Stage<T>; N],
}

impl<T: Real, const N: usize> Stages<T, N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { pred: Stage::default(), gt: [(); N].map(|()| Stage::default()) }
    }

    /// The strip `pixels`, which is number `index` of its band.
    #[inline(always)]
    pub fn work<'a>(&'a mut self, band: &Band<'a, N>, index: usize, pixels: &Range<usize>) -> Work<'a, T, N> {
        let pred = self.pred.strip(&band.pred, pixels);
        Self::with_truth(&mut self.gt, pred, band, index, pixels)
    }

    /// The same without a prediction, for which the ground truth stands in.
    #[inline(always)]
    pub fn truth<'a>(&'a mut self, band: &Band<'a, N>, index: usize, pixels: &Range<usize>) -> Work<'a, T, N> {
        let work = Self::with_truth(&mut self.gt, self.pred.unfilled(), band, index, pixels);
        Work { pred: work.gt[0], ..work }
    }

    #[inline(always)]
    fn with_truth<'a>(
        stages: &'a mut [Stage<T>; N],
        pred: Strip<'a, T>,
        band: &Band<'a, N>,
        index: usize,
        pixels: &Range<usize>,
    ) -> Work<'a, T, N> {
        let mut gt = [pred; N];
        for ((gt, stage), view) in gt.iter_mut().zip(stages).zip(&band.gt) {
            *gt = stage.strip(view, pixels);
        }
        let valid = band.valid.map(|bits| &bits.as_chunks().0[index]).filter(|bits| **bits != [u16::MAX; BLOCKS]);
        Work { pred, gt, valid, rule: band.rule, caps: band.caps }
    }
}

/// One strip of a band.
pub struct Work<'a, T, const N: usize> {
    pub pred: Strip<'a, T>,
    pub gt: [Strip<'a, T>; N],
    /// None if every pixel is.
    pub valid: Option<&'a [u16; BLOCKS]>,
    pub rule: Rule,
    pub caps: Option<Caps>,
}

/// What is measured at one vector of pixels.
pub struct Pixels<S: Simd, T: Real> {
    /// The ground truth has a value.
    pub known: LaneMask<S, T>,
    /// It also passes the mask and the limit on speed.
    pub scored: LaneMask<S, T>,
    /// Of the error; NaN at a hole.
    pub square: Vector<S, T>,
    /// u and v of the true vector that gives that error.
    pub nearest: [Vector<S, T>; 2],
    /// The length of the longest true vector.
    pub longest: Vector<S, T>,
    /// u, v and length of the true vectors, averaged.
    pub truth: [Vector<S, T>; 3],
}

/// Measures the pixels from `at` on. Without `CHECKED`, every value is taken to be known and under the limit on speed.
#[inline(always)]
pub fn measure<S: Simd, T: Real, const N: usize, const CHECKED: bool>(
    simd: S,
    work: &Work<T, N>,
    at: usize,
) -> Pixels<S, T> {
    let limit: Vector<S, T> = splat(simd, UNKNOWN_BEYOND.into());
    let (pu, pv) = work.pred.load(simd, at);
    let (mut known, mut least, mut longest, mut truth) = (SimdMask::splat(simd, true), limit, limit, [limit; 3]);
    let (mut nearest, mut widest): (_, Vector<S, T>) = ([limit; 2], splat(simd, 0.0));
    for (index, gt) in work.gt.iter().enumerate() {
        let (gu, gv) = gt.load(simd, at);
        let (du, dv) = (pu - gu, pv - gv);
        let (mut square, length) = (du * du + dv * dv, (gu * gu + gv * gv).sqrt());
        if let (Strip::Pairs(_), Strip::Pairs(_), false) = (work.pred, gt, CHECKED) {
            // The same value, but only the squares are sorted into u and v, not both sides.
            let ((p0, p1), (g0, g1)) = (work.pred.stored(simd, at), gt.stored(simd, at));
            let (uu, vv) = gt.separated::<S>(((p0 - g0) * (p0 - g0), (p1 - g1) * (p1 - g1)));
            square = uu + vv;
        }
        if CHECKED {
            known &= gu.abs().simd_le(limit) & gv.abs().simd_le(limit);
            widest = widest.max(gu.abs().max(gv.abs()));
        }
        if index == 0 {
            (least, nearest, longest, truth) = (square, [gu, gv], length, [gu, gv, length]);
        } else {
            let nearer = square.simd_lt(least);
            nearest = [nearer.select(gu, nearest[0]), nearer.select(gv, nearest[1])];
            (least, longest) = (least.min(square), longest.max(length));
            truth = [truth[0] + gu, truth[1] + gv, truth[2] + length];
        }
    }
    if N > 1 {
        let share = T::nearest(1.0 / N as f64);
        truth = [truth[0] * share, truth[1] * share, truth[2] * share];
    }
    let mut scored = known;
    if let Some(valid) = work.valid {
        scored &= LaneMask::<S, T>::from_bitmask(simd, u64::from(valid[at / LANES]) >> (at % LANES));
    }
    if CHECKED {
        if let Some(caps) = work.caps {
            scored &= longest.simd_lt(T::from(caps.speed)) & widest.simd_lt(T::from(caps.component));
        }
        // A NaN in the prediction reaches the error by itself.
        least = pu.abs().max(pv.abs()).simd_gt(limit).select(splat(simd, f64::NAN), least);
    }
    Pixels { known, scored, square: least, nearest, longest, truth }
}

impl Rule {
    /// What [`Self::inliers`] needs to know of a true vector of this length.
    #[inline(always)]
    pub(super) fn bound<S: Simd, T: Real>(self, length: Vector<S, T>) -> Vector<S, T> {
        if matches!(self, Self::Devkit | Self::Raft) {
            length
        } else {
            (length * T::nearest(0.05)).max(T::nearest(3.0))
        }
    }

    #[inline(always)]
    pub(super) fn inliers<S: Simd, T: Real>(self, error: Vector<S, T>, bound: Vector<S, T>) -> LaneMask<S, T> {
        match self {
            Self::Paper => error.simd_lt(bound),
            Self::Devkit => error.simd_le(T::nearest(3.0)) | (error / bound).simd_lt(T::nearest(0.05)),
            Self::Spring => error.simd_le(bound),
            Self::Raft => error.simd_le(T::nearest(3.0)) | (error / bound).simd_le(T::nearest(0.05)),
        }
    }
}

/// Evaluates `$body` with `$work` compiled apart for the usual kinds of strip, so that its loop has no branch.
macro_rules! specialised {
    ($work:ident => $body:expr) => {
        specialised!($work, $work.rule == Rule::Paper, Rule::Paper => $body)
    };
    // For a loop that hardly looks at the rule.
    ($work:ident of any rule => $body:expr) => {
        specialised!($work, true, $work.rule => $body)
    };
    ($work:ident, $is_usual:expr, $rule:expr => $body:expr) => {
        match ($work.pred, $work.gt[0], $work.valid) {
            (Strip::Pairs(pred), Strip::Pairs(gt), None) if N == 1 && size_of::<T>() == 4 && $is_usual => {
                let (pred, gt) = (Strip::Pairs(pred), [Strip::Pairs(gt); N]);
                let $work = Work { pred, gt, rule: $rule, valid: None, ..$work };
                $body
            }
            (Strip::Planes(pu, pv), Strip::Planes(gu, gv), None) if N == 1 && size_of::<T>() == 4 && $is_usual => {
                let (pred, gt) = (Strip::Planes(pu, pv), [Strip::Planes(gu, gv); N]);
                let $work = Work { pred, gt, rule: $rule, valid: None, ..$work };
                $body
            }
            (.., None) => {
                let $work = Work { valid: None, ..$work };
                $body
            }
            _ => $body,
        }
    };
}
pub(super) use specialised;
