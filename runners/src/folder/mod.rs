//! A run's folder: starting or opening it, and its files.

mod checkpoints;
mod claim;
mod logs;
mod rollback;
mod sharing;
mod status;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use checkpoints::Found;
pub(crate) use checkpoints::Restored;
use claim::{Claim, LOCK};
use rlburn_agents::Weights;
use rlburn_core::{Error, Ranks, Result};
pub(crate) use status::check_steps;
pub use status::{RunState, Status};

use crate::whole_file::write_whole;

const CONFIG: &str = "config.toml";
const STATUS: &str = "status.json";
const PROGRESS: &str = "progress.csv";
const EVALUATIONS: &str = "evaluations.csv";
const DEBUG: &str = "debug.log";
const EVENTS: &str = "events.out.tfevents.rlburn";
const LATEST: &str = "model.safetensors";
const BEST: &str = "best.safetensors";
const WEIGHTS: &str = "weights";
const CHECKPOINTS: &str = "checkpoints";
const FILES: [&str; 10] = [CONFIG, STATUS, PROGRESS, EVALUATIONS, DEBUG, EVENTS, LATEST, BEST, WEIGHTS, CHECKPOINTS];

/// Where a run keeps its logs, its weights and its checkpoints. While this lives, no other can be had for that folder.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    /// Rank 0 holds the lock for all.
    claim: Claim,
    ranks: Ranks,
    /// The settings that the run is built from, as TOML.
    config: Option<String>,
    /// The columns of `progress.csv`, once it has a row.
    header: Vec<String>,
    /// What there is to resume from, until the run has started.
    found: Found,
    /// The folders that were made for it, innermost first.
    made: Vec<PathBuf>,
    /// Lines for `debug.log` that wait until the checkpoint has been restored, which may yet be refused.
    early_notes: String,
}

