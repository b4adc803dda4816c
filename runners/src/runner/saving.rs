//! What a runner keeps in its folder, and how it takes up from there.

use rlburn_agents::{Agent, Weights};
use rlburn_core::settings::to_table;
use rlburn_core::{Error, Result, StateReader, StateWriter, Stateful};
use serde::{Deserialize, Serialize};

use super::Runner;
use crate::folder::{Restored, RunState, Status};
use crate::tally::TallyV1;
use crate::{Logger, RunFolder};

impl<A: Agent> Runner<A> {
    /// Restores the run if its folder has a checkpoint, and makes sure that it has one. Says whether there is work
    /// left.
    pub(super) fn enter_folder(&mut self) -> Result<bool> {
        let Some(mut folder) = self.folder.take() else { return Ok(true) };
        let restored = folder.restore(self.ranks.count(), self);
        let folder = self.folder.insert(folder);
        let (steps, total_steps) = (self.tally.now.steps, self.config.steps);
        let warning = folder.take_warning();
        let needs_checkpoint = match restored? {
            None => {
                if let Some(aside) = folder.start_afresh()? {
                    let moved = format!("its weights and logs so far were moved to {}", aside.display());
                    self.warn(&format!("the run has no checkpoint, so it starts again from step 0: {moved}"))?;
                }
                true
            }
            Some(_) if steps >= total_steps + (self.pipeline.samples().steps() * self.ranks.count()) as u64 => {
                return Err(Error::setting(
                    "run.steps",
                    format!("is {total_steps}, but the run has taken {steps} already"),
                ));
            }
            Some(restored) => {
                folder.extend_to(total_steps)?;
                if let Some(aside) = folder.roll_back(&restored, &self.pipeline.agent().weights())? {
                    let note =
                        format!("what is newer than the checkpoint of step {steps} was moved to {}", aside.display());
                    self.tell(|logger| logger.note(&note))?;
                }
                self.save_weights(&[RunFolder::save_latest])?;
                if restored.was_finished && steps >= total_steps {
                    let note = format!("the run finished at step {steps}; to go on, ask for more steps");
                    return self.tell(|logger| logger.note(&note)).map(|()| false);
                }
                self.announce(&restored)?;
                restored.was_finished || restored.settings_changed
            }
        };
        warning.iter().try_for_each(|warning| self.warn(warning))?;
        if needs_checkpoint {
            self.save_checkpoint()?;
        }
        self.folder.iter().try_for_each(RunFolder::publish_config)?;
        self.save_status(RunState::Running).map(|()| true)
    }

    fn announce(&mut self, restored: &Restored) -> Result<()> {
        let steps = self.tally.now.steps;
        for damage in
            self.ranks.gather(Vec::from_iter(restored.damaged.iter().map(|(_, own)| own.to_string())))?.concat()
        {
            self.warn(&format!("{damage}; an earlier checkpoint is used"))?;
        }
        self.tell(|logger| logger.resumed(steps).and_then(|()| logger.note(&format!("resuming at step {steps}"))))?;
        let mut lacking = restored.declined.clone();
        lacking.sort_unstable();
        lacking.dedup();
        match lacking.join(", ") {
            _ if steps == 0 => Ok(()),
            parts if !parts.is_empty() => self.warn(&format!("this is not exact, since the checkpoint lacks {parts}")),
            _ if self.saved_on != self.device() => self.warn(&format!(
                "this is not exact, since it was saved on {} and goes on on {}",
                self.saved_on,
                self.device()
            )),
            _ if self.pipeline.has_workers() => {
                self.warn("a run of several workers resumes whole, but not bit for bit")
            }
            _ => Ok(()),
        }
    }

    fn device(&self) -> String {
        format!("{:?}", self.agent().device())
    }

    /// Saves the latest weights too, so that they are never older than a checkpoint.
    pub(super) fn save_checkpoint(&mut self) -> Result<()> {
        if self.folder.is_none() {
            return Ok(());
        }
        self.catch_up()?;
        let weights = self.finite_weights()?;
        self.compare_with_other_ranks(&weights)?;
        self.folder.iter().try_for_each(|folder| {
            folder.save_checkpoint(weights.steps, self, self.config.checkpoint_replay)?;
            folder.save_latest(&weights)
        })
    }

    fn compare_with_other_ranks(&mut self, weights: &Weights) -> Result<()> {
        if self.ranks.count() == 1 {
            return Ok(());
        }
        let sums = self.ranks.gather(crc32c::crc32c(&weights.to_bytes()?))?;
        let Some(rank) = sums.iter().position(|sum| *sum != sums[0]) else { return Ok(()) };
        let causes =
            "their processors are unlike, their agents had unlike seeds, or the network keeps statistics of its own";
        self.warn(&format!("at step {}, the weights of ranks 0 and {rank} differ: {causes}", weights.steps))
    }

    /// Exports the weights once, for each of these ways of saving them.
    pub(super) fn save_weights(&self, saves: &[fn(&RunFolder, &Weights) -> Result<()>]) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let weights = self.finite_weights()?;
        saves.iter().try_for_each(|save| save(folder, &weights))
    }

    fn finite_weights(&self) -> Result<Weights> {
        let mut weights = self.agent().weights();
        weights.steps = self.tally.now.steps;
        match weights.tensors.entries.iter().find(|entry| !entry.values.iter().all(|value| value.is_finite())) {
            Some(entry) => {
                Err(Error::Failed(format!("a weight of `{}` is not finite at step {}", entry.key, weights.steps)))
            }
            None => Ok(weights),
        }
    }

    pub(super) fn save_status(&self, state: RunState) -> Result<()> {
        let status = Status { state, steps: self.tally.now.steps, total_steps: self.config.steps };
        self.folder.iter().try_for_each(|folder| folder.save_status(status))
    }

    /// The first error is the one to report, even if the folder cannot take it.
    pub(super) fn record_failure(&mut self, error: &Error) {
        let _ = self.save_status(RunState::Failed);
        let _ = self.folder.iter_mut().try_for_each(|folder| folder.note(&format!("failed: {error}")));
    }
}

/// What precedes the evaluator and the pipeline in a checkpoint.
#[derive(Serialize, Deserialize)]
struct RunnerV1 {
    tally: TallyV1,
    device: String,
}

/// Everything but the loggers and the folder.
impl<A: Agent> Stateful for Runner<A> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("runner", 1)?;
        state.settings(&self.config.lasting())?;
        state.value(&self.evaluator.is_some())?;
        state.value(&RunnerV1 { tally: TallyV1::from(&self.tally), device: self.device() })?;
        self.evaluator.iter().try_for_each(|evaluator| evaluator.save(state))?;
        self.pipeline.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("runner", 1)?;
        let mut lasting = to_table(&self.config.lasting());
        if self.pipeline.has_workers() {
            // 0.1.0 stored either value, and workers ignored it.
            lasting.remove("asynchronous");
        }
        state.settings("run", &lasting)?;
        state.expect("whether there is an evaluator", &self.evaluator.is_some())?;
        let RunnerV1 { tally, device } = state.value()?;
        self.tally = tally.into();
        self.saved_on = device;
        self.evaluator.iter_mut().try_for_each(|evaluator| evaluator.restore(state))?;
        self.pipeline.restore(state)
    }
}
