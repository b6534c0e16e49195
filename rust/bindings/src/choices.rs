//! Options that Python passes as words.

use crate::errors::raise;
use flowscore_core::{
    flow::{Step, Transform, Unpad},
    format::{self, Role, png::Encoding},
    kernel::Rule,
    layout::Layout,
    score::frame::{Fill, Purpose},
};
use pyo3::{prelude::*, types::PyString};

/// One of the values of `T`.
#[derive(Clone, Copy)]
pub struct Choice<T>(pub T);

macro_rules! choices {
    ($($option:literal: $kind:ident { $($word:literal => $variant:ident),+ })+) => {$(
        impl FromPyObject<'_, '_> for Choice<$kind> {
            type Error = PyErr;

            fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
                match value.cast::<PyString>().as_ref().ok().and_then(|word| word.to_str().ok()) {
                    $(Some($word) => Ok(Self($kind::$variant)),)+
                    _ => {
                        let words = [$($word),+].join(", ");
                        Err(raise("OptionError", format!("{} must be one of {words}, not {}", $option, value.repr()?)))
                    }
                }
            }
        }
    )+};
}

choices! {
    "rule": Rule { "paper" => Paper, "devkit" => Devkit, "spring" => Spring, "raft" => Raft }
    "layout": Layout { "hwc" => ChannelsLast, "chw" => ChannelsFirst }
    "encoding": Encoding { "kitti" => Kitti, "dsec" => Dsec, "vkitti2" => VirtualKitti, "tartanair" => TartanAir }
    "role": Role { "truth" => Truth, "prediction" => Prediction, "upload" => Upload, "unknown" => Unknown }
    "gt_unknown": Step { "zero" => VoidZero, "as-zero" => ZeroVoid }
    "holes": Fill { "error" => None, "flagged" => Flagged, "fill" => All }
    "purpose": Purpose { "region" => Region, "gaps" => Gaps, "valid" => Valid, "invalid" => Invalid }
    "unpad": Unpad { "center" => Center, "end" => End, "kitti" => Kitti }
    "transform": Transform {
        "swap" => Swap, "negate-u" => NegateU, "negate-v" => NegateV, "flip" => Flip, "denormalize" => Denormalize
    }
}

/// The attributes of `flowscore.settings.Decoding`.
#[derive(FromPyObject)]
pub struct Decoding {
    role: Choice<Role>,
    encoding: Option<Choice<Encoding>>,
    option: String,
    valid: Option<String>,
    array: Option<String>,
    array_option: String,
}

impl From<Decoding> for format::Decoding {
    fn from(Decoding { role, encoding, option, valid, array, array_option }: Decoding) -> Self {
        Self { role: role.0, encoding: encoding.map(|encoding| encoding.0), option, valid, array, array_option }
    }
}

/// The layouts of a prediction and of its ground truth, from one word or a pair.
pub fn layouts(value: Option<&Bound<PyAny>>) -> PyResult<[Option<Layout>; 2]> {
    let one = |value: &Bound<PyAny>| Ok::<_, PyErr>(value.extract::<Option<Choice<Layout>>>()?.map(|layout| layout.0));
    match value {
        None => Ok([None; 2]),
        Some(pair) if pair.len().is_ok_and(|len| len == 2) && !pair.is_instance_of::<PyString>() => {
            Ok([one(&pair.get_item(0)?)?, one(&pair.get_item(1)?)?])
        }
        Some(word) => Ok([one(word)?; 2]),
    }
}

/// The most threads to use.
#[derive(Clone, Copy)]
pub struct Threads(pub usize);

impl FromPyObject<'_, '_> for Threads {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.extract() {
            Ok(threads @ 1..=1024) => Ok(Self(threads)),
            _ => Err(raise(
                "OptionError",
                format!("threads must be a whole number from 1 to 1024, not {}", value.repr()?),
            )),
        }
    }
}

pub fn limit(threads: Option<Threads>) -> Option<usize> {
    threads.map(|threads| threads.0)
}
