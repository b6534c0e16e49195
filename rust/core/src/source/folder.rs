//! Listing a folder tree.

use super::waiting::Latency;
use crate::{Error, Progress, Result};
use std::{
    ffi::{OsStr, OsString},
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

/// Whether a file or folder is a leftover of a tool or an operating system, such as `.DS_Store` or `__MACOSX`.
pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX"
}

/// A folder or a link that is yet to be looked at.
struct Entry {
    /// From the root.
    name: OsString,
    is_link: bool,
    /// The folders that lead to it, without their links.
    above: Arc<[PathBuf]>,
}

/// The paths of the files under `root`, relative to it and with `/` between their parts. Links are followed; one that
/// leads back to a folder above it is passed over, and one that leads nowhere is listed.
///
/// It goes level by level, so that on slow storage all folders of a level can be asked for at once.
pub fn list(root: &Path, threads: usize, progress: &Progress) -> Result<Vec<OsString>> {
    let (latency, mut names) = (Latency::default(), Vec::new());
    let mut level = vec![Entry { name: OsString::new(), is_link: false, above: Arc::default() }];
    while !level.is_empty() {
        let look = |index| visit(root, &level[index], &latency, progress);
        let found = latency.requests(level.len(), threads, progress, look)?;
        level.clear();
        for (files, entries) in found.into_iter().collect::<Result<Vec<_>>>()? {
            names.extend(files);
            level.extend(entries);
        }
    }
    Ok(names)
}

/// The files directly in a folder, and what else it holds; or a link itself, if it leads to no folder.
fn visit(root: &Path, entry: &Entry, latency: &Latency, progress: &Progress) -> Result<(Vec<OsString>, Vec<Entry>)> {
    let (path, mut files, mut entries) = (root.join(&entry.name), Vec::new(), Vec::new());
    if entry.is_link && !latency.timing(|| path.is_dir()) {
        return Ok((vec![entry.name.clone()], entries));
    }
    let mut read = || -> io::Result<()> {
        let real = match entry.above.last().zip(path.file_name()) {
            Some((parent, name)) if !entry.is_link => parent.join(name),
            _ => path.canonicalize()?,
        };
        if entry.above.contains(&real) {
            return Ok(());
        }
        let above: Arc<[PathBuf]> = entry.above.iter().cloned().chain([real]).collect();
        for inside in latency.timing(|| fs::read_dir(&path))? {
            progress.check()?;
            let inside = inside?;
            let (own, kind) = (inside.file_name(), inside.file_type()?);
            let mut name = OsString::with_capacity(entry.name.len() + 1 + own.len());
            name.extend([&*entry.name, if entry.name.is_empty() { "" } else { "/" }.as_ref(), &own]);
            match kind {
                _ if is_hidden(&own) => {}
                _ if kind.is_dir() || kind.is_symlink() => {
                    entries.push(Entry { name, is_link: kind.is_symlink(), above: above.clone() })
                }
                _ => files.push(name),
            }
        }
        Ok(())
    };
    match read() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied && path.ends_with("lost+found") => {
            Ok(Default::default())
        }
        Err(error) => Err(Error::from(error).at(path.components().as_path().display())),
        Ok(()) => Ok((files, entries)),
    }
}
