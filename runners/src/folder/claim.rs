//! A process's hold on a run's folder: its lock, and the assurance that the path still leads there.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use rlburn_core::{Error, Result};
use same_file::Handle;

use super::unusable;

pub(super) const LOCK: &str = ".lock";

/// The system lets go of it when the process ends, however that happens.
#[derive(Debug)]
pub(super) struct Claim {
    folder: Handle,
    lock: Handle,
    /// Why the folder is not locked, if its file system cannot do that.
    pub(super) warning: Option<String>,
}

impl Claim {
    /// Locks the folder at `path`.
    pub(super) fn lock(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path.join(LOCK)).map_err(unusable(path))?;
        // `is_locked` holds it for a moment.
        let again = |_| {
            std::thread::sleep(Duration::from_millis(200));
            file.try_lock()
        };
        let warning = match file.try_lock().or_else(again) {
            Ok(()) => None,
            Err(TryLockError::WouldBlock) => {
                return Err(Error::Invalid(format!("{} is in use: another process is running there", path.display())));
            }
            Err(TryLockError::Error(cause)) => Some(format!(
                "{} cannot be locked ({cause}), so nothing keeps a second process from running there",
                path.display()
            )),
        };
        Self::of(path, file, warning)
    }

    /// The folder that another rank has locked.
    pub(super) fn join(path: &Path) -> Result<Self> {
        let not_shared = |_| Error::Invalid(format!("{} is not on a file system that all ranks share", path.display()));
        Self::of(path, File::open(path.join(LOCK)).map_err(not_shared)?, None)
    }

    fn of(path: &Path, lock: File, warning: Option<String>) -> Result<Self> {
        let folder = Handle::from_path(path).map_err(unusable(path))?;
        Ok(Self { folder, lock: Handle::from_file(lock).map_err(unusable(path))?, warning })
    }

    /// Fails if `path` no longer leads to the claimed folder, or if that was emptied and claimed again.
    pub(super) fn check(&self, path: &Path) -> Result<()> {
        let is_same_folder = Handle::from_path(path).is_ok_and(|folder| folder == self.folder);
        let has_other_lock = Handle::from_path(path.join(LOCK)).is_ok_and(|lock| lock != self.lock);
        if is_same_folder && !has_other_lock {
            return Ok(());
        }
        let advice = "If it was moved, resume it where it is now";
        Err(Error::Failed(format!("the run's folder is no longer at {}, so the run stops. {advice}", path.display())))
    }
}

/// Whether some process has locked `folder`.
pub(super) fn is_locked(folder: &Path) -> bool {
    File::open(folder.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
