//! Keeping many requests in flight on storage that waits, as NFS and Lustre do, and none more on storage that does not.
//!
//! The threads that compute stay as many as were asked for. Others only open files and have the system read them into
//! its cache, so the process takes no more memory.

use super::{Slice, Source};
use crate::{Progress, Result, parallel::for_each};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// Threads that do nothing but wait for the storage.
const WAITING_THREADS: usize = 32;
/// Files that are fetched before any thread has come to them.
const FILES_AHEAD: usize = 64;
/// From the page cache, a small request takes a few microseconds.
const SLOW: Duration = Duration::from_micros(150);

/// Whether recent small requests have waited. One alone may only have lost its core.
#[derive(Default)]
pub struct Latency(AtomicUsize);

impl Latency {
    pub fn is_high(&self) -> bool {
        self.0.load(Relaxed) > 2
    }

    pub fn timing<R>(&self, request: impl FnOnce() -> R) -> R {
        let (start, outcome) = (Instant::now(), request());
        let change =
            |score: usize| if start.elapsed() > SLOW { Some((score + 2).min(16)) } else { score.checked_sub(1) };
        let _ = self.0.try_update(Relaxed, Relaxed, change);
        outcome
    }

    /// [`for_each`] for small requests, on many more threads from when they prove slow. `work` does its own timing.
    pub fn requests<R: Send + Sync>(
        &self,
        len: usize,
        threads: usize,
        progress: &Progress,
        work: impl Fn(usize) -> R + Sync,
    ) -> Result<Vec<R>> {
        // A thread pays from some dozens of warm requests on.
        let mut results =
            for_each(len, threads.min(len / 64), progress, |index| (!self.is_high()).then(|| work(index)))?;
        let mut left: Vec<usize> = (0..len).filter(|index| results[*index].is_none()).collect();
        // Some file systems look up one name of a folder at a time, so neighbours are not asked for together.
        left.sort_by_key(|index| index % len.div_ceil(WAITING_THREADS));
        let late = for_each(left.len(), WAITING_THREADS, progress, |index| work(left[index]))?;
        left.into_iter().zip(late).for_each(|(index, result)| results[index] = Some(result));
        Ok(results.into_iter().flatten().collect())
    }
}

/// [`Latency::requests`] where each item is one small request.
pub fn small_requests<I: Sync, R: Send + Sync>(
    items: &[I],
    threads: usize,
    progress: &Progress,
    work: impl Fn(&I) -> R + Sync,
) -> Result<Vec<R>> {
    let latency = Latency::default();
    latency.requests(items.len(), threads, progress, |index| latency.timing(|| work(&items[index])))
}

/// A quarter of the files that the process may have open: one such share for scoring, and one for fetching ahead.
pub fn file_allowance() -> usize {
    let limit = cfg_select! {
        target_os = "linux" => rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX),
        _ => 256u64,
    };
    limit.min(4096) as usize / 4
}

pub type Member<'a> = (&'a Arc<Source>, &'a OsStr);

/// Fetches the members that a job will read next, while the storage is slow.
#[derive(Default)]
pub struct Fetcher {
    shared: Arc<Shared>,
    pool: OnceLock<Option<ThreadPool>>,
    opened: AtomicUsize,
}

#[derive(Default)]
struct Shared {
    latency: Latency,
    slots: AtomicUsize,
}

/// One member that is on its way. It stays open, since some file systems forget what they cached when it is opened anew.
struct Slot {
    source: Arc<Source>,
    name: OsString,
    slice: OnceLock<Option<Slice>>,
    shared: Arc<Shared>,
}

impl Slot {
    /// Whoever comes first opens it.
    fn open(&self) -> Option<&Slice> {
        self.slice.get_or_init(|| self.shared.open((&self.source, &self.name))).as_ref()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.shared.slots.fetch_sub(1, Relaxed);
    }
}

impl Shared {
    /// None if that fails, which the member's reader will find out for itself.
    fn open(&self, (source, name): Member) -> Option<Slice> {
        self.latency.timing(|| {
            let slice = source.stored(name)?;
            if self.latency.is_high() {
                slice.read_ahead(0..slice.len);
            }
            slice.touch(0..1);
            Some(slice)
        })
    }
}

/// The members of one piece of work.
pub struct Fetched<'a> {
    fetcher: &'a Fetcher,
    slots: Vec<Arc<Slot>>,
}

