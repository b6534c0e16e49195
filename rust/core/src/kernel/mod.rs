//! The vector code. Every function here gives the same bits on every instruction set: sums run in 16 fixed lanes, and
//! nothing is fused or reordered.

pub mod angle;
mod band;
mod breakdown;
mod classes;
mod compare;
mod extent;
mod lanes;
pub mod leaving;
mod map;
pub mod mask;
pub mod pairs;
pub mod region;
mod rowwise;
pub mod simd;
pub mod stage;
#[cfg(test)]
mod tests;
mod truth;
mod wauc;

pub use band::{Band, Bits, Caps, Rule};
pub use breakdown::{Breakdown, Scratch};
pub use classes::Classes;
pub use compare::{Sums, compare};
pub use extent::Extent;
pub use map::{error_map, scored_truth};
pub(crate) use simd::vectorised;
pub use truth::TruthBand;
