//! The threads of a long job. They take whole frames, and help with parts of frames once none is left for them.

use crate::{pool, seats::Seats};
use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

/// Runs `work` on the calling thread and on `threads - 1` new ones, or on as many as the system grants.
///
/// In the pool, a long job would keep the short ones of other callers waiting.
pub fn crew(threads: usize, work: impl Fn() + Sync) {
    if threads < 2 {
        return work();
    }
    let seats = Seats::default();
    seats.take();
    let help = || {
        seats.take();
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

/// How many more threads a job may use than have work of their own.
pub struct Spare {
    idle: AtomicUsize,
    lent: AtomicUsize,
}

impl Spare {
    pub const fn new(threads: usize) -> Self {
        Self { idle: AtomicUsize::new(threads), lent: AtomicUsize::new(0) }
    }

    /// For a thread that has run out of work.
    pub fn add_one(&self) {
        self.idle.fetch_add(1, Relaxed);
    }

    /// [`pool::map`] on up to `useful` threads. This one works alone for as long as no other is spare.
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
                pool::grow(self.lent.fetch_add(helpers, Relaxed) + helpers);
                results.extend(pool::map(1 + helpers, items, work));
                self.lent.fetch_sub(helpers, Relaxed);
                self.idle.fetch_add(helpers, Relaxed);
                return results;
            }
            let Some(item) = items.next() else { return results };
            results.push(work(item));
        }
    }
}
