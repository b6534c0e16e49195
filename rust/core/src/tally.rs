//! What is counted in a frame, and the row of named numbers that holds it.

use crate::{
    Size,
    kernel::{Rule, Sums},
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
}

/// The counts of one band, or of several bands of a frame added in order.
#[derive(Default)]
pub struct Tally {
    pub sums: Sums,
    pub holes: u64,
    /// The number of the first pixel that is a hole.
    pub first_hole: Option<usize>,
    /// The sums that the [`Spec`] asks for, in the order of its columns.
    pub extra: Vec<f64>,
    /// Every scored error, if percentiles are wanted.
    pub errors: Vec<f32>,
}

impl Tally {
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
