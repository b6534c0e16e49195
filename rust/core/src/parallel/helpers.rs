//! Letting a pool's threads join in borrowed work, without waiting for those that come too late.
//!
//! A rayon scope ends only when each of its tasks has run. On a busy machine, a thread may take milliseconds to wake for
//! work that its caller finishes alone in a tenth of one. Even on a quiet one, `score` of a Sintel frame takes 1.15 times
//! as long with a scope.

use rayon::ThreadPool;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, PoisonError, RwLock},
    time::{Duration, Instant},
};

/// How long the caller waits for helpers on their last items before it sleeps.
const SPIN: Duration = Duration::from_micros(50);

type Help<'a> = &'a (dyn Fn() + Sync);

/// Helpers hold the lock for reading while they work. Dropping this waits for them, and takes the work away.
struct SharedWork(Arc<RwLock<Option<Help<'static>>>>);

/// Runs `help` here, and on those of `helpers` threads that start meanwhile. A helper that panics just stops.
pub fn with_helpers(pool: &ThreadPool, helpers: usize, help: Help) {
    // SAFETY: Only the lifetime changes. The reference is used only under the read lock, and `SharedWork` removes it under
    // the write lock before this function returns or unwinds.
    let help = unsafe { std::mem::transmute::<Help, Help<'static>>(help) };
    let work = SharedWork(Arc::new(RwLock::new(Some(help))));
    for _ in 0..helpers {
        let shared = work.0.clone();
        pool.spawn(move || {
            if let Ok(held) = shared.try_read()
                && let Some(help) = *held
            {
                let _ = catch_unwind(AssertUnwindSafe(help));
            }
        });
    }
    help();
}

impl Drop for SharedWork {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.0.try_write().is_err() && start.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::channel,
    };

    #[test]
    fn a_helper_is_waited_for_only_if_it_has_started() {
        let (pool, calls) = (rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap(), AtomicUsize::new(0));
        let (release, released) = channel::<()>();
        pool.spawn(move || _ = released.recv_timeout(Duration::from_secs(60)));
        with_helpers(&pool, 1, &|| _ = calls.fetch_add(10, Relaxed));
        release.send(()).expect("the pool is still busy");

        let started = Barrier::new(2);
        let help = || {
            started.wait();
            if rayon::current_thread_index().is_some() {
                std::thread::sleep(Duration::from_millis(20));
                calls.fetch_add(1, Relaxed);
            }
        };
        with_helpers(&pool, 1, &help);
        assert_eq!(calls.into_inner(), 11);
    }
}
