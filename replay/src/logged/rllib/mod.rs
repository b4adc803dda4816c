//! RLlib's files of logged steps: on each line, one JSON object of columns.

mod column;
mod line;
mod packed;
mod pickle;
mod writer;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use line::Line;
use rlburn_core::settings::within;
use rlburn_core::{EnvSpec, Error, Result, settings};
pub use writer::DatasetWriter;

use super::{Assembly, Dataset};

const MOST_LINE_BYTES: u64 = 1 << 30;

settings! {
    /// How RLlib's files are read.
    pub struct DatasetConfig {
        /// The most steps in an episode. Where a file has only `dones`, an episode of this length was cut off, and not
        /// terminated.
        time_limit: Option<u64> = None,
    }
}

impl DatasetConfig {
    /// Reads a file, or every `.json` and `.jsonl` file in a folder, of steps in environments like `spec`.
    ///
    /// No step is ever skipped: anything wrong is an error that names its file, line and column.
    pub fn read(&self, path: impl AsRef<Path>, spec: &EnvSpec) -> Result<Dataset> {
        within("ope.time_limit", self.time_limit.unwrap_or(1), 1..)?;
        let (path, mut assembly) = (path.as_ref(), Assembly::new(spec, self.time_limit)?);
        let files = if path.is_dir() { list(path, &mut assembly.notes)? } else { vec![path.into()] };
        files.iter().try_for_each(|file| read_file(file, spec, &mut assembly))?;
        assembly.finish()
    }
}

fn refusal(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{}: {problem}", path.display()))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// The files to read, with `part-2` before `part-10`. What else is there goes into the `notes`, unless it is hidden.
fn list(folder: &Path, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|cause| refusal(folder, cause))?;
    paths.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    let (files, others): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| has_extension(path, &["json", "jsonl", "zip", "gz"]));
    if let Some(other) = others.first() {
        notes.push(format!("what is not a .json file was not read: {}, such as {}", others.len(), other.display()));
    }
    if files.is_empty() { Err(refusal(folder, "there is no .json file in this folder")) } else { Ok(files) }
}

fn read_file(path: &Path, spec: &EnvSpec, assembly: &mut Assembly) -> Result<()> {
    if has_extension(path, &["zip", "gz"]) {
        return Err(refusal(path, "this is an archive: put what it holds in its place"));
    }
    let mut file = BufReader::with_capacity(1 << 16, File::open(path).map_err(|cause| refusal(path, cause))?);
    assembly.start_source(path.display().to_string());
    let mut bytes = Vec::new();
    for number in 1.. {
        let refuse = |problem| Error::Invalid(format!("{}, line {number}: {problem}", path.display()));
        bytes.clear();
        match (&mut file).take(MOST_LINE_BYTES + 1).read_until(b'\n', &mut bytes) {
            Ok(0) => break,
            Ok(len) if len as u64 > MOST_LINE_BYTES => Err(format!("it is over the limit of {MOST_LINE_BYTES} bytes")),
            read => read.map_err(|cause| cause.to_string()),
        }
        .map_err(refuse)?;
        if let Some(line) = Line::parse(&mut bytes, spec).map_err(refuse)? {
            assembly.add(&line.columns(), Some(number), line.tells_limits)?;
        }
    }
    Ok(())
}
