//! Working without the GIL, while Ctrl-C still gets through.

use crate::errors::OrRaise;
use flowscore_core::{Fault, Result, arrays::Poll, pool::Progress};
use pyo3::prelude::*;
use std::{
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
    time::Duration,
};

/// Runs work that asks now and then whether to go on.
pub fn polling<R: Send>(py: Python, work: impl FnOnce(Poll) -> Result<R> + Send) -> PyResult<R> {
    let mut signal = None;
    let outcome = py.detach(|| {
        work(&mut || {
            signal = Python::attach(|py| py.check_signals()).err();
            if signal.is_some() { Err(Fault::Cancelled.into()) } else { Ok(()) }
        })
    });
    signal.map_or_else(|| outcome.or_raise(), Err)
}

/// Runs long work on a thread of its own. This one handles signals, and tells `tick` how many steps were made.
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
            while ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                Python::attach(look_up).inspect_err(|_| progress.cancel())?;
            }
            Ok::<_, PyErr>(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })?;
    look_up(py).map(|()| outcome)
}
