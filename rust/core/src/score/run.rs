//! Scoring runs, in parallel over frames.

use crate::{
    Error, Fault, Progress, Result,
    flow::Flow,
    format::is_non_flow,
    parallel::on_threads,
    score::frame::{Files, Named, Protocol, Truth},
    source::{
        Blob, Source, Stream,
        waiting::{Fetched, Fetcher, Member, file_allowance},
    },
};
use std::{
    ffi::{OsStr, OsString},
    sync::{
        Arc, Mutex,
        mpsc::{TrySendError, sync_channel},
    },
};

/// The most predictions that go through a ground truth together, band by band, while it is in the second-level cache.
const MOST_TOGETHER: usize = 32;
/// The most of them that are decoded whole. With two, both Sintel passes still go together.
const MOST_IN_MEMORY: usize = 2;
/// A longer member of a stream is scored by the thread that reads it, so its header is checked before it is buffered.
const MAX_QUEUED_BYTES: u64 = 24 << 20;
/// Members that may wait for a thread.
const MAX_QUEUED: usize = 2;

/// A ground truth, and how to score against it.
pub struct Job {
    pub protocol: Protocol,
    pub files: Files,
}

/// A run whose members can be read in any order.
pub struct Indexed {
    pub source: Arc<Source>,
    /// The number of each frame to score, ascending, and the member that predicts it.
    pub members: Vec<(usize, OsString)>,
}

impl Indexed {
    fn position(&self, frame: usize) -> Option<usize> {
        self.members.binary_search_by_key(&frame, |(frame, _)| *frame).ok()
    }

    fn member(&self, position: usize) -> Member<'_> {
        (&self.source, &self.members[position].1)
    }
}

/// A run's rows, one after the other in the order of its members, or its earliest failure.
struct RunRows {
    rows: Vec<f64>,
    failure: Option<(usize, Error)>,
}

/// Given a member's name and whether it holds something other than flow, says which frame to score it against, if any.
pub type Pick<'a> = &'a (dyn Fn(&str, bool) -> Result<Option<usize>> + Sync);

/// The name and row of each member of a stream that was picked.
pub type Picked = Vec<(String, Result<Vec<f64>>)>;

