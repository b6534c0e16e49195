//! PNG: flow, masks and pictures.

mod decode;
mod encode;
mod flow;
mod mask;
mod unfilter;

pub use encode::write_rgb8;
pub use flow::Encoding;
pub(super) use flow::{read, write};
pub use mask::MaskImage;

pub(super) fn is_non_flow(head: &[u8]) -> bool {
    decode::Header::parse(head).is_ok_and(|header| header.depth < 16 || header.colour.samples() < 3)
}
