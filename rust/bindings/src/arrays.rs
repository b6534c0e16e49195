//! Scoring arrays.

use crate::{
    borrow::{BorrowedArray, Numpy, filled},
    choices::{Choice, Threads, layouts, limit},
    errors::OrRaise,
    wait::polling,
};
use flowscore_core::{
    Result,
    kernel::{Caps, Rule, Sums, simd::Real},
    layout::Field,
    score::{
        arrays::Pair,
        tally::{self, PerRegion, Threshold},
    },
};
use pyo3::{prelude::*, types::PyBytes};
use std::collections::HashSet;

/// Borrows a prediction, its ground truth and its mask, checks their shapes with `fits`, and calls `work`.
fn with_pair<R>(
    (pred, gt, valid): (&Numpy, &Numpy, Option<&Numpy>),
    layout: Option<&Bound<PyAny>>,
    threads: Option<Threads>,
    fits: fn(&Field, &Field) -> Result<()>,
    work: impl FnOnce(Pair) -> PyResult<R>,
) -> PyResult<R> {
    let [pred_layout, gt_layout] = layouts(layout)?;
    let (pred, gt, valid) =
        (BorrowedArray::of(pred)?, BorrowedArray::of(gt)?, valid.map(BorrowedArray::of).transpose()?);
    let (pred, gt) = (pred.flow("pred", pred_layout)?, gt.flow("gt", gt_layout)?);
    fits(&pred, &gt).or_raise()?;
    let valid = valid.as_ref().map(|valid| valid.mask("valid", &pred)).transpose()?;
    work(Pair { pred, gt, valid, excluded: None, threads: limit(threads) })
}

/// The fields of `flowscore.Score`.
type Figures = (f64, f64, u64, u64, f64, f64, f64);

fn figures(sums: Sums) -> Figures {
    let percent = |count: u64| 100.0 * count as f64 / sums.pixels as f64;
    let [bad_1px, bad_3px, bad_5px] = sums.bad.map(percent);
    (sums.error / sums.pixels as f64, percent(sums.outliers), sums.pixels, sums.outliers, bad_1px, bad_3px, bad_5px)
}

#[pyfunction]
pub fn score(
    pred: &Numpy,
    gt: &Numpy,
    valid: Option<&Numpy>,
    rule: Choice<Rule>,
    layout: Option<&Bound<PyAny>>,
    threads: Option<Threads>,
) -> PyResult<Figures> {
    with_pair((pred, gt, valid), layout, threads, Field::check_same_shape, |pair| {
        polling(pred.py(), |progress| pair.score(rule.0, progress)).map(figures)
    })
}

/// The same, and the percentage of errors above each threshold.
#[pyfunction]
pub fn score_with(
    pred: &Numpy,
    gt: &Numpy,
    valid: Option<&Numpy>,
    rule: Choice<Rule>,
    thresholds: Vec<f64>,
    layout: Option<&Bound<PyAny>>,
    threads: Option<Threads>,
) -> PyResult<(Figures, Vec<f64>)> {
    let (sums, above) = with_pair((pred, gt, valid), layout, threads, Field::check_same_shape, |pair| {
        polling(pred.py(), |progress| pair.score_with(rule.0, &thresholds, progress))
    })?;
    Ok((figures(sums), above.iter().map(|count| 100.0 * count / sums.pixels as f64).collect()))
}

#[pyfunction]
pub fn epe_map<'py>(
    pred: &Numpy<'py>,
    gt: &Numpy,
    valid: Option<&Numpy>,
    layout: Option<&Bound<PyAny>>,
    threads: Option<Threads>,
) -> PyResult<Bound<'py, PyAny>> {
    fn map<'py, T: Real + numpy::Element>(py: Python<'py>, pair: &Pair) -> PyResult<Bound<'py, PyAny>> {
        filled::<T>(py, &pair.pred.pixel_shape(), |out| polling(py, |progress| pair.error_map(out, progress)))
    }
    with_pair((pred, gt, valid), layout, threads, Field::check_same_shape, |pair| {
        if pair.is_double() { map::<f64>(pred.py(), &pair) } else { map::<f32>(pred.py(), &pair) }
    })
}

