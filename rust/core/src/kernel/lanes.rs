//! A sum whose order of additions is the same for every vector width.

use super::stage::Vector;
use crate::simd::Real;
use fearless_simd::prelude::*;

pub const LANES: usize = 16;

/// Pixel i is added to lane i mod 16: in `T` within a strip, in float64 from strip to strip.
pub struct LaneSum<S: Simd, T: Real> {
    /// The first [`Self::PARTS`] vectors make up the 16 lanes.
    strip: [Vector<S, T>; LANES / 2],
    total: [f64; LANES],
}

impl<S: Simd, T: Real> LaneSum<S, T> {
    pub const WIDTH: usize = Vector::<S, T>::LEN;
    pub const PARTS: usize = LANES / Self::WIDTH;

    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { strip: [splat(simd, 0.0); LANES / 2], total: [0.0; LANES] }
    }

    #[inline(always)]
    pub fn add(&mut self, part: usize, values: Vector<S, T>) {
        self.strip[part] += values;
    }

    #[inline(always)]
    pub fn end_strip(&mut self, simd: S) {
        for part in 0..Self::PARTS {
            let values = std::mem::replace(&mut self.strip[part], splat(simd, 0.0));
            for (total, value) in self.total[part * Self::WIDTH..].iter_mut().zip(values.as_slice()) {
                *total += (*value).into();
            }
        }
    }

    #[inline(always)]
    pub fn total(&self) -> f64 {
        self.total.iter().sum()
    }
}

#[inline(always)]
pub fn splat<S: Simd, V: SimdBase<S, Element: Real>>(simd: S, value: f64) -> V {
    V::simd_from(simd, V::Element::nearest(value))
}
