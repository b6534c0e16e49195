//! Scoring arrays in place.

use crate::{
    Fault, Progress, Result,
    kernel::{
        Band, Bits, Classes, Rule, Sums, compare, error_map,
        mask::{band_bits, scored_bits},
        simd::Real,
    },
    layout::{Field, Sample, View},
    parallel::pool,
    score::{
        tallier::Tallier,
        tally::{Spec, Tally, Threshold},
    },
};
use std::ops::Range;

/// Bands between two chances to stop. It also bounds the memory that their results take.
const BATCH: usize = 2048;

/// A prediction and its ground truth, of equal shapes.
pub struct Pair<'a> {
    pub pred: Field<'a>,
    pub gt: Field<'a>,
    pub valid: Option<Field<'a>>,
    /// Pixels to leave out although they are valid.
    pub excluded: Option<Field<'a>>,
    /// The most threads to use; all cores if none.
    pub threads: Option<usize>,
}

impl<'a> Pair<'a> {
    /// Whether the arithmetic is float64.
    pub fn is_double(&self) -> bool {
        self.pred.sample() == Sample::F64 || self.gt.sample() == Sample::F64
    }

    pub fn pixels(&self) -> usize {
        self.pred.frames() * self.pred.size().pixels()
    }

    /// The sums over all frames.
    pub fn score(&self, rule: Rule, progress: &Progress) -> Result<Sums> {
        let work = |(frame, pixels): (usize, Range<usize>)| {
            let valid = self.valid_bits(frame, &pixels)?;
            let band = self.band(frame, pixels, [self.gt.frame(frame)], valid.as_ref(), rule);
            Ok(if self.is_double() { compare::<f64>(&band) } else { compare::<f32>(&band) })
        };
        self.total(work, |sums| sums, progress)
    }

    /// The same, and the number of errors above each threshold.
    pub fn score_with(&self, rule: Rule, thresholds: &[f64], progress: &Progress) -> Result<(Sums, Vec<f64>)> {
        let limits = thresholds.iter().map(|limit| Threshold { limit: *limit, ..Threshold::default() });
        let spec = Spec { rule, thresholds: limits.collect(), ..Spec::default() };
        let work = |(frame, pixels): (usize, Range<usize>)| {
            let valid = self.valid_bits(frame, &pixels)?;
            self.tally_band(&spec, &self.band(frame, pixels, [self.gt.frame(frame)], valid.as_ref(), rule), &[], None)
        };
        let mut above = vec![0.0; thresholds.len()];
        let take = |tally: Tally| {
            above.iter_mut().zip(tally.above).for_each(|(sum, more)| *sum += more);
            tally.sums
        };
        Ok((self.total(work, take, progress)?, above))
    }

    /// Does `work` on every band, and adds up the sums that `take` finds in its results.
    fn total<R: Send>(
        &self,
        work: impl Fn((usize, Range<usize>)) -> Result<R> + Sync,
        mut take: impl FnMut(R) -> Sums,
        progress: &Progress,
    ) -> Result<Sums> {
        // What adding frames loses to rounding is kept, so the total is that of an exact sum of their tallies.
        let (mut total, mut frame, mut lost) = (Sums::default(), Sums::default(), 0.0);
        self.in_batches(self.units(), work, progress, |result, ends_frame| {
            frame.add(&take(result));
            if ends_frame {
                let (larger, smaller) = (total.error.max(frame.error), total.error.min(frame.error));
                total.add(&std::mem::take(&mut frame));
                lost += smaller - (total.error - larger);
            }
        })?;
        Ok(Sums { error: total.error + lost, ..total })
    }

    /// Writes each pixel's error to `out`, and NaN where it is not scored.
    pub fn error_map<T: Real>(&self, mut out: &mut [T], progress: &Progress) -> Result<()> {
        let units = self.units().map(|(frame, pixels)| {
            let out = out.split_off_mut(..pixels.len()).expect("the map has the shape of the flow");
            (frame, pixels, out)
        });
        let work = |(frame, pixels, out): (usize, Range<usize>, &mut [T])| {
            let valid = self.valid_bits(frame, &pixels)?;
            error_map(&self.band(frame, pixels, [self.gt.frame(frame)], valid.as_ref(), Rule::Paper), out);
            Ok(())
        };
        self.in_batches(units, work, progress, |(), _| ())
    }

