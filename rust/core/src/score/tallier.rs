//! Tallying predictions against one band of ground truth.

use super::tally::{Region, Spec, Tally, Threshold};
use crate::{
    Result,
    kernel::{
        Band, Bits, Breakdown, Classes, Sums, TruthBand,
        angle::angles,
        leaving::leaving,
        region::{count_above, count_both, sums_where, weigh_for_wauc},
        simd::Real,
    },
    layout::{BAND, Buffer, STRIP},
};

/// Holds all that depends on the ground truth alone. A further region costs a prediction only the strips on its edge.
pub struct Tallier<'a> {
    spec: &'a Spec,
    pub truth: Box<TruthBand>,
    pixels: u64,
    /// The scored pixels of each of [`Spec::regions`], and their number.
    regions: Vec<(Bits, u64)>,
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
        let words = band.pixels.len().next_multiple_of(STRIP) / 16;
        let mut regions = Vec::with_capacity(spec.regions().count());
        let mut add = |inside: &Bits, outside: Option<&Bits>| {
            let mut region = truth.scored;
            region[..words].iter_mut().zip(inside).for_each(|(bits, inside)| *bits &= inside);
            region[..words]
                .iter_mut()
                .zip(outside.map_or(&[][..], |bits| bits))
                .for_each(|(bits, outside)| *bits &= !outside);
            regions.push((region, count_both(&region[..words], &region)));
        };
        for (index, mut mask) in masks.iter().enumerate() {
            let mut joined;
            if spec.with_leaving == Some(index) {
                joined = leaving(&band.gt[0], &band.pixels);
                joined.iter_mut().zip(mask).for_each(|(joined, bits)| *joined |= bits);
                mask = &joined;
            }
            add(mask, None);
            add(&truth.scored, Some(mask));
        }
        if spec.speeds.is_some() {
            add(&truth.slower[0], None);
            add(&truth.slower[1], Some(&truth.slower[0]));
            add(&truth.scored, Some(&truth.slower[1]));
        }
        if let Some(Classes { leaving, boundary, fast }) = classes {
            let (mut taken, occluded) = ([0; BAND / 16], spec.occluded().map(|index| &masks[index]));
            for class in
                [Some(leaving), occluded, Some(boundary), Some(fast), Some(&truth.scored)].into_iter().flatten()
            {
                add(class, Some(&taken));
                taken.iter_mut().zip(class).for_each(|(taken, bits)| *taken |= bits);
            }
        }
        Ok(Self { spec, pixels: count_both(&truth.scored[..words], &truth.scored), truth, regions })
    }

    /// `band` must have the ground truth, and `T` be the precision, that this was made with.
    pub fn tally<T: Real, const N: usize>(&self, band: &Band<N>) -> Result<Tally> {
        let Spec { statistics, wauc, per_region, .. } = self.spec;
        if !(*statistics || *wauc || self.spec.angles) {
            let tally = self.compared(band, &mut [T::zeroed(); STRIP]);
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
        if *statistics {
            tally.errors = picked(errors, scored);
        }
        // The errors have served; their memory now takes other values of each pixel.
        if *wauc {
            weigh_for_wauc(errors);
            let regions = self.regions.iter().filter(|_| per_region.wauc).map(|(bits, _)| bits);
            let sums = sums_where(errors, [scored].into_iter().chain(regions));
            tally.wauc = sums[0];
            tally.regions.iter_mut().zip(&sums[1..]).for_each(|(region, sum)| region.wauc = *sum);
        }
        if self.spec.angles {
            angles(&band.pred, &band.gt[0], &band.pixels, errors);
            tally.angle = if tally.holes > 0 { f64::NAN } else { sums_where(errors, [scored])[0] };
        }
        Ok(tally)
    }

    fn compared<T: Real, const N: usize>(&self, band: &Band<N>, errors: &mut [T]) -> Tally {
        let (wanted, words) = (&self.spec.per_region, band.pixels.len().next_multiple_of(STRIP) / 16);
        let regions =
            self.regions.iter().filter(|_| wanted.error).map(|(bits, _)| (bits, Default::default())).collect();
        let marks = (!self.regions.is_empty() && (wanted.outliers || wanted.bad_1px || self.spec.budget))
            .then(Breakdown::<T>::new_marks);
        let limit = |one: &Threshold| if one.inclusive { T::nearest(one.limit).below() } else { T::nearest(one.limit) };
        let within = self.spec.thresholds.iter().map(|one| (limit(one), [u16::MAX; BAND / 16])).collect();
        let mut breakdown = Breakdown { errors, regions, marks, within };
        let sums = Sums { pixels: self.pixels, ..breakdown.compare(band, &self.truth) };
        let first_class = self.regions.len() - self.spec.classes().count();
        let regions = self.regions.iter().enumerate().map(|(index, (bits, pixels))| {
            let unmarked = |kind: usize, wanted: bool| {
                let marks = breakdown.marks.as_ref().filter(|_| wanted);
                marks.map_or(0, |marks| pixels - count_both(&bits[..words], &marks[kind])) as f64
            };
            let error = breakdown.regions.get(index).map_or(0.0, |(_, total)| total.value());
            Region {
                pixels: *pixels as f64,
                error,
                outliers: unmarked(0, wanted.outliers || index >= first_class),
                bad_1px: unmarked(1, wanted.bad_1px),
                wauc: 0.0,
                checksum: if wanted.checksum { checksum(&bits[..words], band.pixels.start) } else { 0.0 },
            }
        });
        let above = breakdown.within.iter().flat_map(|(_, good)| {
            let regions = self.regions.iter().filter(|_| wanted.thresholds).map(|(bits, pixels)| (bits, *pixels));
            let counted = [(&self.truth.scored, self.pixels)].into_iter().chain(regions);
            counted.map(|(bits, pixels)| (pixels - count_both(&bits[..words], good)) as f64)
        });
        Tally {
            sums,
            above: above.collect(),
            truth_sums: self.truth.sums,
            regions: regions.collect(),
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
