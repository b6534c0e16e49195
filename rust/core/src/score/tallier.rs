//! Tallying predictions against one band of ground truth.

use crate::{
    Result,
    kernel::{
        Band, Bits, Detail, Marks,
        angle::angles,
        compare,
        mask::is_set,
        region::{count_both, count_within, sums_where, weigh_for_wauc},
        simd::Real,
        vectorised,
    },
    layout::{Buffer, STRIP},
    score::tally::{Region, Spec, Tally},
};

/// What depends on the ground truth alone is worked out with the first prediction, and serves the others.
pub struct Tallier<'a> {
    spec: &'a Spec,
    masks: &'a [&'a Bits],
    truth_sums: Option<[f64; 3]>,
    breakdown: Option<Box<Breakdown>>,
}

#[derive(Default)]
struct Breakdown {
    marks: Marks,
    /// The scored pixels of each region, in the order of [`Spec::regions`].
    regions: Vec<Bits>,
}

impl<'a> Tallier<'a> {
    /// `masks` has the band's bits for each of [`Spec::masks`].
    pub fn new(spec: &'a Spec, masks: &'a [&'a Bits]) -> Self {
        Self { spec, masks, truth_sums: None, breakdown: None }
    }

    /// Every `band` must have the same ground truth.
    pub fn tally<T: Real, const N: usize>(&mut self, band: &Band<N>) -> Result<Tally> {
        let Spec { speeds, statistics, wauc, thresholds, masks, .. } = self.spec;
        if !(*speeds || *statistics || *wauc) && thresholds.is_empty() && masks.is_empty() {
            let tally = compared::<T, N>(band, None, &mut self.truth_sums);
            if !tally.sums.error.is_nan() {
                return Ok(tally);
            }
        }
        let first = self.breakdown.is_none();
        if first {
            self.truth_sums = None;
        }
        let Breakdown { marks, regions } = &mut **self.breakdown.get_or_insert_default();
        let mut scratch = Buffer::new(band.pixels.len().next_multiple_of(STRIP) * size_of::<T>())?;
        let errors: &mut [T] = scratch.values_mut();
        let mut tally = compared(band, Some(&mut Detail { errors, marks }), &mut self.truth_sums);
        if first {
            *regions = split(self.spec, self.masks, marks, errors.len() / 16);
        }
        if tally.sums.error.is_nan() {
            let is_hole = |pixel: &usize| is_set(&marks.scored, *pixel) && errors[*pixel].into().is_nan();
            tally.first_hole = (0..band.pixels.len()).find(is_hole).map(|pixel| band.pixels.start + pixel);
            tally.holes = tally.sums.pixels - count_within(errors, f32::INFINITY.into());
        }
        let above = |limit: &f32| (tally.sums.pixels - count_within(errors, (*limit).into())) as f64;
        tally.above = thresholds.iter().map(above).collect();
        for (region, error) in regions.iter().zip(sums_where(errors, regions.iter())) {
            let count = |bits: &Bits| count_both(&region[..errors.len() / 16], bits) as f64;
            let pixels = count(region);
            let (outliers, bad_1px) = (pixels - count(&marks.inlier), pixels - count(&marks.within_1px));
            tally.regions.push(Region { pixels, error, outliers, bad_1px, wauc: 0.0 });
        }
        if *statistics {
            tally.errors = picked(errors, &marks.scored);
        }
        // The errors have served; their memory now takes other values of each pixel.
        if *wauc {
            weigh_for_wauc(errors);
            let sums = sums_where(errors, [&marks.scored].into_iter().chain(&*regions));
            tally.wauc = sums[0];
            tally.regions.iter_mut().zip(&sums[1..]).for_each(|(region, sum)| region.wauc = *sum);
        }
        if *statistics {
            angles(&band.pred, &band.gt[0], &band.pixels, errors);
            tally.angle = if tally.holes > 0 { f64::NAN } else { sums_where(errors, [&marks.scored])[0] };
        }
        Ok(tally)
    }
}

/// Sums up the ground truth only if that has not been done.
fn compared<T: Real, const N: usize>(
    band: &Band<N>,
    detail: Option<&mut Detail<T>>,
    truth_sums: &mut Option<[f64; 3]>,
) -> Tally {
    let mut sums =
        if truth_sums.is_some() { compare::<T, N, false>(band, detail) } else { compare::<T, N, true>(band, detail) };
    sums.truth_sums = *truth_sums.get_or_insert(sums.truth_sums);
    Tally { sums, ..Tally::default() }
}

/// The regions, of which the first `words` words are filled.
fn split(spec: &Spec, masks: &[&Bits], marks: &Marks, words: usize) -> Vec<Bits> {
    let mut regions = vec![marks.scored; 2 * masks.len() + if spec.speeds { 3 } else { 0 }];
    let mut unfinished = regions.iter_mut();
    let mut next = |kept: &[(&Bits, bool)]| {
        let region = &mut unfinished.next().expect("counted above")[..words];
        for (mask, inside) in kept {
            let flip = if *inside { 0 } else { u16::MAX };
            vectorised!(for (bits, mask) in region.iter_mut().zip(*mask) {
                *bits &= mask ^ flip;
            });
        }
    };
    for mask in masks {
        next(&[(mask, true)]);
        next(&[(mask, false)]);
    }
    if spec.speeds {
        next(&[(&marks.slow, true)]);
        next(&[(&marks.slow, false), (&marks.fast, false)]);
        next(&[(&marks.fast, true)]);
    }
    regions
}

fn picked<T: Real>(values: &[T], bits: &Bits) -> Vec<f32> {
    let mut picked = Vec::with_capacity(values.len());
    for (values, bits) in values.as_chunks::<16>().0.iter().zip(bits) {
        let values = values.map(|value| value.into() as f32);
        if *bits == u16::MAX {
            picked.extend_from_slice(&values);
        } else {
            picked.extend((0..16).filter(|lane| bits >> lane & 1 == 1).map(|lane| values[lane]));
        }
    }
    picked
}