    /// One row of [`Spec::columns`] for each frame. The ground truth may have twice the prediction's resolution.
    pub fn tally(&self, spec: &Spec, masks: &[Field], progress: &Progress) -> Result<Vec<f64>> {
        let size = self.pred.size();
        if size.pixels() == 0 {
            return Err(Fault::Shape(format!("a frame of {size} has no pixels")).into());
        }
        let top_left = |frame| {
            let gt = self.gt.frame(frame);
            if gt.grid.size == size { gt } else { gt.corners()[0] }
        };
        let classify = |frame| {
            progress.check()?;
            let valid = size.bands().filter_map(|pixels| self.valid_bits(frame, &pixels).transpose());
            let valid = Some(valid.collect::<Result<Vec<_>>>()?).filter(|bands| !bands.is_empty());
            Ok(Classes::of(&top_left(frame), valid.as_deref(), pool::threads_for(size.pixels(), self.threads)))
        };
        let classes = (0..self.pred.frames()).filter(|_| spec.budget).map(classify).collect::<Result<Vec<_>>>()?;
        let work = |(frame, pixels): (usize, Range<usize>)| {
            let valid = self.valid_bits(frame, &pixels)?;
            let masks = masks.iter().map(|mask| band_bits(&mask.frame(frame), &pixels)).collect::<Result<Vec<_>>>()?;
            let (gt, classes) = (self.gt.frame(frame), classes.get(frame));
            if spec.top_left || gt.grid.size == size {
                let band = self.band(frame, pixels, [top_left(frame)], valid.as_ref(), spec.rule);
                self.tally_band(spec, &band, &masks, classes)
            } else {
                self.tally_band(
                    spec,
                    &self.band(frame, pixels, gt.corners(), valid.as_ref(), spec.rule),
                    &masks,
                    classes,
                )
            }
        };
        let (mut rows, mut frame) = (Vec::with_capacity(64), Tally::default());
        self.in_batches(self.units(), work, progress, |tally, ends_frame| {
            frame.add(tally);
            if ends_frame {
                std::mem::take(&mut frame).write_row(spec, size, &mut rows);
            }
        })?;
        Ok(rows)
    }

    fn tally_band<const N: usize>(
        &self,
        spec: &Spec,
        band: &Band<N>,
        masks: &[Bits],
        classes: Option<&Classes>,
    ) -> Result<Tally> {
        let band = &Band { caps: spec.caps, pixels: band.pixels.clone(), ..*band };
        let single = Tallier::new::<f32, N>(spec, band, masks, classes)?;
        if !self.is_double() {
            return single.tally::<f32, N>(band);
        }
        // These sums identify the ground truth, so they must not depend on the prediction's precision.
        Ok(Tally {
            truth_sums: single.truth.sums,
            ..Tallier::new::<f64, N>(spec, band, masks, classes)?.tally::<f64, N>(band)?
        })
    }

    fn valid_bits(&self, frame: usize, pixels: &Range<usize>) -> Result<Option<Bits>> {
        let view = |mask: &Option<Field<'a>>| mask.as_ref().map(|mask| mask.frame(frame));
        scored_bits(view(&self.valid), view(&self.excluded), pixels)
    }

    fn band<'b, const N: usize>(
        &'b self,
        frame: usize,
        pixels: Range<usize>,
        gt: [View<'b>; N],
        valid: Option<&'b Bits>,
        rule: Rule,
    ) -> Band<'b, N> {
        Band { pred: self.pred.frame(frame), gt, pixels, valid, rule, caps: None }
    }

    /// Every band of every frame, in order.
    fn units(&self) -> impl ExactSizeIterator<Item = (usize, Range<usize>)> + Send + use<> {
        let size = self.pred.size();
        let bands = size.bands().len();
        (0..self.pred.frames() * bands).map(move |unit| (unit / bands, size.band(unit % bands)))
    }

    /// Does `work` on all units in parallel, and hands each result to `fold` in order, with whether it ends a frame.
    fn in_batches<U: Send, R: Send>(
        &self,
        mut units: impl ExactSizeIterator<Item = U> + Send,
        work: impl Fn(U) -> Result<R> + Sync,
        progress: &Progress,
        mut fold: impl FnMut(R, bool),
    ) -> Result<()> {
        let (threads, bands) = (pool::threads_for(self.pixels(), self.threads), self.pred.size().bands().len());
        let mut done = 0usize;
        loop {
            for result in pool::map(threads, units.by_ref().take(BATCH), &work) {
                done += 1;
                fold(result?, done.is_multiple_of(bands));
            }
            if units.len() == 0 {
                return Ok(());
            }
            progress.check()?;
        }
    }
}
