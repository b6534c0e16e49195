//! From predictions and ground truth to rows of sums and counts: [`arrays`] in memory, and [`run`]s of files.

pub mod arrays;
pub mod frame;
pub mod run;
mod tallier;
pub mod tally;