/// The attributes of a `flowscore.tallies.Counting`.
#[derive(FromPyObject)]
struct Counting {
    rule: Choice<Rule>,
    max_flow: Option<f32>,
    max_component: Option<f32>,
    thresholds: Vec<(String, f64, bool)>,
    masks: Vec<String>,
    with_leaving: Option<usize>,
    wanted: HashSet<String>,
    per_region: HashSet<String>,
    speeds: Option<[f32; 2]>,
    budget: bool,
    doubled: bool,
    top_left: bool,
}

/// What to count in each frame.
#[pyclass(frozen, module = "flowscore._native")]
pub struct Spec {
    pub spec: tally::Spec,
    pub doubled: bool,
}

#[pymethods]
impl Spec {
    #[new]
    fn new(counting: Counting) -> Self {
        let Counting { masks, with_leaving, wanted, per_region, speeds, budget, doubled, top_left, .. } = counting;
        let [speed, component] = [counting.max_flow, counting.max_component].map(|cap| cap.unwrap_or(f32::INFINITY));
        let caps = counting.max_flow.or(counting.max_component).map(|_| Caps { speed, component });
        let thresholds: Vec<_> = counting
            .thresholds
            .into_iter()
            .map(|(name, limit, inclusive)| Threshold { name, limit, inclusive })
            .collect();
        let [error, outliers, bad_1px, wauc, checksum] =
            ["error", "outliers", "bad_1px", "wauc", "checksum"].map(|what| per_region.contains(what));
        let counted = thresholds.iter().any(|threshold| per_region.contains(&threshold.name));
        let per_region = PerRegion { error, outliers, bad_1px, thresholds: counted, wauc, checksum };
        let [angles, statistics, wauc] = ["angle", "deviation", "wauc"].map(|what| wanted.contains(what));
        let rule = counting.rule.0;
        Self {
            spec: tally::Spec {
                rule,
                caps,
                thresholds,
                masks,
                with_leaving,
                speeds,
                budget,
                top_left,
                angles,
                statistics,
                wauc,
                per_region,
            },
            doubled,
        }
    }

    fn columns(&self) -> Vec<String> {
        self.spec.columns()
    }

    /// A row of float64 for each frame.
    #[allow(clippy::too_many_arguments, reason = "they are those of Accumulator.update")]
    fn tally<'py>(
        &self,
        pred: &Numpy<'py>,
        gt: &Numpy,
        valid: Option<&Numpy>,
        excluded: Option<&Numpy>,
        masks: Vec<Numpy>,
        layout: Option<&Bound<PyAny>>,
        threads: Option<Threads>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let fits: fn(&Field, &Field) -> Result<()> = match (self.doubled, self.spec.top_left) {
            (false, _) => Field::check_same_shape,
            (true, false) => Field::check_doubled,
            // Most loaders have taken the sample already.
            (true, true) => |pred, gt| Field::check_same_shape(pred, gt).or_else(|_| Field::check_doubled(pred, gt)),
        };
        let rows = with_pair((pred, gt, valid), layout, threads, fits, |pair| {
            let arrays = masks.iter().map(BorrowedArray::of).collect::<PyResult<Vec<_>>>()?;
            let masks = arrays.iter().zip(&self.spec.masks).map(|(array, name)| array.mask(name, &pair.pred));
            let masks = masks.collect::<PyResult<Vec<_>>>()?;
            let excluded = excluded.map(BorrowedArray::of).transpose()?;
            let excluded = excluded.as_ref().map(|array| array.mask("occluded", &pair.pred)).transpose()?;
            let pair = Pair { excluded, ..pair };
            polling(pred.py(), |progress| pair.tally(&self.spec, &masks, progress))
        })?;
        Ok(PyBytes::new(pred.py(), bytemuck::cast_slice(&rows)))
    }
}
