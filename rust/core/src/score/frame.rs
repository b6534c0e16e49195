//! Scoring one frame from files: its ground truth is decoded once, for any number of predictions.

use crate::{
    Fault, Progress, Result, Size,
    flow::{Adjust, Flow, Step, fill::filled},
    format::{self, Decoding, ReadOptions, container::Libraries, mask::Mask},
    kernel::{Band, Bits, Classes, Rule, TruthBand},
    layout::{BAND, Grid, View},
    parallel::pool,
    score::{
        tallier::Tallier,
        tally::{Spec, Tally},
    },
    source::{
        Blob, Source,
        waiting::{Fetched, Member},
    },
};
use std::{
    ffi::OsString,
    ops::Range,
    sync::{Arc, OnceLock},
};

/// Which holes in a prediction are filled, as opposed to failing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    None,
    /// Those that a PNG flags as invalid.
    Flagged,
    All,
}

/// Everything that decides a frame's numbers, besides its files.
pub struct Protocol {
    pub spec: Spec,
    /// Whether the ground truth has four vectors for each predicted one.
    pub doubled: bool,
    pub gt: Decoding,
    pub pred: Decoding,
    /// Bring the ground truth to pixels, with NaN where it is unknown.
    pub gt_steps: Vec<Step>,
    pub fill: Fill,
    pub adjust: Adjust,
    pub libraries: &'static dyn Libraries,
}

/// A member for each frame.
pub type Column = Vec<OsString>;

/// What a mask's pixels are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The next of [`Spec::masks`].
    Region,
    /// The same, but of no file: the pixels that the second version of the flow lacks.
    Gaps,
    Valid,
    Invalid,
}

pub struct Masks {
    pub purpose: Purpose,
    /// How many of a PNG's colour channels count.
    pub channels: usize,
    pub source: Arc<Source>,
    pub members: Column,
}

/// The members that hold a ground truth.
pub struct Files {
    pub source: Arc<Source>,
    /// The flow, then any other version of it.
    pub flows: Vec<Column>,
    /// How many of those are scored. Each adds [`Spec::columns`] to a frame's row.
    pub scored: usize,
    pub masks: Vec<Masks>,
}

impl Files {
    pub fn frames(&self) -> usize {
        self.flows[0].len()
    }

    pub fn of_frame(&self, frame: usize) -> impl Iterator<Item = Member<'_>> {
        let masks = self
            .masks
            .iter()
            .filter(|masks| masks.purpose != Purpose::Gaps)
            .map(|masks| (&masks.source, &masks.members));
        let columns = self.flows.iter().map(|column| (&self.source, column)).chain(masks);
        columns.map(move |(source, column)| (source, column[frame].as_os_str()))
    }
}

/// Flow, and what messages call its file.
pub struct Named {
    flow: Flow,
    place: String,
}

impl Named {
    /// Whether scoring it takes no more memory than a band's.
    pub fn is_on_disk(&self) -> bool {
        self.flow.is_read_by_bands()
    }
}

/// One frame's ground truth, ready to score predictions.
pub struct Truth<'a> {
    protocol: &'a Protocol,
    progress: &'a Progress,
    threads: usize,
    /// The size that predictions must have.
    size: Size,
    flows: Vec<Named>,
    regions: Vec<Mask>,
    /// The pixels that no mask leaves out, if there is such a mask.
    valid: Option<Mask>,
    /// With [`Spec::budget`].
    classes: Option<Classes>,
    /// After [`Self::keep`]: for each band, a tallier for each of `flows`.
    kept: Vec<OnceLock<Result<Vec<Tallier<'a>>>>>,
}

