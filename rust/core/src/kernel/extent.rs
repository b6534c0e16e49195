//! How much of some flow is known, and the range of its values.

use super::{
    lanes::{Counter, LANES, LaneSum, Total, splat},
    rowwise::Rowwise,
    stage::{Stage, Vector},
};
use crate::{
    kernel::simd::level,
    layout::{STRIP, UNKNOWN_BEYOND, View, strips},
};
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub known: u64,
    /// Of u, v and the speed; infinite if no pixel is known.
    pub least: [f32; 3],
    pub greatest: [f32; 3],
    pub speed_sum: f64,
}

impl Extent {
    pub const NONE: Self =
        Self { known: 0, least: [f32::INFINITY; 3], greatest: [f32::NEG_INFINITY; 3], speed_sum: 0.0 };

    pub fn of_band(view: &View, pixels: &Range<usize>) -> Self {
        let rows = Rowwise::of(view, pixels);
        dispatch!(level(), simd => measure(simd, &rows.view(), pixels))
    }

    pub fn joined(self, other: Self) -> Self {
        Self {
            known: self.known + other.known,
            least: [0, 1, 2].map(|index| self.least[index].min(other.least[index])),
            greatest: [0, 1, 2].map(|index| self.greatest[index].max(other.greatest[index])),
            speed_sum: self.speed_sum + other.speed_sum,
        }
    }
}

#[inline(always)]
fn measure<S: Simd>(simd: S, view: &View, pixels: &Range<usize>) -> Extent {
    let (width, mut stage) = (LaneSum::<S, f32>::WIDTH, Stage::<f32>::default());
    let infinity: Vector<S, f32> = splat(simd, f64::INFINITY);
    let (mut least, mut greatest) = ([infinity; 3], [-infinity; 3]);
    let (mut count, mut total) = (Counter::<S, f32>::new(simd), Total::default());
    for pixels in strips(pixels) {
        let (strip, mut sum) = (stage.strip(view, &pixels), LaneSum::<S, f32>::new(simd));
        for block in (0..STRIP).step_by(LANES) {
            for part in 0..LaneSum::<S, f32>::PARTS {
                let (u, v) = strip.load(simd, block + part * width);
                let known = u.abs().simd_le(UNKNOWN_BEYOND) & v.abs().simd_le(UNKNOWN_BEYOND);
                let speed = (u * u + v * v).sqrt();
                for (index, values) in [u, v, speed].into_iter().enumerate() {
                    least[index] = known.select(least[index].min(values), least[index]);
                    greatest[index] = known.select(greatest[index].max(values), greatest[index]);
                }
                count.add(known);
                sum.add(part, known.select(speed, splat(simd, 0.0)));
            }
        }
        total.add(&sum);
    }
    let mut extent = Extent { known: count.total(), speed_sum: total.value(), ..Extent::NONE };
    for index in 0..3 {
        (extent.least[index], extent.greatest[index]) = (least[index].reduce_min(), greatest[index].reduce_max());
    }
    extent
}
