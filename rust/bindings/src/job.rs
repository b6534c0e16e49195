//! Scoring runs.

use crate::{
    arrays::Spec,
    borrow::{Numpy, filled},
    choices::{Choice, Decoding, Threads},
    errors::{OrRaise, exception, fault, is_a, raise},
    files::{Source, to_array},
    frames::with_frame,
    libraries::Libraries,
    wait::{polling, watching},
};
use flowscore_core::{
    Progress, Result,
    flow::{Adjust, Flow, Step, Transform, Unpad},
    format::mask::Mask,
    layout::buffer,
    score::{
        frame::{Column, Files, Fill, Masks, Protocol, Purpose},
        run::{self, Indexed, Pick, Picked},
    },
    source,
};
use pyo3::{IntoPyObjectExt, prelude::*, types::PyBytes};
use std::ffi::OsString;

#[pyclass(frozen, module = "flowscore._native")]
pub struct Job(run::Job);

/// The attributes of `flowscore.settings.Settings` that say how files are read.
#[derive(FromPyObject)]
struct Settings {
    gt_decoding: Decoding,
    pred_decoding: Decoding,
    fill: Choice<Fill>,
}

/// Those that alter predictions.
#[derive(FromPyObject)]
pub struct Changes {
    unpad: Option<Choice<Unpad>>,
    transform: Vec<Choice<Transform>>,
    scale: Option<f32>,
    resize: bool,
}

impl From<Changes> for Adjust {
    fn from(Changes { unpad, transform, scale, resize }: Changes) -> Self {
        let transforms = transform.into_iter().map(|transform| transform.0).collect();
        Self { unpad: unpad.map(|unpad| unpad.0), transforms, scale, resize }
    }
}

/// Those that bring the ground truth to pixels.
#[derive(FromPyObject)]
pub struct Units {
    gt_scale: Option<[f32; 2]>,
    gt_unknown: Option<Choice<Step>>,
}

impl Units {
    pub fn steps(self) -> Vec<Step> {
        self.gt_unknown.map(|step| step.0).into_iter().chain(self.gt_scale.map(Step::Multiply)).collect()
    }
}

type Any<'py> = Bound<'py, PyAny>;
type Members = Vec<(usize, OsString)>;

/// Rows as bytes, or bad input as an exception that is returned, not raised.
fn rows_or_error(py: Python, rows: Result<Vec<f64>>) -> PyResult<Py<PyAny>> {
    match rows.map_err(exception) {
        Ok(rows) => Ok(PyBytes::new(py, bytemuck::cast_slice(&rows)).into_any().unbind()),
        Err(error) if is_a(py, &error, "FlowscoreError") => Ok(error.into_value(py).into_any()),
        Err(error) => Err(error),
    }
}

#[pymethods]
impl Job {
    #[new]
    fn new(
        spec: &Spec,
        source: &Source,
        flows: Vec<Column>,
        scored: usize,
        masks: Vec<(Choice<Purpose>, usize, PyRef<Source>, Column)>,
        settings: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let Settings { gt_decoding, pred_decoding, fill } = settings.extract()?;
        let protocol = Protocol {
            spec: spec.spec.clone(),
            doubled: spec.doubled,
            gt: gt_decoding.into(),
            pred: pred_decoding.into(),
            gt_steps: settings.extract::<Units>()?.steps(),
            fill: fill.0,
            adjust: settings.extract::<Changes>()?.into(),
            libraries: &Libraries,
        };
        let masks = masks.into_iter().map(|(Choice(purpose), channels, source, members)| Masks {
            purpose,
            channels,
            source: source.0.clone(),
            members,
        });
        Ok(Self(run::Job {
            protocol,
            files: Files { source: source.0.clone(), flows, scored, masks: masks.collect() },
        }))
    }

    fn score_indexed(
        &self,
        py: Python,
        runs: Vec<(PyRef<Source>, Members)>,
        threads: Threads,
        tick: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let runs: Vec<_> =
            runs.into_iter().map(|(source, members)| Indexed { source: source.0.clone(), members }).collect();
        let score = |progress: &Progress| self.0.score_indexed(&runs, threads.0, progress);
        // Starting a thread takes about as long as scoring one frame.
        let is_short = self.0.files.frames() == 1 && tick.is_none();
        let outcomes = if is_short { polling(py, score) } else { watching(py, tick.as_ref(), score)?.or_raise() };
        buffer::trim();
        outcomes?.into_iter().map(|rows| rows_or_error(py, rows)).collect()
    }

