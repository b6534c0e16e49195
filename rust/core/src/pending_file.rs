//! Writing a file so that nobody ever sees half of it.

use crate::{Fault, Result};
use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};
use tempfile::{NamedTempFile, TempPath};

/// A hidden file that takes its target's place when it is finished, and is deleted otherwise.
pub struct PendingFile {
    /// None if the target is a device or a pipe, which cannot be replaced and is written as it is.
    hidden: Option<NamedTempFile>,
    target: PathBuf,
}

impl PendingFile {
    pub fn new(path: &Path) -> Result<Self> {
        match path.metadata() {
            Ok(old) if old.is_dir() => {
                return Err(Fault::Io(io::Error::other("this is a folder, not a file").into()).into());
            }
            Ok(old) if !old.is_file() => return Ok(Self { hidden: None, target: path.into() }),
            Ok(old) if old.permissions().readonly() => {
                let cause = io::Error::new(ErrorKind::PermissionDenied, "this file is write-protected");
                return Err(Fault::Io(cause.into()).into());
            }
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(Fault::Io(error.into()).into()),
            _ => {}
        }
        // A link stays, even if it leads to no file yet. A loop of links has failed above.
        let mut target = std::path::absolute(path).unwrap_or_else(|_| path.into());
        while let Ok(link) = fs::read_link(&target) {
            target.pop();
            target.push(link);
        }
        let folder = target.parent().unwrap_or(&target);
        let hidden = tempfile::Builder::new()
            .prefix(".flowscore-")
            .suffix(".tmp")
            .make_in(folder, |path| File::create_new(path))?;
        Ok(Self { hidden: Some(hidden), target })
    }

    /// Takes over a finished file on the file system of `target`, which is no link.
    pub fn of_file(file: &Path, target: &Path) -> Result<Self> {
        let hidden = NamedTempFile::from_parts(File::open(file)?, TempPath::try_from_path(file)?);
        Ok(Self { hidden: Some(hidden), target: target.into() })
    }

    /// Where to write.
    pub fn path(&self) -> &Path {
        self.hidden.as_ref().map_or(&self.target, NamedTempFile::path)
    }

    pub fn file(&self) -> Result<File> {
        Ok(self.hidden.as_ref().map_or_else(|| File::create(&self.target), |hidden| hidden.as_file().try_clone())?)
    }

    /// Asks for the room for `len` bytes at once, after which they are written a fifth faster.
    ///
    /// Not if it replaces a file: ext4 would then no longer flush it first, and a power cut could lose both.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn reserve(&self, len: u64) {
        #[cfg(target_os = "linux")]
        if let Some(hidden) = self.hidden.as_ref().filter(|_| len >= 1 << 20 && !self.target.exists()) {
            // If this fails for a reason that matters, so will writing.
            let _ = rustix::fs::fallocate(hidden.as_file(), rustix::fs::FallocateFlags::KEEP_SIZE, 0, len);
        }
    }

    /// Puts the bytes on the disk, so that they also survive a power cut.
    pub fn sync(&self) -> Result<()> {
        Ok(self.hidden.as_ref().map_or(Ok(()), |hidden| hidden.as_file().sync_all())?)
    }

    /// Takes the target's place in one step, whatever is there.
    pub fn replace(self) -> Result<()> {
        let Some(hidden) = self.hidden else { return Ok(()) };
        #[cfg(unix)]
        if let Ok(old) = self.target.metadata() {
            use std::os::unix::fs::PermissionsExt;
            hidden.as_file().set_permissions(fs::Permissions::from_mode(old.permissions().mode() & 0o777))?;
        }
        Ok(hidden.into_temp_path().persist(&self.target).map_err(|failure| failure.error)?)
    }

    /// Takes the target's place in one step if nothing is there, and gives this back otherwise.
    pub fn create(self) -> Result<Option<Self>> {
        let Self { hidden: Some(hidden), target } = self else { return Ok(None) };
        let Err(failure) = hidden.persist_noclobber(&target) else { return Ok(None) };
        let pending = Self { hidden: Some(failure.file), target };
        // On a file system that has neither an exclusive rename nor hard links, this claims the name.
        match File::create_new(&pending.target) {
            Ok(_) => pending.replace().map(|()| None),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Some(pending)),
            Err(error) => Err(error.into()),
        }
    }
}
