//! Pictures of flow and of errors, as 8-bit RGB. Unknown pixels are black.

use crate::{
    Result, Size,
    kernel::{
        Extent,
        angle::atan2,
        mask::{band_bits, is_set},
        stage::Stage,
        vectorised,
    },
    layout::{STRIP, View, is_known, strips},
    parallel::pool::{self, by_bands},
};
use std::f32::consts::PI;

pub type Rgb = [u8; 3];

/// KITTI 2015's colours for min(e / 3, 20 e / m), from under 1/16, by doubling, to 16 and more.
pub const ERROR_COLOURS: [Rgb; 10] = [
    [49, 54, 149],
    [69, 117, 180],
    [116, 173, 209],
    [171, 217, 233],
    [224, 243, 248],
    [254, 224, 144],
    [253, 174, 97],
    [244, 109, 67],
    [215, 48, 39],
    [165, 0, 38],
];

/// Middlebury's 55 hues, then the first one again. Each is one word, with red in its lowest byte.
fn wheel() -> [u32; 64] {
    // Red, yellow, green, cyan, blue, magenta: the steps to the next one, and the channel that changes on the way.
    const RAMPS: [(usize, usize); 6] = [(15, 1), (6, 0), (4, 2), (11, 1), (13, 0), (6, 2)];
    let (mut hue, mut index) = ([255u8, 0, 0, 0], 0);
    let mut wheel = [u32::from_le_bytes(hue); 64];
    for (steps, channel) in RAMPS {
        let from = hue[channel];
        for step in 1..=steps {
            hue[channel] = from.abs_diff((255 * step / steps) as u8);
            index += 1;
            wheel[index] = u32::from_le_bytes(hue);
        }
    }
    wheel
}

/// The length of the longest known vector, or 0.
pub fn top_speed(flow: &View, threads: Option<usize>) -> f32 {
    let size = flow.grid.size;
    let bands =
        pool::map(pool::threads_for(size.pixels(), threads), size.bands(), |pixels| Extent::of_band(flow, &pixels));
    bands.iter().fold(0.0, |top, band| top.max(band.greatest[2]))
}

/// Middlebury's colour wheel: hue for direction, full saturation at the speed `scale`, and darker beyond it.
pub fn paint_flow(flow: &View, scale: f32, out: &mut [Rgb], threads: Option<usize>) {
    let (wheel, scale) = (wheel(), if scale > 0.0 { scale } else { 1.0 });
    by_bands(flow.grid.size, out, threads, |pixels, out| {
        let mut stage = Stage::<f32>::default();
        // A channel is `white + gain * hue`. The table is looked up in a loop of its own, so that the others vectorise.
        let (mut entry, mut blend, mut white, mut gain) = ([0; STRIP], [0.0; STRIP], [0.0; STRIP], [0.0; STRIP]);
        let (mut from, mut to, mut colours) = ([0; STRIP], [0; STRIP], [0; STRIP]);
        for (strip, out) in strips(&pixels).zip(out.chunks_mut(STRIP)) {
            let [u, v] = stage.planes(flow, &strip);
            vectorised!(for index in 0..STRIP {
                let known = is_known(u[index], v[index]);
                let (u, v) = (if known { u[index] } else { 0.0 }, if known { v[index] } else { 0.0 });
                let (radius, position) = ((u * u + v * v).sqrt() / scale, (atan2(-v, -u) / PI + 1.0) * 27.0);
                entry[index] = whole(position);
                blend[index] = position - entry[index] as f32;
                white[index] = if known & (radius <= 1.0) { 255.0 * (1.0 - radius) } else { 0.0 };
                gain[index] = if radius <= 1.0 { radius } else { 0.75 };
            });
            for index in 0..STRIP {
                (from[index], to[index]) = (wheel[entry[index] as usize % 64], wheel[(entry[index] as usize + 1) % 64]);
            }
            vectorised!(for index in 0..STRIP {
                let mut colour = 0;
                for shift in [0, 8, 16] {
                    let (from, to) = ((from[index] >> shift & 255) as f32, (to[index] >> shift & 255) as f32);
                    // The nudge keeps a full channel at 255 against rounding.
                    colour |= whole(white[index] + gain[index] * (from + (to - from) * blend[index]) + 1e-4) << shift;
                }
                colours[index] = colour;
            });
            unpack(&colours, out);
        }
    });
}

