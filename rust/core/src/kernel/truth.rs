//! What depends on one band of ground truth alone. It is worked out once, for any number of predictions.

use super::{
    band::{Band, Bits, Caps, Pixels, Stages, Work, measure, specialised},
    lanes::{BLOCKS, LANES, LaneSum, Total, mark, splat},
    simd::{Real, level},
    stage::{Strip, Vector, load, prefetch},
};
use crate::{
    Result,
    layout::{BAND, Buffer, STRIP, strips},
};
use fearless_simd::{dispatch, prelude::*};

pub struct TruthBand {
    /// The sums of u, v and speed over the scored pixels.
    pub sums: [f64; 3],
    pub scored: Bits,
    /// For each of the speeds that were asked for, the pixels that are slower.
    pub slower: [Bits; 2],
    /// Each pixel's [`super::Rule::bound`], and infinity where it is not scored.
    pub(super) bounds: Buffer,
}

impl TruthBand {
    /// Looks at no prediction.
    pub fn of<T: Real, const N: usize>(band: &Band<N>, edges: &[f32]) -> Result<Box<Self>> {
        let (none, bounds) =
            ([0; BAND / LANES], Buffer::new(band.pixels.len().next_multiple_of(STRIP) * size_of::<T>())?);
        let mut truth = Box::new(Self { sums: [0.0; 3], scored: none, slower: [none; 2], bounds });
        band.by_rows(|band| dispatch!(level(), simd => truth.fill::<_, T, N>(simd, band, edges)));
        Ok(truth)
    }

    /// A strip is first computed as if it were known throughout, unless the one before it was not.
    #[inline(always)]
    fn fill<S: Simd, T: Real, const N: usize>(&mut self, simd: S, band: &Band<N>, edges: &[f32]) {
        let (mut stages, mut totals, mut whole) = (Stages::<T, N>::new(), [Total::default(); 3], true);
        let mut speeds = [T::zeroed(); STRIP];
        let outputs = self.bounds.values_mut().as_chunks_mut().0.iter_mut().zip(self.scored.as_chunks_mut().0);
        for ((index, pixels), (bounds, scored)) in strips(&band.pixels).enumerate().zip(outputs) {
            let work = stages.truth(band, index, &pixels);
            let mut found = None;
            if whole && work.valid.is_none() {
                let tried =
                    specialised!(work of any rule => strip::<S, T, N, false>(simd, &work, bounds, &mut speeds, scored));
                // Of N vectors, none is longer than N times their mean.
                let is_under = |caps: Caps| {
                    tried.fastest.simd_lt(T::from(0.999 * caps.speed.min(caps.component) / N as f32)).all_true()
                };
                (found, *scored) = (
                    (tried.sums[2].is_ordinary() && work.caps.is_none_or(is_under)).then_some(tried),
                    [u16::MAX; BLOCKS],
                );
            }
            let found = match found {
                Some(found) => found,
                None => strip::<S, T, N, true>(simd, &work, bounds, &mut speeds, scored),
            };
            whole = *scored == [u16::MAX; BLOCKS];
            for (total, sum) in totals.iter_mut().zip(&found.sums) {
                total.add(sum);
            }
            for (edge, slower) in edges.iter().zip(&mut self.slower) {
                let (edge, slower) = (T::from(*edge), &mut slower.as_chunks_mut().0[index]);
                if found.fastest.simd_lt(edge).all_true() {
                    *slower = [u16::MAX; BLOCKS];
                } else if found.slowest.simd_lt(edge).any_true() {
                    mark!(slower, T, at => load(simd, &speeds, at).simd_lt(edge));
                }
            }
        }
        self.sums = totals.map(|total| total.value());
    }
}

struct Found<S: Simd, T: Real> {
    sums: [LaneSum<S, T>; 3],
    slowest: Vector<S, T>,
    fastest: Vector<S, T>,
}

#[inline(always)]
fn strip<S: Simd, T: Real, const N: usize, const CHECKED: bool>(
    simd: S,
    work: &Work<T, N>,
    bounds: &mut [T; STRIP],
    speeds: &mut [T; STRIP],
    marks: &mut [u16; BLOCKS],
) -> Found<S, T> {
    let (width, zero, endless): (_, Vector<S, T>, Vector<S, T>) =
        (LaneSum::<S, T>::WIDTH, splat(simd, 0.0), splat(simd, f64::INFINITY));
    let mut found = Found::<S, T> { sums: [LaneSum::new(simd); 3], slowest: endless, fastest: zero };
    for (block, marks) in marks.iter_mut().enumerate() {
        prefetch(work.gt[0], block * LANES);
        let mut word = 0;
        for part in 0..LaneSum::<S, T>::PARTS {
            let at = block * LANES + part * width;
            let Pixels { scored, longest, mut truth, .. } = measure::<S, T, N, CHECKED>(simd, work, at);
            let mut bound = work.rule.bound::<S, T>(longest);
            if CHECKED {
                truth = [scored.select(truth[0], zero), scored.select(truth[1], zero), scored.select(truth[2], zero)];
                bound = scored.select(bound, endless);
                word |= scored.to_bitmask() << (part * width);
            }
            for (sum, values) in found.sums.iter_mut().zip(truth) {
                sum.add(part, values);
            }
            (found.slowest, found.fastest) = (found.slowest.min(truth[2]), found.fastest.max(truth[2]));
            bound.store_slice(&mut bounds[at..at + width]);
            truth[2].store_slice(&mut speeds[at..at + width]);
        }
        if CHECKED {
            *marks = word as u16;
        }
    }
    found
}
