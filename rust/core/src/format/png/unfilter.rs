//! Undoes PNG's row filters in place, for pixels of one byte and of six.

use crate::{Error, Result, kernel::simd::level};
use fearless_simd::{dispatch, i16x8, prelude::*, u8x16};

/// Each row of `image` is `stride` bytes long, and starts with the number of its filter.
pub fn unfilter<const PIXEL: usize>(image: &mut [u8], stride: usize) -> Result<()> {
    let zeros = vec![0; stride - 1];
    let mut above = &zeros[..];
    for line in image.chunks_exact_mut(stride) {
        let (filter, row) = line.split_first_mut().expect("a row is not empty");
        if *filter > 4 {
            return Err(Error::format(format!("the PNG is damaged: there is no row filter {filter}")));
        }
        dispatch!(level(), simd => restore::<_, PIXEL>(simd, *filter, row, above));
        above = row;
    }
    Ok(())
}

#[inline(always)]
fn restore<S: Simd, const PIXEL: usize>(simd: S, filter: u8, row: &mut [u8], above: &[u8]) {
    let (len, above) = (row.len(), &above[..row.len()]);
    match filter {
        1 => {
            let done = if PIXEL == 6 { sub_6(simd, row) } else { sub_1(simd, row) };
            plain::<PIXEL>(row, above, done..len, |left, _, _| left);
        }
        2 => {
            for (value, up) in row.iter_mut().zip(above) {
                *value = value.wrapping_add(*up);
            }
        }
        3 => plain::<PIXEL>(row, above, 0..len, |left, up, _| left.midpoint(up)),
        4 => {
            let done = if PIXEL == 6 { paeth_6(simd, row, above) } else { paeth_1(row, above) };
            plain::<PIXEL>(row, above, done..len, paeth);
        }
        _ => {}
    }
}

/// The filters as the standard words them. `predict` gets the bytes to the left, above, and above to the left.
#[inline(always)]
fn plain<const PIXEL: usize>(
    row: &mut [u8],
    above: &[u8],
    bytes: std::ops::Range<usize>,
    predict: impl Fn(u8, u8, u8) -> u8,
) {
    for at in bytes {
        let (left, corner) = if at < PIXEL { (0, 0) } else { (row[at - PIXEL], above[at - PIXEL]) };
        row[at] = row[at].wrapping_add(predict(left, above[at], corner));
    }
}

#[inline(always)]
fn paeth(left: u8, up: u8, corner: u8) -> u8 {
    let estimate = i16::from(left) + i16::from(up) - i16::from(corner);
    let [to_left, to_up, to_corner] = [left, up, corner].map(|value| (estimate - i16::from(value)).abs());
    let other = if to_up <= to_corner { up } else { corner };
    if to_left <= to_up.min(to_corner) { left } else { other }
}

// The functions below restore the start of a row, and return how many bytes that is.

#[inline(always)]
fn load<S: Simd>(simd: S, row: &[u8], at: usize) -> u8x16<S> {
    u8x16::from_slice(simd, &row[at..at + 16])
}

/// Rearranges bytes. An index of 16 or more gives zero.
#[inline(always)]
fn pick<S: Simd>(bytes: u8x16<S>, indices: [u8; 16]) -> u8x16<S> {
    bytes.swizzle_dyn_precise(indices)
}

#[inline(always)]
fn sub_1<S: Simd>(simd: S, row: &mut [u8]) -> usize {
    let (blocks, mut left) = (row.as_chunks_mut::<16>().0, u8x16::splat(simd, 0));
    for block in &mut *blocks {
        let mut sums = load(simd, block, 0);
        sums += sums.shift_elements_right::<1>(0);
        sums += sums.shift_elements_right::<2>(0);
        sums += sums.shift_elements_right::<4>(0);
        sums += sums.shift_elements_right::<8>(0);
        (sums + left).store_slice(block);
        left += pick(sums, [15; 16]);
    }
    16 * blocks.len()
}

