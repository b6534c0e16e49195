//! Files of named arrays: which of them is the flow, and which marks its known pixels.

use super::{
    Admit, Decoding, ReadOptions, flo5, npy,
    validity::{self, Marks},
};
use crate::{
    Error, Result,
    error::ensure,
    flow::Flow,
    kernel::mask::{band_bits, is_set},
    layout::{Buffer, Grid, View},
    source::{Blob, Slice},
};

/// The names that mean "the flow" among several arrays. `flow_fwd` is TartanAir's.
const NAMES: [&str; 2] = ["flow", "flow_fwd"];

pub struct Entry {
    /// With a dot after each group or struct that it lies in.
    pub name: String,
    pub shape: Vec<usize>,
}

pub trait Container {
    fn entries(&self) -> &[Entry];

    /// An array as a `.npy` file.
    fn array(&self, name: &str) -> Result<Blob<'static>>;

    /// Flow that need not go by way of [`Self::array`], if the container has a quicker way to this one.
    fn quickly(&self, _name: &str, _: &ReadOptions, _: Admit) -> Result<Option<Flow>> {
        Ok(None)
    }
}

/// Reads the formats that are left to their own libraries.
pub trait Libraries: Sync {
    /// The arrays of an HDF5 or MATLAB file.
    fn open(&self, file: &Slice) -> Result<Box<dyn Container>>;

    fn describe(&self, hdf5: &Slice, dataset: &str) -> Result<flo5::Dataset>;

    /// Has the library itself read a `.flo5` into `out` as float32, for one that has no [`flo5::Dataset::chunks`].
    fn read(&self, flo5: &Slice, out: &mut [u8]) -> Result<()>;
}

impl Entry {
    /// How many of its axes are longer than 1.
    fn rank(&self) -> usize {
        self.shape.iter().filter(|len| **len > 1).count()
    }

    fn is_plane(&self) -> bool {
        self.shape.len() >= 2 && self.rank() <= 2
    }

    fn may_be_flow(&self) -> bool {
        matches!(self.shape[..], [.., _, _, 2 | 3] | [.., 2, _, _])
    }
}

enum Choice<'a> {
    Whole(&'a str),
    Planes(&'a str, &'a str),
}

pub fn read_foreign(blob: Blob, _: &[u8], options: &ReadOptions, admit: Admit) -> Result<Flow> {
    read(&*options.libraries.open(&blob.into_slice()?)?, options, admit)
}

pub fn read(container: &dyn Container, options: &ReadOptions, admit: Admit) -> Result<Flow> {
    let entries = container.entries();
    let choice = match &options.decoding.array {
        Some(wanted) => named(entries, wanted, options.decoding)?,
        None => unnamed(entries, options.decoding)?,
    };
    let names: Vec<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
    let is_plane = |name: &str| entries.iter().any(|entry| entry.name == name && entry.is_plane());
    let mask = validity::choose(&names, options.decoding, is_plane)?;
    let flow = match choice {
        Choice::Planes(u, v) => join(container, [u, v], admit)?,
        Choice::Whole(name) => match container.quickly(name, options, admit)? {
            Some(flow) => flow,
            None => {
                let mut blob = container.array(name)?;
                let head = blob.head()?;
                npy::read(blob, &head, options, admit)?
            }
        },
    };
    match mask {
        Some((name, marks)) => masked(&flow, container, name, marks),
        None => Ok(flow),
    }
}

fn named<'a>(entries: &'a [Entry], wanted: &str, decoding: &Decoding) -> Result<Choice<'a>> {
    let find = |name: &str| {
        let dotted = name.trim().trim_start_matches('/').replace('/', ".");
        let found = entries.iter().find(|entry| entry.name == name || entry.name == dotted);
        let missing = || Error::format(format!("there is no array {:?}; {}", name.trim(), offer(entries, decoding)));
        found.map(|entry| entry.name.as_str()).ok_or_else(missing)
    };
    match (find(wanted), wanted.split_once(',')) {
        (Err(_), Some((u, v))) => Ok(Choice::Planes(find(u)?, find(v)?)),
        (found, _) => found.map(Choice::Whole),
    }
}

