//! The minibatch runner: collect, learn, and now and then log, evaluate and save.

mod callbacks;
mod config;
mod evaluating;
mod saving;

use std::time::Instant;

use callbacks::Callbacks;
pub use callbacks::Flow;
pub use config::RunConfig;
use rlburn_agents::{Agent, Mode};
use rlburn_core::{Episode, Error, Ranks, Result, Samples};
use rlburn_samplers::Evaluator;

use crate::counters::Counters;
use crate::folder::RunState;
use crate::journal::{Journal, passes};
use crate::pipeline::Pipeline;
use crate::{Logger, MemoryEstimate, Progress, RunFolder, Stop, memory};

/// Steps between two looks at the free memory.
const MEMORY_PERIOD: u64 = 10_000;

/// What a run did, counted from its first step.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// Environment steps.
    pub steps: u64,
    /// Updates.
    pub updates: u64,
    /// Seconds spent sampling and learning. Evaluation and saving are not in them.
    pub seconds: f64,
    /// The episodes that the final weights played, if this call had them played.
    pub evaluation: Vec<Episode>,
    /// The step that this call started from.
    pub resumed_at: u64,
    /// Whether a [`Stop`] or a callback ended it early.
    pub was_stopped: bool,
}

/// A training run, built by [`RunConfig::init`]. Its threads are those of rayon's current pool.
pub struct Runner<A> {
    config: RunConfig,
    pipeline: Box<dyn Pipeline<A>>,
    journal: Journal,
    memory: MemoryEstimate,
    has_warned_of_memory: bool,
    evaluator: Option<Evaluator>,
    callbacks: Callbacks<A>,
    stop: Option<Stop>,
    /// The device of the run that this was restored from.
    saved_on: String,
}

impl<A: Agent> Runner<A> {
    /// Scores the agent with `evaluator`: at the end, and at each row if the settings say so.
    pub fn with_evaluator(self, evaluator: Evaluator) -> Result<Self> {
        config::check_spaces(self.agent().spec(), evaluator.spec(), "evaluator")?;
        Ok(Self { evaluator: Some(evaluator), ..self })
    }

    /// Reports to one more logger, if this is rank 0.
    #[must_use]
    pub fn with_logger(mut self, logger: impl Logger + 'static) -> Self {
        self.journal.add_logger(logger);
        self
    }

    /// Keeps logs, weights and checkpoints in `folder`. If that was [opened](RunFolder::open), training resumes.
    /// Several ranks need one that is [shared](RunFolder::shared).
    #[must_use]
    pub fn with_folder(mut self, folder: RunFolder) -> Self {
        self.journal.folder = Some(folder);
        self
    }

    /// Saves a checkpoint and returns early, once `stop` is requested.
    #[must_use]
    pub fn with_stop(self, stop: &Stop) -> Self {
        Self { stop: Some(stop.clone()), ..self }
    }

    /// The agent.
    pub fn agent(&self) -> &A {
        self.pipeline.agent()
    }

    /// The agent, in evaluation mode, to be used after the run.
    pub fn into_agent(self) -> A {
        let mut agent = self.pipeline.into_agent();
        agent.set_mode(Mode::Eval);
        agent
    }

    /// The memory that the run will take.
    pub fn memory(&self) -> MemoryEstimate {
        self.memory
    }

    /// How far the run has come.
    pub fn progress(&self) -> Progress {
        self.journal.progress()
    }

    fn ranks(&self) -> &Ranks {
        &self.journal.ranks
    }

    /// The latest batch.
    pub fn samples(&self) -> &Samples {
        self.pipeline.samples()
    }

    /// Trains until the run has its steps, or is stopped. After an error, the last checkpoint is as it was.
    pub fn train(&mut self) -> Result<Outcome> {
        if self.config.evaluate_at_logs && self.evaluator.is_none() {
            return Err(Error::setting("run.evaluate_at_logs", "needs an evaluator"));
        }
        let has_work = self.enter_folder()?;
        let resumed_at = self.journal.counters.now.steps;
        // On one of the pool's threads, the loop takes a share of each task rather than sleeping until it is done.
        let evaluation = if has_work { rayon::scope(|_| self.train_here()) } else { Ok(Some(Vec::new())) };
        let evaluation = evaluation.inspect_err(|error| self.journal.record_failure(error))?;
        let now = self.journal.counters.now;
        let was_stopped = evaluation.is_none();
        self.journal.save_status(if was_stopped { RunState::Stopped } else { RunState::Finished })?;
        let evaluation = evaluation.unwrap_or_default();
        Ok(Outcome {
            steps: now.steps,
            updates: now.updates,
            seconds: now.train_seconds,
            evaluation,
            resumed_at,
            was_stopped,
        })
    }

