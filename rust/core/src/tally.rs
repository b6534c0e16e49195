//! What is counted in a frame, and the row of named numbers that holds it.

use crate::{
    Result, Size,
    buffer::Buffer,
    kernel::{
        Band, Bits, Detail, Rule, Sums,
        angle::angles,
        compare,
        region::{count_both, count_within, sum_where, weigh_for_wauc},
    },
    mask::is_set,
    simd::{Real, vectorised},
    view::STRIP,
};

/// What to count besides [`Sums`].
#[derive(Clone, Debug)]
pub struct Spec {
    pub rule: Rule,
    pub max_flow: Option<f32>,
    /// More limits to count errors above.
    pub thresholds: Vec<f32>,
    /// The names of masks. Each gives two regions: its own pixels, and the others.
    pub masks: Vec<String>,
    /// Whether the three speed bins are regions too.
    pub speeds: bool,
    /// Middlebury's angular error, percentiles and deviation.
    pub statistics: bool,
    /// Spring's weighted area under the curve.
    pub wauc: bool,
}

const COMMON: [&str; 12] = [
    "width", "height", "pixels", "error", "outliers", "bad_1px", "bad_3px", "bad_5px", "holes", "gt_u", "gt_v",
    "gt_speed",
];
const PER_REGION: [&str; 4] = ["pixels", "error", "outliers", "bad_1px"];
const PERCENTILES: [usize; 3] = [50, 75, 95];

impl Spec {
    /// The names of the numbers that [`Tally::write_row`] gives.
    pub fn columns(&self) -> Vec<String> {
        let masked = self.masks.iter().flat_map(|name| [format!("in.{name}"), format!("out.{name}")]);
        let speeds = ["s0_10", "s10_40", "s40_plus"].into_iter().filter(|_| self.speeds).map(String::from);
        let regions: Vec<String> = masked.chain(speeds).collect();
        let mut columns = Vec::from(COMMON.map(String::from));
        columns.extend(self.thresholds.iter().map(|limit| format!("bad_{limit}px")));
        columns.extend(regions.iter().flat_map(|region| PER_REGION.map(|what| format!("{region}.{what}"))));
        if self.wauc {
            columns.push("wauc".into());
            columns.extend(regions.iter().map(|region| format!("{region}.wauc")));
        }
        if self.statistics {
            columns.extend(["angle".into(), "deviation".into()]);
            columns.extend(PERCENTILES.map(|percent| format!("a{percent}")));
        }
        columns
    }

    fn needs_detail(&self) -> bool {
        self.speeds || self.statistics || self.wauc || !self.masks.is_empty() || !self.thresholds.is_empty()
    }
}

/// The counts of one band, or of several bands of a frame added in order.
#[derive(Default)]
pub struct Tally {
    pub sums: Sums,
    pub holes: u64,
    /// The number of the first pixel that is a hole.
    pub first_hole: Option<usize>,
    /// The sums that the [`Spec`] asks for, in the order of its columns.
    extra: Vec<f64>,
    /// Every scored error, if percentiles are wanted.
    errors: Vec<f32>,
}

impl Tally {
    /// Tallies a band. `masks` has the band's bits for each of [`Spec::masks`].
    pub fn of<T: Real, const N: usize>(spec: &Spec, band: &Band<N>, masks: &[&Bits]) -> Result<Self> {
        if !spec.needs_detail() {
            let sums = compare::<T, N, true>(band, None);
            if !sums.error.is_nan() {
                return Ok(Self { sums, ..Self::default() });
            }
        }
        let mut scratch = Buffer::new(band.pixels.len().next_multiple_of(STRIP) * size_of::<T>())?;
        let mut detail = Detail::<T>::new(scratch.values_mut());
        let mut tally = Self { sums: compare::<T, N, true>(band, Some(&mut detail)), ..Self::default() };
        if tally.sums.error.is_nan() {
            let is_hole = |pixel: &usize| is_set(&detail.scored, *pixel) && detail.errors[*pixel].into().is_nan();
            let mut holes = (0..band.pixels.len()).filter(is_hole);
            tally.first_hole = holes.next().map(|pixel| band.pixels.start + pixel);
            tally.holes = 1 + holes.count() as u64;
        }
        tally.break_down(spec, band, masks, &mut detail);
        Ok(tally)
    }