impl<'a> Truth<'a> {
    /// Up to `threads` work on its bands.
    pub fn open(
        protocol: &'a Protocol,
        files: &Files,
        frame: usize,
        fetched: &Fetched,
        threads: usize,
        progress: &'a Progress,
    ) -> Result<Self> {
        let (mut flows, source) = (Vec::<Named>::with_capacity(files.flows.len()), &files.source);
        for name in files.flows.iter().map(|column| &column[frame]) {
            let (admit, place) = (&|_, size| protocol.admit_truth(size, flows.first()), source.place(name));
            let options =
                ReadOptions { decoding: &protocol.gt, place: &place, libraries: protocol.libraries, threads, admit };
            let flow = source.with(name, fetched.open((source, name)), progress, |blob| {
                let mut flow = format::read(blob, &options)?.for_one_pass()?;
                if protocol.doubled && protocol.spec.top_left {
                    flow = flow.loaded()?.rearranged(Grid::top_left);
                }
                let flow = flow.changed(protocol.gt_steps.clone());
                // The budget goes through the frame twice. Reading it twice, band by band, was slower.
                if protocol.faces_four() || protocol.spec.budget { flow.loaded() } else { Ok(flow) }
            })?;
            flows.push(Named { flow, place });
        }
        let size = if protocol.faces_four() { flows[0].flow.size().halved() } else { flows[0].flow.size() };
        let (mut regions, mut valid) = (Vec::new(), None::<Mask>);
        for Masks { purpose, channels, source, members } in &files.masks {
            if *purpose == Purpose::Gaps {
                regions.push(gaps(&flows[1].flow).map_err(|error| error.at(&flows[1].place))?);
                continue;
            }
            let name = &members[frame];
            let mask = source.with(name, fetched.open((source, name)), progress, |blob| {
                format::mask::read(blob, size, *channels, protocol.doubled)
            })?;
            if *purpose == Purpose::Region {
                regions.push(mask);
                continue;
            }
            let kept = valid.get_or_insert_with(|| vec![[u16::MAX; BAND / 16]; mask.len()]).as_flattened_mut();
            let flip = if *purpose == Purpose::Valid { 0 } else { u16::MAX };
            kept.iter_mut().zip(mask.as_flattened()).for_each(|(kept, bits)| *kept &= bits ^ flip);
        }
        flows.truncate(files.scored);
        let mut classes = None;
        if protocol.spec.budget {
            let whole = flows[0].flow.band(&(0..flows[0].flow.size().pixels()))?;
            let gt = if protocol.faces_four() { whole.view().corners()[0] } else { whole.view() };
            classes = Some(Classes::of(&gt, valid.as_deref(), pool::threads_for(size.pixels(), Some(threads))));
        }
        Ok(Self { protocol, progress, threads, size, flows, regions, valid, classes, kept: Vec::new() })
    }

    /// Holds the flow, and what is worked out from it, in memory for several calls of [`Self::score`].
    pub fn keep(mut self) -> Result<Self> {
        let load = |Named { flow, place }| Ok(Named { flow: flow.loaded().map_err(|error| error.at(&place))?, place });
        self.flows = self.flows.into_iter().map(load).collect::<Result<_>>()?;
        Ok(Self { kept: self.size.bands().map(|_| OnceLock::new()).collect(), ..self })
    }

    /// Opens a prediction for this frame. Its size is checked before its pixels are read.
    pub fn prediction(&self, blob: Blob, place: String) -> Result<Named> {
        let Protocol { adjust, pred, libraries, .. } = self.protocol;
        let admit = &|_, size| adjust.admit(size, self.size);
        let options =
            ReadOptions { decoding: pred, place: &place, libraries: *libraries, threads: self.threads, admit };
        match format::read(blob, &options) {
            Ok(flow) => Ok(Named { flow, place }),
            Err(error) => Err(error.at(place)),
        }
    }

    /// Takes flow that is in memory as a prediction for this frame.
    pub fn adopt(&self, flow: Flow, place: String) -> Result<Named> {
        self.protocol.adjust.admit(flow.size(), self.size).map_err(|error| error.at(&place))?;
        Ok(Named { flow, place })
    }

    /// A prediction as it would be scored, and the true vector that each of its pixels would be compared with.
    pub fn pair(&self, pred: Named) -> Result<[Flow; 2]> {
        let (Named { flow, .. }, fillable) = self.adjusted(pred)?;
        let pred = if fillable { filled(&flow)? } else { flow };
        let truth = pred.scored_truth(&self.flows[0].flow, self.valid.as_deref(), self.protocol.spec.caps)?;
        Ok([pred, truth])
    }

    /// The ground truth itself, the pixels that no mask leaves out, the regions, and the size of those.
    pub fn into_parts(mut self) -> (Flow, Option<Mask>, Vec<Mask>, Size) {
        (self.flows.swap_remove(0).flow, self.valid, self.regions, self.size)
    }

    /// The prediction with the changes that were asked for, and whether its holes may be filled.
    fn adjusted(&self, Named { flow, place }: Named) -> Result<(Named, bool)> {
        let fillable = self.protocol.fill == Fill::All || (self.protocol.fill == Fill::Flagged && flow.is_packed());
        let flow = self.protocol.adjust.apply(flow, self.size).map_err(|error| error.at(&place))?;
        Ok((Named { flow, place }, fillable))
    }

    /// The row of each prediction. They go through the ground truth together, so each band of it is read once.
    pub fn score(&self, preds: Vec<Result<Named>>) -> Vec<Result<Vec<f64>>> {
        let preds: Vec<Result<_>> = preds.into_iter().map(|pred| self.adjusted(pred?)).collect();
        let mut tallies = self.sweep(&preds.iter().flatten().map(|(pred, _)| pred).collect::<Vec<_>>()).into_iter();
        let mut row = |(pred, fillable): (Named, bool)| {
            let tallies = tallies.next().expect("there is one for each prediction")?;
            let mut row = Vec::with_capacity(64);
            for tally in self.without_holes(&pred, tallies, fillable).map_err(|error| error.at(&pred.place))? {
                tally.write_row(&self.protocol.spec, self.size, &mut row);
            }
            Ok(row)
        };
        preds.into_iter().map(|pred| pred.and_then(&mut row)).collect()
    }

