//! PNG: flow, masks and pictures.

mod decode;
mod encode;
mod flags;
mod flow;
mod unfilter;

pub use encode::write_rgb8;
pub(super) use flags::read_flags;
pub use flow::Encoding;
pub(super) use flow::{read, write};

pub(super) fn is_non_flow(head: &[u8]) -> bool {
    decode::Header::parse(head).is_ok_and(|header| header.depth < 16 || header.colour.samples() < 3)
}
