//! The changes that a user may ask for in a prediction, and the size errors that suggest them.

use crate::{Fault, Result, Size, buffer::Buffer, flow::Flow, simd::vectorised};

/// Networks pad to a multiple of at most this.
const MAX_PADDING: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    Swap,
    NegateU,
    NegateV,
    /// Turns the rows upside down, and leaves the vectors as they are.
    Flip,
    /// Multiplies u by the width and v by the height.
    Denormalize,
}

/// Where the padding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unpad {
    /// On all sides, with the odd pixel at the bottom or right.
    Center,
    /// At the bottom and right.
    End,
    /// Left, right and at the bottom, as RAFT pads for KITTI.
    Kitti,
}

/// Applied in the order of the fields.
#[derive(Clone, Debug, Default)]
pub struct Adjust {
    pub unpad: Option<Unpad>,
    pub transforms: Vec<Transform>,
    pub scale: Option<f32>,
    pub resize: bool,
}

fn is_padded(found: Size, wanted: Size) -> bool {
    let fits = |found: usize, wanted: usize| (wanted..wanted + MAX_PADDING).contains(&found);
    fits(found.width, wanted.width) && fits(found.height, wanted.height)
}

impl Adjust {
    /// Checks that a prediction of the size `found` can be brought to `wanted`.
    pub fn admit(&self, found: Size, wanted: Size) -> Result<()> {
        if found == wanted || self.resize || (self.unpad.is_some() && is_padded(found, wanted)) {
            return Ok(());
        }
        let ratio = [found.width as f64 / wanted.width as f64, found.height as f64 / wanted.height as f64];
        let resize = "--resize rescales it, u by the width and v by the height";
        let round = |found: usize, wanted: usize| found == wanted || found.is_multiple_of(4);
        let advice = if (found.height, found.width) == (wanted.width, wanted.height) {
            format!(
                "width and height are exchanged (ratios {:.3} and {:.3}); if it was computed at that size, {resize}",
                ratio[0], ratio[1]
            )
        } else if is_padded(found, wanted)
            && round(found.width, wanted.width)
            && round(found.height, wanted.height)
            && ratio[0] * ratio[1] < 4.0
        {
            "it looks padded; --unpad center, end or kitti crops it".into()
        } else {
            format!("that is {:.3} of the width and {:.3} of the height; {resize}", ratio[0], ratio[1])
        };
        Err(Fault::Shape(format!("the prediction is {found}, but the ground truth needs {wanted}: {advice}")).into())
    }

    pub fn apply(&self, flow: Flow, wanted: Size) -> Result<Flow> {
        let mut size = flow.size();
        if size == wanted && self.transforms.is_empty() && self.scale.is_none() {
            return Ok(flow);
        }
        let mut buffer = flow.to_pairs()?;
        if let Some(unpad) = self.unpad.filter(|_| is_padded(size, wanted)) {
            crop(buffer.values_mut(), size, wanted, unpad);
            size = wanted;
        }
        let pairs = &mut buffer.values_mut::<[f32; 2]>()[..size.pixels()];
        for transform in &self.transforms {
            match transform {
                Transform::Swap => pairs.iter_mut().for_each(|pair| pair.reverse()),
                Transform::NegateU => multiply(pairs, [-1.0, 1.0]),
                Transform::NegateV => multiply(pairs, [1.0, -1.0]),
                Transform::Denormalize => multiply(pairs, [size.width as f32, size.height as f32]),
                Transform::Flip => {
                    let mut rows = pairs.chunks_mut(size.width);
                    while let (Some(top), Some(bottom)) = (rows.next(), rows.next_back()) {
                        top.swap_with_slice(bottom);
                    }
                }
            }
        }
        if let Some(scale) = self.scale {
            multiply(pairs, [scale; 2]);
        }
        Ok(Flow::of_pairs(if size == wanted { buffer } else { resized(pairs, size, wanted)? }, wanted))
    }
}

fn multiply(pairs: &mut [[f32; 2]], factors: [f32; 2]) {
    vectorised!(for [u, v] in pairs {
        (*u, *v) = (*u * factors[0], *v * factors[1]);
    });
}

/// Moves the wanted pixels to the front.
fn crop(pairs: &mut [[f32; 2]], size: Size, wanted: Size, unpad: Unpad) {
    let left = if unpad == Unpad::End { 0 } else { (size.width - wanted.width) / 2 };
    let top = if unpad == Unpad::Center { (size.height - wanted.height) / 2 } else { 0 };
    for y in 0..wanted.height {
        let start = (top + y) * size.width + left;
        pairs.copy_within(start..start + wanted.width, y * wanted.width);
    }
}

/// Bilinear, with pixel centres at half steps, as OpenCV's `INTER_LINEAR` and PyTorch's `align_corners=False`.
fn resized(pairs: &[[f32; 2]], size: Size, wanted: Size) -> Result<Buffer> {
    // For each new position: the two old ones, and the weight of the second. A hole with no weight is not touched.
    let taps = |old: usize, new: usize| {
        (0..new).map(move |index| {
            let at = ((index as f64 + 0.5) * old as f64 / new as f64 - 0.5).clamp(0.0, (old - 1) as f64);
            (at.floor() as usize, at.ceil() as usize, at.fract() as f32)
        })
    };
    let columns: Vec<_> = taps(size.width, wanted.width).collect();
    let factors = [wanted.width as f32 / size.width as f32, wanted.height as f32 / size.height as f32];
    let row = |y: usize| pairs[y * size.width..][..size.width].as_flattened();
    let (mut out, mut blended) = (Buffer::new(8 * wanted.pixels())?, vec![[0.0; 2]; size.width]);
    for (out, (upper, lower, weight)) in
        out.values_mut::<[f32; 2]>().chunks_mut(wanted.width).zip(taps(size.height, wanted.height))
    {
        vectorised!(for ((value, a), b) in blended.as_flattened_mut().iter_mut().zip(row(upper)).zip(row(lower)) {
            *value = a + (b - a) * weight;
        });
        for (out, (left, right, weight)) in out.iter_mut().zip(&columns) {
            let (a, b) = (blended[*left], blended[*right]);
            *out = [0, 1].map(|channel| (a[channel] + (b[channel] - a[channel]) * weight) * factors[channel]);
        }
    }
    Ok(out)
}
