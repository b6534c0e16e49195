//! From names to bytes: the file system, zip archives and tar archives.

mod blob;
pub mod folder;
mod slice;
mod tar;
mod zip;

pub use blob::Blob;
pub use slice::Slice;

use crate::{Error, Fault, Progress, Result, error::ensure};
use std::{
    collections::HashMap,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

pub enum Source {
    /// Members are named by their paths.
    Files,
    Archive(Archive),
    Stream(Stream),
}

impl Source {
    /// Opens the archive at `path`, or returns none if the file is no archive. With `spool`, a compressed tar is
    /// decompressed to a temporary file, which gives it an index.
    pub fn open(path: &Path, spool: bool, progress: &Progress) -> Result<Option<Self>> {
        let open = || Self::of_slice(Slice::open(path)?, path, spool, progress);
        open().map_err(|error| error.at(path.display()))
    }

    pub fn of_slice(slice: Slice, path: &Path, spool: bool, progress: &Progress) -> Result<Option<Self>> {
        let head = Blob::Plain(slice.clone()).head()?;
        let archive = if tar::is_plain(&head) {
            Archive::of_tar(slice, progress)?
        } else if head.starts_with(b"PK") {
            Archive::of_zip(slice)?
        } else {
            match tar::Compression::of(&head) {
                Some(compression) if spool => Archive::of_tar(tar::spool(&slice, compression, progress)?, progress)?,
                Some(compression) => return Ok(Some(Self::Stream(Stream { path: path.into(), slice, compression }))),
                None => return Ok(None),
            }
        };
        Ok(Some(Self::Archive(Archive { path: path.into(), ..archive })))
    }

    /// Whether the file at `path` is a compressed tar, without opening it as one.
    pub fn is_stream(path: &Path) -> bool {
        let head = Slice::open(path).and_then(|slice| Blob::Plain(slice).head());
        head.is_ok_and(|head| !tar::is_plain(&head) && tar::Compression::of(&head).is_some())
    }

    /// What messages call a member.
    pub fn place(&self, name: &OsStr) -> String {
        match self {
            Self::Files => name.display().to_string(),
            Self::Archive(Archive { path, .. }) | Self::Stream(Stream { path, .. }) => inside(path, name),
        }
    }

    /// Hands the bytes of a member to `read`, and names the member in any error. A stream is read from its start.
    pub fn with<R>(&self, name: &OsStr, progress: &Progress, read: impl FnOnce(Blob) -> Result<R>) -> Result<R> {
        let outcome = match self {
            Self::Files => Slice::open(name.as_ref()).map(Blob::Plain).and_then(read),
            Self::Archive(archive) => archive.blob(&name.to_string_lossy()).and_then(read),
            Self::Stream(stream) => {
                let (mut read, mut outcome) = (Some(read), Err(absent()));
                stream.scan(progress, |member, blob| {
                    if let Some(read) = read.take_if(|_| name == member) {
                        outcome = blob.and_then(read);
                    }
                    Ok(read.is_some())
                })?;
                outcome
            }
        };
        outcome.map_err(|error| error.at(self.place(name)))
    }
}

fn inside(archive: &Path, name: &OsStr) -> String {
    format!("{}/{}", archive.display(), name.display())
}

fn absent() -> Error {
    Fault::Io(io::Error::new(io::ErrorKind::NotFound, "the archive has no such member").into()).into()
}

enum Members {
    Zip(zip::Zip, Vec<zip::Record>),
    Tar(Slice, Vec<tar::Content>),
}

/// An archive with an index, whose members can be read in any order and at the same time.
pub struct Archive {
    path: PathBuf,
    members: Members,
    /// In the archive's order. None for a member that is passed over.
    names: Vec<Option<String>>,
    /// None for a name that is repeated.
    by_name: HashMap<String, Option<usize>>,
}

impl Archive {
    pub fn of_zip(slice: Slice) -> Result<Self> {
        let (zip, listed) = zip::Zip::open(slice)?;
        let (names, records) = listed.into_iter().unzip();
        Ok(Self::new(names, Members::Zip(zip, records)))
    }

    fn of_tar(slice: Slice, progress: &Progress) -> Result<Self> {
        let (names, contents) = tar::index(&slice, progress)?.into_iter().unzip();
        Ok(Self::new(names, Members::Tar(slice, contents)))
    }

    fn new(names: Vec<Vec<u8>>, members: Members) -> Self {
        let names: Vec<_> = names.iter().map(|name| tidy(name)).collect();
        let mut by_name = HashMap::with_capacity(names.len());
        for (index, name) in names.iter().enumerate() {
            if let Some(name) = name {
                by_name.entry(name.clone()).and_modify(|index| *index = None).or_insert(Some(index));
            }
        }
        Self { path: PathBuf::new(), members, names, by_name }
    }

    /// The names of the members, repeated ones included.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().flatten().map(String::as_str)
    }

    pub fn blob(&self, name: &str) -> Result<Blob<'static>> {
        let index = self.by_name.get(name).ok_or_else(absent)?;
        ensure!(index.is_some(), "the archive holds this name more than once");
        let index = index.unwrap_or_default();
        match &self.members {
            Members::Zip(zip, records) => zip.member(&records[index]).map(Blob::Zipped),
            Members::Tar(slice, contents) => {
                let linked = match &contents[index] {
                    tar::Content::Link(target) => tidy(target).and_then(|target| *self.by_name.get(&target)?),
                    _ => None,
                };
                match &contents[linked.unwrap_or(index)] {
                    tar::Content::At(range) => slice.part(range.clone()).map(Blob::Plain),
                    other => Err(other.refusal()),
                }
            }
        }
    }
}

/// A compressed tar, which can only be read in its own order.
pub struct Stream {
    path: PathBuf,
    slice: Slice,
    compression: tar::Compression,
}

impl Stream {
    /// What messages call a member.
    pub fn place(&self, name: &str) -> String {
        inside(&self.path, name.as_ref())
    }

    /// Shows each member's name and bytes to `visit`, until that returns false.
    pub fn scan(&self, progress: &Progress, mut visit: impl FnMut(&str, Result<Blob>) -> Result<bool>) -> Result<()> {
        let outcome = tar::scan(&self.slice, self.compression, progress, |name, passing| {
            let blob = passing.map(|(len, rest)| Blob::Stream { len, head: Vec::new(), rest });
            tidy(name).map_or(Ok(true), |name| visit(&name, blob))
        });
        outcome.map_err(|error| error.at(self.path.display()))
    }
}

/// A member's name as a relative path that cannot leave its root, or none if the member is hidden. `../x` becomes `x`,
/// as `unzip` and `tar` would have it.
fn tidy(name: &[u8]) -> Option<String> {
    let name = String::from_utf8_lossy(name);
    let mut parts = Vec::new();
    for part in name.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            drive if cfg!(windows) && drive.contains(':') => {}
            part => parts.push(part),
        }
    }
    (!parts.is_empty() && !parts.iter().any(|part| folder::is_hidden(part.as_ref()))).then(|| parts.join("/"))
}
