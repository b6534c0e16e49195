//! Where values lie in memory.

pub mod buffer;
mod field;
mod view;

pub use {buffer::Buffer, field::*, view::*};
