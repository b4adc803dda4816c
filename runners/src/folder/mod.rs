//! A run's folder: claiming it, and its settings, status and weights.

mod checkpoints;
mod logs;
mod sharing;

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use checkpoints::Found;
pub(crate) use checkpoints::Restored;
use rlburn_agents::Weights;
use rlburn_core::{Error, Ranks, Result};
use serde::{Deserialize, Serialize};

use crate::runner::check_steps;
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
const LOCK: &str = ".lock";

/// Where a run keeps its logs, its weights and its checkpoints. While this lives, no other can be had for that folder.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    /// The system lets go of it when the process ends, however that happens. Rank 0 holds it for all.
    _lock: Option<File>,
    ranks: Ranks,
    /// The settings that the run is built from, as TOML.
    config: Option<String>,
    /// The columns of `progress.csv`, once it has a row.
    header: Vec<String>,
    /// What there is to resume from, until the run has started.
    found: Found,
    /// The folders that were made for it, innermost first.
    made: Vec<PathBuf>,
}

/// How a run stands. One that was killed is still `Running`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RunState {
    /// It has not said that it ended.
    Running,
    /// It was asked to stop, and saved a checkpoint.
    Stopped,
    /// An error ended it.
    Failed,
    /// It took the steps that it then had been asked for.
    Finished,
}

/// `status.json`
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// How it stands.
    pub state: RunState,
    /// The steps that it had taken when it ended, or at its last row.
    pub steps: u64,
    /// The steps that it was last asked for.
    pub total_steps: u64,
}

impl Status {
    /// Whether it has taken all those steps, and ended properly.
    pub fn is_finished(&self) -> bool {
        self.state == RunState::Finished && self.steps >= self.total_steps
    }
}

impl RunFolder {
    /// Starts a run in `path`, which is made if need be. A folder that has any of a run's files is refused.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let check_is_free = || match file_of_a_run(path) {
            None => Ok(()),
            Some(found) => Err(Error::Invalid(format!(
                "{} already holds a run (it has {found}), and is never overwritten: resume it, or choose another folder",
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
        let (first, mut number) = (path.as_ref(), 1);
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
        [CONFIG, LOCK].iter().try_for_each(|name| checkpoints::remove(&self.path.join(name)))?;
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
        let lock = File::options().create(true).append(true).open(path.join(LOCK)).map_err(unusable(path))?;
        // `is_in_use` holds it for a moment.
        let again = |_| {
            std::thread::sleep(Duration::from_millis(200));
            lock.try_lock()
        };
        match lock.try_lock().or_else(again) {
            Ok(()) => Ok(Self { _lock: Some(lock), ..Self::unlocked(path) }),
            Err(TryLockError::WouldBlock) => {
                Err(Error::Invalid(format!("{} is in use: another process is running there", path.display())))
            }
            Err(TryLockError::Error(cause)) => Err(unusable(path)(cause)),
        }
    }

    fn unlocked(path: &Path) -> Self {
        let (ranks, header, found, made) = Default::default();
        Self { path: path.into(), _lock: None, ranks, config: None, header, found, made }
    }

    /// Whether some process has the run in `folder`.
    pub fn is_in_use(folder: &Path) -> bool {
        File::open(folder.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// How the run in `folder` stands, once it has started.
    pub fn status_of(folder: &Path) -> Option<Status> {
        serde_json::from_slice(&fs::read(folder.join(STATUS)).ok()?).ok()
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

    /// The file of the score of each game of each evaluation.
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

    /// The steps that the run was last asked for.
    pub fn total_steps(&self) -> Option<u64> {
        self.status().map(|status| status.total_steps)
    }

    /// Notes at once that the run is to take more steps, so that a kill while it is being restored does not lose that.
    pub fn extend_to(&self, total_steps: u64) -> Result<()> {
        check_steps(total_steps)?;
        let shorter = self.status().filter(|status| status.total_steps < total_steps);
        shorter.map_or(Ok(()), |status| self.save_status(Status { total_steps, ..status }))
    }

    pub(crate) fn status(&self) -> Option<Status> {
        Self::status_of(&self.path)
    }

    pub(crate) fn save_status(&self, status: Status) -> Result<()> {
        let json = serde_json::to_string(&status).map_err(Error::file(&self.path))?;
        self.replace(STATUS, (json + "\n").as_bytes())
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
        fs::create_dir_all(self.path.join(name)).map_err(Error::file(&self.path.join(name)))
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if !self.ranks.is_first() {
            return Ok(());
        }
        let path = self.path.join(name);
        write_whole(&path, |file| file.write_all(bytes).map_err(Error::file(&path)))
    }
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
