//! Tallying predictions against one band of ground truth.

use super::tally::{RegionSums, Spec, Tally, Threshold};
use crate::{
    Result,
    kernel::{
        Band, Bits, Breakdown, Classes, Scratch, Sums, TruthBand,
        angle::angles,
        leaving::mark_leaving,
        region::{Region, count_above, count_both, total_where},
        simd::Real,
    },
    layout::{BAND, Buffer, STRIP},
};

const NONE: Bits = [0; BAND / 16];
const ALL: Bits = [u16::MAX; BAND / 16];

/// Holds all that depends on the ground truth alone. A further region costs a prediction only the strips on its edge.
pub struct Tallier<'a> {
    spec: &'a Spec,
    pub truth: Box<TruthBand>,
    /// All scored pixels, then those of each of [`Spec::regions`].
    regions: Vec<Region>,
}

impl<'a> Tallier<'a> {
    /// Looks at no prediction. `masks` has the band's bits for each of [`Spec::masks`], and `classes` are
    /// needed for [`Spec::budget`].
    pub fn new<T: Real, const N: usize>(
        spec: &'a Spec,
        band: &Band<N>,
        masks: &[Bits],
        classes: Option<&Classes>,
    ) -> Result<Self> {
        let truth = TruthBand::of::<T, N>(band, spec.speeds.as_slice().as_flattened())?;
        let mut regions: Vec<_> = (0..=spec.regions().count()).map(|_| Region::EMPTY).collect();
        let (mut unset, strips) = (regions.iter_mut(), band.pixels.len().div_ceil(STRIP));
        let mut add = |inside: &Bits, outside: &Bits| {
            unset.next().expect("the spec names it").set(strips, [&truth.scored, inside], outside)
        };
        let join = |bits: &mut Bits, more: &Bits| bits.iter_mut().zip(more).for_each(|(bits, more)| *bits |= more);
        add(&ALL, &NONE);
        for (index, mut mask) in masks.iter().enumerate() {
            let mut joined;
            if spec.with_leaving == Some(index) {
                joined = NONE;
                mark_leaving(&band.gt[0], &band.pixels, &mut joined);
                join(&mut joined, mask);
                mask = &joined;
            }
            add(mask, &NONE);
            add(&ALL, mask);
        }
        if spec.speeds.is_some() {
            add(&truth.slower[0], &NONE);
            add(&truth.slower[1], &truth.slower[0]);
            add(&ALL, &truth.slower[1]);
        }
        if let Some([leaving, boundary, fast]) = classes.map(|classes| classes.of_band(&band.pixels)) {
            let (mut taken, occluded) = (NONE, spec.occluded().map(|index| &masks[index]));
            for class in [Some(leaving), occluded, Some(boundary), Some(fast), Some(&ALL)].into_iter().flatten() {
                add(class, &taken);
                join(&mut taken, class);
            }
        }
        Ok(Self { spec, truth, regions })
    }

    /// `band` must have the ground truth, and `T` be the precision, that this was made with.
    pub fn tally<T: Real, const N: usize>(&self, band: &Band<N>) -> Result<Tally> {
        if !(self.spec.statistics || self.spec.angles) {
            let tally = self.compared(band, &mut Scratch::<T>::default().0);
            if !tally.sums.error.is_nan() {
                return Ok(tally);
            }
        }
        let mut scratch = Buffer::new(band.pixels.len().next_multiple_of(STRIP) * size_of::<T>())?;
        let (errors, scored): (&mut [T], _) = (scratch.values_mut(), &self.truth.scored);
        let mut tally = self.compared(band, errors);
        if tally.sums.error.is_nan() {
            let is_hole = |pixel: &usize| errors[*pixel].into().is_nan();
            tally.first_hole = (0..band.pixels.len()).find(is_hole).map(|pixel| band.pixels.start + pixel);
            tally.holes = count_above(errors, f32::INFINITY.into());
        }
        if self.spec.statistics {
            tally.errors = picked(errors, scored);
        }
        if self.spec.angles {
            // The errors have served; their memory now takes the angles.
            angles(&band.pred, &band.gt[0], &band.pixels, errors);
            tally.angle = if tally.holes > 0 { f64::NAN } else { total_where(errors, scored) };
        }
        Ok(tally)
    }

    fn compared<T: Real, const N: usize>(&self, band: &Band<N>, errors: &mut [T]) -> Tally {
        let (spec, wanted, own) = (self.spec, &self.spec.per_region, &self.regions[1..]);
        let all_or_first = |all: bool| &self.regions[..if all { self.regions.len() } else { 1 }];
        let zeroed = |region| (region, Default::default());
        let limit = |one: &Threshold| if one.inclusive { T::nearest(one.limit).below() } else { T::nearest(one.limit) };
        let limits = spec.thresholds.iter().map(limit).chain(wanted.bad_1px.then_some(T::from(1.0)));
        // Sums of weights are exact, so the pixels outside a mask get what those inside it leave.
        let is_rest =
            |index: usize| wanted.wauc && index.is_multiple_of(2) && (1..=spec.masks.len()).contains(&(index / 2));
        let weighed = all_or_first(wanted.wauc).iter().enumerate().filter(|_| spec.wauc);
        let mut inliers = ALL;
        let mut breakdown = Breakdown {
            errors,
            regions: own.iter().filter(|_| wanted.error).map(zeroed).collect(),
            wauc: weighed.map(|(index, region)| zeroed(if is_rest(index) { &Region::EMPTY } else { region })).collect(),
            inliers: (wanted.outliers || spec.budget).then_some(&mut inliers),
            within: limits.map(|limit| (limit, ALL)).collect(),
        };
        let sums = Sums { pixels: self.regions[0].pixels, ..breakdown.compare(band, &self.truth) };
        let Breakdown { regions: errors, wauc, within, .. } = breakdown;
        let words = band.pixels.len().next_multiple_of(STRIP) / 16;
        let outside = |region: &Region, good: &Bits| (region.pixels - count_both(&region.bits[..words], good)) as f64;
        let wauc = |index: usize| wauc.get(index).map_or(0.0, |(_, total)| total.value() / 2.0);
        let first_class = own.len() - spec.classes().count();
        let regions = own.iter().enumerate().map(|(index, region)| RegionSums {
            pixels: region.pixels as f64,
            error: errors.get(index).map_or(0.0, |(_, total)| total.value()),
            outliers: if wanted.outliers || index >= first_class { outside(region, &inliers) } else { 0.0 },
            bad_1px: within.get(spec.thresholds.len()).map_or(0.0, |(_, good)| outside(region, good)),
            wauc: if is_rest(index + 1) { wauc(0) - wauc(index) } else { wauc(index + 1) },
            checksum: if wanted.checksum { checksum(&region.bits[..words], band.pixels.start) } else { 0.0 },
        });
        let above = within[..spec.thresholds.len()]
            .iter()
            .flat_map(|(_, good)| all_or_first(wanted.thresholds).iter().map(|region| outside(region, good)));
        Tally {
            sums,
            above: above.collect(),
            truth_sums: self.truth.sums,
            regions: regions.collect(),
            wauc: wauc(0),
            ..Tally::default()
        }
    }
}

/// Of the bits from the pixel `start` on. A frame's checksums add up exactly in float64.
fn checksum(bits: &[u16], start: usize) -> f64 {
    let words = bits.as_chunks::<4>().0.iter().map(|word| bytemuck::cast::<_, u64>(*word));
    let mix = |(word, place): (u64, u64)| {
        (word ^ word >> 32).wrapping_mul((2 * place + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)) >> 32
    };
    words.zip(start as u64..).map(mix).sum::<u64>() as f64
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
