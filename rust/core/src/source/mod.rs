//! From names to bytes: the file system, zip archives and tar archives.

mod blob;
mod compression;
pub mod deflate;
pub mod folder;
mod slice;
mod tar;
pub mod waiting;
mod zip;

pub use blob::Blob;
pub use slice::Slice;

use crate::{Error, Fault, Progress, Result, error::ensure};
use compression::Compression;
use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

/// The longest name of a member, in bytes. No file system takes a longer path.
const MAX_NAME: usize = 4096;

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
            match Compression::of(&head) {
                Some(compression) if spool => Archive::of_tar(tar::spool(&slice, compression, progress)?, progress)?,
                Some(compression) => return Ok(Some(Self::Stream(Stream { path: path.into(), slice, compression }))),
                // Anything may stand before a zip, such as the program that unpacks it.
                None if zip::has_end(&slice) => Archive::of_zip(slice)?,
                None => return Ok(None),
            }
        };
        Ok(Some(Self::Archive(Archive { path: path.into(), ..archive })))
    }

    /// Whether the file at `path` is a compressed tar, without opening it as one.
    pub fn is_stream(path: &Path) -> bool {
        let head = Slice::open(path).and_then(|slice| Blob::Plain(slice).head());
        head.is_ok_and(|head| !tar::is_plain(&head) && Compression::of(&head).is_some())
    }

    /// Whether a member is a link that cannot be followed.
    pub fn is_broken_link(&self, name: &OsStr) -> bool {
        match self {
            Self::Files => Path::new(name).is_symlink() && !Path::new(name).exists(),
            Self::Archive(archive) => archive.is_broken_link(&name.to_string_lossy()),
            Self::Stream(_) => false,
        }
    }

    /// What messages call a member.
    pub fn place(&self, name: &OsStr) -> String {
        match self {
            Self::Files => name.display().to_string(),
            Self::Archive(Archive { path, .. }) | Self::Stream(Stream { path, .. }) => inside(path, name),
        }
    }

    /// A member's bytes as they lie on the storage, compressed or not.
    fn stored(&self, name: &OsStr) -> Option<Slice> {
        match self {
            Self::Files => Slice::open(name.as_ref()).ok(),
            Self::Archive(archive) => match archive.blob(&name.to_string_lossy()).ok()? {
                Blob::Plain(slice) | Blob::Zipped(zip::Zipped { packed: slice, .. }) => Some(slice),
                _ => None,
            },
            Self::Stream(_) => None,
        }
    }

    /// Hands the bytes of a member to `read`, and names the member in any error. A stream is read from its start.
    /// `fetched` is what [`waiting::Fetched::open`] gave for the member.
    pub fn with<R>(
        &self,
        name: &OsStr,
        fetched: Option<Slice>,
        progress: &Progress,
        read: impl FnOnce(Blob) -> Result<R>,
    ) -> Result<R> {
        let outcome = match self {
            Self::Files => fetched.map_or_else(|| Slice::open(name.as_ref()), Ok).map(Blob::Plain).and_then(read),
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
    /// Each member's name and its place in `members`, sorted.
    index: Vec<(String, usize)>,
}

impl Archive {
    pub fn of_zip(slice: Slice) -> Result<Self> {
        let (zip, listed) = zip::Zip::open(slice)?;
        let (names, records) = listed.into_iter().unzip();
        Self::new(names, Members::Zip(zip, records))
    }

    fn of_tar(slice: Slice, progress: &Progress) -> Result<Self> {
        let (names, contents) = tar::index(&slice, progress)?.into_iter().unzip();
        Self::new(names, Members::Tar(slice, contents))
    }

    fn new(names: Vec<Vec<u8>>, members: Members) -> Result<Self> {
        let mut index = names.iter().zip(0..).map(|(name, at)| Ok((tidy(name)?, at))).collect::<Result<Vec<_>>>()?;
        index.sort_unstable();
        Ok(Self { path: PathBuf::new(), members, index })
    }

    fn starting_with(&self, prefix: &str) -> &[(String, usize)] {
        let rest = &self.index[self.index.partition_point(|(name, _)| name.as_str() < prefix)..];
        &rest[..rest.partition_point(|(name, _)| name.starts_with(prefix))]
    }

    /// What follows `prefix` in the names of the members, repeated and hidden ones included.
    pub fn all_names(&self, prefix: &str) -> impl Iterator<Item = &str> + use<'_> {
        let len = prefix.len();
        self.starting_with(prefix).iter().map(move |(name, _)| &name[len..])
    }

    /// The same without hidden members.
    pub fn names(&self, prefix: &str) -> impl Iterator<Item = &str> + use<'_> {
        let len = prefix.len();
        self.starting_with(prefix).iter().filter(|(name, _)| is_listed(name)).map(move |(name, _)| &name[len..])
    }

    fn find(&self, name: &str) -> Result<usize> {
        match self.starting_with(name) {
            [_, (second, _), ..] if second == name => Err(Error::format("the archive holds this name more than once")),
            [(first, at), ..] if first == name => Ok(*at),
            _ => Err(absent()),
        }
    }

    fn is_broken_link(&self, name: &str) -> bool {
        self.find(name).is_ok_and(|at| match &self.members {
            Members::Zip(_, records) => records[at].link,
            Members::Tar(_, contents) => matches!(contents[at], tar::Content::Link(_)) && self.blob(name).is_err(),
        })
    }

    pub fn blob(&self, name: &str) -> Result<Blob<'static>> {
        let at = self.find(name)?;
        match &self.members {
            Members::Zip(zip, records) => zip.member(&records[at]).map(Blob::Zipped),
            Members::Tar(slice, contents) => {
                let linked = match &contents[at] {
                    tar::Content::Link(target) => tidy(target).and_then(|target| self.find(&target)).ok(),
                    _ => None,
                };
                match &contents[linked.unwrap_or(at)] {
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
    compression: Compression,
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
            let name = tidy(name)?;
            if is_listed(&name) { visit(&name, blob) } else { Ok(true) }
        });
        outcome.map_err(|error| error.at(self.path.display()))
    }
}

/// A member's name as a relative path that cannot leave its root. `../x` becomes `x`, as `unzip` and `tar` would have it.
fn tidy(name: &[u8]) -> Result<String> {
    ensure!(name.len() <= MAX_NAME, "a member's name has {} bytes, over the limit of {MAX_NAME}", name.len());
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
    Ok(parts.join("/"))
}

fn is_listed(name: &str) -> bool {
    !name.is_empty() && !name.split('/').any(|part| folder::is_hidden(part.as_ref()))
}
