//! Flow as users get it: float32 pairs, with NaN in both where it is unknown.

use crate::{
    Result,
    kernel::{
        mask::band_bits,
        stage::{Stage, Strip},
        vectorised,
    },
    layout::{Grid, STRIP, Sample, Strided, UNKNOWN_BEYOND, View, is_known, strips},
    parallel::pool,
};
use std::{hint::select_unpredictable, ops::Range};

/// Writes a whole frame to `out`. Where `valid` is zero, the flow becomes unknown.
pub fn copy_frame(view: &View, valid: Option<&View>, out: &mut [[f32; 2]], threads: Option<usize>) -> Result<()> {
    let outcomes = pool::by_bands(view.grid.size, out, threads, |pixels, out| {
        copy_band(view, &pixels, out);
        if let Some(valid) = valid {
            let (bits, nan) = (band_bits(valid, &pixels)?, bytemuck::cast::<_, u64>([f32::NAN; 2]));
            vectorised!(for (pairs, bits) in out.chunks_mut(16).zip(bits) {
                for (lane, pair) in pairs.iter_mut().enumerate() {
                    *pair = bytemuck::cast(select_unpredictable(bits >> lane & 1 == 1, bytemuck::cast(*pair), nan));
                }
            });
        }
        Ok(())
    });
    outcomes.into_iter().collect()
}

/// Writes `pixels` of any view to `out`.
pub fn copy_band(view: &View, pixels: &Range<usize>, out: &mut [[f32; 2]]) {
    let Grid { sample, column, channel, .. } = view.grid;
    // Each constant stride is compiled to shuffles of its own.
    macro_rules! copy {
        ($column:literal, $channel:expr) => {
            for (offset, place) in view.pieces(pixels) {
                let out = &mut out[place];
                let top = vectorised!({
                    let u = Strided::new(view.bytes, offset, $column, out.len());
                    let v = Strided::new(view.bytes, offset + $channel, $column, out.len());
                    let mut top = 0;
                    for (index, out) in out.iter_mut().enumerate() {
                        let (u, v) = (u.get(index), v.get(index));
                        (*out, top) = ([u, v], top.max(rank(u)).max(rank(v)));
                    }
                    top
                });
                if top > rank(UNKNOWN_BEYOND) {
                    void_each(out);
                }
            }
        };
    }
    match (sample, column, channel) {
        (Sample::F32, 4, _) => copy!(4, channel),
        // PFM's triples.
        (Sample::F32, 12, 4) => copy!(12, 4),
        _ => copy_by_strips(view, pixels, out),
    }
}

fn copy_by_strips(view: &View, pixels: &Range<usize>, out: &mut [[f32; 2]]) {
    let mut stage = Stage::<f32>::default();
    for (strip, out) in strips(pixels).zip(out.chunks_mut(STRIP)) {
        match stage.strip(view, &strip) {
            Strip::Pairs(pairs) => out.copy_from_slice(&pairs.as_chunks().0[..strip.len()]),
            Strip::Planes(u, v) => vectorised!(for ((out, u), v) in out.iter_mut().zip(u).zip(v) {
                *out = [*u, *v];
            }),
        }
    }
    void_unknown(out);
}

/// Without their signs, floats order as their bits do, with NaN on top. A maximum of integers vectorises.
#[inline(always)]
fn rank(value: f32) -> u32 {
    value.abs().to_bits()
}

pub fn all_known(pairs: &[[f32; 2]]) -> bool {
    let top = vectorised!(pairs.as_flattened().iter().fold(
        0,
        #[inline(always)]
        |top, value| top.max(rank(*value))
    ));
    top <= rank(UNKNOWN_BEYOND)
}

pub fn void_unknown(pairs: &mut [[f32; 2]]) {
    if !all_known(pairs) {
        void_each(pairs);
    }
}

fn void_each(pairs: &mut [[f32; 2]]) {
    vectorised!(for [u, v] in pairs {
        let known = is_known(*u, *v);
        (*u, *v) = (if known { *u } else { f32::NAN }, if known { *v } else { f32::NAN });
    });
}
