//! Sums and counts in vector lanes, with an order of additions that is the same for every vector width.
//!
//! Pixel i is added to lane i mod 16: in the pixels' own precision within a strip, in float64 from strip to strip.

use super::stage::Vector;
use crate::{kernel::simd::Real, layout::STRIP};
use fearless_simd::prelude::*;

pub const LANES: usize = 16;
/// Groups of [`LANES`] pixels in a strip.
pub const BLOCKS: usize = STRIP / LANES;

pub type LaneMask<S, T> = <Vector<S, T> as SimdBase<S>>::Mask;

/// The sum of one strip. The first [`Self::PARTS`] vectors make up the 16 lanes.
#[derive(Clone, Copy)]
pub struct LaneSum<S: Simd, T: Real>([Vector<S, T>; LANES / 2]);

impl<S: Simd, T: Real> LaneSum<S, T> {
    pub const WIDTH: usize = Vector::<S, T>::LEN;
    pub const PARTS: usize = LANES / Self::WIDTH;

    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self([splat(simd, 0.0); LANES / 2])
    }

    #[inline(always)]
    pub fn add(&mut self, part: usize, values: Vector<S, T>) {
        self.0[part] += values;
    }

    #[inline(always)]
    pub fn add_where(&mut self, part: usize, values: Vector<S, T>, mask: LaneMask<S, T>) {
        self.0[part] = mask.select(self.0[part] + values, self.0[part]);
    }

    /// The parts added together, which depends on the vector width.
    #[inline(always)]
    pub fn folded(&self) -> Vector<S, T> {
        let mut sum = self.0[0];
        for part in &self.0[1..Self::PARTS] {
            sum += *part;
        }
        sum
    }

    /// Whether no lane is NaN or near the limit for known flow. A sum of errors or speeds then has no unknown term.
    #[inline(always)]
    pub fn is_ordinary(&self) -> bool {
        self.folded().simd_lt(T::nearest(1e8)).all_true()
    }
}

/// The sum of strips.
#[derive(Clone, Copy, Default)]
pub struct Total([f64; LANES]);

impl Total {
    #[inline(always)]
    pub fn add<S: Simd, T: Real>(&mut self, strip: &LaneSum<S, T>) {
        for part in 0..LaneSum::<S, T>::PARTS {
            let values = strip.0[part];
            for (total, value) in self.0[part * LaneSum::<S, T>::WIDTH..].iter_mut().zip(values.as_slice()) {
                *total += (*value).into();
            }
        }
    }

    #[inline(always)]
    pub fn value(&self) -> f64 {
        self.0.iter().sum()
    }
}

/// Counts the pixels of one band, in the cheapest way for the instruction set: one masked addition where there are
/// mask registers, and elsewhere one subtraction of the mask, whose true lanes are −1.
#[derive(Clone, Copy)]
pub struct Counter<S: Simd, T: Real> {
    added: Vector<S, T>,
    subtracted: <LaneMask<S, T> as SimdMask<S>>::Ints,
}

impl<S: Simd, T: Real> Counter<S, T> {
    const MASK_REGISTERS: bool = size_of::<Vector<S, T>>() == 64;

    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { added: splat(simd, 0.0), subtracted: LaneMask::<S, T>::splat(simd, false).to_vector() }
    }

    #[inline(always)]
    pub fn add(&mut self, mask: LaneMask<S, T>) {
        if Self::MASK_REGISTERS {
            self.added = mask.select(self.added + T::from(1.0), self.added);
        } else {
            self.subtracted -= mask.to_vector();
        }
    }

    #[inline(always)]
    pub fn total(self) -> u64 {
        if Self::MASK_REGISTERS {
            return self.added.reduce_sum().into() as u64;
        }
        // Counts are below 2^16, so the rest of a lane is zero whatever its width.
        let bytes = self.subtracted.to_bytes();
        bytes.as_slice().as_chunks().0.iter().map(|half| u64::from(u16::from_ne_bytes(*half))).sum()
    }
}

#[inline(always)]
pub fn splat<S: Simd, V: SimdBase<S, Element: Real>>(simd: S, value: f64) -> V {
    V::simd_from(simd, V::Element::nearest(value))
}

/// Fills one strip's bits from `$mask`, which is true or false for each pixel of the vector from `$at` on.
macro_rules! mark {
    ($bits:expr, $real:ty, $at:ident => $mask:expr) => {{
        let bits: &mut [u16; BLOCKS] = $bits;
        for (block, bits) in bits.iter_mut().enumerate() {
            // Put together in a register: adding to a word in memory makes each vector wait for the last.
            let mut word = 0;
            for part in 0..LaneSum::<S, $real>::PARTS {
                let lane = part * LaneSum::<S, $real>::WIDTH;
                let $at = block * LANES + lane;
                word |= $mask.to_bitmask() << lane;
            }
            *bits = word as u16;
        }
    }};
}
pub(super) use mark;
