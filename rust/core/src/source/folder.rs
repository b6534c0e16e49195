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
    // Taking a path apart costs as much as listing it, so that is done once for each folder.
    let (mut folder, mut prefix) = (OsString::new(), OsString::new());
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
        let Some((parent, name)) = path.parent().zip(path.file_name()).filter(|(_, name)| !is_hidden(name)) else {
            continue;
        };
        if folder != parent.as_os_str() {
            let parts = parent.strip_prefix(root).unwrap_or(parent).iter();
            (folder, prefix) = (parent.into(), parts.flat_map(|part| [part, "/".as_ref()]).collect());
        }
        let mut relative = OsString::with_capacity(prefix.len() + name.len());
        relative.extend([&prefix, name]);
        names.push(relative);
    }
    Ok(names)
}

fn error_is_fatal(cause: &std::io::Error, path: &Path, root: &Path) -> bool {
    let unreadable_by_design = cause.kind() == ErrorKind::PermissionDenied && path.ends_with("lost+found");
    path == root || !(path.is_symlink() || unreadable_by_design)
}
