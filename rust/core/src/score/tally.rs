//! What is counted in a frame, and the row of named numbers that holds it.

use crate::{
    Size,
    kernel::{Caps, Rule, Sums},
};
use std::{fmt::Arguments, iter::repeat};

/// What to count besides [`Sums`].
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub rule: Rule,
    pub caps: Option<Caps>,
    pub thresholds: Vec<Threshold>,
    /// The names of masks. Each gives two regions: its own pixels, and the others.
    pub masks: Vec<String>,
    /// Which of them also holds the pixels that leave the frame.
    pub with_leaving: Option<usize>,
    /// The speeds at which the second and the third bin start, if those three are regions too.
    pub speeds: Option<[f32; 2]>,
    /// Whether the error budget's classes are regions too. The mask named `occluded` is one of them.
    pub budget: bool,
    /// Whether each predicted vector faces only the top left of four true ones.
    pub top_left: bool,
    /// The angular error.
    pub angles: bool,
    /// Middlebury's percentiles and deviation.
    pub statistics: bool,
    /// Spring's weighted area under the curve.
    pub wauc: bool,
    pub per_region: PerRegion,
}

/// A further limit to count errors above.
#[derive(Clone, Debug, Default)]
pub struct Threshold {
    /// Of its column.
    pub name: String,
    pub limit: f64,
    /// Whether an error that equals it counts too.
    pub inclusive: bool,
}

/// What to count in each region, besides its pixels.
#[derive(Clone, Copy, Debug, Default)]
pub struct PerRegion {
    pub error: bool,
    pub outliers: bool,
    pub bad_1px: bool,
    pub thresholds: bool,
    pub wauc: bool,
    /// A checksum of its pixels, which tells it from another region of the same size.
    pub checksum: bool,
}

impl Spec {
    /// The regions' names, each in two parts.
    pub fn regions(&self) -> impl Iterator<Item = [&str; 2]> {
        let speeds = ["s0_10", "s10_40", "s40_plus"].map(|bin| ["", bin]).into_iter().filter(|_| self.speeds.is_some());
        self.masks.iter().flat_map(|name| [["in.", name], ["out.", name]]).chain(speeds).chain(self.classes())
    }

    /// The last of [`Self::regions`]. Their outliers are counted whatever [`PerRegion`] says.
    pub fn classes(&self) -> impl Iterator<Item = [&str; 2]> {
        let classes = ["leaving", "occluded", "boundary", "fast", "rest"].map(|name| ["class.", name]).into_iter();
        classes.filter(|[_, name]| self.budget && (*name != "occluded" || self.occluded().is_some()))
    }

    pub fn occluded(&self) -> Option<usize> {
        self.masks.iter().position(|name| name == "occluded")
    }

    /// The names of the numbers that [`Tally::write_row`] gives.
    pub fn columns(&self) -> Vec<String> {
        let mut names = Vec::new();
        Tally::default().columns(self, Size { width: 0, height: 0 }, |name, _| names.push(name.to_string()));
        names
    }
}

/// The counts of one band, or of several bands of a frame added in order. Counts are exact in float64.
#[derive(Default)]
pub struct Tally {
    pub sums: Sums,
    /// Of the ground truth's u, v and speed.
    pub truth_sums: [f64; 3],
    pub holes: u64,
    /// The number of the first pixel that is a hole.
    pub first_hole: Option<usize>,
    /// For each of [`Spec::thresholds`]: in the whole frame, then in each region if that is wanted.
    pub above: Vec<f64>,
    pub regions: Vec<RegionSums>,
    pub wauc: f64,
    pub angle: f64,
    /// Every scored error, if percentiles are wanted.
    pub errors: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
pub struct RegionSums {
    pub pixels: f64,
    pub error: f64,
    pub outliers: f64,
    pub bad_1px: f64,
    pub wauc: f64,
    pub checksum: f64,
}

impl Tally {
    /// Adds the next band.
    pub fn add(&mut self, mut next: Self) {
        self.sums.add(&next.sums);
        self.truth_sums.iter_mut().zip(next.truth_sums).for_each(|(sum, more)| *sum += more);
        (self.holes, self.wauc, self.angle) = (self.holes + next.holes, self.wauc + next.wauc, self.angle + next.angle);
        self.first_hole = self.first_hole.or(next.first_hole);
        self.above.resize(next.above.len(), 0.0);
        self.above.iter_mut().zip(next.above).for_each(|(sum, more)| *sum += more);
        self.regions.resize(next.regions.len(), RegionSums::default());
        for (sum, RegionSums { pixels, error, outliers, bad_1px, wauc, checksum }) in
            self.regions.iter_mut().zip(next.regions)
        {
            (sum.pixels, sum.error, sum.wauc) = (sum.pixels + pixels, sum.error + error, sum.wauc + wauc);
            (sum.outliers, sum.bad_1px) = (sum.outliers + outliers, sum.bad_1px + bad_1px);
            sum.checksum += checksum;
        }
        self.errors.append(&mut next.errors);
    }

