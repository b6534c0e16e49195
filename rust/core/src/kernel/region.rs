//! Sums and counts over the pixels that a bit mask picks from one band.

use super::{
    Bits,
    lanes::{BLOCKS, LANES, LaneMask, LaneSum, Total, splat},
    stage::{Vector, load},
};
use crate::{
    kernel::{
        simd::{Real, level},
        vectorised,
    },
    layout::STRIP,
};
use fearless_simd::{dispatch, prelude::*};

#[repr(align(32))]
struct Masks([[u32; 8]; 256]);

/// For each byte, all ones in the lanes whose bit is set.
static MASKS: Masks = {
    let (mut masks, mut index) = ([[0; 8]; 256], 0);
    while index < 256 * 8 {
        masks[index / 8][index % 8] = if (index / 8) >> (index % 8) & 1 == 1 { u32::MAX } else { 0 };
        index += 1;
    }
    Masks(masks)
};

/// The sum of `values` over each region.
pub fn sums_where<'a, T: Real>(values: &[T], regions: impl IntoIterator<Item = &'a Bits>) -> Vec<f64> {
    let mut totals: Vec<_> = regions.into_iter().map(|bits| (bits, Total::default())).collect();
    dispatch!(level(), simd => add_up(simd, values, &mut totals));
    totals.iter().map(|(_, total)| total.value()).collect()
}

#[inline(always)]
fn add_up<S: Simd, T: Real>(simd: S, values: &[T], totals: &mut [(&Bits, Total)]) {
    for (strip, values) in values.as_chunks::<STRIP>().0.iter().enumerate() {
        add_regions(simd, values, &sum(simd, values, None), strip, totals);
    }
}

/// Regions are large, so most strips lie wholly outside one, or wholly inside and add the sum that is known already.
/// Adding up both sides of an edge in one loop gained only 5 % of the pass.
#[inline(always)]
pub(super) fn add_regions<S: Simd, T: Real>(
    simd: S,
    values: &[T; STRIP],
    whole: &LaneSum<S, T>,
    strip: usize,
    totals: &mut [(&Bits, Total)],
) {
    for (bits, total) in totals {
        let bits = &bits.as_chunks::<BLOCKS>().0[strip];
        if *bits == [u16::MAX; BLOCKS] {
            total.add(whole);
        } else if *bits != [0; BLOCKS] {
            total.add(&sum(simd, values, Some(bits)));
        }
    }
}

#[inline(always)]
fn sum<S: Simd, T: Real>(simd: S, values: &[T; STRIP], picked: Option<&[u16; BLOCKS]>) -> LaneSum<S, T> {
    let (mut sum, width) = (LaneSum::new(simd), LaneSum::<S, T>::WIDTH);
    for block in 0..BLOCKS {
        for part in 0..LaneSum::<S, T>::PARTS {
            let mut values = load(simd, values, block * LANES + part * width);
            if let Some(picked) = picked {
                let bits = picked[block] >> (part * width);
                if (width, size_of::<T>()) == (8, 4) {
                    // AVX2 takes four instructions to make a mask of bits, and none to look one up.
                    let lanes = bytemuck::cast_slice_mut::<T, u32>(values.as_mut_slice());
                    lanes.iter_mut().zip(&MASKS.0[usize::from(bits as u8)]).for_each(|(lane, mask)| *lane &= mask);
                } else {
                    values = LaneMask::<S, T>::from_bitmask(simd, bits.into()).select(values, splat(simd, 0.0));
                }
            }
            sum.add(part, values);
        }
    }
    sum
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

/// The number of errors that are above `limit`, or NaN.
pub fn count_above<T: Real>(errors: &[T], limit: T) -> u64 {
    let within = vectorised!(errors.iter().fold(
        0,
        #[inline(always)]
        |count, error| count + u32::from(*error <= limit)
    ));
    errors.len() as u64 - u64::from(within)
}

/// Replaces each error with 5050 times its share of Spring's WAUC: the sum of 101 − i over all i ≤ 100 with e ≤ i / 20.
pub fn weigh_for_wauc<T: Real>(errors: &mut [T]) {
    #[inline(always)]
    fn weigh<S: Simd, T: Real>(simd: S, errors: &mut [T]) {
        let [zero, one, end]: [Vector<S, T>; 3] = [0.0, 1.0, 101.0].map(|value| splat(simd, value));
        for errors in errors.chunks_exact_mut(LaneSum::<S, T>::WIDTH) {
            let error = load(simd, errors, 0);
            let mut first = (error * T::from(20.0)).ceil();
            if size_of::<T>() == 4 {
                // 20 e may have been rounded down to a whole number. 16 e, 4 e and this difference are exact.
                first = (error * T::from(4.0)).simd_gt(first - error * T::from(16.0)).select(first + one, first);
            }
            let passed = first.simd_lt(end).select(end - first.max(one), zero);
            (passed * (passed + one) * T::from(0.5)).store_slice(errors);
        }
    }
    dispatch!(level(), simd => weigh(simd, errors))
}
