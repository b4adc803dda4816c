//! Which files a path stands for.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rlburn_core::{Error, Result};

/// RLlib records to `OUTPUT/ENVIRONMENT/RUNNER/`.
const MAX_DEPTH: usize = 2;

/// The files to read. What else is in their folders goes into the `notes`, unless it is hidden.
pub(super) fn list(path: &Path, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let (files, others): (Vec<_>, Vec<_>) = entries(path, MAX_DEPTH)?.into_iter().partition(|path| is_log(path));
    if files.is_empty() {
        let parquet = others.iter().find(|other| has_extension(other, &["parquet"]));
        return Err(
            parquet.map_or_else(|| refusal(path, "there is no .json file in this folder"), |file| not_json(file))
        );
    }
    if let Some(other) = others.first() {
        notes.push(format!("what is not a .json file was not read: {}, such as {}", others.len(), other.display()));
    }
    Ok(files)
}

/// Opens a file, unless its name shows that it is not JSON.
pub(super) fn open(path: &Path) -> Result<File> {
    match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(refusal(path, "there is no such file or folder")),
        Err(cause) => Err(refusal(path, cause)),
        Ok(_) if has_extension(path, &["zip", "gz"]) => {
            Err(refusal(path, "this is an archive: put what it holds in its place"))
        }
        Ok(_) if has_extension(path, &["parquet"]) => Err(not_json(path)),
        Ok(file) => Ok(file),
    }
}

/// What a folder holds, with `part-2` before `part-10`. If none of it is a log, each subfolder gives way to what it
/// holds.
fn entries(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|cause| refusal(folder, cause))?;
    paths.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    if depth == 0 || paths.iter().any(|path| is_log(path)) {
        return Ok(paths);
    }
    let nested = paths.into_iter().map(|path| if path.is_dir() { entries(&path, depth - 1) } else { Ok(vec![path]) });
    Ok(nested.collect::<Result<Vec<_>>>()?.concat())
}

/// An archive counts, so that it is refused and not passed over. Ray Data writes folders whose names end in `.json`.
fn is_log(path: &Path) -> bool {
    has_extension(path, &["json", "jsonl", "zip", "gz"]) && !path.is_dir()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

fn not_json(parquet: &Path) -> Error {
    refusal(parquet, "this is Parquet, and only JSON lines are read: convert it with Ray Data's `write_json`")
}

fn refusal(path: &Path, problem: impl Display) -> Error {
    Error::Invalid(format!("{}: {problem}", path.display()))
}
