//! Keeping the threads of one job on different cores.
//!
//! Linux may start a thread on the core of its parent, and leave another core idle for tens of milliseconds, which
//! is as long as many jobs take.

#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The cores that a job's threads were found on.
#[derive(Default)]
pub struct Cores {
    #[cfg(target_os = "linux")]
    taken: std::sync::Mutex<CpuSet>,
}

impl Cores {
    /// Moves this thread if another has its core, and one that it may use is left. The system may move it again.
    pub fn take(&self) {
        #[cfg(target_os = "linux")]
        {
            let mut taken = self.taken.lock().unwrap();
            let core = || sched_getcpu().min(CpuSet::MAX_CPU - 1);
            if taken.is_set(core())
                && let Ok(allowed) = sched_getaffinity(None)
            {
                let mut free = allowed;
                (0..CpuSet::MAX_CPU).filter(|core| taken.is_set(*core)).for_each(|core| free.unset(core));
                // An empty set is refused.
                let _ = sched_setaffinity(None, &free).and_then(|()| sched_setaffinity(None, &allowed));
            }
            taken.set(core());
        }
    }
}
