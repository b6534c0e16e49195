//! Listing a folder tree.

use crate::{Error, Progress, Result};
use std::{
    ffi::{OsStr, OsString},
    io::ErrorKind,
    path::Path,
};
use walkdir::WalkDir;

/// Whether a file or folder is a leftover of a tool or an operating system, such as `.DS_Store` or `__MACOSX`.
pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX"
}

/// The paths of the files under `root`, relative to it and with `/` between their parts. Links are followed; one that
/// leads back to a folder above it is passed over.
pub fn list(root: &Path, progress: &Progress) -> Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in WalkDir::new(root)
        .follow_links(true)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry.file_name()))
    {
        progress.check()?;
        let path = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.into_path(),
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                let cause = error.into_io_error().expect("every error but a loop comes from the system");
                // A link that leads nowhere is listed, and fails if it is ever needed.
                if error_is_fatal(&cause, &path, root) {
                    return Err(Error::from(cause).at(path.display()));
                }
                path
            }
        };
        let parts: Vec<&OsStr> = path.strip_prefix(root).unwrap_or(&path).iter().collect();
        if !parts.iter().any(|part| is_hidden(part)) {
            names.push(parts.join(OsStr::new("/")));
        }
    }
    Ok(names)
}

fn error_is_fatal(cause: &std::io::Error, path: &Path, root: &Path) -> bool {
    let unreadable_by_design = cause.kind() == ErrorKind::PermissionDenied && path.ends_with("lost+found");
    path == root || !(path.is_symlink() || unreadable_by_design)
}
