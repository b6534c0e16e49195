//! The threads of a long job.

use super::Progress;
use crate::Result;
use std::{
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

/// Runs `work` on the calling thread and on `threads - 1` new ones, or on as many as the system grants.
///
/// A rayon pool for each job lost: starting 128 threads took 16 ms before any work began.
pub fn on_threads(threads: usize, work: impl Fn() + Sync) {
    thread::scope(|scope| {
        let _ = (1..threads).try_for_each(|_| thread::Builder::new().spawn_scoped(scope, &work).map(drop));
        work();
    });
}

/// The results of `work` for each number below `len`, which threads take in order as they become free.
pub fn for_each<R: Send + Sync>(
    len: usize,
    threads: usize,
    progress: &Progress,
    work: impl Fn(usize) -> R + Sync,
) -> Result<Vec<R>> {
    let (next, results) = (AtomicUsize::new(0), Vec::from_iter((0..len).map(|_| OnceLock::new())));
    on_threads(threads.min(len), || {
        while let index = next.fetch_add(1, Relaxed)
            && index < len
            && progress.check().is_ok()
        {
            results[index].get_or_init(|| work(index));
        }
    });
    progress.check().map(|()| results.into_iter().filter_map(OnceLock::into_inner).collect())
}
