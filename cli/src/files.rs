//! Finding, reading and writing the files that a user names.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rlburn_core::{Error, Result};
use rlburn_runners::write_whole;

pub(crate) fn read_text(path: &Path, most_bytes: u64) -> Result<String> {
    let (name, mut text) = (path.display(), String::new());
    if fs::metadata(path).is_ok_and(|file| file.len() > most_bytes) {
        return Err(Error::Invalid(format!("{name} is over the limit of {most_bytes} bytes")));
    }
    let read = File::open(path).and_then(|file| file.take(most_bytes).read_to_string(&mut text));
    read.map(|_| text).map_err(|cause| Error::Invalid(format!("{name} cannot be read as UTF-8 text: {cause}")))
}

/// The folders that are `wanted` at `root` and below it, in order. One that has two names is given once.
pub(crate) fn find_folders(root: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let (mut waiting, mut found, mut seen) = (vec![root.to_path_buf()], Vec::new(), HashSet::new());
    while let Some(folder) = waiting.pop() {
        if !folder.is_dir() || !seen.insert(folder.canonicalize().map_err(Error::file(&folder))?) {
            continue;
        } else if wanted(&folder) {
            found.push(folder);
            continue;
        }
        let paths = fs::read_dir(&folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = paths.map_err(Error::file(&folder))?;
        paths.sort();
        waiting.extend(paths.into_iter().rev());
    }
    Ok(found)
}

/// Has `write` fill the file that `flag` names, in a folder that is made if need be. A file that is there already is
/// replaced only if it has one of the `extensions`, so that a slip of the hand costs no weights.
pub(crate) fn write<T>(
    flag: &str,
    path: &Path,
    extensions: &[&str],
    write: impl FnOnce(&mut File) -> Result<T>,
) -> Result<T> {
    let refusal = |problem: &str| Error::Invalid(format!("{flag} {}: {problem}", path.display()));
    let is_of_the_kind = path.extension().is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)));
    if path.is_dir() || path.exists() && !is_of_the_kind {
        return Err(refusal(&format!("that is there already, and only a .{} file is replaced", extensions[0])));
    }
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(|cause| refusal(&cause.to_string()))?;
    write_whole(path, write)
}

/// One short component of a path, which no shell or file system minds.
pub(crate) fn plain_name(text: &str) -> String {
    let words = text.split(|own: char| !own.is_alphanumeric() && !"=.-_".contains(own)).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("_").replace("=_", "=");
    let name: String = name.trim_start_matches(['.', '-', '_']).chars().take(60).collect();
    if name.is_empty() { "_".into() } else { name }
}