    fn break_down<T: Real, const N: usize>(
        &mut self,
        spec: &Spec,
        band: &Band<N>,
        masks: &[&Bits],
        detail: &mut Detail<T>,
    ) {
        for limit in &spec.thresholds {
            self.extra.push((self.sums.pixels - count_within(detail.errors, (*limit).into())) as f64);
        }
        let regions = regions(spec, masks, detail);
        for region in &regions {
            let count = |bits: &Bits| count_both(&region[..detail.errors.len() / 16], bits) as f64;
            let error = sum_where(detail.errors, region);
            let pixels = count(region);
            self.extra.extend([pixels, error, pixels - count(&detail.inlier), pixels - count(&detail.within_1px)]);
        }
        if spec.statistics {
            self.errors.reserve(self.sums.pixels as usize);
            for (errors, bits) in detail.errors.as_chunks::<16>().0.iter().zip(detail.scored) {
                let errors = errors.map(|error| error.into() as f32);
                if bits == u16::MAX {
                    self.errors.extend_from_slice(&errors);
                } else {
                    self.errors.extend((0..16).filter(|lane| bits >> lane & 1 == 1).map(|lane| errors[lane]));
                }
            }
        }
        // The errors have served; their memory now takes other values of each pixel.
        if spec.wauc {
            weigh_for_wauc(detail.errors);
            self.extra.extend([&detail.scored].into_iter().chain(&regions).map(|bits| sum_where(detail.errors, bits)));
        }
        if spec.statistics {
            angles(&band.pred, &band.gt[0], &band.pixels, detail.errors);
            self.extra.push(if self.holes > 0 { f64::NAN } else { sum_where(detail.errors, &detail.scored) });
        }
    }

    /// Adds the next band.
    pub fn add(&mut self, mut next: Self) {
        self.sums.add(&next.sums);
        self.holes += next.holes;
        self.first_hole = self.first_hole.or(next.first_hole);
        if self.extra.is_empty() {
            self.extra = next.extra;
        } else {
            self.extra.iter_mut().zip(next.extra).for_each(|(sum, more)| *sum += more);
        }
        self.errors.append(&mut next.errors);
    }

    /// Appends the values of [`Spec::columns`] for a whole frame. Counts are exact in float64.
    pub fn write_row(mut self, spec: &Spec, size: Size, row: &mut Vec<f64>) {
        let Sums { pixels, error, outliers, bad, survey } = self.sums;
        // The bits of a NaN vary with the instruction set.
        let plain = |sum: f64| if sum.is_nan() { f64::NAN } else { sum };
        row.extend([size.width as f64, size.height as f64, pixels as f64, plain(error)]);
        row.extend([outliers, bad[0], bad[1], bad[2], self.holes].map(|count| count as f64));
        row.extend(survey);
        row.extend(self.extra.into_iter().map(plain));
        if spec.statistics {
            let defined = pixels > 0 && self.holes == 0;
            row.extend(if defined { spread(&mut self.errors, error / pixels as f64) } else { [f64::NAN; 4] });
        }
    }
}

/// The scored pixels of each region, in the order of [`Spec::columns`].
fn regions<T>(spec: &Spec, masks: &[&Bits], detail: &Detail<T>) -> Vec<Bits> {
    let words = detail.errors.len() / 16;
    let mut regions = vec![detail.scored; 2 * masks.len() + if spec.speeds { 3 } else { 0 }];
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
        next(&[(&detail.slow, true)]);
        next(&[(&detail.slow, false), (&detail.fast, false)]);
        next(&[(&detail.fast, true)]);
    }
    regions
}

/// The standard deviation over N, then the percentiles by nearest rank.
fn spread(errors: &mut [f32], mean: f64) -> [f64; 4] {
    let count = errors.len();
    let mut squares = [0.0; 8];
    let mut add = |errors: &[f32]| {
        squares.iter_mut().zip(errors).for_each(|(sum, error)| *sum += (f64::from(*error) - mean).powi(2));
    };
    let (whole, rest) = errors.as_chunks::<8>();
    whole.iter().for_each(|errors| add(errors));
    add(rest);
    // Floats that are not negative sort as their bits do. Each selection leaves the larger errors behind its rank.
    let (bits, mut sorted_to): (&mut [u32], _) = (bytemuck::cast_slice_mut(errors), 0);
    let [a50, a75, a95] = PERCENTILES.map(|percent| {
        let rank = (count * percent).div_ceil(100) - 1;
        let value = *bits[sorted_to..].select_nth_unstable(rank - sorted_to).1;
        sorted_to = rank;
        f64::from(f32::from_bits(value))
    });
    [(squares.iter().sum::<f64>() / count as f64).sqrt(), a50, a75, a95]
}
