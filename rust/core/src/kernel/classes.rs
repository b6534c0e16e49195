//! The error budget's classes that follow from a frame's true flow. All arithmetic is float32.

use super::{
    Bits,
    lanes::{BLOCKS, LANES, LaneSum, mark, splat},
    leaving::mark_leaving,
    simd::level,
    stage::{Stage, Strip, Vector, prefetch},
    vectorised,
};
use crate::{
    layout::{BAND, Size, UNKNOWN_BEYOND, View, strips},
    parallel::pool,
};
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

/// How far a boundary reaches from an edge pixel, in x and in y.
const REACH: usize = 3;
/// The largest square whose root rounds to 1, and the smallest whose root rounds to 40.
const SMOOTH: f32 = 1f32.next_up();
const FAST: f32 = 1600f32.next_down();

/// A frame's pixels of each class. They may overlap.
pub struct Classes {
    leaving: Plane,
    boundary: Plane,
    fast: Plane,
}

impl Classes {
    /// Pixels that are not `valid` are unknown, whatever they hold, and so make no edge.
    pub fn of(gt: &View, valid: Option<&[Bits]>, threads: usize) -> Self {
        let (size, row) = (gt.grid.size, gt.grid.size.width as isize);
        let mut planes = [(); 5].map(|()| Plane::filled(size, 0));
        let mut parts = planes.each_mut().map(|plane| bytemuck::cast_slice_mut::<_, Bits>(&mut plane.0).iter_mut());
        let bands = size.bands().map(|pixels| (pixels, parts.each_mut().map(|part| part.next().expect("it has one"))));
        pool::map(threads, bands, |(pixels, [known, right, below, fast, leaving])| {
            dispatch!(level(), simd => compare(simd, gt, &pixels, [known, right, below, fast]));
            mark_leaving(gt, &pixels, leaving);
        });
        let [mut known, mut right, mut below, fast, leaving] = planes;
        if let Some(valid) = valid {
            let known = bytemuck::cast_slice_mut::<_, u16>(&mut known.0);
            known.iter_mut().zip(valid.as_flattened()).for_each(|(known, valid)| *known &= valid);
        }
        let mut has_right = Plane::filled(size, u64::MAX);
        (size.width - 1..size.pixels()).step_by(size.width).for_each(|at| has_right.0[at / 64] ^= 1 << (at % 64));
        right.keep(&has_right, 0).keep(&known, 0).keep(&known, 1);
        below.keep(&known, 0).keep(&known, row);
        let (mut near, mut before) = (right.clone(), known);
        near.add(&right, -1).add(&below, 0).add(&below, -row);
        for _ in 0..REACH {
            before.0.copy_from_slice(&near.0);
            right.0.copy_from_slice(&has_right.0);
            near.add(right.keep(&before, 1), 0).add(before.keep(&has_right, 0), -1);
        }
        before.0.copy_from_slice(&near.0);
        for rows in 1..=REACH as isize {
            near.add(&before, rows * row).add(&before, -rows * row);
        }
        Self { leaving, boundary: near, fast }
    }

    /// The pixels of the band `pixels` that leave, that are near a boundary, and that are fast.
    pub fn of_band(&self, pixels: &Range<usize>) -> [&Bits; 3] {
        [&self.leaving, &self.boundary, &self.fast].map(|plane| &bytemuck::cast_slice(&plane.0)[pixels.start / BAND])
    }
}

/// One bit for each pixel of a frame, in whole bands.
#[derive(Clone)]
struct Plane(Vec<u64>);

impl Plane {
    fn filled(size: Size, word: u64) -> Self {
        Self(vec![word; size.bands().len() * BAND / 64])
    }

    /// Keeps the pixels for which `other` has the one `ahead` further on.
    fn keep(&mut self, other: &Self, ahead: isize) -> &mut Self {
        vectorised!(join(&mut self.0, &other.0, ahead, |own, other| own & other));
        self
    }

    /// Adds those pixels.
    fn add(&mut self, other: &Self, ahead: isize) -> &mut Self {
        vectorised!(join(&mut self.0, &other.0, ahead, |own, other| own | other));
        self
    }
}

