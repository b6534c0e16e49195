//! The changes that a user may ask for in flow, and the size errors that suggest them.

use crate::{
    Fault, Result, Size,
    flow::{Flow, resize::resized},
    kernel::vectorised,
    layout::Grid,
};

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

/// Whether both axes shrink or grow alike.
fn is_scaled(found: Size, wanted: Size) -> bool {
    let ratio = found.width as f64 / wanted.width as f64;
    // Networks round a size to a multiple of 8. Near the full size, a crop to such a multiple would pass for that.
    let slack = if (0.8..1.25).contains(&ratio) { 0.5 } else { (0.04 * found.height as f64).max(1.0) };
    !(0.95..1.05).contains(&ratio) && (found.height as f64 - ratio * wanted.height as f64).abs() <= slack
}

impl Adjust {
    /// Whether [`Self::apply`] may read a prediction whole.
    pub fn takes_memory(&self) -> bool {
        self.resize || self.transforms.contains(&Transform::Flip)
    }

    /// Checks that a prediction of the size `found` can be brought to `wanted`.
    pub fn admit(&self, found: Size, wanted: Size) -> Result<()> {
        if found == wanted || self.resize || (self.unpad.is_some() && is_padded(found, wanted)) {
            return Ok(());
        }
        let ratio = [found.width as f64 / wanted.width as f64, found.height as f64 / wanted.height as f64];
        let resize = "`resize=True` rescales it, u by the width and v by the height";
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
            "it looks padded; `unpad` crops it, and takes center, end or kitti".into()
        } else {
            let cause = if is_scaled(found, wanted) {
                resize
            } else if ratio[0] <= 1.0 && ratio[1] <= 1.0 {
                "it looks cropped, and every pixel needs a prediction; pad the images instead of cropping them"
            } else {
                "the two have other proportions, so check that they are of the same frames"
            };
            format!("that is {:.3} of the width and {:.3} of the height; {cause}", ratio[0], ratio[1])
        };
        Err(Fault::Shape(format!("the prediction is {found}, but the ground truth needs {wanted}: {advice}")).into())
    }

    /// The changes are made band by band as the flow is scored. It is read whole first only to be resized, or if its
    /// file would have to be read backwards.
    pub fn apply(&self, mut flow: Flow, wanted: Size) -> Result<Flow> {
        if let Some(unpad) = self.unpad.filter(|_| is_padded(flow.size(), wanted)) {
            flow = flow.rearranged(|grid| cropped(grid, wanted, unpad));
        }
        let size = flow.size();
        let flow = self.transformed(flow, size)?;
        if size == wanted { Ok(flow) } else { resized(&flow, wanted) }
    }

    /// The transforms and the scale alone. `flow` may be a sample of a frame of `size`.
    pub fn transformed(&self, mut flow: Flow, size: Size) -> Result<Flow> {
        for _ in self.transforms.iter().filter(|transform| **transform == Transform::Flip) {
            flow = flow.rearranged(Grid::upside_down);
        }
        let (steps, flow) = (self.steps(size), flow.for_one_pass()?);
        Ok(flow.changed(steps))
    }

    fn steps(&self, size: Size) -> Vec<Step> {
        let steps = self.transforms.iter().filter_map(|transform| match transform {
            Transform::Swap => Some(Step::Swap),
            Transform::NegateU => Some(Step::Multiply([-1.0, 1.0])),
            Transform::NegateV => Some(Step::Multiply([1.0, -1.0])),
            Transform::Denormalize => Some(Step::Multiply([size.width as f32, size.height as f32])),
            Transform::Flip => None,
        });
        steps.chain(self.scale.map(|scale| Step::Multiply([scale; 2]))).collect()
    }
}

/// A change to each vector.
#[derive(Clone, Copy)]
pub enum Step {
    Swap,
    Multiply([f32; 2]),
    /// Makes (0, 0) unknown.
    VoidZero,
    /// The reverse.
    ZeroVoid,
}

impl Flow {
    pub fn changed(self, steps: Vec<Step>) -> Self {
        if steps.is_empty() {
            return self;
        }
        Self::computed(self.size(), move |pixels, out| {
            self.copy_pixels(pixels, out).map(|()| steps.iter().for_each(|step| step.apply(out)))
        })
    }
}

impl Step {
    fn apply(&self, pairs: &mut [[f32; 2]]) {
        match *self {
            Self::Swap => vectorised!(for pair in pairs {
                *pair = [pair[1], pair[0]];
            }),
            Self::Multiply([by_u, by_v]) => vectorised!(for [u, v] in pairs {
                (*u, *v) = (*u * by_u, *v * by_v);
            }),
            Self::ZeroVoid => vectorised!(for value in pairs.as_flattened_mut() {
                *value = if value.is_nan() { 0.0 } else { *value };
            }),
            Self::VoidZero => vectorised!(for pair in pairs {
                *pair = if (pair[0] == 0.0) & (pair[1] == 0.0) { [f32::NAN; 2] } else { *pair };
            }),
        }
    }
}

fn cropped(grid: Grid, wanted: Size, unpad: Unpad) -> Grid {
    let left = if unpad == Unpad::End { 0 } else { (grid.size.width - wanted.width) / 2 };
    let top = if unpad == Unpad::Center { (grid.size.height - wanted.height) / 2 } else { 0 };
    Grid { size: wanted, ..grid.moved(top as isize * grid.row + left as isize * grid.column) }
}
