//! A folder's checkpoints: adding one, finding the newest whole one, and rolling the other files back to it.
//!
//! Each holds the settings, the logs and the best weights as they were, and then the run. So it needs no other file.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rlburn_core::{Error, Result, StateReader, Stateful};

use super::{BEST, CHECKPOINTS, CONFIG, EVALUATIONS, EVENTS, LATEST, PROGRESS, RunFolder, RunState, WEIGHTS};
use crate::checkpoint::{self, Checkpoint};

const KEPT: usize = 2;
const ROLLED_BACK: [&str; 4] = [PROGRESS, EVALUATIONS, EVENTS, BEST];
/// Where the results go of a run that has to start again because its checkpoints were deleted.
const SET_ASIDE: &str = "before-restart";

/// What a folder held when it was opened.
#[derive(Debug, Default)]
pub(super) struct Found {
    /// The newest whole checkpoint.
    whole: Option<Whole>,
    /// Those that are newer, and what is wrong with each.
    damaged: Vec<(PathBuf, Error)>,
    /// Those that are newer and whole, but of which another rank lacks its part.
    passed_over: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
struct Whole {
    checkpoint: Checkpoint,
    steps: u64,
    config: Option<String>,
    ranks: usize,
}

impl RunFolder {
    /// The settings in the checkpoint that the run will go on from, if there is one and it has some.
    pub fn checkpoint_config(&self) -> Option<&str> {
        self.found.whole.as_ref()?.config.as_deref()
    }

    /// Whether the run will go on from a checkpoint.
    pub fn has_checkpoint(&self) -> bool {
        self.found.whole.is_some()
    }

    pub(super) fn checkpoint_steps(&self) -> Option<u64> {
        self.found.whole.as_ref().map(|whole| whole.steps)
    }

    /// Refuses to go on with another number of ranks than the checkpoint has parts.
    pub(super) fn check_ranks(&self, count: usize) -> Result<()> {
        let Some(saved) = self.found.whole.as_ref().map(|whole| whole.ranks).filter(|saved| *saved != count) else {
            return Ok(());
        };
        let problem =
            format!("each has environments and replay of its own, so it goes on only with {saved}, not {count}");
        Err(Error::Invalid(format!("the number of ranks of {} is {saved}: {problem}", self.path.display())))
    }

    /// Takes the newest whole one of those that have not been looked at.
    pub(super) fn find_checkpoint(&mut self) -> Result<()> {
        let (paths, found) = (self.checkpoints()?, &mut self.found);
        for (steps, path) in paths.into_iter().rev().skip(found.damaged.len() + found.passed_over.len()) {
            match Checkpoint::verify(&path) {
                Ok(checkpoint) => {
                    let (config, ranks) = checkpoint.read_start(read_start)?;
                    found.whole = Some(Whole { checkpoint, steps, config, ranks });
                    return Ok(());
                }
                Err(damage @ Error::State(_)) => found.damaged.push((path, damage)),
                Err(other) => return Err(other),
            }
        }
        match found.damaged.iter().map(|(_, damage)| damage.to_string()).collect::<Vec<_>>().join("; ") {
            problems if problems.is_empty() => Ok(()),
            problems => Err(Error::Failed(format!("no checkpoint is whole ({problems}). To start again, delete them"))),
        }
    }

    /// Gives up the one that was found, for the one before.
    pub(super) fn pass_over_checkpoint(&mut self) -> Result<()> {
        let path = self.found.whole.take().map(|whole| self.checkpoint_path(whole.steps));
        self.found.passed_over.extend(path);
        self.find_checkpoint()
    }

    /// Adds a checkpoint of `run`, which has taken `steps` steps. Older ones are pruned only once all its parts are there.
    pub(crate) fn save_checkpoint(&self, steps: u64, run: &dyn Stateful, with_replay: bool) -> Result<()> {
        self.make_folder(CHECKPOINTS)?;
        checkpoint::write(&self.checkpoint_path(steps), |state| {
            state.section("folder", 2)?;
            state.value(&self.config)?;
            state.value(&self.ranks.count())?;
            state.value(&self.header)?;
            for path in ROLLED_BACK.map(|name| self.path.join(name)) {
                let bytes = if self.ranks.is_first() { or_nothing(fs::read(&path)) } else { Ok(Vec::new()) };
                state.bytes(&bytes.map_err(Error::file(&path))?)?;
            }
            state.set_keeps_bulk(with_replay);
            run.save(state)
        })?;
        self.ranks.meet()?;
        self.checkpoints()?.iter().rev().skip(KEPT).try_for_each(|(_, old)| remove(old))
    }

    /// Makes the folder ready for a run with nothing to go on from, unless the run has been here already.
    pub(crate) fn start_afresh(&mut self) -> Result<()> {
        if !self.ranks.is_first() || !self.checkpoints()?.is_empty() {
            return Ok(());
        }
        if self.path.join(LATEST).exists() {
            let aside = Self::create_numbered(self.path.join(SET_ASIDE))?;
            for name in [LATEST, WEIGHTS].iter().chain(&ROLLED_BACK) {
                or_nothing(fs::rename(self.path.join(name), aside.path.join(name)))
                    .map_err(Error::file(&aside.path))?;
            }
        }
        self.remove_partial_files()?;
        self.start_logs()
    }