/// A function of its own, since the loop does not vectorise where a closure holds the shift by reference.
#[inline(always)]
fn join(own: &mut [u64], other: &[u64], ahead: isize, join: impl Fn(u64, u64) -> u64) {
    let (words, bits, len) = (ahead.div_euclid(64), ahead.rem_euclid(64) as u32, own.len() as isize);
    let shifted = |low: u64, high: u64| low >> bits | high << 1 << (63 - bits);
    let inner = (-words).clamp(0, len)..(len - 1 - words).clamp(0, len);
    let word = |at: isize| other.get(at as usize).copied().unwrap_or(0);
    for at in (0..inner.start).chain(inner.end.max(inner.start)..len) {
        own[at as usize] = join(own[at as usize], shifted(word(at + words), word(at + words + 1)));
    }
    if !inner.is_empty() {
        let other = &other[(inner.start + words) as usize..];
        for ((own, low), high) in own[inner.start as usize..inner.end as usize].iter_mut().zip(other).zip(&other[1..]) {
            *own = join(*own, shifted(*low, *high));
        }
    }
}

/// Marks the pixels that are known, that differ from the next one, that differ from the one below, and that are fast.
#[inline(always)]
fn compare<S: Simd>(simd: S, gt: &View, pixels: &Range<usize>, mut found: [&mut Bits; 4]) {
    let size = gt.grid.size;
    let mut stages: [Stage<f32>; 3] = Default::default();
    for (index, strip) in strips(pixels).enumerate() {
        let moved = |ahead: usize| (strip.start + ahead).min(size.pixels())..(strip.end + ahead).min(size.pixels());
        let [own, right, below] = &mut stages;
        let (own, right, below) =
            (own.strip(gt, &strip), right.strip(gt, &moved(1)), below.strip(gt, &moved(size.width)));
        let bits = found.each_mut().map(|bits| &mut bits.as_chunks_mut().0[index]);
        match [own, right, below] {
            // Compiled apart, the usual case has no branch in its loop.
            [Strip::Pairs(own), Strip::Pairs(right), Strip::Pairs(below)] => {
                compare_strip(simd, [Strip::Pairs(own), Strip::Pairs(right), Strip::Pairs(below)], bits)
            }
            strips => compare_strip(simd, strips, bits),
        }
    }
}

#[inline(always)]
fn compare_strip<S: Simd>(simd: S, [own, right, below]: [Strip<f32>; 3], found: [&mut [u16; BLOCKS]; 4]) {
    let [known, beside, above, fast] = found;
    let mut total: Vector<S, f32> = splat(simd, 0.0);
    let mut top = total;
    mark!(beside, f32, at => {
        prefetch(below, at / LANES * LANES);
        let (u, v): (Vector<S, f32>, _) = own.load(simd, at);
        let square = u * u + v * v;
        (total, top) = (total + square, top.max(square));
        distance(simd, own, right, at).simd_gt(SMOOTH)
    });
    mark!(above, f32, at => distance(simd, own, below, at).simd_gt(SMOOTH));
    // Most strips are slow and known throughout. A NaN would have reached the total.
    if (top.simd_lt(FAST) & total.simd_lt(f32::INFINITY)).all_true() {
        *known = [u16::MAX; BLOCKS];
        return;
    }
    mark!(known, f32, at => {
        let (u, v): (Vector<S, f32>, _) = own.load(simd, at);
        u.abs().simd_le(UNKNOWN_BEYOND) & v.abs().simd_le(UNKNOWN_BEYOND)
    });
    mark!(fast, f32, at => {
        let (u, v): (Vector<S, f32>, _) = own.load(simd, at);
        (u * u + v * v).simd_ge(FAST)
    });
}

/// Its square, between the vectors of two strips.
#[inline(always)]
fn distance<S: Simd>(simd: S, one: Strip<f32>, other: Strip<f32>, at: usize) -> Vector<S, f32> {
    let ((u, v), (other_u, other_v)): ((Vector<S, f32>, _), _) = (one.load(simd, at), other.load(simd, at));
    let (du, dv) = (u - other_u, v - other_v);
    du * du + dv * dv
}