/// Two pixels at a time. The next vector is loaded first: it overlaps the store, and would otherwise wait for it.
#[inline(always)]
fn sub_6<S: Simd>(simd: S, row: &mut [u8]) -> usize {
    const FIRST_TO_SECOND: [u8; 16] = [16, 16, 16, 16, 16, 16, 0, 1, 2, 3, 4, 5, 16, 16, 16, 16];
    const SECOND_TO_BOTH: [u8; 16] = [6, 7, 8, 9, 10, 11, 6, 7, 8, 9, 10, 11, 16, 16, 16, 16];
    if row.len() < 16 {
        return 0;
    }
    let (mut at, mut left, mut next) = (0, u8x16::splat(simd, 0), load(simd, row, 0));
    while at + 28 <= row.len() {
        let sums = next + pick(next, FIRST_TO_SECOND);
        next = load(simd, row, at + 12);
        (sums + left).store_slice(&mut row[at..at + 16]);
        left += pick(sums, SECOND_TO_BOTH);
        at += 12;
    }
    at
}

/// Masks are mostly flat. Where the left byte equals the corner and nothing is added, the row repeats the one above.
#[inline(always)]
fn paeth_1(row: &mut [u8], above: &[u8]) -> usize {
    let mut at = 0;
    while let Some(stored) = row[at..].first_chunk::<16>() {
        let flat = at == 0 || row[at - 1] == above[at - 1];
        match u128::from_le_bytes(*stored).trailing_zeros() as usize / 8 {
            16 if flat => {
                row[at..at + 16].copy_from_slice(&above[at..at + 16]);
                at += 16;
            }
            zeros => {
                let same = if flat { zeros } else { 0 };
                row[at..at + same].copy_from_slice(&above[at..at + same]);
                let end = (at + same + 2).min(row.len());
                plain::<1>(row, above, at + same..end, paeth);
                at = end;
            }
        }
    }
    at
}

/// One pixel at a time, in 16-bit lanes. Each waits for the one before, so the choice is arranged for a short chain:
/// with t = 3·corner − left − up, it is the larger of left and up if t is at most the smaller, the smaller if t is at
/// least the larger, and else the corner.
#[inline(always)]
fn paeth_6<S: Simd>(simd: S, row: &mut [u8], above: &[u8]) -> usize {
    const WIDEN: [u8; 16] = [0, 16, 1, 16, 2, 16, 3, 16, 4, 16, 5, 16, 16, 16, 16, 16];
    const NARROW: [u8; 16] = [0, 2, 4, 6, 8, 10, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16];
    let (mut left, mut corner, mut at) = (i16x8::splat(simd, 0), i16x8::splat(simd, 0), 0);
    while at + 16 <= row.len() {
        let up = pick(load(simd, above, at), WIDEN).bitcast::<i16x8<S>>();
        let (threshold, smaller, larger) = (corner * 3 - up - left, left.min(up), left.max(up));
        let choice = threshold.simd_gt(smaller).select(larger.simd_gt(threshold).select(corner, smaller), larger);
        let sum = choice.to_bytes() + pick(load(simd, row, at), WIDEN);
        row[at..at + 6].copy_from_slice(&pick(sum, NARROW).as_slice()[..6]);
        (left, corner) = (sum.bitcast(), up);
        at += 6;
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn both_ways<const PIXEL: usize>(filter: u8, stored: &[u8], above: &[u8]) -> [Vec<u8>; 2] {
        let len = stored.len().min(above.len()) / PIXEL * PIXEL;
        let (mut fast, mut slow) = (stored[..len].to_vec(), stored[..len].to_vec());
        dispatch!(level(), simd => restore::<_, PIXEL>(simd, filter, &mut fast, above));
        plain::<PIXEL>(&mut slow, above, 0..len, if filter == 1 { |left, _, _| left } else { paeth });
        [fast, slow]
    }

    fn row() -> impl Strategy<Value = Vec<u8>> {
        prop_oneof![
            prop::collection::vec(any::<u8>(), 0..200),
            prop::collection::vec(prop_oneof![9 => Just(0), 1 => 1..3u8], 0..200)
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn sub_and_paeth_equal_their_plain_twins(stored in row(), above in row()) {
            for filter in [1, 4] {
                for [fast, slow] in [both_ways::<1>(filter, &stored, &above), both_ways::<6>(filter, &stored, &above)] {
                    prop_assert_eq!(fast, slow);
                }
            }
        }
    }
}
