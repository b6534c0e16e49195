//! Bilinear resampling, with pixel centres at half steps, as OpenCV's `INTER_LINEAR` and PyTorch's `align_corners=False`.

use crate::{Result, Size, flow::Flow, simd::vectorised, view::STRIP};

/// The two old positions around a new one, and the weight of the second. A hole with no weight is not touched.
#[derive(Clone, Copy)]
struct Tap {
    before: u32,
    after: u32,
    weight: f32,
}

impl Tap {
    fn at(index: usize, old: usize, new: usize) -> Self {
        let at = ((index as f64 + 0.5) * old as f64 / new as f64 - 0.5).clamp(0.0, (old - 1) as f64);
        let (before, weight) = (at as u32, at - f64::from(at as u32));
        Self { before, after: before + u32::from(weight > 0.0), weight: weight as f32 }
    }
}

/// `flow` at the size `wanted`, with u rescaled by the width and v by the height.
pub fn resized(flow: &Flow, wanted: Size) -> Result<Flow> {
    let (size, source) = (flow.size(), flow.to_pairs()?);
    let columns: Vec<_> = (0..wanted.width).map(|x| Tap::at(x, size.width, wanted.width)).collect();
    let factors = [wanted.width as f32 / size.width as f32, wanted.height as f32 / size.height as f32];
    Ok(Flow::computed(wanted, move |pixels, out| {
        let mut blended = Vec::new();
        for y in pixels.start / wanted.width..pixels.end.div_ceil(wanted.width) {
            let (start, end) = (pixels.start.max(y * wanted.width), pixels.end.min((y + 1) * wanted.width));
            let columns = &columns[start - y * wanted.width..end - y * wanted.width];
            let (first, last) = (columns[0].before as usize, columns[columns.len() - 1].after as usize);
            let row = |y: u32| source.values::<[f32; 2]>()[y as usize * size.width..][first..=last].as_flattened();
            let Tap { before, after, weight } = Tap::at(y, size.height, wanted.height);
            blended.resize(last + 1 - first, [0.0; 2]);
            vectorised!(
                for ((value, a), b) in blended.as_flattened_mut().iter_mut().zip(row(before)).zip(row(after)) {
                    *value = a + (b - a) * weight;
                }
            );
            across(&blended, first, columns, factors, &mut out[start - pixels.start..]);
        }
        Ok(())
    }))
}

/// Resamples a row that starts at the old column `first`.
fn across(row: &[[f32; 2]], first: usize, columns: &[Tap], factors: [f32; 2], out: &mut [[f32; 2]]) {
    // Picking the neighbours in a loop of its own lets the other one vectorise.
    let (mut left, mut right, mut weights) = ([[0.0; 2]; STRIP], [[0.0; 2]; STRIP], [[0.0; 2]; STRIP]);
    for (columns, out) in columns.chunks(STRIP).zip(out.chunks_mut(STRIP)) {
        for (((tap, left), right), weight) in columns.iter().zip(&mut left).zip(&mut right).zip(&mut weights) {
            (*left, *right, *weight) =
                (row[tap.before as usize - first], row[tap.after as usize - first], [tap.weight; 2]);
        }
        vectorised!(
            for (((out, a), b), weight) in out.iter_mut().zip(&left[..columns.len()]).zip(&right).zip(&weights) {
                *out =
                    [(a[0] + (b[0] - a[0]) * weight[0]) * factors[0], (a[1] + (b[1] - a[1]) * weight[1]) * factors[1]];
            }
        );
    }
}