    /// Appends the values of [`Spec::columns`] for a whole frame.
    pub fn write_row(self, spec: &Spec, size: Size, row: &mut Vec<f64>) {
        // The bits of a NaN vary with the instruction set.
        self.columns(spec, size, |_, value| row.push(if value.is_nan() { f64::NAN } else { value }));
    }

    /// Shows `column` the name and the value of each.
    fn columns(mut self, spec: &Spec, size: Size, mut column: impl FnMut(Arguments, f64)) {
        macro_rules! columns {
            ($($name:literal: $value:expr $(=> $wanted:expr)?),+) => {{
                $(if true $(&& $wanted)? { column(format_args!($name), $value as f64) })+
            }};
        }
        let (Sums { pixels, error, outliers, bad }, [u, v, speed]) = (self.sums, self.truth_sums);
        columns!("width": size.width, "height": size.height, "pixels": pixels, "error": error, "outliers": outliers);
        columns!("bad_1px": bad[0], "bad_3px": bad[1], "bad_5px": bad[2], "holes": self.holes);
        columns!("gt_u": u, "gt_v": v, "gt_speed": speed);
        let mut above = self.above.into_iter().chain(repeat(0.0));
        for Threshold { name, .. } in &spec.thresholds {
            columns!("{name}": above.next().unwrap_or(0.0));
            for [side, region] in spec.regions().filter(|_| spec.per_region.thresholds) {
                columns!("{side}{region}.{name}": above.next().unwrap_or(0.0));
            }
        }
        let regions = || spec.regions().zip(self.regions.iter().copied().chain(repeat(RegionSums::default())));
        for ([side, name], sums) in regions() {
            columns!("{side}{name}.pixels": sums.pixels, "{side}{name}.error": sums.error => spec.per_region.error);
            columns!("{side}{name}.outliers": sums.outliers => spec.per_region.outliers || side == "class.");
            columns!("{side}{name}.bad_1px": sums.bad_1px => spec.per_region.bad_1px);
            columns!("{side}{name}.checksum": sums.checksum => spec.per_region.checksum && side == "in.");
        }
        if spec.wauc {
            columns!("wauc": self.wauc);
            regions().for_each(|([side, name], sums)| columns!("{side}{name}.wauc": sums.wauc => spec.per_region.wauc));
        }
        columns!("angle": self.angle => spec.angles);
        if spec.statistics {
            let defined = pixels > 0 && self.holes == 0;
            let [deviation, a50, a75, a95] =
                if defined { spread(&mut self.errors, error / pixels as f64) } else { [f64::NAN; 4] };
            columns!("deviation": deviation, "a50": a50, "a75": a75, "a95": a95);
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
    let [a50, a75, a95] = [50, 75, 95].map(|percent| {
        let rank = (count * percent).div_ceil(100) - 1;
        let value = *bits[sorted_to..].select_nth_unstable(rank - sorted_to).1;
        sorted_to = rank;
        f64::from(f32::from_bits(value))
    });
    [(squares.iter().sum::<f64>() / count as f64).sqrt(), a50, a75, a95]
}
