//! The vector code. Every function here gives the same bits on every instruction set: sums run in 16 fixed lanes, and
//! nothing is fused or reordered.

pub mod angle;
mod band;
mod extent;
mod lanes;
mod map;
mod pass;
pub mod region;
mod rowwise;
pub mod stage;
#[cfg(test)]
mod tests;

pub use band::{Band, Bits, Rule};
pub use extent::Extent;
pub use map::error_map;
pub use pass::{Detail, Marks, Sums, compare};
