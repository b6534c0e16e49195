//! Sums and counts over the pixels that a bit mask picks from one band.

use super::{
    lanes::{BLOCKS, LANES, LaneSum, Mask, Total, splat},
    stage::load,
};
use crate::{
    simd::{Real, level, vectorised},
    view::STRIP,
};
use fearless_simd::{dispatch, prelude::*};

pub fn sum_where<T: Real>(values: &[T], picked: &[u16]) -> f64 {
    dispatch!(level(), simd => sum(simd, values, picked))
}

#[inline(always)]
fn sum<S: Simd, T: Real>(simd: S, values: &[T], picked: &[u16]) -> f64 {
    let (mut total, width) = (Total::default(), LaneSum::<S, T>::WIDTH);
    for (values, picked) in values.as_chunks::<STRIP>().0.iter().zip(picked.as_chunks::<BLOCKS>().0) {
        if *picked == [0; BLOCKS] {
            continue;
        }
        let mut sum = LaneSum::<S, T>::new(simd);
        for (block, bits) in picked.iter().enumerate() {
            for part in 0..LaneSum::<S, T>::PARTS {
                let mask = Mask::<S, T>::from_bitmask(simd, u64::from(*bits) >> (part * width));
                sum.add(part, mask.select(load(simd, values, block * LANES + part * width), splat(simd, 0.0)));
            }
        }
        total.add(&sum);
    }
    total.value()
}

/// The number of pixels in both masks.
pub fn count_both(first: &[u16], second: &[u16]) -> u64 {
    let word = |bits: &[u16; 4]| bytemuck::cast::<_, u64>(*bits);
    let pairs = first.as_chunks().0.iter().zip(second.as_chunks().0);
    vectorised!(pairs.fold(
        0,
        #[inline(always)]
        |count, (a, b)| count + u64::from((word(a) & word(b)).count_ones())
    ))
}

/// The number of errors that are `limit` or less, which NaN never is.
pub fn count_within<T: Real>(errors: &[T], limit: T) -> u64 {
    vectorised!(errors.iter().fold(
        0,
        #[inline(always)]
        |count, error| count + u32::from(*error <= limit)
    ))
    .into()
}

/// Replaces each error with 5050 times its share of Spring's WAUC: the sum of 101 − i over all i ≤ 100 with e ≤ i / 20.
pub fn weigh_for_wauc<T: Real>(errors: &mut [T]) {
    vectorised!(for error in errors {
        let first = ((*error).into() * 20.0).ceil();
        let passed = if first <= 100.0 { 101.0 - first.max(1.0) } else { 0.0 };
        *error = T::nearest(passed * (passed + 1.0) / 2.0);
    })
}
