//! A private pool of threads for short work.

use crate::{
    layout::{BAND, Size},
    parallel::helpers::with_helpers,
};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::ops::Range;
use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU64, Ordering::Relaxed},
};
use std::thread;

/// Waking a thread pays from this many pixels on.
const PIXELS_PER_THREAD: usize = 8 * BAND;

/// The pool and the process that owns its threads. Only ever tried: a forked child may inherit it locked.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// The number of cores that this process may use. Asking the system reads several files, so it is asked once a process.
pub fn cores() -> usize {
    static KNOWN: AtomicU64 = AtomicU64::new(0);
    let process = u64::from(std::process::id());
    if KNOWN.load(Relaxed) >> 32 != process {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        KNOWN.store(process << 32 | cores as u64, Relaxed);
    }
    KNOWN.load(Relaxed) as u32 as usize
}

/// The threads worth using on `pixels` pixels in memory.
pub fn threads_for(pixels: usize, limit: Option<usize>) -> usize {
    match pixels / PIXELS_PER_THREAD {
        0 | 1 => 1,
        useful => useful.min(limit.unwrap_or_else(cores)),
    }
}

/// A thread for each core but the caller's, unless none can be had right now.
fn pool() -> Option<Arc<ThreadPool>> {
    let mut slot = POOL.try_lock().ok()?;
    let process = std::process::id();
    // After a fork the threads are gone, and dropping their pool could wait on a lock that one of them held.
    std::mem::forget(slot.take_if(|(owner, _)| *owner != process));
    if slot.is_none() {
        let builder = ThreadPoolBuilder::new().num_threads((cores() - 1).max(1));
        *slot = Some((process, builder.thread_name(|index| format!("flowscore-{index}")).build().ok()?.into()));
    }
    slot.as_ref().map(|(_, pool)| pool.clone())
}

/// Applies `work` to every item on up to `threads` threads, and returns the results in the items' order.
///
/// The calling thread starts at once and helpers join in as they wake, so a job of 100 µs still gains. A share of
/// neighbouring items for each thread, in the place of one queue, gained nothing on `score`.
pub fn map<I: Send, R: Send>(
    threads: usize,
    items: impl ExactSizeIterator<Item = I>,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    let (len, threads) = (items.len(), threads.min(items.len()));
    let Some(pool) = (threads > 1).then(pool).flatten() else {
        return items.map(work).collect();
    };
    let mut results: Vec<Option<R>> = (0..len).map(|_| None).collect();
    let queue = Mutex::new(results.iter_mut().zip(items).collect::<Vec<_>>().into_iter());
    with_helpers(&pool, threads - 1, &|| {
        let next = || queue.lock().unwrap().next();
        while let Some((result, item)) = next() {
            *result = Some(work(item));
        }
    });
    drop(queue);
    results.into_iter().map(|result| result.expect("a helper panicked")).collect()
}

/// [`map`] over the bands of a frame, each with its part of `out`, which has one value for each pixel.
pub fn by_bands<T: Send, R: Send>(
    size: Size,
    out: &mut [T],
    limit: Option<usize>,
    work: impl Fn(Range<usize>, &mut [T]) -> R + Sync,
) -> Vec<R> {
    map(threads_for(size.pixels(), limit), size.bands().zip(out.chunks_mut(BAND)), |(pixels, out)| work(pixels, out))
}

#[cfg(test)]
mod tests {
    #[test]
    fn map_keeps_the_order_and_does_each_item_once() {
        for (threads, len) in [9, 1, 2, 3].into_iter().flat_map(|threads| [0, 1, 2, 7, 1000].map(|len| (threads, len)))
        {
            assert_eq!(super::map(threads, 0..len, |item| 3 * item), Vec::from_iter((0..len).map(|item| 3 * item)));
        }
    }
}