    /// Filling changes only holes, so a prediction is filled and scored again only if one of them was scored.
    fn without_holes(&self, pred: &Named, tallies: Vec<Tally>, fillable: bool) -> Result<Vec<Tally>> {
        let Some((count, first)) = tallies.iter().find_map(|tally| Some((tally.holes, tally.first_hole?))) else {
            return Ok(tallies);
        };
        if !fillable {
            return Err(Fault::Holes { count, x: first % self.size.width, y: first / self.size.width }.into());
        }
        let filled = Named { flow: filled(&pred.flow)?, place: pred.place.clone() };
        let mut again = self.sweep(&[&filled]).remove(0)?;
        again.iter_mut().zip(tallies).for_each(|(again, before)| again.holes = before.holes);
        Ok(again)
    }

    /// For each prediction, its tally against each version of the ground truth.
    fn sweep(&self, preds: &[&Named]) -> Vec<Result<Vec<Tally>>> {
        let fresh = || Ok(self.flows.iter().map(|_| Tally::default()).collect());
        let mut totals: Vec<Result<Vec<Tally>>> = preds.iter().map(|_| fresh()).collect();
        let threads = pool::threads_for(self.size.pixels(), Some(self.threads));
        for band in pool::map(threads, self.size.bands(), |pixels| self.tally_band(preds, pixels)) {
            let outcomes = band.unwrap_or_else(|error| preds.iter().map(|_| Err(error.clone())).collect());
            for (total, outcome) in totals.iter_mut().zip(outcomes) {
                match (total.as_mut(), outcome) {
                    (Ok(total), Ok(band)) => total.iter_mut().zip(band).for_each(|(total, band)| total.add(band)),
                    (Ok(_), Err(error)) => *total = Err(error),
                    (Err(_), _) => {}
                }
            }
        }
        totals
    }

    fn tally_band(&self, preds: &[&Named], pixels: Range<usize>) -> Result<Vec<Result<Vec<Tally>>>> {
        self.progress.check()?;
        let truths = self.flows.iter().map(|truth| truth.flow.band(&pixels).map_err(|error| error.at(&truth.place)));
        let truths = truths.collect::<Result<Vec<_>>>()?;
        if self.protocol.faces_four() {
            self.tally_against(truths.iter().map(|truth| truth.view().corners()).collect(), preds, &pixels)
        } else {
            self.tally_against(truths.iter().map(|truth| [truth.view()]).collect(), preds, &pixels)
        }
    }

    fn tally_against<const N: usize>(
        &self,
        truths: Vec<[View; N]>,
        preds: &[&Named],
        pixels: &Range<usize>,
    ) -> Result<Vec<Result<Vec<Tally>>>> {
        let spec @ &Spec { rule, caps, .. } = &self.protocol.spec;
        let prepare = || {
            let masks: Vec<Bits> = self.regions.iter().map(|mask| mask[pixels.start / BAND]).collect();
            let valid = self.valid.as_ref().map(|mask| &mask[pixels.start / BAND]);
            let band = |gt: &[_; N]| Band { pred: gt[0], gt: *gt, pixels: pixels.clone(), valid, rule, caps };
            truths.iter().map(|gt| Tallier::new::<f32, N>(spec, &band(gt), &masks, self.classes.as_ref())).collect()
        };
        let once = OnceLock::new();
        let talliers =
            self.kept.get(pixels.start / BAND).unwrap_or(&once).get_or_init(prepare).as_ref().map_err(Clone::clone)?;
        let tally = |named: &&Named| {
            let bytes = named.flow.band(pixels).map_err(|error| error.at(&named.place))?;
            let band = |gt| Band { pred: bytes.view(), gt, pixels: pixels.clone(), valid: None, rule, caps };
            truths.iter().zip(talliers).map(|(gt, tallier)| tallier.tally::<f32, N>(&band(*gt))).collect()
        };
        Ok(preds.iter().map(tally).collect())
    }
}

fn gaps(flow: &Flow) -> Result<Mask> {
    let of_band = |pixels: Range<usize>| {
        let bytes = flow.band(&pixels)?;
        let band = Band { pred: bytes.view(), gt: [bytes.view()], pixels, valid: None, rule: Rule::Paper, caps: None };
        Ok(TruthBand::of::<f32, 1>(&band, &[])?.scored.map(|known| !known))
    };
    flow.size().bands().map(of_band).collect()
}

impl Protocol {
    fn faces_four(&self) -> bool {
        self.doubled && !self.spec.top_left
    }

    fn admit_truth(&self, size: Size, first: Option<&Named>) -> Result<()> {
        match first {
            Some(first) if first.flow.size() != size => {
                Err(Fault::Shape(format!("this ground truth is {size}, but {} is {}", first.place, first.flow.size()))
                    .into())
            }
            _ if self.doubled && size.halved().doubled() != size => {
                Err(Fault::Shape(format!("this ground truth is {size}, but must be twice the size of the images"))
                    .into())
            }
            _ => Ok(()),
        }
    }
}
