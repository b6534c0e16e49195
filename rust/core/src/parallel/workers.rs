//! The threads of a long job. They take whole frames, and help with parts of frames once none is left for them.

use crate::parallel::{affinity::Cores, pool};
use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

/// Runs `work` on the calling thread and on `threads - 1` new ones, or on as many as the system grants.
///
/// In the pool, a long job would keep the short ones of other callers waiting.
pub fn on_threads(threads: usize, work: impl Fn() + Sync) {
    if threads < 2 {
        return work();
    }
    let cores = Cores::default();
    cores.take();
    let help = || {
        cores.take();
        work();
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            if thread::Builder::new().spawn_scoped(scope, help).is_err() {
                break;
            }
        }
        // New threads that wait behind this one can now move.
        thread::yield_now();
        work();
    });
}

/// The threads that a job may use, but that have no work of their own.
pub struct IdleThreads {
    idle: AtomicUsize,
    helping: AtomicUsize,
}

impl IdleThreads {
    pub const fn new(threads: usize) -> Self {
        Self { idle: AtomicUsize::new(threads), helping: AtomicUsize::new(0) }
    }

    /// For a thread that has run out of work.
    pub fn add_one(&self) {
        self.idle.fetch_add(1, Relaxed);
    }

    /// [`pool::map`] on up to `useful` threads. This one works alone for as long as no other is idle.
    pub fn map<I: Send, R: Send>(
        &self,
        useful: usize,
        mut items: impl ExactSizeIterator<Item = I>,
        work: impl Fn(I) -> R + Sync,
    ) -> Vec<R> {
        let mut results = Vec::with_capacity(items.len());
        loop {
            let wanted = useful.min(items.len()).saturating_sub(1);
            let borrow = |idle: usize| (idle.min(wanted) > 0).then(|| idle.saturating_sub(wanted));
            if let Ok(idle) = self.idle.fetch_update(Relaxed, Relaxed, borrow) {
                let helpers = idle.min(wanted);
                pool::grow(self.helping.fetch_add(helpers, Relaxed) + helpers);
                results.extend(pool::map(1 + helpers, items, work));
                self.helping.fetch_sub(helpers, Relaxed);
                self.idle.fetch_add(helpers, Relaxed);
                return results;
            }
            let Some(item) = items.next() else { return results };
            results.push(work(item));
        }
    }
}
