//! A sweep's hold on its folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use rlburn::core::{Error, Result};
use same_file::Handle;

use crate::say;

pub(super) const LOCK: &str = ".sweep.lock";

/// The system lets go of it when the process ends.
pub(super) struct Claim {
    path: PathBuf,
    folder: Handle,
    _lock: File,
}

impl Claim {
    /// Locks the folder at `path`, which is made if need be.
    pub(super) fn lock(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).map_err(Error::file(path))?;
        let lock = File::create(path.join(LOCK)).map_err(Error::file(path))?;
        let name = path.display();
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(Error::Invalid(format!("{name} is in use: another sweep is running there")));
            }
            Err(TryLockError::Error(cause)) => {
                say(&format!(
                    "warning: {name} cannot be locked ({cause}), so nothing keeps a second sweep from running there"
                ));
            }
        }
        Ok(Self { path: path.into(), folder: Handle::from_path(path).map_err(Error::file(path))?, _lock: lock })
    }

    /// Fails if the path no longer leads to the claimed folder.
    pub(super) fn check(&self) -> Result<()> {
        match Handle::from_path(&self.path).is_ok_and(|folder| folder == self.folder) {
            true => Ok(()),
            false => {
                Err(Error::Failed(format!("the sweep's folder is no longer at {}, so it stops", self.path.display())))
            }
        }
    }
}
