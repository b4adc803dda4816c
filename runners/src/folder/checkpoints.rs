//! A folder's checkpoints: adding one, finding the newest whole one, and restoring a run from it.
//!
//! Each holds the settings, the logs and the best weights as they were, and then the run. So it needs no other file.

use std::path::{Path, PathBuf};

use rlburn_core::{Error, Result, StateReader, Stateful};

use super::{BEST, CHECKPOINTS, CONFIG, EVALUATIONS, EVENTS, PROGRESS, RunFolder, RunState};
use crate::checkpoint::{self, Checkpoint};

const KEPT: usize = 2;
pub(super) const ROLLED_BACK: [&str; 4] = [PROGRESS, EVALUATIONS, EVENTS, BEST];

/// What a folder held when it was opened.
#[derive(Debug, Default)]
pub(super) struct Found {
    /// The newest whole checkpoint.
    whole: Option<Whole>,
    /// The newer checkpoints that are damaged, and what is wrong with each.
    damaged: Vec<(PathBuf, Error)>,
    /// The checkpoints that are newer and whole, but of which another rank lacks its part.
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
        let names = self.checkpoints()?;
        let found = &mut self.found;
        for (steps, name) in names.into_iter().rev().skip(found.damaged.len() + found.passed_over.len()) {
            match Checkpoint::verify(&self.path.join(&name)) {
                Ok(checkpoint) => {
                    let (config, ranks) = checkpoint.read_start(read_start)?;
                    found.whole = Some(Whole { checkpoint, steps, config, ranks });
                    return Ok(());
                }
                Err(damage @ Error::State(_)) => found.damaged.push((name, damage)),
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
        let name = self.found.whole.take().map(|whole| self.checkpoint_name(whole.steps));
        self.found.passed_over.extend(name);
        self.find_checkpoint()
    }

    /// Adds a checkpoint of `run`, which has taken `steps` steps. Older ones are pruned only once all its parts are
    /// there.
    pub(crate) fn save_checkpoint(&self, steps: u64, run: &dyn Stateful, with_replay: bool) -> Result<()> {
        self.make_folder(CHECKPOINTS)?;
        checkpoint::write(&self.file(self.checkpoint_name(steps))?, |state| {
            state.section("folder", 2)?;
            state.value(&self.config)?;
            state.value(&self.ranks.count())?;
            state.value(&self.header)?;
            for name in ROLLED_BACK {
                state.bytes(&if self.ranks.is_first() { self.read(name)? } else { Vec::new() })?;
            }
            state.set_keeps_bulk(with_replay);
            run.save(state)
        })?;
        self.ranks.barrier()?;
        self.checkpoints()?.iter().rev().skip(KEPT).try_for_each(|(_, old)| self.remove(old))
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
        let [was_finished, settings_changed] = self.ranks.broadcast([was_finished, settings_changed])?;
        self.config = self.config.take().or(config);
        checkpoint.read(|state| {
            read_start(state)?;
            self.header = state.value()?;
            let files = ROLLED_BACK.iter().map(|_| state.bytes()).collect::<Result<_>>()?;
            run.restore(state)?;
            let Found { damaged, passed_over, .. } = std::mem::take(&mut self.found);
            let declined = state.declined().into();
            Ok(Some(Restored { steps, files, damaged, passed_over, was_finished, settings_changed, declined }))
        })
    }

    /// Brings `config.toml` up to date, once a checkpoint holds the same settings.
    pub(crate) fn publish_config(&self) -> Result<()> {
        self.config.iter().try_for_each(|toml| self.replace(CONFIG, toml.as_bytes()))
    }

    fn extension(&self) -> String {
        if self.ranks.is_first() { "ckpt".into() } else { format!("rank-{}.ckpt", self.ranks.rank()) }
    }

    fn checkpoint_name(&self, steps: u64) -> PathBuf {
        Path::new(CHECKPOINTS).join(format!("{steps:012}.{}", self.extension()))
    }

    /// This rank's parts, oldest first.
    pub(super) fn checkpoints(&self) -> Result<Vec<(u64, PathBuf)>> {
        self.numbered(CHECKPOINTS, &self.extension())
    }
}

/// What came with a restored run.
pub(crate) struct Restored {
    pub(super) steps: u64,
    /// The bytes of each of `ROLLED_BACK`.
    pub(super) files: Vec<Vec<u8>>,
    pub(crate) damaged: Vec<(PathBuf, Error)>,
    pub(super) passed_over: Vec<PathBuf>,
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