impl RunFolder {
    /// Starts a run in `path`, which is made if need be. A folder that has any of a run's files is refused.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let check_is_free = || match file_of_a_run(path) {
            None => Ok(()),
            Some(found) => Err(Error::Invalid(format!(
                "{} already holds a run (it has {found}), and is never overwritten: resume it, or choose another \
                 folder",
                path.display()
            ))),
        };
        check_is_free()?;
        let made = missing_folders(path);
        fs::create_dir_all(path).map_err(unusable(path))?;
        let folder = Self { made, ..Self::lock(path)? };
        // Another run may have come and gone since the first look.
        check_is_free().map(|()| folder)
    }

    /// Starts a run in the first of `path`, `path-2`, `path-3`, … that does not exist.
    pub fn create_numbered(path: impl AsRef<Path>) -> Result<Self> {
        let first = path.as_ref();
        let mut number = 1;
        let parents = first.parent().map_or(Vec::new(), missing_folders);
        first.parent().map_or(Ok(()), fs::create_dir_all).map_err(unusable(first))?;
        let mut free = first.to_path_buf();
        while let Err(cause) = fs::create_dir(&free) {
            if cause.kind() != ErrorKind::AlreadyExists {
                return Err(unusable(&free)(cause));
            }
            (free, number) = (first.into(), number + 1);
            free.as_mut_os_string().push(format!("-{number}"));
        }
        Ok(Self { made: [free.clone()].into_iter().chain(parents).collect(), ..Self::create(free)? })
    }

    /// Undoes the creation of a folder in which only the settings have been saved. Any other is left as it is.
    pub fn discard(self) -> Result<()> {
        if !self.ranks.is_first() || FILES.iter().any(|name| *name != CONFIG && self.path.join(name).exists()) {
            return Ok(());
        }
        [CONFIG, LOCK].iter().try_for_each(|name| self.remove(name))?;
        // One that something else has been put in meanwhile stays.
        let _ = self.made.iter().try_for_each(fs::remove_dir);
        Ok(())
    }

    /// Opens the run in `path`. A [`Runner`](crate::Runner) that is built as before, and is given this folder, goes on
    /// from the newest whole checkpoint, or from the start if there is none yet. Until then, nothing is changed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if file_of_a_run(path).is_none() {
            return Err(Error::Invalid(format!("{} holds no run to resume", path.display())));
        }
        let mut folder = Self::lock(path)?;
        folder.find_checkpoint().map(|()| folder)
    }

    fn lock(path: &Path) -> Result<Self> {
        Claim::lock(path).map(|claim| Self::claimed(path, claim))
    }

    fn claimed(path: &Path, claim: Claim) -> Self {
        let (ranks, header, found, made, early_notes) = Default::default();
        Self { path: path.into(), claim, ranks, config: None, header, found, made, early_notes }
    }

    /// The path of one of its files. Every write and removal asks for it, so that none can reach another run's folder.
    fn file(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        self.claim.check(&self.path).map(|()| self.path.join(name))
    }

    /// What the user should know of the folder, once.
    pub(crate) fn take_warning(&mut self) -> Option<String> {
        self.claim.warning.take()
    }

    /// Whether some process has the run in `folder`.
    pub fn is_in_use(folder: &Path) -> bool {
        claim::is_locked(folder)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file of the latest weights of the run in `folder`.
    pub fn weights_path(folder: &Path) -> PathBuf {
        folder.join(LATEST)
    }

    /// The file of its best-scoring weights.
    pub fn best_weights_path(folder: &Path) -> PathBuf {
        folder.join(BEST)
    }

    /// The file of its log's rows.
    pub fn progress_path(folder: &Path) -> PathBuf {
        folder.join(PROGRESS)
    }

    /// The file of the score of each episode of each evaluation.
    pub fn evaluations_path(folder: &Path) -> PathBuf {
        folder.join(EVALUATIONS)
    }

    /// The file of its settings.
    pub fn config_path(folder: &Path) -> PathBuf {
        folder.join(CONFIG)
    }

    /// Keeps the settings that the run is built from, in `config.toml` and in each checkpoint.
    pub fn save_config(&mut self, toml: &str) -> Result<()> {
        self.config = Some(toml.into());
        // The file must never be ahead of the checkpoints, so for a resumed run it waits for the next one.
        if self.has_checkpoint() { Ok(()) } else { self.replace(CONFIG, toml.as_bytes()) }
    }

    pub(crate) fn save_latest(&self, weights: &Weights) -> Result<()> {
        self.replace(LATEST, &weights.to_bytes()?)
    }

    pub(crate) fn save_best(&self, weights: &Weights) -> Result<()> {
        self.replace(BEST, &weights.to_bytes()?)
    }

    /// Adds to the weights that are never replaced.
    pub(crate) fn keep_weights(&self, weights: &Weights) -> Result<()> {
        self.make_folder(WEIGHTS)?;
        self.replace(&format!("{WEIGHTS}/{:012}.safetensors", weights.steps), &weights.to_bytes()?)
    }

    fn make_folder(&self, name: &str) -> Result<()> {
        let path = self.file(name)?;
        fs::create_dir_all(&path).map_err(Error::file(&path))
    }

    fn remove(&self, name: impl AsRef<Path>) -> Result<()> {
        let path = self.file(name)?;
        or_nothing(fs::remove_file(&path)).map_err(Error::file(&path))
    }

    /// The names of the files in one of its subfolders, each with that folder's.
    fn list(&self, folder: &str) -> Result<Vec<PathBuf>> {
        let path = self.file(folder)?;
        let name = |entry: io::Result<fs::DirEntry>| Ok(Path::new(folder).join(entry?.file_name()));
        or_nothing(fs::read_dir(&path).and_then(|entries| entries.map(name).collect())).map_err(Error::file(&path))
    }

    /// The files in `folder` that are named by a step, in its order.
    fn numbered(&self, folder: &str, extension: &str) -> Result<Vec<(u64, PathBuf)>> {
        let steps = |name: &Path| name.file_name()?.to_str()?.strip_suffix(extension)?.strip_suffix('.')?.parse().ok();
        let mut files = Vec::from_iter(self.list(folder)?.into_iter().filter_map(|name| Some((steps(&name)?, name))));
        files.sort();
        Ok(files)
    }

    /// A file that is not there is empty.
    fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.file(name)?;
        or_nothing(fs::read(&path)).map_err(Error::file(&path))
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if !self.ranks.is_first() {
            return Ok(());
        }
        let path = self.file(name)?;
        write_whole(&path, |file| file.write_all(bytes).map_err(Error::file(&path)))
    }
}

/// A file that is not there counts as empty.
fn or_nothing<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(cause) })
}

fn file_of_a_run(path: &Path) -> Option<&'static str> {
    FILES.into_iter().find(|name| path.join(name).exists())
}

fn missing_folders(path: &Path) -> Vec<PathBuf> {
    path.ancestors().take_while(|folder| *folder != Path::new("") && !folder.exists()).map(PathBuf::from).collect()
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Invalid(format!("{} cannot be a run's folder: {cause}", path.display()))
}
