//! Sharing out work, and stopping it.

mod affinity;
mod helpers;
pub mod pool;
mod progress;
mod workers;

pub use {progress::Progress, workers::*};
