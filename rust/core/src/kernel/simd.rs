//! Which instruction set the vector code uses, and the number types that it works in.

use fearless_simd::{Level, SimdFloatElement};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static CHOSEN: AtomicUsize = AtomicUsize::new(0);

/// The instruction sets that this CPU has, best first.
fn available() -> impl Iterator<Item = (&'static str, Level)> {
    let best = Level::new();
    let all = cfg_select! {
        any(target_arch = "x86", target_arch = "x86_64") => [
            best.as_avx512().map(|token| ("avx512", Level::Avx512(token))),
            best.as_avx2().map(|token| ("avx2", Level::Avx2(token))),
            best.as_sse4_2().map(|token| ("sse4.2", Level::Sse4_2(token))),
            Some(("sse2", Level::baseline())),
        ],
        target_arch = "aarch64" => [Some(("neon", best))],
        _ => [Some(("portable", best))],
    };
    all.into_iter().flatten()
}

pub fn names() -> Vec<&'static str> {
    available().map(|(name, _)| name).collect()
}

/// Makes the whole process use the instruction set `name`, for tests and benchmarks. False if the CPU lacks it.
pub fn choose(name: &str) -> bool {
    available().position(|(known, _)| known == name).inspect(|index| CHOSEN.store(*index, Relaxed)).is_some()
}

#[inline]
pub fn level() -> Level {
    match CHOSEN.load(Relaxed) {
        0 => Level::new(),
        index => available().nth(index).map_or_else(Level::new, |(_, level)| level),
    }
}

/// Asks for the memory a page further on. The CPU's own prefetcher stops at the end of each small page, which is what
/// PyTorch's tensors lie in.
#[inline(always)]
pub fn prefetch_beyond<T>(_place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: A prefetch accesses nothing and never faults, whatever the address. Every x86-64 CPU has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_place.cast::<i8>().wrapping_add(4096), std::arch::x86_64::_MM_HINT_T0);
    }
}

/// Compiles an ordinary loop once for each instruction set, and runs the best one. Whatever the loop calls must be
/// `#[inline(always)]` or tiny.
macro_rules! vectorised {
    ($body:expr) => {
        fearless_simd::dispatch!($crate::kernel::simd::level(), _simd => $body)
    };
}
pub(crate) use vectorised;

/// The precision of per-pixel arithmetic.
pub trait Real: SimdFloatElement + bytemuck::Pod + PartialOrd + From<f32> + Into<f64> + Send + Sync {
    fn nearest(value: f64) -> Self;
    /// The next smaller number.
    fn below(self) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }

    fn below(self) -> Self {
        self.next_down()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }

    fn below(self) -> Self {
        self.next_down()
    }
}
