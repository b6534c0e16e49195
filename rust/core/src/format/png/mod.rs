//! PNG: flow, masks and pictures.

mod decode;
mod encode;
mod flow;
mod mask;
mod unfilter;

pub use encode::write_rgb8;
pub use flow::Encoding;
pub(super) use flow::{read_flow, write_flow};
pub use mask::Mask;

pub(super) fn is_picture(head: &[u8]) -> bool {
    decode::Header::parse(head).is_ok_and(|header| header.depth < 16 || header.colour.samples() < 3)
}
