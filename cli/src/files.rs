//! Finding, reading and writing the files that a user names.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rlburn::core::{Error, Result};
use rlburn::runners::{RunFolder, write_whole};

use crate::say;

/// What a run of ours or of rlpyt's keeps in its folder, as far as an output could have the same name.
const RUN_FILES: [&str; 6] =
    ["status.json", "params.json", "progress.csv", "evaluations.csv", "config.toml", "debug.log"];

/// Extensions that promise a format.
const FORMATS: &str = "avi csv gif gz h5 hdf5 html jpeg jpg json jsonl md mkv mov mp4 npy npz parquet pdf pkl png \
    safetensors svg tex toml tsv webm webp xls xlsx zip";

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

/// A file that a command is to write. Check all of a command's outputs before writing any.
pub(crate) struct Output<'a> {
    flag: &'a str,
    pub(crate) path: &'a Path,
}

impl<'a> Output<'a> {
    /// The file that `flag` names, whose format has one of the `extensions`. A file that is there already is replaced
    /// only if it has one too and is no part of a run, so that a slip of the hand costs no results.
    pub(crate) fn checked(flag: &'a str, path: &'a Path, extensions: &[&str]) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_of_the_kind = extensions.contains(&extension.as_str());
        let usual = extensions[0];
        let is_misnamed = !is_of_the_kind && FORMATS.split_whitespace().any(|format| format == extension);
        let misnamed = format!("it is written as {}, so name it .{usual}", usual.to_uppercase());
        let problem = if path.is_dir() || path.exists() && !is_of_the_kind {
            format!("that is there already, and only a .{usual} file is replaced")
        } else if is_part_of_a_run(path) {
            "that is a run's log, status or settings: name another file".into()
        } else if is_misnamed && usual == "gif" {
            // No player opens it, whereas text is text under any name.
            misnamed
        } else if let Some(file) = path.ancestors().skip(1).find(|folder| folder.is_file()) {
            format!("{} is not a folder", file.display())
        } else {
            if is_misnamed {
                say(&format!("warning: {flag} {}: {misnamed}", path.display()));
            }
            return Ok(Self { flag, path });
        };
        Err(Self { flag, path }.refusal(&problem))
    }

    /// Has `write` fill it, in a folder that is made if need be.
    pub(crate) fn write<T>(&self, write: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all).map_err(|cause| self.refusal(&cause.to_string()))?;
        write_whole(self.path, write)
    }

    fn refusal(&self, problem: &str) -> Error {
        Error::Invalid(format!("{} {}: {problem}", self.flag, self.path.display()))
    }
}

fn is_part_of_a_run(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let is_run = |folder: &Path| RunFolder::progress_path(folder).exists() || RunFolder::config_path(folder).exists();
    RUN_FILES.iter().any(|own| name.eq_ignore_ascii_case(own)) && path.parent().is_some_and(is_run)
}

/// One short component of a path, which no shell or file system minds.
pub(crate) fn plain_name(text: &str) -> String {
    let words = text.split(|own: char| !own.is_alphanumeric() && !"=.-_".contains(own)).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("_").replace("=_", "=");
    let name: String = name.trim_start_matches(['.', '-', '_']).chars().take(60).collect();
    if name.is_empty() { "_".into() } else { name }
}
