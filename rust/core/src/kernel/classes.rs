//! The error budget's classes that follow from a frame's true flow. All arithmetic is float32.

use super::{
    Bits,
    lanes::{BLOCKS, LANES, LaneSum, mark},
    leaving::leaving,
    simd::level,
    stage::{Stage, Strip, Vector, prefetch},
    vectorised,
};
use crate::{
    layout::{BAND, STRIP, UNKNOWN_BEYOND, View, strips},
    parallel::pool,
};
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

/// How far a boundary reaches from an edge pixel, in x and in y.
const REACH: usize = 3;
/// The largest square whose root rounds to 1, and the smallest whose root rounds to 40.
const SMOOTH: f32 = 1f32.next_up();
const FAST: f32 = 1600f32.next_down();

/// One band's pixels of each class. They may overlap.
#[derive(Clone, Copy)]
pub struct Classes {
    pub leaving: Bits,
    pub boundary: Bits,
    pub fast: Bits,
}

impl Classes {
    /// For each band. Pixels that are not `valid` are unknown, whatever they hold, and so make no edge.
    pub fn of(gt: &View, valid: Option<&[Bits]>, threads: usize) -> Vec<Self> {
        let (size, row) = (gt.grid.size, gt.grid.size.width as isize);
        let bands = pool::map(threads, size.bands(), |pixels| {
            (dispatch!(level(), simd => compare(simd, gt, &pixels)), leaving(gt, &pixels))
        });
        let [mut known, mut right, mut below] = [0, 1, 2].map(|kind| Plane::of(bands.iter().map(|band| &band.0[kind])));
        if let Some(valid) = valid {
            known.keep(&Plane::of(valid.iter()), 0);
        }
        let mut has_right = Plane(vec![u64::MAX; known.0.len()]);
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
        let boundaries = bytemuck::cast_slice::<_, Bits>(&near.0).iter().zip(&bands);
        boundaries.map(|(&boundary, &([.., fast], leaving))| Self { leaving, boundary, fast }).collect()
    }
}

/// One bit for each pixel of a frame.
#[derive(Clone)]
struct Plane(Vec<u64>);

impl Plane {
    fn of<'a>(bands: impl ExactSizeIterator<Item = &'a Bits>) -> Self {
        let mut words = vec![0; bands.len() * BAND / 64];
        bytemuck::cast_slice_mut::<_, Bits>(&mut words).iter_mut().zip(bands).for_each(|(out, bits)| *out = *bits);
        Self(words)
    }

    /// Keeps the pixels for which `other` has the one `ahead` further on.
    fn keep(&mut self, other: &Self, ahead: isize) -> &mut Self {
        self.join(other, ahead, |own, other| own & other)
    }

    /// Adds those pixels.
    fn add(&mut self, other: &Self, ahead: isize) -> &mut Self {
        self.join(other, ahead, |own, other| own | other)
    }

    fn join(&mut self, other: &Self, ahead: isize, join: impl Fn(u64, u64) -> u64) -> &mut Self {
        let (words, bits, len) = (ahead.div_euclid(64), ahead.rem_euclid(64) as u32, self.0.len() as isize);
        let shifted = |low: u64, high: u64| low >> bits | high << 1 << (63 - bits);
        let inner = (-words).clamp(0, len)..(len - 1 - words).clamp(0, len);
        let word = |at: isize| other.0.get(at as usize).copied().unwrap_or(0);
        for at in (0..inner.start).chain(inner.end.max(inner.start)..len) {
            self.0[at as usize] = join(self.0[at as usize], shifted(word(at + words), word(at + words + 1)));
        }
        if !inner.is_empty() {
            let (own, other) =
                (&mut self.0[inner.start as usize..inner.end as usize], &other.0[(inner.start + words) as usize..]);
            vectorised!(for ((own, low), high) in own.iter_mut().zip(other).zip(&other[1..]) {
                *own = join(*own, shifted(*low, *high));
            });
        }
        self
    }
}

/// The pixels that are known, that differ from the next one, that differ from the one below, and that are fast.
#[inline(always)]
fn compare<S: Simd>(simd: S, gt: &View, pixels: &Range<usize>) -> [Bits; 4] {
    let (mut found, size) = ([[0; BAND / LANES]; 4], gt.grid.size);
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
    found
}

#[inline(always)]
fn compare_strip<S: Simd>(simd: S, [own, right, below]: [Strip<f32>; 3], found: [&mut [u16; BLOCKS]; 4]) {
    let [known, beside, above, fast] = found;
    for at in (0..STRIP).step_by(LaneSum::<S, f32>::WIDTH) {
        prefetch(below, at / LANES * LANES);
        let (u, v): (Vector<S, f32>, _) = own.load(simd, at);
        mark::<S, f32>(known, at, u.abs().simd_le(UNKNOWN_BEYOND) & v.abs().simd_le(UNKNOWN_BEYOND));
        mark::<S, f32>(fast, at, (u * u + v * v).simd_ge(FAST));
        for (bits, other) in [(&mut *beside, right), (&mut *above, below)] {
            let (other_u, other_v) = other.load(simd, at);
            let (du, dv) = (u - other_u, v - other_v);
            mark::<S, f32>(bits, at, (du * du + dv * dv).simd_gt(SMOOTH));
        }
    }
}