fn unnamed<'a>(entries: &'a [Entry], decoding: &Decoding) -> Result<Choice<'a>> {
    ensure!(!entries.is_empty(), "this file holds no arrays, so it is not a flow file");
    let is_data = |entry: &&Entry| entry.rank() >= 2 && !(validity::is_mask(&entry.name) && entry.is_plane());
    let usual = NAMES.into_iter().find_map(|name| entries.iter().find(|entry| entry.name == name));
    let data: Vec<&Entry> =
        if entries.len() == 1 { vec![&entries[0]] } else { entries.iter().filter(is_data).collect() };
    match (usual, &data[..], &plane_pairs(entries)[..]) {
        (Some(entry), ..) | (None, &[entry], _) => Ok(Choice::Whole(&entry.name)),
        (.., &[[u, v]]) => Ok(Choice::Planes(u, v)),
        _ => Err(Error::format(format!("no name tells which array is the flow; {}", offer(entries, decoding)))),
    }
}

/// Arrays named `u` and `v` in the same group.
fn plane_pairs(entries: &[Entry]) -> Vec<[&str; 2]> {
    let names: std::collections::HashSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
    let partner = |name: &str| {
        let (group, last) = name.split_at(name.rfind('.').map_or(0, |dot| dot + 1));
        let other = [("u", "v"), ("U", "V")].into_iter().find(|(u, _)| *u == last)?.1;
        names.get(format!("{group}{other}").as_str()).copied()
    };
    entries.iter().filter_map(|entry| Some([entry.name.as_str(), partner(&entry.name)?])).collect()
}

fn offer(entries: &[Entry], decoding: &Decoding) -> String {
    let mut listed: Vec<&Entry> = entries.iter().collect();
    listed.sort_by_key(|entry| (!entry.may_be_flow(), entry.rank() < 2));
    let shown = listed.iter().take(12).map(|entry| format!("{} {}", entry.name, crate::layout::tuple(&entry.shape)));
    let more = if listed.len() > 12 { format!(" and {} more", listed.len() - 12) } else { String::new() };
    let [one, two] = ["NAME", "U,V"].map(|value| format!("`{}='{value}'`", decoding.array_option));
    format!("it holds {}{more}; pass {one}, or {two} for two planes", shown.collect::<Vec<_>>().join(", "))
}

fn join(container: &dyn Container, names: [&str; 2], admit: Admit) -> Result<Flow> {
    let plane = |name| npy::read_plane(container.array(name)?, admit).and_then(npy::Values::floats);
    let ((u, grid), (v, second)) = (plane(names[0])?, plane(names[1])?);
    let traits = |grid: &Grid| (grid.sample, grid.size, grid.row, grid.column);
    ensure!(
        traits(&grid) == traits(&second),
        "the arrays {:?} and {:?} differ in shape, type or order",
        names[0],
        names[1]
    );
    let mut both = Buffer::new(u.len() + v.len())?;
    both[..u.len()].copy_from_slice(&u);
    both[u.len()..].copy_from_slice(&v);
    Ok(Flow::in_memory(both, Grid { channel: u.len() as isize + second.origin - grid.origin, ..grid }))
}

fn masked(flow: &Flow, container: &dyn Container, name: &str, marks: Marks) -> Result<Flow> {
    let size = flow.size();
    let mask = npy::read_plane(container.array(name)?, &|found| {
        ensure!(found == size, "the array {name:?} is {found}, but the flow is {size}");
        Ok(())
    })?;
    let mut pairs = flow.to_pairs()?;
    for pixels in size.bands() {
        let bits = band_bits(&View::new(&mask.bytes, mask.grid), &pixels)?;
        for (index, pair) in pairs.values_mut::<[f32; 2]>()[pixels].iter_mut().enumerate() {
            *pair = if is_set(&bits, index) == (marks == Marks::Valid) { *pair } else { [f32::NAN; 2] };
        }
    }
    Ok(Flow::of_pairs(pairs, size))
}
