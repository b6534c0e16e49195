//! Hands the vector code one strip of any view: in place where the layout allows, else through 2 KiB of scratch.

use crate::{
    kernel::{
        simd::{Real, prefetch_beyond},
        vectorised,
    },
    layout::{Grid, Packing, STRIP, Sample, Strided, View},
};
use bytemuck::Pod;
use fearless_simd::prelude::*;
use std::ops::Range;

pub type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

#[derive(Clone, Copy)]
pub enum Strip<'a, T> {
    Pairs(&'a [T; 2 * STRIP]),
    Planes(&'a [T; STRIP], &'a [T; STRIP]),
}

impl<T: Real> Strip<'_, T> {
    /// u and v of as many pixels from `at` on as a vector has lanes.
    #[inline(always)]
    pub fn load<S: Simd>(self, simd: S, at: usize) -> (Vector<S, T>, Vector<S, T>) {
        self.separated::<S>(self.stored(simd, at))
    }

    /// Sorts what [`Self::stored`] gave, or values that were computed from it lane by lane, into u and v.
    #[inline(always)]
    pub fn separated<S: Simd>(self, (first, second): (Vector<S, T>, Vector<S, T>)) -> (Vector<S, T>, Vector<S, T>) {
        if let Self::Pairs(_) = self { first.deinterleave(second) } else { (first, second) }
    }

    /// The values that [`Self::load`] gives, in the order in which they lie.
    #[inline(always)]
    pub fn stored<S: Simd>(self, simd: S, at: usize) -> (Vector<S, T>, Vector<S, T>) {
        match self {
            Self::Pairs(uv) => (load(simd, uv, 2 * at), load(simd, uv, 2 * at + Vector::<S, T>::LEN)),
            Self::Planes(u, v) => (load(simd, u, at), load(simd, v, at)),
        }
    }
}

/// Asks for the memory a page beyond the 16 pixels from `at` on.
#[inline(always)]
pub fn prefetch<T: Real>(strip: Strip<T>, at: usize) {
    match strip {
        Strip::Pairs(uv) => [0, 16].map(|line| prefetch_beyond(&uv[2 * at + line])),
        Strip::Planes(u, v) => [u, v].map(|plane| prefetch_beyond(&plane[at])),
    };
}

#[inline(always)]
pub fn load<S: Simd, T: Real>(simd: S, values: &[T], at: usize) -> Vector<S, T> {
    SimdBase::from_slice(simd, &values[at..at + Vector::<S, T>::LEN])
}

#[repr(align(64))]
pub struct Stage<T>([[T; STRIP]; 2]);

impl<T: Real> Default for Stage<T> {
    fn default() -> Self {
        Self([[T::zeroed(); STRIP]; 2])
    }
}

impl<T: Real> Stage<T> {
    /// The strip `pixels` of `view`. A short one is filled up with unknown flow.
    #[inline(always)]
    pub fn strip<'a>(&'a mut self, view: &View<'a>, pixels: &Range<usize>) -> Strip<'a, T> {
        in_place(view, pixels).unwrap_or_else(|| self.staged(view, pixels))
    }

    /// A strip that is not meant to be read.
    pub fn unfilled(&self) -> Strip<'_, T> {
        Strip::Planes(&self.0[0], &self.0[1])
    }

    /// Values that lie side by side stay so, which takes no shuffling.
    #[inline(never)]
    fn staged(&mut self, view: &View, pixels: &Range<usize>) -> Strip<'_, T> {
        let Grid { sample, column, channel, .. } = view.grid;
        if channel != sample.bytes() as isize || column != 2 * channel {
            let [u, v] = self.planes(view, pixels);
            return Strip::Planes(u, v);
        }
        let pairs: &mut [T; 2 * STRIP] = bytemuck::cast_mut(&mut self.0);
        for (offset, place) in view.pieces(pixels) {
            convert(view, offset, &mut pairs[2 * place.start..2 * place.end]);
        }
        pairs[2 * pixels.len()..].fill(f32::NAN.into());
        Strip::Pairs(pairs)
    }

    /// The same, always as all of u and all of v.
    #[inline(never)]
    pub fn planes(&mut self, view: &View, pixels: &Range<usize>) -> &[[T; STRIP]; 2] {
        let [u, v] = &mut self.0;
        for (offset, place) in view.pieces(pixels) {
            let (u, v) = (&mut u[place.clone()], &mut v[place]);
            match view.grid.sample {
                sample if view.grid.column == sample.bytes() as isize => {
                    convert(view, offset, u);
                    convert(view, offset + view.grid.channel, v);
                }
                Sample::F16 => vectorised!(gather(view, offset, u, v, |bits| widen_f16(bits).into())),
                Sample::Bf16 => vectorised!(gather(view, offset, u, v, |bits| widen_bf16(bits).into())),
                Sample::F32 => vectorised!(gather(view, offset, u, v, |value: f32| value.into())),
                Sample::F64 => vectorised!(gather(view, offset, u, v, T::nearest)),
                Sample::Packed(packing) => vectorised!(unpack(view, offset, u, v, packing)),
                Sample::Whole(_) => unreachable!("only masks hold whole numbers"),
            }
        }
        u[pixels.len()..].fill(f32::NAN.into());
        v[pixels.len()..].fill(f32::NAN.into());
        &self.0
    }
}