    /// For each stream, its failure, or the name and outcome of each member that was picked.
    fn score_streams(
        &self,
        py: Python,
        streams: Vec<(Py<Source>, Py<PyAny>)>,
        threads: Threads,
        tick: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let ask = |pick: &Py<PyAny>, name: &str, non_flow: bool| {
            Python::attach(|py| {
                pick.call1(py, (name, non_flow)).and_then(|frame| frame.extract(py)).map_err(|error| fault(py, error))
            })
        };
        let picks: Vec<_> =
            streams.iter().map(|(_, pick)| move |name: &str, non_flow| ask(pick, name, non_flow)).collect();
        let streams = streams.iter().zip(&picks).map(|((source, _), pick)| match &*source.get().0 {
            source::Source::Stream(stream) => Ok((stream, pick as Pick)),
            _ => Err(raise("InputError", "only a compressed tar is read as a stream")),
        });
        let streams = streams.collect::<PyResult<Vec<_>>>()?;
        let reports = watching(py, tick.as_ref(), |progress| self.0.score_streams(&streams, threads.0, progress));
        buffer::trim();
        let member = |(name, row)| Ok((name, rows_or_error(py, row)?));
        let report = |report: Result<Picked>| match report {
            Ok(members) => members.into_iter().map(member).collect::<PyResult<Vec<_>>>()?.into_py_any(py),
            Err(error) => rows_or_error(py, Err(error)),
        };
        reports?.into_iter().map(report).collect()
    }

    /// The row of an array, which messages call `place`.
    fn score_array(&self, frame: usize, flow: &Numpy, place: String) -> PyResult<Vec<u8>> {
        let row = with_frame(flow, None, |view| {
            let progress = Progress::default();
            let truth = self.0.truth_alone(frame, &progress)?;
            truth.score(vec![truth.adopt(Flow::copy_of(view, None)?, place)]).remove(0)
        })?;
        Ok(bytemuck::cast_slice(&row).to_vec())
    }

    /// An array as it would be scored, and its ground truth.
    fn pair_array<'py>(&self, frame: usize, flow: &Numpy<'py>, place: &str) -> PyResult<[Bound<'py, PyAny>; 2]> {
        let [pred, gt] = with_frame(flow, None, |view| {
            let progress = Progress::default();
            let truth = self.0.truth_alone(frame, &progress)?;
            truth.pair(truth.adopt(Flow::copy_of(view, None)?, place.into())?)
        })?;
        Ok([to_array(flow.py(), pred, place, Some(1))?, to_array(flow.py(), gt, place, Some(1))?])
    }

    /// A frame's ground truth, then as booleans: the pixels that no mask leaves out if there is one, and each region.
    fn truth<'py>(&self, py: Python<'py>, frame: usize) -> PyResult<(Any<'py>, Option<Any<'py>>, Vec<Any<'py>>)> {
        let (flow, valid, regions, size) =
            polling(py, |progress| Ok(self.0.truth_alone(frame, progress)?.into_parts()))?;
        let flags = |mask: Mask| {
            filled::<u8>(py, &[size.height, size.width], |out| {
                let words = mask.as_flattened().iter().zip(out.chunks_mut(16));
                words.for_each(|(word, out)| {
                    out.iter_mut().zip(0..).for_each(|(flag, bit)| *flag = (word >> bit & 1) as u8)
                });
                Ok(())
            })?
            .call_method1("view", ("bool",))
        };
        let place = self.0.files.source.place(&self.0.files.flows[0][frame]);
        Ok((
            to_array(py, flow, &place, Some(1))?,
            valid.map(flags).transpose()?,
            regions.into_iter().map(flags).collect::<PyResult<_>>()?,
        ))
    }

    /// One prediction as it would be scored, and its ground truth.
    fn pair<'py>(
        &self,
        py: Python<'py>,
        frame: usize,
        source: &Source,
        name: OsString,
    ) -> PyResult<[Bound<'py, PyAny>; 2]> {
        let [pred, gt] = polling(py, |progress| self.0.pair(frame, &source.0, &name, progress))?;
        let gt_place = self.0.files.source.place(&self.0.files.flows[0][frame]);
        Ok([to_array(py, pred, &source.0.place(&name), Some(1))?, to_array(py, gt, &gt_place, Some(1))?])
    }
}
