//! Arrays of any number of axes, seen as a batch of frames. The one place that interprets shapes and layouts.

use crate::{
    Error, Fault, Result, Size,
    layout::{Grid, Sample, View},
};

/// A borrowed array. Element (i, j, …) is at byte `origin + i * strides[0] + j * strides[1] + …`.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    pub bytes: &'a [u8],
    pub origin: isize,
    pub sample: Sample,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// (…, 2)
    ChannelsLast,
    /// (…, 2, H, W)
    ChannelsFirst,
}

/// An array of flow or a mask, with its channel axis set apart.
#[derive(Clone)]
pub struct Field<'a> {
    array: Array<'a>,
    /// Length and stride of the other axes, without leading ones of length 1.
    axes: Vec<(usize, isize)>,
    channel_axis: Option<usize>,
}

impl<'a> Field<'a> {
    /// Takes `array` as flow. `name` is what errors call it.
    pub fn flow(name: &str, array: Array<'a>, layout: Option<Layout>) -> Result<Self> {
        let (last, first) = (array.shape.len().checked_sub(1), array.shape.len().checked_sub(3));
        let (candidates, wanted) = match layout {
            None => ([last, first], "(..., 2) or (..., 2, H, W)"),
            Some(Layout::ChannelsLast) => ([last, None], "(..., 2) with layout \"hwc\""),
            Some(Layout::ChannelsFirst) => ([first, None], "(..., 2, H, W) with layout \"chw\""),
        };
        match candidates.into_iter().flatten().find(|axis| array.shape[*axis] == 2) {
            Some(axis) => Ok(Self::without(array, Some(axis))),
            None => Err(mismatch(format!("{name} has shape {}, but flow is {wanted}", tuple(array.shape)))),
        }
    }

    /// Takes `array` as a mask of `flow`: the same shape, with the channel axis absent or 1.
    pub fn mask(name: &str, array: Array<'a>, flow: &Field) -> Result<Self> {
        let single = |back| array.shape.len().checked_sub(back).filter(|axis| array.shape[*axis] == 1);
        let mut readings = [None, single(1), single(3)].into_iter().map(|axis| Self::without(array, axis));
        readings.find(|mask| mask.covers(flow)).ok_or_else(|| {
            let (found, flow) = (tuple(array.shape), tuple(flow.array.shape));
            mismatch(format!(
                "{name} has shape {found}, but needs the flow's shape {flow} with the channel axis absent or 1"
            ))
        })
    }

    fn without(array: Array<'a>, channel_axis: Option<usize>) -> Self {
        let axes = array.shape.iter().copied().zip(array.strides.iter().copied()).enumerate();
        let others = axes.filter(|(axis, _)| Some(*axis) != channel_axis).map(|(_, axis)| axis);
        Self { array, axes: others.skip_while(|(len, _)| *len == 1).collect(), channel_axis }
    }

    fn covers(&self, other: &Field) -> bool {
        self.axes.iter().map(|axis| axis.0).eq(other.axes.iter().map(|axis| axis.0))
    }

    pub fn check_same_shape(pred: &Field, gt: &Field) -> Result<()> {
        if pred.covers(gt) {
            return Ok(());
        }
        let (pred, gt) = (tuple(pred.array.shape), tuple(gt.array.shape));
        Err(mismatch(format!("pred has shape {pred} and gt {gt}; nothing is broadcast, cropped or resized")))
    }

    /// Checks that `gt` has four vectors for each one of `pred`.
    pub fn check_doubled(pred: &Field, gt: &Field) -> Result<()> {
        if pred.frames() == gt.frames() && pred.size().doubled() == gt.size() {
            return Ok(());
        }
        let (pred, gt) = (tuple(pred.array.shape), tuple(gt.array.shape));
        Err(mismatch(format!("pred has shape {pred} and gt {gt}, but gt must be twice as high and twice as wide")))
    }

    /// The array's shape without its channel axis.
    pub fn pixel_shape(&self) -> Vec<usize> {
        let axes = self.array.shape.iter().enumerate();
        axes.filter(|(axis, _)| Some(*axis) != self.channel_axis).map(|(_, len)| *len).collect()
    }

    pub fn sample(&self) -> Sample {
        self.array.sample
    }

    fn batch_axes(&self) -> &[(usize, isize)] {
        &self.axes[..self.axes.len().saturating_sub(2)]
    }

    fn axis_from_end(&self, back: usize) -> (usize, isize) {
        self.axes.iter().rev().nth(back).copied().unwrap_or((1, 0))
    }

    pub fn frames(&self) -> usize {
        self.batch_axes().iter().map(|(len, _)| len).product()
    }

    pub fn size(&self) -> Size {
        Size { width: self.axis_from_end(0).0, height: self.axis_from_end(1).0 }
    }

    pub fn frame(&self, mut index: usize) -> View<'a> {
        let Array { bytes, mut origin, sample, strides, .. } = self.array;
        for (len, stride) in self.batch_axes().iter().rev() {
            origin += (index % len) as isize * stride;
            index /= len;
        }
        let (row, column) = (self.axis_from_end(1).1, self.axis_from_end(0).1);
        let channel = self.channel_axis.map_or(0, |axis| strides[axis]);
        View::new(bytes, Grid { sample, size: self.size(), origin, row, column, channel })
    }

    /// The only frame of a field that must not be a batch.
    pub fn single_frame(&self, name: &str) -> Result<View<'a>> {
        if self.frames() == 1 && self.array.shape.len() >= 3 && self.size().pixels() > 0 {
            return Ok(self.frame(0));
        }
        Err(mismatch(format!("{name} has shape {}, but one frame is (H, W, 2) or (2, H, W)", tuple(self.array.shape))))
    }
}

fn mismatch(message: String) -> Error {
    Fault::Shape(message).into()
}

/// A shape as NumPy prints it.
pub fn tuple(shape: &[usize]) -> String {
    let lengths: Vec<String> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}