#[inline(always)]
fn in_place<'a, T: Real>(view: &View<'a>, pixels: &Range<usize>) -> Option<Strip<'a, T>> {
    let (grid, bytes) = (&view.grid, size_of::<T>() as isize);
    let own = if bytes == 4 { matches!(grid.sample, Sample::F32) } else { matches!(grid.sample, Sample::F64) };
    let (offset, run) = view.locate(pixels.start);
    if !own || run < STRIP || pixels.len() < STRIP {
        None
    } else if grid.column == 2 * bytes && grid.channel == bytes {
        Some(Strip::Pairs(aligned(view.bytes, offset)?))
    } else if grid.column == bytes {
        Some(Strip::Planes(aligned(view.bytes, offset)?, aligned(view.bytes, offset + grid.channel)?))
    } else {
        None
    }
}

#[inline(always)]
fn aligned<A: Pod>(bytes: &[u8], offset: isize) -> Option<&A> {
    bytemuck::try_from_bytes(&bytes[offset as usize..][..size_of::<A>()]).ok()
}

/// Fills `out` from values that lie side by side.
fn convert<T: Real>(view: &View, offset: isize, out: &mut [T]) {
    let bytes = &view.bytes[offset as usize..][..out.len() * view.grid.sample.bytes()];
    macro_rules! copy {
        ($value:expr) => {
            vectorised!(for (out, bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
                *out = $value(*bytes);
            })
        };
    }
    match view.grid.sample {
        Sample::F16 if widen_in_hardware(bytes, out) => {}
        Sample::F16 => copy!(|bytes| widen_f16(u16::from_ne_bytes(bytes)).into()),
        Sample::Bf16 => copy!(|bytes| widen_bf16(u16::from_ne_bytes(bytes)).into()),
        Sample::F32 => copy!(|bytes| f32::from_ne_bytes(bytes).into()),
        Sample::F64 => copy!(|bytes| T::nearest(f64::from_ne_bytes(bytes))),
        Sample::Packed(_) | Sample::Whole(_) => unreachable!("these never lie side by side"),
    }
}

/// Widens float16 to float32 with the CPU's own instruction, if it has one. The SIMD library has no such operation, and
/// the `half` crate makes a call for every eight values, which takes longer than scoring them.
#[cfg(target_arch = "x86_64")]
fn widen_in_hardware<T: Real>(bytes: &[u8], out: &mut [T]) -> bool {
    fearless_simd::kernel!(
        fn widen(_avx2: Avx2, bytes: &[u8], out: &mut [f32]) {
            let ((eights, rest), (whole, tail)) = (bytes.as_chunks::<16>(), out.as_chunks_mut::<8>());
            for (out, bytes) in whole.iter_mut().zip(eights) {
                *out = bytemuck::cast(std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(*bytes)));
            }
            for (out, bytes) in tail.iter_mut().zip(rest.as_chunks().0) {
                *out = widen_f16(u16::from_ne_bytes(*bytes));
            }
        }
    );
    let avx2 = crate::kernel::simd::level().as_avx2().filter(|_| size_of::<T>() == 4);
    avx2.map(|avx2| widen(avx2, bytes, bytemuck::cast_slice_mut(out))).is_some()
}

#[cfg(not(target_arch = "x86_64"))]
fn widen_in_hardware<T: Real>(_bytes: &[u8], _out: &mut [T]) -> bool {
    false
}

#[inline(always)]
fn gather<R: Pod, T>(view: &View, offset: isize, u: &mut [T], v: &mut [T], value: impl Fn(R) -> T) {
    let (one, column, channel) = (size_of::<R>() as isize, view.grid.column, view.grid.channel);
    // The branches are alike but for their constant strides, which let the compiler use shuffles instead of single loads.
    macro_rules! copy {
        ($column:expr, $channel:expr) => {{
            let from_u = Strided::new(view.bytes, offset, $column, u.len());
            let from_v = Strided::new(view.bytes, offset + $channel, $column, u.len());
            for (index, (u, v)) in u.iter_mut().zip(v).enumerate() {
                (*u, *v) = (value(from_u.get(index)), value(from_v.get(index)));
            }
        }};
    }
    match (column % one == 0).then_some((column / one, channel == one)) {
        Some((2, true)) => copy!(2 * one, one),
        Some((3, true)) => copy!(3 * one, one),
        Some((4, true)) => copy!(4 * one, one),
        Some((-2, true)) => copy!(-2 * one, one),
        Some((2, _)) => copy!(2 * one, channel),
        Some((-1, _)) => copy!(-one, channel),
        _ => copy!(column, channel),
    }
}

#[inline(always)]
fn unpack<T: Real>(view: &View, offset: isize, u: &mut [T], v: &mut [T], packing: Packing) {
    let Packing { zero, step, flagged } = packing;
    let channel = |index: isize| Strided::<u16>::new(view.bytes, offset + 2 * index, 6, u.len());
    let (r, g, b) = (channel(0), channel(1), channel(2));
    for (index, (u, v)) in u.iter_mut().zip(v).enumerate() {
        let zero = if flagged & (b.get(index) == 0) { f32::NAN } else { zero };
        *u = ((f32::from(u16::from_be(r.get(index))) - zero) * step[0]).into();
        *v = ((f32::from(u16::from_be(g.get(index))) - zero) * step[1]).into();
    }
}

/// Free of branches and of subnormal operands, so that it vectorises on every instruction set.
#[inline(always)]
pub fn widen_f16(bits: u16) -> f32 {
    const SMALLEST_NORMAL: u32 = 113 << 23;
    let bits = u32::from(bits);
    let moved = (bits & 0x7fff) << 13;
    let magnitude = match bits & 0x7c00 {
        0 => (f32::from_bits(moved + SMALLEST_NORMAL) - f32::from_bits(SMALLEST_NORMAL)).to_bits(),
        exponent => moved + if exponent == 0x7c00 { 224 << 23 } else { 112 << 23 },
    };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

#[inline(always)]
pub fn widen_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}
