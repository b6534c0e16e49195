//! Spring's weighted area under the curve.

use super::{lanes::splat, simd::Real, stage::Vector};
use fearless_simd::prelude::*;

/// Twice the sum of 101 − i over all i ≤ 100 with e ≤ i / 20. It is a whole number, so sums of it are exact.
///
/// The products in `mul_add` are exact, so it does not matter whether the CPU fuses them.
#[inline(always)]
pub fn weight<S: Simd, T: Real>(simd: S, error: Vector<S, T>) -> Vector<S, T> {
    let [zero, one, end]: [Vector<S, T>; 3] = [splat(simd, 0.0), splat(simd, 1.0), splat(simd, 101.0)];
    let fourfold = error * T::from(4.0);
    let mut first = (fourfold * T::from(5.0)).ceil();
    if size_of::<T>() == 4 {
        // 20 e may have been rounded down to a whole number. 16 e, 4 e and this difference are exact.
        first = fourfold.simd_gt(fourfold.mul_add(T::from(-4.0), first)).select(first + one, first);
    }
    let passed = first.simd_lt(end).select(end - first.max(one), zero);
    passed.mul_add(passed, passed)
}
