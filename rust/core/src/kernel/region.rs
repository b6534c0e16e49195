//! Sums and counts over the pixels that a bit mask picks from one band.

use super::{
    Bits,
    lanes::{BLOCKS, LANES, LaneMask, LaneSum, Total},
    stage::load,
};
use crate::{
    kernel::{
        simd::{Real, level},
        vectorised,
    },
    layout::{BAND, STRIP},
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

/// Some pixels of a band.
pub struct Region {
    pub bits: Bits,
    pub pixels: u64,
    /// A bit for each strip that lies wholly inside, and for each that lies partly inside.
    whole: u64,
    partly: u64,
}

impl Region {
    pub const EMPTY: Self = Self { bits: [0; BAND / LANES], pixels: 0, whole: 0, partly: 0 };

    /// Becomes the pixels of the first `strips` that are in both of `inside` and not in `outside`.
    pub fn set(&mut self, strips: usize, inside: [&Bits; 2], outside: &Bits) {
        #[inline(always)]
        fn set(region: &mut Region, strips: usize, [first, second, outside]: [&Bits; 3]) {
            let bits = &mut region.bits[..strips * BLOCKS];
            for (((own, first), second), outside) in bits.iter_mut().zip(first).zip(second).zip(outside) {
                *own = first & second & !outside;
            }
            let (mut whole, mut some) = (0, 0);
            for own in bits.as_chunks().0.iter().rev() {
                whole = whole << 1 | u64::from(*own == [u16::MAX; BLOCKS]);
                some = some << 1 | u64::from(*own != [0; BLOCKS]);
            }
            (region.whole, region.partly) = (whole, some & !whole);
        }
        vectorised!(set(self, strips, [inside[0], inside[1], outside]));
        self.pixels = count_both(&self.bits[..strips * BLOCKS], &self.bits);
    }
}

/// Adds to each total its region's share of one strip's `values`. Regions are large, so most strips lie wholly outside
/// one, or wholly inside and add their `sum`, which is known already. Summing two regions in one loop gained under 5 %
/// of the pass, and taking over the sum of a region with the same bits lost.
#[inline(always)]
pub(super) fn add_regions<S: Simd, T: Real>(
    simd: S,
    values: &[T; STRIP],
    sum: &LaneSum<S, T>,
    strip: usize,
    totals: &mut [(&Region, Total)],
) {
    for (region, total) in totals {
        if region.whole >> strip & 1 == 1 {
            total.add(sum);
        } else if region.partly >> strip & 1 == 1 {
            total.add(&sum_where(simd, values, &region.bits.as_chunks().0[strip]));
        }
    }
}

/// The sum of `values` where `bits` are set.
pub fn total_where<T: Real>(values: &[T], bits: &Bits) -> f64 {
    #[inline(always)]
    fn add_up<S: Simd, T: Real>(simd: S, values: &[T], bits: &Bits) -> f64 {
        let mut total = Total::default();
        for (values, bits) in values.as_chunks().0.iter().zip(bits.as_chunks().0) {
            total.add(&sum_where(simd, values, bits));
        }
        total.value()
    }
    dispatch!(level(), simd => add_up(simd, values, bits))
}

#[inline(always)]
fn sum_where<S: Simd, T: Real>(simd: S, values: &[T; STRIP], picked: &[u16; BLOCKS]) -> LaneSum<S, T> {
    let (mut sum, width) = (LaneSum::new(simd), LaneSum::<S, T>::WIDTH);
    for (block, picked) in picked.iter().enumerate() {
        for part in 0..LaneSum::<S, T>::PARTS {
            let (mut values, bits) = (load(simd, values, block * LANES + part * width), picked >> (part * width));
            if (width, size_of::<T>()) == (8, 4) {
                // AVX2 takes four instructions to make a mask of bits, and none to look one up.
                let lanes = bytemuck::cast_slice_mut::<T, u32>(values.as_mut_slice());
                lanes.iter_mut().zip(&MASKS.0[usize::from(bits as u8)]).for_each(|(lane, mask)| *lane &= mask);
                sum.add(part, values);
            } else {
                sum.add_where(part, values, LaneMask::<S, T>::from_bitmask(simd, bits.into()));
            }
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
