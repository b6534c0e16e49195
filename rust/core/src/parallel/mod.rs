//! Sharing out work, and stopping it.
//!
//! There are two ways. [`pool::map`] spreads the bands of one frame or array over threads that are already running.
//! [`for_each`] gives whole frames or files to threads of its own, so a long job keeps no other caller waiting.

mod helpers;
pub mod pool;
mod progress;
mod workers;

pub use {progress::Progress, workers::*};
