//! Reads optical flow and tallies its errors. Nothing here knows of Python.
//!
//! Data moves one way: a [`source`] turns names into bytes, a [`mod@format`] turns bytes into a [`flow::Flow`], the
//! [`kernel`] compares two [`view::View`]s of flow, and [`tally`] adds up what it finds. [`arrays`] drives that for
//! memory that the caller owns, [`run`] for files.

pub mod adjust;
pub mod arrays;
pub mod buffer;
pub mod colour;
pub mod crew;
pub mod deflate;
pub mod draft;
pub mod error;
pub mod field;
pub mod fill;
pub mod flow;
pub mod format;
pub mod frame;
pub mod kernel;
pub mod mask;
mod offer;
pub mod pairs;
pub mod pool;
mod progress;
mod resize;
pub mod run;
mod seats;
pub mod simd;
pub mod source;
pub mod tallier;
pub mod tally;
pub mod view;

pub use error::{Error, Fault, Result};
pub use progress::Progress;
pub use view::Size;