/// The whole part of a number from 0 to 255. A cast does not vectorise, and `floor` not on every instruction set.
#[inline(always)]
fn whole(value: f32) -> u32 {
    const ROUNDS: f32 = (1 << 23) as f32;
    let nearest = value + ROUNDS;
    (nearest.to_bits() - u32::from(nearest - ROUNDS > value)) & 255
}

/// KITTI 2015's error colours. A hole has the worst one, and `occluded` pixels are half as bright.
pub fn paint_errors(
    pred: &View,
    gt: &View,
    occluded: Option<&View>,
    out: &mut [Rgb],
    threads: Option<usize>,
) -> Result<()> {
    let outcomes = by_bands(gt.grid.size, out, threads, |pixels, out| {
        let (mut pred_stage, mut gt_stage, mut bins) = (Stage::<f32>::default(), Stage::<f32>::default(), [0; STRIP]);
        for (strip, out) in strips(&pixels).zip(out.chunks_mut(STRIP)) {
            let ([pu, pv], [gu, gv]) = (pred_stage.planes(pred, &strip), gt_stage.planes(gt, &strip));
            vectorised!(for index in 0..STRIP {
                let (du, dv, u, v) = (pu[index] - gu[index], pv[index] - gv[index], gu[index], gv[index]);
                let error = (du * du + dv * dv).sqrt();
                let badness = (error / 3.0).min(20.0 * error / (u * u + v * v).sqrt());
                let bin = (badness.abs().to_bits() >> 23).clamp(122, 131) - 122;
                bins[index] = if is_known(u, v) { bin } else { u32::MAX };
            });
            for (out, bin) in out.iter_mut().zip(bins) {
                *out = ERROR_COLOURS.get(bin as usize).copied().unwrap_or_default();
            }
        }
        if let Some(occluded) = occluded {
            let bits = band_bits(occluded, &pixels)?;
            for (pixel, out) in out.iter_mut().enumerate() {
                *out = out.map(|level| level >> u8::from(is_set(&bits, pixel)));
            }
        }
        Ok(())
    });
    outcomes.into_iter().collect()
}

/// As the KITTI devkit draws sparse errors: each pixel that is neither black nor on the border becomes a 3×3 block, and
/// later blocks cover earlier ones.
pub fn dilate(picture: &mut [Rgb], size: Size) {
    let Size { width, height } = size;
    // The rows above, at and below the one being drawn, each dilated sideways already.
    let (mut rows, mut words) = ([(); 3].map(|()| vec![0; width]), vec![0; width + 2]);
    for y in 0..height {
        rows.rotate_left(1);
        words.fill(0);
        if y + 2 < height && width > 2 {
            vectorised!(for (word, [r, g, b]) in words[2..width].iter_mut().zip(&picture[(y + 1) * width + 1..]) {
                *word = u32::from(*r) | u32::from(*g) << 8 | u32::from(*b) << 16;
            });
        }
        latest([&words, &words[1..], &words[2..]], &mut rows[2]);
        latest([&rows[0], &rows[1], &rows[2]], &mut words);
        unpack(&words, &mut picture[y * width..][..width]);
    }
}

/// At each place, the last of three colours that is not black.
fn latest([first, second, third]: [&[u32]; 3], out: &mut [u32]) {
    vectorised!(for (((out, first), second), third) in out.iter_mut().zip(first).zip(second).zip(third) {
        let earlier = if *second != 0 { *second } else { *first };
        *out = if *third != 0 { *third } else { earlier };
    });
}

/// From words with red in their lowest byte.
fn unpack(colours: &[u32], out: &mut [Rgb]) {
    vectorised!(for (out, colour) in out.iter_mut().zip(colours) {
        *out = [*colour as u8, (colour >> 8) as u8, (colour >> 16) as u8];
    });
}
