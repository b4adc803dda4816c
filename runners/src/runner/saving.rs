//! What a runner keeps in its folder, and how it takes up from there.

use rlburn_agents::{Agent, Weights};
use rlburn_core::settings::to_table;
use rlburn_core::{Error, Result, StateReader, StateWriter, Stateful};
use serde::{Deserialize, Serialize};

use super::Runner;
use crate::counters::CountersV1;
use crate::journal::Entered;

impl<A: Agent> Runner<A> {
    /// Restores the run if its folder has a checkpoint, and makes sure that it has one. Says whether there is work
    /// left.
    pub(super) fn enter_folder(&mut self) -> Result<bool> {
        let Some(mut folder) = self.journal.folder.take() else { return Ok(true) };
        let restored = folder.restore(self.ranks().count(), self);
        self.journal.folder = Some(folder);
        let restored = restored?;

        let steps = self.journal.steps();
        let batch = (self.pipeline.samples().steps() * self.ranks().count()) as u64;
        if restored.is_some() && steps >= self.config.steps + batch {
            let problem = format!("is {}, but the run has taken {steps} already", self.config.steps);
            return Err(Error::setting("run.steps", problem));
        }
        let caveat = self.why_resuming_is_inexact();
        match self.journal.enter(restored, self.pipeline.agent(), caveat)? {
            Entered::Finished => return Ok(false),
            Entered::Unsaved => self.save_checkpoint()?,
            Entered::Resumed => {}
        }
        self.journal.mark_as_running().map(|()| true)
    }

    fn why_resuming_is_inexact(&self) -> Option<String> {
        if self.saved_on != self.device() {
            return Some(format!(
                "this is not exact, since it was saved on {} and goes on on {}",
                self.saved_on,
                self.device()
            ));
        }
        self.pipeline.has_workers().then(|| "a run of several workers resumes whole, but not bit for bit".into())
    }

    fn device(&self) -> String {
        format!("{:?}", self.agent().device())
    }

    pub(super) fn save_checkpoint(&mut self) -> Result<()> {
        if self.journal.folder.is_none() {
            return Ok(());
        }
        self.catch_up()?;
        let weights = self.journal.finite_weights(self.agent())?;
        self.compare_with_other_ranks(&weights)?;
        self.journal.save_checkpoint(self, &weights, self.config.checkpoint_replay)
    }

    fn compare_with_other_ranks(&mut self, weights: &Weights) -> Result<()> {
        if self.ranks().count() == 1 {
            return Ok(());
        }
        let sums = self.ranks().gather(crc32c::crc32c(&weights.to_bytes()?))?;
        let Some(rank) = sums.iter().position(|sum| *sum != sums[0]) else { return Ok(()) };
        let causes =
            "their processors are unlike, their agents had unlike seeds, or the network keeps statistics of its own";
        self.journal.warn(&format!("at step {}, the weights of ranks 0 and {rank} differ: {causes}", weights.steps))
    }
}

/// What precedes the evaluator and the pipeline in a checkpoint.
#[derive(Serialize, Deserialize)]
struct RunnerV1 {
    counters: CountersV1,
    device: String,
}

/// Everything but the loggers and the folder.
impl<A: Agent> Stateful for Runner<A> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("runner", 1)?;
        state.settings(&self.config.lasting())?;
        state.value(&self.evaluator.is_some())?;
        state.value(&RunnerV1 { counters: CountersV1::from(&self.journal.counters), device: self.device() })?;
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
        let RunnerV1 { counters, device } = state.value()?;
        self.journal.counters = counters.into();
        self.saved_on = device;
        self.evaluator.iter_mut().try_for_each(|evaluator| evaluator.restore(state))?;
        self.pipeline.restore(state)
    }
}
