//! Scoring runs, in parallel over frames.

use crate::{
    Error, Fault, Progress, Result,
    flow::Flow,
    format::is_non_flow,
    parallel::{IdleThreads, on_threads},
    score::frame::{Files, Protocol, Truth},
    source::{Blob, Source, Stream},
};
use std::{
    ffi::{OsStr, OsString},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::{TrySendError, sync_channel},
    },
};

/// Predictions that one thread holds open at a time. Two lets both Sintel passes share one read of the ground truth,
/// while memory and open files stay independent of the number of runs.
const OPEN_AT_ONCE: usize = 2;
/// A longer member of a stream is scored by the thread that reads it, so its header is checked before it is buffered.
const MAX_QUEUED_BYTES: u64 = 24 << 20;
/// Members that may wait for a thread.
const MAX_QUEUED: usize = 2;

/// A ground truth, and how to score against it.
pub struct Job {
    pub protocol: Protocol,
    pub source: Arc<Source>,
    pub files: Files,
}

/// A run whose members can be read in any order.
pub struct Indexed {
    pub source: Arc<Source>,
    /// The number of each frame to score, ascending, and the member that predicts it.
    pub members: Vec<(usize, OsString)>,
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
        keep: bool,
        idle: &'a IdleThreads,
        progress: &'a Progress,
    ) -> Result<Truth<'a>> {
        Truth::open(&self.protocol, &self.source, &self.files, frame, keep, idle, progress)
    }

    /// For one prediction, on one thread.
    fn truth_alone<'a>(&'a self, frame: usize, progress: &'a Progress) -> Result<Truth<'a>> {
        static NONE: IdleThreads = IdleThreads::new(0);
        self.truth(frame, false, &NONE, progress)
    }

    /// One prediction as it would be scored, and its ground truth.
    pub fn pair(&self, frame: usize, source: &Source, name: &OsStr, progress: &Progress) -> Result<[Flow; 2]> {
        let truth = self.truth_alone(frame, progress)?;
        let pred = source.with(name, progress, |blob| truth.prediction(blob, source.place(name)))?;
        truth.pair(pred)
    }

    /// The row of a prediction that is in memory, which messages call `place`.
    pub fn score_flow(&self, frame: usize, flow: Flow, place: String, progress: &Progress) -> Result<Vec<f64>> {
        let truth = self.truth_alone(frame, progress)?;
        truth.score(vec![truth.adopt(flow, place)]).remove(0)
    }

    /// Scores a group of runs, decoding each ground truth once. A run that fails does not stop the others.
    pub fn score_indexed(
        &self,
        runs: &[Indexed],
        threads: usize,
        progress: &Progress,
    ) -> Result<Vec<Result<Vec<f64>>>> {
        let outcomes: Vec<_> = runs.iter().map(|_| Mutex::new(RunRows { rows: Vec::new(), failure: None })).collect();
        let (workers, next) = (threads.min(self.files.frames()), AtomicUsize::new(0));
        let idle = IdleThreads::new(threads - workers);
        on_threads(workers, || {
            while let frame = next.fetch_add(1, Relaxed)
                && frame < self.files.frames()
                && progress.check().is_ok()
            {
                self.score_frame(frame, runs, &outcomes, &idle, progress);
            }
            idle.add_one();
        });
        progress.check()?;
        let finish = |outcome: Mutex<RunRows>| match outcome.into_inner().unwrap() {
            RunRows { failure: Some((_, error)), .. } if matches!(error.fault, Fault::Cancelled) => Err(error),
            RunRows { rows, failure } => Ok(failure.map_or(Ok(rows), |(_, error)| Err(error))),
        };
        outcomes.into_iter().map(finish).collect()
    }

    fn score_frame(
        &self,
        frame: usize,
        runs: &[Indexed],
        outcomes: &[Mutex<RunRows>],
        idle: &IdleThreads,
        progress: &Progress,
    ) {
        let position = |run: &Indexed| run.members.binary_search_by_key(&frame, |(frame, _)| *frame).ok();
        let mut wanting: Vec<_> =
            runs.iter().zip(outcomes).filter_map(|(run, outcome)| Some((run, outcome, position(run)?))).collect();
        let steps = wanting.len();
        // Earlier frames of a failed run go on, so that the failure reported does not depend on timing.
        wanting.retain(|(_, outcome, _)| {
            outcome.lock().unwrap().failure.as_ref().is_none_or(|(failed, _)| frame < *failed)
        });
        if !wanting.is_empty() {
            let truth = self.truth(frame, wanting.len() > OPEN_AT_ONCE, idle, progress);
            for together in wanting.chunks(OPEN_AT_ONCE) {
                let rows = match &truth {
                    Err(error) => vec![Err(error.clone()); together.len()],
                    Ok(truth) => {
                        let preds = together.iter().map(|(run, _, position)| {
                            let name = &run.members[*position].1;
                            run.source.with(name, progress, |blob| truth.prediction(blob, run.source.place(name)))
                        });
                        truth.score(preds.collect())
                    }
                };
                for ((run, outcome, position), row) in together.iter().zip(rows) {
                    outcome.lock().unwrap().record(frame, *position, run.members.len(), row);
                }
            }
        }
        progress.advance(steps);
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
        let score = |stream: usize, name: String, frame: usize, blob: Blob| {
            let row = self
                .truth_alone(frame, progress)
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
                    match blob {
                        Err(error) => report(stream, name.into(), Err(error.at(archive.place(name)))),
                        Ok(blob) if blob.size() > MAX_QUEUED_BYTES => score(stream, name.into(), frame, blob),
                        Ok(blob) => {
                            let member = (stream, name.to_owned(), frame, blob.load()?);
                            if let Err(TrySendError::Full((_, name, _, bytes))) = sender.try_send(member) {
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