impl Fetched<'_> {
    /// The member's stored bytes, if they were fetched, or were opened now to see whether the storage is slow.
    pub fn open(&self, member @ (source, name): Member) -> Option<Slice> {
        if let Some(slot) = self.slots.iter().find(|slot| slot.name == name && Arc::ptr_eq(&slot.source, source)) {
            return slot.open().cloned();
        }
        let (shared, number) = (&self.fetcher.shared, self.fetcher.opened.fetch_add(1, Relaxed));
        // A prime, so that each of a frame's files gets its turn.
        (number < 8 || number.is_multiple_of(17) || shared.latency.0.load(Relaxed) > 0).then(|| shared.open(member))?
    }
}

impl Fetcher {
    /// Starts to fetch `members`, if the storage is slow.
    pub fn fetch<'m>(&self, members: impl FnOnce() -> Vec<Member<'m>>) -> Fetched<'_> {
        let start = || ThreadPoolBuilder::new().num_threads(WAITING_THREADS).build().ok();
        let pool = self.shared.latency.is_high().then(|| self.pool.get_or_init(start).as_ref()).flatten();
        let mut slots = Vec::new();
        if let Some(pool) = pool {
            for (source, name) in
                members().into_iter().take(file_allowance().saturating_sub(self.shared.slots.load(Relaxed)))
            {
                self.shared.slots.fetch_add(1, Relaxed);
                let slot = Arc::new(Slot {
                    source: source.clone(),
                    name: name.into(),
                    slice: OnceLock::new(),
                    shared: self.shared.clone(),
                });
                let wanted = Arc::downgrade(&slot);
                slots.push(slot);
                // Where the system takes no advice, touching the bytes has them read.
                pool.spawn(move || _ = wanted.upgrade().map(|slot| slot.open().map(|slice| slice.touch(0..slice.len))));
            }
        }
        Fetched { fetcher: self, slots }
    }

    /// [`for_each`], with the `members` of the next pieces of work fetched meanwhile.
    pub fn for_each<'m, R: Send + Sync>(
        &self,
        len: usize,
        threads: usize,
        progress: &Progress,
        members: impl Fn(usize) -> Vec<Member<'m>> + Sync,
        work: impl Fn(usize, &Fetched) -> R + Sync,
    ) -> Result<Vec<R>> {
        // Two requests show that the storage is slow. Without them, each thread waits through its first piece alone.
        (0..len).flat_map(&members).take(2).for_each(|member| drop(self.shared.open(member)));
        let ahead = Mutex::new((0, HashMap::<usize, Fetched>::new()));
        let take = |index: usize| {
            let (next, waiting) = &mut *ahead.lock().unwrap();
            *next = index.max(*next);
            let has_room = || self.shared.latency.is_high() && self.shared.slots.load(Relaxed) < file_allowance();
            while *next < len
                && waiting.values().map(|one| one.slots.len().max(1)).sum::<usize>() < FILES_AHEAD
                && has_room()
            {
                waiting.insert(*next, self.fetch(|| members(*next)));
                *next += 1;
            }
            waiting.remove(&index)
        };
        for_each(len, threads, progress, |index| {
            let is_fetching = self.shared.latency.is_high() || self.shared.slots.load(Relaxed) > 0;
            work(
                index,
                &is_fetching.then(|| take(index)).flatten().unwrap_or(Fetched { fetcher: self, slots: Vec::new() }),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{collections::HashSet, thread};

    #[test]
    fn slow_requests_get_more_threads_and_keep_their_order() {
        let items = Vec::from_iter(0..200);
        let wait = |item: &usize| {
            thread::sleep(20 * SLOW);
            (*item, thread::current().id())
        };
        let (order, threads): (Vec<_>, HashSet<_>) =
            small_requests(&items, 1, &Progress::default(), wait).unwrap().into_iter().unzip();
        assert_eq!(order, items);
        assert!(threads.len() > 1);
    }

    #[test]
    fn fetched_files_are_the_right_ones() {
        let folder = tempfile::tempdir().unwrap();
        let paths = Vec::from_iter((0..300).map(|index| folder.path().join(index.to_string())));
        (1..300).for_each(|index| std::fs::write(&paths[index], index.to_string()).unwrap());
        let (source, fetcher) = (Arc::new(Source::Files), Fetcher::default());
        let member = |index: usize| (&source, paths[index].as_os_str());
        fetcher.shared.latency.0.store(usize::MAX / 2, Relaxed);
        let read = |index, fetched: &Fetched| {
            fetcher.shared.latency.0.store(usize::MAX / 2, Relaxed);
            assert!(fetcher.shared.slots.load(Relaxed) <= file_allowance());
            fetched.open(member(index)).map(|slice| slice.load().unwrap().to_vec())
        };
        let found = fetcher.for_each(300, 1, &Progress::default(), |index| vec![member(index)], read).unwrap();
        assert!(fetcher.pool.get().is_some());
        assert_eq!(found, Vec::from_iter((0..300).map(|index| (index > 0).then(|| index.to_string().into_bytes()))));
    }
}
