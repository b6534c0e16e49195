//! The vector code. Every function here gives the same bits on every instruction set: sums run in 16 fixed lanes, and
//! nothing is fused or reordered.

pub mod angle;
mod lanes;
mod pass;
pub mod region;
mod rowwise;
pub mod stage;
#[cfg(test)]
mod tests;

pub use pass::{Band, Bits, Detail, Marks, Rule, Sums, compare};
