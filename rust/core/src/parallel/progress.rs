//! The flag and the counter that a long job shares with its caller.

use crate::{Fault, Result};
use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

/// How far a long job has come, and whether its caller still wants it.
#[derive(Default)]
pub struct Progress {
    done: AtomicUsize,
    cancelled: AtomicBool,
    /// For work on the caller's own thread: that thread, and what says there whether to go on.
    ask: Option<(ThreadId, fn() -> bool)>,
    asked: Mutex<Option<Instant>>,
}

impl Progress {
    /// How often the caller gets a say.
    pub const INTERVAL: Duration = Duration::from_millis(50);

    pub fn asking(ask: fn() -> bool) -> Self {
        Self { ask: Some((thread::current().id(), ask)), ..Self::default() }
    }

    pub fn advance(&self, steps: usize) {
        self.done.fetch_add(steps, Relaxed);
    }

    /// The steps made since the last call.
    pub fn take(&self) -> usize {
        self.done.swap(0, Relaxed)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Fails if the work is no longer wanted.
    pub fn check(&self) -> Result<()> {
        if let Some((_, ask)) = self.ask.filter(|(caller, _)| *caller == thread::current().id() && !self.is_cancelled())
        {
            let (mut asked, now) = (self.asked.lock().unwrap(), Instant::now());
            if now - *asked.get_or_insert(now) >= Self::INTERVAL {
                *asked = Some(now);
                self.cancelled.store(!ask(), Relaxed);
            }
        }
        if self.is_cancelled() { Err(Fault::Cancelled.into()) } else { Ok(()) }
    }
}