    /// Restores `run`, which is one of `ranks`, from the checkpoint that was found. It changes no file: that is left to
    /// [`Self::roll_back`].
    pub(crate) fn restore(&mut self, ranks: usize, run: &mut dyn Stateful) -> Result<Option<Restored>> {
        self.check_ranks(ranks)?;
        if ranks != self.ranks.count() {
            return Err(Error::Invalid("the run's folder must be shared by the ranks of its algorithm".into()));
        }
        let Some(Whole { checkpoint, steps, config, .. }) = self.found.whole.clone() else { return Ok(None) };
        let was_finished =
            self.status().is_some_and(|status| status.state == RunState::Finished && status.steps == steps);
        let settings_changed = self.config.is_some() && self.config != config;
        let [was_finished, settings_changed] = self.ranks.of_first([was_finished, settings_changed])?;
        self.config = self.config.take().or(config);
        checkpoint.read(|state| {
            read_start(state)?;
            self.header = state.value()?;
            let files = ROLLED_BACK.iter().map(|_| state.bytes()).collect::<Result<_>>()?;
            run.restore(state)?;
            let (Found { damaged, passed_over, .. }, declined) =
                (std::mem::take(&mut self.found), state.declined().into());
            Ok(Some(Restored { steps, files, damaged, passed_over, was_finished, settings_changed, declined }))
        })
    }

    /// Forgets all that happened after a checkpoint. A finished run has only its last evaluation there, and keeps it.
    pub(crate) fn roll_back(&self, to: &Restored) -> Result<()> {
        // Nothing is changed unless every rank was restored.
        self.ranks.meet()?;
        for (path, _) in &to.damaged {
            fs::rename(path, path.with_added_extension("damaged")).map_err(Error::file(path))?;
        }
        to.passed_over.iter().try_for_each(|path| remove(path))?;
        if !self.ranks.is_first() {
            return Ok(());
        }
        self.remove_partial_files()?;
        let later = self.numbered(WEIGHTS, "safetensors")?.into_iter().filter(|(steps, _)| *steps > to.steps);
        later.into_iter().try_for_each(|(_, path)| remove(&path))?;
        for (name, bytes) in ROLLED_BACK.into_iter().zip(&to.files) {
            match self.path.join(name) {
                path if to.was_finished && path.exists() => {}
                path if name == BEST && bytes.is_empty() => remove(&path)?,
                _ => self.replace(name, bytes)?,
            }
        }
        Ok(())
    }

    /// Brings `config.toml` up to date, once a checkpoint holds the same settings.
    pub(crate) fn publish_config(&self) -> Result<()> {
        self.config.iter().try_for_each(|toml| self.replace(CONFIG, toml.as_bytes()))
    }

    /// What was being written when a process was killed.
    fn remove_partial_files(&self) -> Result<()> {
        let folders = [CHECKPOINTS, WEIGHTS].map(|name| self.list(name)).into_iter().collect::<Result<Vec<_>>>()?;
        folders
            .concat()
            .iter()
            .filter(|path| path.extension() == Some("partial".as_ref()))
            .try_for_each(|path| remove(path))
    }

    fn extension(&self) -> String {
        if self.ranks.is_first() { "ckpt".into() } else { format!("rank-{}.ckpt", self.ranks.rank()) }
    }

    fn checkpoint_path(&self, steps: u64) -> PathBuf {
        self.path.join(CHECKPOINTS).join(format!("{steps:012}.{}", self.extension()))
    }

    /// This rank's parts, oldest first.
    fn checkpoints(&self) -> Result<Vec<(u64, PathBuf)>> {
        self.numbered(CHECKPOINTS, &self.extension())
    }

    /// The files of a subfolder that are named by a step, in its order.
    fn numbered(&self, folder: &str, extension: &str) -> Result<Vec<(u64, PathBuf)>> {
        let steps = |path: &Path| path.file_name()?.to_str()?.strip_suffix(extension)?.strip_suffix('.')?.parse().ok();
        let mut files: Vec<(u64, PathBuf)> =
            self.list(folder)?.into_iter().filter_map(|path| Some((steps(&path)?, path))).collect();
        files.sort();
        Ok(files)
    }

    fn list(&self, folder: &str) -> Result<Vec<PathBuf>> {
        let folder = self.path.join(folder);
        let paths = fs::read_dir(&folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        or_nothing(paths).map_err(Error::file(&folder))
    }
}

/// What came with a restored run.
pub(crate) struct Restored {
    steps: u64,
    /// The bytes of each of `ROLLED_BACK`.
    files: Vec<Vec<u8>>,
    pub(crate) damaged: Vec<(PathBuf, Error)>,
    passed_over: Vec<PathBuf>,
    pub(crate) was_finished: bool,
    pub(crate) settings_changed: bool,
    /// The parts that the checkpoint lacks.
    pub(crate) declined: Vec<&'static str>,
}

/// The settings and the number of ranks, which version 1 lacks.
fn read_start(state: &mut StateReader) -> Result<(Option<String>, usize)> {
    let version = state.section("folder", 2)?;
    Ok((state.value()?, if version > 1 { state.value()? } else { 1 }))
}

pub(super) fn remove(path: &Path) -> Result<()> {
    or_nothing(fs::remove_file(path)).map_err(Error::file(path))
}

/// A file that is not there counts as empty.
fn or_nothing<T: Default>(result: std::io::Result<T>) -> std::io::Result<T> {
    result.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(cause) })
}