    /// Gives the last evaluation, unless the run is stopped. What is due follows from the state alone, so a run that is
    /// restored at any point does the same.
    fn train_here(&mut self) -> Result<Option<Vec<Episode>>> {
        self.announce_plan()?;
        let mut saved_at = self.journal.counters.now.steps;
        let mut saved_when = Instant::now();
        loop {
            let is_late =
                self.ranks().any(saved_when.elapsed().as_secs_f64() > 60.0 * self.config.checkpoint_minutes)?;
            if is_late {
                self.catch_up()?;
            }
            if self.is_row_due() {
                self.log()?;
            }
            let steps = self.journal.counters.now.steps;
            let is_called_off = self.callbacks.take_stop() && steps < self.config.steps;
            let is_stopped = self.ranks().any(is_called_off || self.stop.as_ref().is_some_and(Stop::is_requested))?;
            if is_stopped
                || is_late
                || steps >= self.config.steps
                || passes(self.config.checkpoint_every, saved_at, steps)
            {
                self.save_checkpoint()?;
                saved_at = steps;
                saved_when = Instant::now();
            }
            if is_stopped {
                return self.catch_up().map(|()| None);
            } else if steps >= self.config.steps {
                break;
            }
            self.advance()?;
            if passes(MEMORY_PERIOD, steps, self.journal.counters.now.steps) {
                self.check_memory()?;
            }
        }
        if self.journal.counters.now.updates == 0 {
            self.journal.warn("no update was made: the run ended within its warm-up, so the agent is as it started")?;
        }
        self.journal.counters.evaluation.clone().map_or_else(|| self.evaluate(), |of_last_row| Ok(Some(of_last_row)))
    }

    /// Says what memory the run will take, and warns of steps that will teach nothing.
    fn announce_plan(&mut self) -> Result<()> {
        if let Some(estimate) = self.memory.describe() {
            self.journal.note(&estimate)?;
        }
        self.pipeline.plan(self.journal.counters.now.steps..self.config.steps);
        self.pipeline.metrics().take_warnings().iter().try_for_each(|warning| self.journal.warn(warning))
    }

    fn is_row_due(&self) -> bool {
        let lacks_baseline = self.config.evaluate_at_logs && self.journal.counters.evaluation.is_none();
        lacks_baseline || self.journal.is_row_due(self.config.log_every)
    }

    /// Collects one batch and makes the updates that are due, with no row, evaluation or checkpoint.
    pub fn advance(&mut self) -> Result<()> {
        let pause_at = self.config.next_event(self.journal.counters.now.steps);
        self.run_pipeline(|pipeline, counters| pipeline.advance(counters, pause_at))?;
        self.journal.show_progress();
        self.callbacks.after_batch(self.pipeline.agent(), &self.journal.progress())
    }

    /// Finishes the work that is going on, as it does before a row or a checkpoint.
    #[doc(hidden)]
    pub fn catch_up(&mut self) -> Result<()> {
        self.run_pipeline(|pipeline, counters| pipeline.catch_up(counters))
    }

    /// Counts `work` as training, passes on its warnings, and keeps the weights if it makes that due.
    fn run_pipeline(&mut self, work: impl FnOnce(&mut dyn Pipeline<A>, &mut Counters) -> Result<()>) -> Result<()> {
        let start = Instant::now();
        let steps = self.journal.counters.now.steps;
        work(&mut *self.pipeline, &mut self.journal.counters)?;
        self.journal.counters.now.train_seconds += start.elapsed().as_secs_f64();
        self.journal.counters.keep_latest(self.config.episode_window);
        if passes(self.config.weights_every, steps, self.journal.counters.now.steps) {
            self.journal.save_weights(self.agent(), &[RunFolder::keep_weights])?;
        }
        self.journal.pass_on_warnings(self.pipeline.metrics())
    }

    /// Writes a row and saves the weights, unless the run is stopped during the row's evaluation.
    fn log(&mut self) -> Result<()> {
        self.catch_up()?;
        if self.config.evaluate_at_logs {
            let Some(episodes) = self.evaluate()? else { return Ok(()) };
            self.journal.counters.evaluation = Some(episodes);
        }
        let mut row = self.journal.counters.take_row(self.pipeline.metrics().take_summaries());
        self.callbacks.before_row(self.pipeline.agent(), &mut row)?;
        self.journal.write_row(&row, self.pipeline.agent())
    }

    /// Warns once if replay will outgrow the free memory, and ends the run with a checkpoint just before it does.
    fn check_memory(&mut self) -> Result<()> {
        let steps = self.journal.counters.now.steps;
        let shortage_within = |more_steps: u64| {
            let own_steps =
                more_steps.min(self.config.steps.saturating_sub(steps)).div_ceil(self.ranks().count() as u64);
            let own = memory::shortage(self.pipeline.bytes_to_come(own_steps) * self.memory.ranks_here);
            self.ranks().gather(own).map(|all| all.into_iter().flatten().next())
        };
        let Some(in_the_end) = shortage_within(u64::MAX)? else { return Ok(()) };
        if let Some(soon) = shortage_within(2 * MEMORY_PERIOD)? {
            self.save_checkpoint()?;
            return Err(Error::Failed(format!("at step {steps}, {soon}: free some memory, and resume the run")));
        }
        if std::mem::replace(&mut self.has_warned_of_memory, true) {
            return Ok(());
        }
        self.journal
            .warn(&format!("at step {steps}, {in_the_end}. The run will stop with a checkpoint if that runs out"))
    }
}
