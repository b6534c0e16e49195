//! Which of the arrays beside the flow in a container marks the pixels that are known.

use super::{Decoding, Role};
use crate::{Error, Result, error::ensure};

/// In place of an array's name: apply none.
pub const NONE: &str = "none";

/// Words that say nothing about what a mask means.
const FILLERS: [&str; 12] =
    ["", "mask", "masks", "map", "flow", "optical", "is", "pixels", "gt", "2d", "fwd", "forward"];
/// The beginnings of words that mark a mask of something else.
const OTHER_SUBJECTS: [&str; 9] = ["occ", "noc", "fov", "covis", "seg", "inst", "obj", "bwd", "back"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marks {
    Valid,
    Invalid,
}

enum Meaning {
    Sure(Marks),
    Doubtful,
    Other,
}

fn meaning(name: &str) -> Meaning {
    let name = name.rsplit('.').next().unwrap_or(name).to_lowercase().replace("mask", "_mask");
    let words: Vec<&str> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !FILLERS.contains(word)).collect();
    match words[..] {
        ["valid" | "valids" | "validity" | "isvalid" | "known"] => Meaning::Sure(Marks::Valid),
        ["invalid" | "unknown"] => Meaning::Sure(Marks::Invalid),
        _ if words.iter().any(|word| OTHER_SUBJECTS.iter().any(|start| word.starts_with(start))) => Meaning::Other,
        _ if name.contains("mask") || name.contains("valid") => Meaning::Doubtful,
        _ => Meaning::Other,
    }
}

pub fn is_mask(name: &str) -> bool {
    !matches!(meaning(name), Meaning::Other)
}

/// The array to apply, of those `beside` the flow. `is_plane` tells whether one has a value for each pixel.
pub fn choose<'a>(
    beside: &[&'a str],
    decoding: &Decoding,
    is_plane: impl Fn(&str) -> bool,
) -> Result<Option<(&'a str, Marks)>> {
    if let Some(wanted) = decoding.valid.as_deref() {
        let found = beside.iter().find(|name| **name == wanted);
        ensure!(found.is_some() || wanted == NONE, "there is no array {wanted:?} beside the flow, only {beside:?}");
        let marks = if let Meaning::Sure(marks) = meaning(wanted) { marks } else { Marks::Valid };
        return Ok(found.map(|name| (*name, marks)));
    }
    let (mut sure, mut doubtful) = (Vec::new(), Vec::new());
    for name in beside {
        match meaning(name) {
            Meaning::Sure(marks) => sure.push((*name, marks)),
            Meaning::Doubtful if is_plane(name) => doubtful.push(*name),
            _ => {}
        }
    }
    let name = match (&sure[..], &doubtful[..]) {
        // No mask takes a pixel of a prediction out of the score, so there is nothing to ask.
        _ if decoding.role == Role::Prediction => return Ok(sure.first().copied()),
        ([_], _) | ([], []) => return Ok(sure.first().copied()),
        ([(name, _), ..], _) | ([], [name, ..]) => name,
    };
    Err(Error::format(format!(
        "the array {name:?} may mark the valid pixels; pass `valid='{name}'` if it does, or `valid='{NONE}'` to apply no \
         mask"
    )))
}