impl Job {
    fn truth<'a>(
        &'a self,
        frame: usize,
        fetched: &Fetched,
        threads: usize,
        progress: &'a Progress,
    ) -> Result<Truth<'a>> {
        Truth::open(&self.protocol, &self.files, frame, fetched, threads, progress)
    }

    /// For one prediction, on one thread.
    pub fn truth_alone<'a>(&'a self, frame: usize, progress: &'a Progress) -> Result<Truth<'a>> {
        self.truth(frame, &Fetcher::default().fetch(Vec::new), 1, progress)
    }

    /// One prediction as it would be scored, and its ground truth.
    pub fn pair(&self, frame: usize, source: &Source, name: &OsStr, progress: &Progress) -> Result<[Flow; 2]> {
        let truth = self.truth_alone(frame, progress)?;
        let pred = source.with(name, None, progress, |blob| truth.prediction(blob, source.place(name)))?;
        truth.pair(pred)
    }

    /// Scores a group of runs, decoding each ground truth once. A run that fails does not stop the others.
    pub fn score_indexed(
        &self,
        runs: &[Indexed],
        threads: usize,
        progress: &Progress,
    ) -> Result<Vec<Result<Vec<f64>>>> {
        let outcomes: Vec<_> = runs.iter().map(|_| Mutex::new(RunRows { rows: Vec::new(), failure: None })).collect();
        let members = |frame| {
            let preds = runs.iter().filter_map(|run| Some(run.member(run.position(frame)?)));
            self.files.of_frame(frame).chain(preds).collect()
        };
        // With fewer frames than threads, the others share in the frames' bands.
        let (frames, together) =
            (self.files.frames(), (file_allowance() / threads).clamp(MOST_IN_MEMORY, MOST_TOGETHER));
        Fetcher::default().for_each(frames, threads, progress, members, |frame, fetched| {
            let truth = || self.truth(frame, fetched, (threads / frames).max(1), progress);
            self.score_frame(frame, truth, runs.iter().zip(&outcomes), fetched, together, progress);
        })?;
        let finish = |outcome: Mutex<RunRows>| match outcome.into_inner().unwrap() {
            RunRows { failure: Some((_, error)), .. } if matches!(error.fault, Fault::Cancelled) => Err(error),
            RunRows { rows, failure } => Ok(failure.map_or(Ok(rows), |(_, error)| Err(error))),
        };
        outcomes.into_iter().map(finish).collect()
    }

    fn score_frame<'a>(
        &'a self,
        frame: usize,
        truth: impl FnOnce() -> Result<Truth<'a>>,
        runs: impl Iterator<Item = (&'a Indexed, &'a Mutex<RunRows>)>,
        fetched: &Fetched,
        together: usize,
        progress: &Progress,
    ) {
        let mut wanting: Vec<_> = runs.filter_map(|(run, rows)| Some((run, rows, run.position(frame)?))).collect();
        progress.advance(wanting.len());
        // Earlier frames of a failed run go on, so that the failure reported does not depend on timing.
        wanting.retain(|(_, rows, _)| rows.lock().unwrap().failure.as_ref().is_none_or(|(failed, _)| frame < *failed));
        let (mut left, mut is_kept) = (&wanting[..], false);
        let Some(mut truth) = (!left.is_empty()).then(truth) else { return };
        while !left.is_empty() {
            let (mut preds, mut in_memory) = (Vec::new(), 0);
            while preds.len() < together.min(left.len()) && in_memory < MOST_IN_MEMORY {
                let member @ (source, name) = left[preds.len()].0.member(left[preds.len()].2);
                let pred = truth.as_ref().map_err(Error::clone).and_then(|truth| {
                    source.with(name, fetched.open(member), progress, |blob| truth.prediction(blob, source.place(name)))
                });
                in_memory +=
                    usize::from(self.protocol.adjust.takes_memory() || !pred.as_ref().is_ok_and(Named::is_on_disk));
                preds.push(pred);
            }
            let scored = left.split_off(..preds.len()).expect("they were taken from there");
            if !left.is_empty() && !is_kept {
                (truth, is_kept) = (truth.and_then(Truth::keep), true);
            }
            let rows =
                truth.as_ref().map_or_else(|error| vec![Err(error.clone()); scored.len()], |truth| truth.score(preds));
            for ((run, outcome, position), row) in scored.iter().zip(rows) {
                outcome.lock().unwrap().record(frame, *position, run.members.len(), row);
            }
        }
    }

    /// Decompresses each stream once, and scores the members that its [`Pick`] wants.
    ///
    /// Each thread reads streams while any is left, and then scores what the others read. A reader whose queue is full
    /// scores the member itself.
    pub fn score_streams(
        &self,
        streams: &[(&Stream, Pick)],
        threads: usize,
        progress: &Progress,
    ) -> Vec<Result<Picked>> {
        let reports: Vec<_> = streams.iter().map(|_| Mutex::new(Ok(Vec::new()))).collect();
        let report = |stream: usize, name: String, outcome| {
            if let Ok(members) = &mut *reports[stream].lock().unwrap() {
                members.push((name, outcome));
            }
        };
        let fetcher = Fetcher::default();
        let score = |stream: usize, name: String, (frame, fetched): (usize, Fetched), blob: Blob| {
            let row = self
                .truth(frame, &fetched, 1, progress)
                .and_then(|truth| truth.score(vec![truth.prediction(blob, streams[stream].0.place(&name))]).remove(0));
            report(stream, name, row);
            progress.advance(1);
        };
        let (sender, receiver) = sync_channel(MAX_QUEUED);
        let unread =
            Mutex::new((0..streams.len()).map(|stream| (stream, sender.clone())).collect::<Vec<_>>().into_iter());
        let receiver = Mutex::new(receiver);
        drop(sender);
        on_threads(threads, || {
            let next_stream = || unread.lock().unwrap().next();
            while let Some((stream, sender)) = next_stream() {
                let (archive, pick) = streams[stream];
                let scanned = archive.scan(progress, |name, mut blob| {
                    let head = blob.as_mut().map_or(Ok(Vec::new()), Blob::head)?;
                    let Some(frame) = pick(name, is_non_flow(&head))? else { return Ok(true) };
                    let frame = (frame, fetcher.fetch(|| self.files.of_frame(frame).collect()));
                    match blob {
                        Err(error) => report(stream, name.into(), Err(error.at(archive.place(name)))),
                        Ok(blob) if blob.size() > MAX_QUEUED_BYTES => score(stream, name.into(), frame, blob),
                        Ok(blob) => {
                            let member = (stream, name.to_owned(), frame, blob.load()?);
                            if let Err(TrySendError::Full((_, name, frame, bytes))) = sender.try_send(member) {
                                score(stream, name, frame, Blob::Memory(bytes));
                            }
                        }
                    }
                    Ok(true)
                });
                if let Err(error) = scanned {
                    *reports[stream].lock().unwrap() = Err(error);
                }
            }
            let next_member = || receiver.lock().unwrap().recv();
            while let Ok((stream, name, frame, bytes)) = next_member() {
                score(stream, name, frame, Blob::Memory(bytes));
            }
        });
        reports.into_iter().map(|report| report.into_inner().unwrap()).collect()
    }
}

impl RunRows {
    fn record(&mut self, frame: usize, position: usize, members: usize, row: Result<Vec<f64>>) {
        match row {
            Ok(row) => {
                self.rows.resize(members * row.len(), 0.0);
                self.rows[position * row.len()..][..row.len()].copy_from_slice(&row);
            }
            Err(error) if self.failure.as_ref().is_none_or(|(failed, _)| frame < *failed) => {
                self.failure = Some((frame, error))
            }
            Err(_) => {}
        }
    }
}
