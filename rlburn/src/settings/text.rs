//! Reading the text files that a user names.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use rlburn_core::{Error, Result};

/// The text of a file of settings, which may have up to 1 MiB.
pub fn read_settings_text(path: &Path) -> Result<String> {
    read_text(path, 1 << 20)
}

/// The text of a file of up to `max_bytes`.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let name = path.display();
    let mut text = String::new();
    if fs::metadata(path).is_ok_and(|file| file.len() > max_bytes) {
        return Err(Error::Invalid(format!("{name} is over the limit of {max_bytes} bytes")));
    }
    let read = File::open(path).and_then(|file| file.take(max_bytes).read_to_string(&mut text));
    read.map(|_| text).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => Error::Invalid(format!("{name} does not exist")),
        ErrorKind::InvalidData => Error::Invalid(format!("{name} is not UTF-8 text: save it as that")),
        _ => Error::Invalid(format!("{name} cannot be read: {cause}")),
    })
}
