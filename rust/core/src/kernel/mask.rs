//! Masks of any type and layout, as bits.

use crate::{
    Fault, Result,
    kernel::{
        Bits,
        simd::level,
        stage::{widen_bf16, widen_f16},
        vectorised,
    },
    layout::{BAND, Sample, Strided, View},
};
use bytemuck::Pod;
use fearless_simd::{dispatch, prelude::*, u8x64};
use std::ops::Range;

/// Pixels that are turned into flags at a time.
const CHUNK: usize = 1024;

/// Sets the bit of each pixel in the band `pixels` whose value is not zero. Fails on NaN and on fractions.
pub fn band_bits(mask: &View, pixels: &Range<usize>) -> Result<Bits> {
    let mut bits = [0; BAND / 16];
    for (start, bits) in pixels.clone().step_by(CHUNK).zip(bits.as_chunks_mut::<{ CHUNK / 16 }>().0) {
        let mut flags = [0; CHUNK];
        for (offset, place) in mask.pieces(&(start..pixels.end.min(start + CHUNK))) {
            let flags = &mut flags[place];
            let whole = match mask.grid.sample {
                Sample::Whole(1) => vectorised!(flag(mask, offset, flags, |value: u8| (value != 0, true))),
                Sample::Whole(2) => vectorised!(flag(mask, offset, flags, |value: u16| (value != 0, true))),
                Sample::Whole(4) => vectorised!(flag(mask, offset, flags, |value: u32| (value != 0, true))),
                Sample::Whole(_) => vectorised!(flag(mask, offset, flags, |value: u64| (value != 0, true))),
                Sample::F16 => vectorised!(flag(mask, offset, flags, |bits| judge(widen_f16(bits)))),
                Sample::Bf16 => vectorised!(flag(mask, offset, flags, |bits| judge(widen_bf16(bits)))),
                Sample::F32 => vectorised!(flag(mask, offset, flags, judge)),
                Sample::F64 => {
                    vectorised!(flag(mask, offset, flags, |value: f64| (value != 0.0, value.fract() == 0.0)))
                }
                Sample::Packed(_) => unreachable!("only flow is packed"),
            };
            if !whole {
                let message =
                    "a mask holds NaN or a fraction, and masks are not weights; threshold it, as in valid >= 0.5";
                return Err(Fault::NotBinary(message.into()).into());
            }
        }
        dispatch!(level(), simd => pack(simd, &flags, bits));
    }
    Ok(bits)
}

/// The pixels of a band that are `valid` and not `excluded`, or none if neither mask is given.
#[inline]
pub fn scored_bits(valid: Option<View>, excluded: Option<View>, pixels: &Range<usize>) -> Result<Option<Bits>> {
    let mut bits = valid.map(|valid| band_bits(&valid, pixels)).transpose()?;
    if let Some(excluded) = excluded {
        let kept = bits.get_or_insert([u16::MAX; BAND / 16]).iter_mut();
        kept.zip(band_bits(&excluded, pixels)?).for_each(|(kept, excluded)| *kept &= !excluded);
    }
    Ok(bits)
}

/// Whether a value is set, and whether it is a whole number.
#[inline(always)]
fn judge(value: f32) -> (bool, bool) {
    (value != 0.0, value.fract() == 0.0)
}

#[inline(always)]
fn flag<R: Pod>(mask: &View, offset: isize, flags: &mut [u8], judge: impl Fn(R) -> (bool, bool)) -> bool {
    let mut all_whole = true;
    // A constant stride lets the usual case vectorise.
    macro_rules! copy {
        ($column:expr) => {{
            let values = Strided::new(mask.bytes, offset, $column, flags.len());
            for (index, flag) in flags.iter_mut().enumerate() {
                let (set, whole) = judge(values.get(index));
                *flag = set.into();
                all_whole &= whole;
            }
        }};
    }
    let one = size_of::<R>() as isize;
    if mask.grid.column == one {
        copy!(one)
    } else {
        copy!(mask.grid.column)
    }
    all_whole
}

#[inline(always)]
fn pack<S: Simd>(simd: S, flags: &[u8; CHUNK], bits: &mut [u16; CHUNK / 16]) {
    for (flags, bits) in flags.as_chunks::<64>().0.iter().zip(bits.as_chunks_mut::<4>().0) {
        let set = u8x64::from_slice(simd, flags).simd_ne(0).to_bitmask();
        *bits = [0, 16, 32, 48].map(|shift| (set >> shift) as u16);
    }
}

#[inline(always)]
pub fn is_set(bits: &Bits, pixel: usize) -> bool {
    bits[pixel / 16] >> (pixel % 16) & 1 == 1
}
