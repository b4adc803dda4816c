//! A run's logs and checkpoints, for a training loop of the user's own.

use std::time::Instant;

use rlburn_agents::Agent;
use rlburn_algos::Algorithm;
use rlburn_core::{Ranks, Result, Samples, StateReader, StateWriter, Stateful};
use rlburn_samplers::Evaluation;

use crate::counters::{Counters, CountersV1, record_env_metrics};
use crate::folder::RunState;
use crate::journal::{Entered, Journal};
use crate::{Logger, Progress, Row, RunConfig, RunFolder};

/// What a [`Runner`](crate::Runner) keeps in its folder, for a loop of your own in one process. Built by
/// [`RunConfig::init_log`].
///
/// Call [`start`](Self::start), then [`count`](Self::count) after each batch, and [`finish`](Self::finish) at the end.
/// A checkpoint holds the agent, the algorithm and the `rest`, such as the sampler, always in one order.
pub struct RunLog {
    config: RunConfig,
    journal: Journal,
    /// Since when the loop has been training.
    since: Instant,
}

impl RunConfig {
    /// Checks the settings, and gives the log of a loop of your own. It reads `steps`, `log_every`, `episode_window`
    /// and `checkpoint_replay`.
    pub fn init_log(&self, folder: RunFolder) -> Result<RunLog> {
        self.check_values()?;
        let mut journal = Journal::new(Ranks::default(), self.steps);
        journal.folder = Some(folder);
        Ok(RunLog { config: self.clone(), journal, since: Instant::now() })
    }
}

impl RunLog {
    /// Reports to one more logger.
    #[must_use]
    pub fn with_logger(mut self, logger: impl Logger + 'static) -> Self {
        self.journal.add_logger(logger);
        self
    }

    /// If the folder was [opened](RunFolder::open), restores the parts from its newest checkpoint. Otherwise it saves
    /// the first.
    pub fn start<A: Agent>(
        &mut self,
        agent: &mut A,
        algorithm: &mut impl Algorithm<A>,
        rest: &mut [&mut dyn Stateful],
    ) -> Result<()> {
        algorithm.check(agent)?;
        let Journal { folder: Some(folder), counters, .. } = &mut self.journal else { return Ok(()) };
        let mut parts: Vec<&mut dyn Stateful> = vec![agent, algorithm];
        parts.extend(rest.iter_mut().map(|part| &mut **part as &mut dyn Stateful));
        let restored = folder.restore(1, &mut Restoring { counters, parts })?;

        let entered = self.journal.enter(restored, agent, None)?;
        if entered == Entered::Unsaved {
            self.save_checkpoint(agent, algorithm, &Vec::from_iter(rest.iter().map(|part| &**part as &dyn Stateful)))?;
        }
        self.since = Instant::now();
        if entered == Entered::Finished { Ok(()) } else { self.journal.mark_as_running() }
    }

    /// How far the run has come. Its `steps` are the clock of every schedule.
    pub fn progress(&self) -> Progress {
        self.journal.progress()
    }

    /// Counts a batch that `algorithm` has taught the agent from, and the time since the last.
    pub fn count<A>(&mut self, samples: &Samples, _agent: &A, algorithm: &mut impl Algorithm<A>) -> Result<()> {
        let counters = &mut self.journal.counters;
        counters.count_batch(samples.steps(), &samples.episodes);
        counters.keep_latest(self.config.episode_window);
        counters.count_updates(algorithm);
        counters.now.train_seconds += std::mem::replace(&mut self.since, Instant::now()).elapsed().as_secs_f64();
        record_env_metrics(samples, algorithm.metrics());
        self.journal.show_progress();
        self.journal.pass_on_warnings(algorithm.metrics())
    }

    /// Whether the steps have passed a multiple of `log_every`, or the run's end, since the last row.
    pub fn is_row_due(&self) -> bool {
        self.journal.is_row_due(self.config.log_every)
    }

    /// Writes a row of the log, and saves the weights.
    pub fn write_row<A: Agent>(&mut self, agent: &mut A, algorithm: &mut impl Algorithm<A>) -> Result<Row> {
        algorithm.settle(agent)?;
        let row = self.journal.counters.take_row(algorithm.metrics().take_summaries());
        self.journal.write_row(&row, agent)?;
        self.since = Instant::now();
        Ok(row)
    }

    /// Writes an evaluation that has just been made. The time since the last batch counts as its own.
    pub fn write_evaluation(&mut self, evaluation: &Evaluation) -> Result<()> {
        let since = std::mem::replace(&mut self.since, Instant::now());
        self.journal.counters.now.eval_seconds += since.elapsed().as_secs_f64();
        self.journal.write_evaluation(evaluation)
    }

    /// Saves a checkpoint, and the weights.
    pub fn save_checkpoint<A: Agent>(
        &mut self,
        agent: &mut A,
        algorithm: &mut impl Algorithm<A>,
        rest: &[&dyn Stateful],
    ) -> Result<()> {
        algorithm.settle(agent)?;
        let weights = self.journal.finite_weights(agent)?;
        let parts = [&[agent as &dyn Stateful, algorithm], rest].concat();
        let saving = Saving { counters: &self.journal.counters, parts };
        self.journal.save_checkpoint(&saving, &weights, self.config.checkpoint_replay)?;
        self.since = Instant::now();
        Ok(())
    }

    /// Writes a row if steps have been taken since the last, saves a checkpoint, and marks the run as finished there.
    pub fn finish<A: Agent>(
        mut self,
        agent: &mut A,
        algorithm: &mut impl Algorithm<A>,
        rest: &[&dyn Stateful],
    ) -> Result<()> {
        self.journal.total_steps = self.journal.total_steps.min(self.journal.steps());
        if self.is_row_due() {
            self.write_row(agent, algorithm)?;
        }
        self.save_checkpoint(agent, algorithm, rest)?;
        self.journal.save_status(RunState::Finished)
    }
}

const SECTION: &str = "run_log";

struct Saving<'a> {
    counters: &'a Counters,
    parts: Vec<&'a dyn Stateful>,
}

impl Stateful for Saving<'_> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section(SECTION, 1)?;
        state.value(&CountersV1::from(self.counters))?;
        state.value(&self.parts.len())?;
        self.parts.iter().try_for_each(|part| part.save(state))
    }
}

struct Restoring<'a> {
    counters: &'a mut Counters,
    parts: Vec<&'a mut dyn Stateful>,
}

impl Stateful for Restoring<'_> {
    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section(SECTION, 1)?;
        *self.counters = state.value::<CountersV1>()?.into();
        state.expect("the number of parts", &self.parts.len())?;
        self.parts.iter_mut().try_for_each(|part| part.restore(state))
    }
}
