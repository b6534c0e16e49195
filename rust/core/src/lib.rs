//! Reads optical flow and tallies its errors. Nothing here knows of Python.
//!
//! Data moves one way: a [`source`] turns names into bytes, a [`mod@format`] turns bytes into a [`flow::Flow`], the
//! [`kernel`] compares two [`layout::View`]s of flow, and [`score`] adds up what it finds.

pub mod colour;
pub mod drawing;
pub mod error;
pub mod flow;
pub mod format;
pub mod kernel;
pub mod layout;
pub mod parallel;
pub mod pending_file;
pub mod score;
pub mod source;

pub use error::{Error, Fault, Result};
pub use layout::Size;
pub use parallel::Progress;
