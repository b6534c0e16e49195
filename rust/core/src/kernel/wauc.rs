//! Spring's weighted area under the curve.

use super::{
    lanes::{BLOCKS, LANES, LaneSum, splat},
    simd::Real,
    stage::{Vector, load},
};
use crate::layout::STRIP;
use fearless_simd::prelude::*;

/// Gives each error twice the sum of 101 − i over all i ≤ 100 with e ≤ i / 20, and returns the sum of those weights.
///
/// The products in `mul_add` are exact, so it does not matter whether the CPU fuses them. Weighing in the loop that
/// finds the errors was slower.
#[inline(always)]
pub fn weigh<S: Simd, T: Real>(simd: S, errors: &[T; STRIP], weights: &mut [T; STRIP]) -> LaneSum<S, T> {
    let [zero, one, end]: [Vector<S, T>; 3] = [splat(simd, 0.0), splat(simd, 1.0), splat(simd, 101.0)];
    let (mut sum, width) = (LaneSum::new(simd), LaneSum::<S, T>::WIDTH);
    for block in 0..BLOCKS {
        for part in 0..LaneSum::<S, T>::PARTS {
            let at = block * LANES + part * width;
            let error = load(simd, errors, at);
            let (fourfold, mut first) = (error * T::from(4.0), (error * T::from(20.0)).ceil());
            if size_of::<T>() == 4 {
                // 20 e may have been rounded down to a whole number. 16 e, 4 e and this difference are exact.
                first = fourfold.simd_gt(error.mul_add(T::from(-16.0), first)).select(first + one, first);
            }
            let passed = first.simd_lt(end).select(end - first.max(one), zero);
            let weight = passed.mul_add(passed, passed);
            sum.add(part, weight);
            weight.store_slice(&mut weights[at..at + width]);
        }
    }
    sum
}
