//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::path::Path;

use rlburn_core::{Error, Result};

/// Has `write` fill a file beside `path`, syncs it, and renames it. After a failure, what was at `path` is still there.
#[doc(hidden)]
pub fn write_whole<T>(path: &Path, write: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    let partial = path.with_added_extension("partial");
    let mut file = File::create(&partial).map_err(Error::file(&partial))?;
    let written = write(&mut file).and_then(|result| {
        file.sync_all().and_then(|()| fs::rename(&partial, path)).map(|()| result).map_err(Error::file(path))
    });
    if written.is_err() {
        // The first error is the one to report.
        let _ = fs::remove_file(&partial);
    }
    let result = written?;
    // So that the new name outlasts a power cut. Not every file system can sync a folder, and the file is whole anyway.
    let _ = path.parent().map(|folder| File::open(folder).and_then(|folder| folder.sync_all()));
    Ok(result)
}
