//! Working without the GIL, while Ctrl-C still gets through.

use crate::errors::OrRaise;
use flowscore_core::{Progress, Result};
use pyo3::prelude::*;
use std::{
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
};

/// Runs work on this thread, which handles signals whenever the work checks its [`Progress`].
pub fn polling<R: Send>(py: Python, work: impl FnOnce(&Progress) -> Result<R> + Send) -> PyResult<R> {
    // What a handler raises waits in the thread's state until the work has unwound.
    let progress =
        Progress::asking(|| Python::attach(|py| py.check_signals().map_err(|error| error.restore(py)).is_ok()));
    let outcome = py.detach(|| work(&progress));
    if progress.is_cancelled() { Err(PyErr::fetch(py)) } else { outcome.or_raise() }
}

/// Runs work that has threads of its own on a further one. This one handles signals, and tells `tick` how many steps were made.
pub fn watching<R: Send>(
    py: Python,
    tick: Option<&Py<PyAny>>,
    work: impl FnOnce(&Progress) -> R + Send,
) -> PyResult<R> {
    let progress = &Progress::default();
    let look_up = |py: Python| {
        py.check_signals()?;
        tick.map_or(Ok(()), |tick| tick.call1(py, (progress.take(),)).map(drop))
    };
    let outcome = py.detach(|| {
        thread::scope(|scope| {
            let (alive, ended) = channel::<()>();
            let worker = thread::Builder::new().spawn_scoped(scope, move || (work(progress), drop(alive)).0);
            let worker = worker.map_err(Into::into).or_raise()?;
            while ended.recv_timeout(Progress::INTERVAL) == Err(RecvTimeoutError::Timeout) {
                Python::attach(look_up).inspect_err(|_| progress.cancel())?;
            }
            Ok::<_, PyErr>(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })?;
    look_up(py).map(|()| outcome)
}
