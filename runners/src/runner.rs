//! The minibatch runner: collect, learn, and now and then log and evaluate.

use std::time::Instant;

use rlburn_agents::{Agent, Mode};
use rlburn_algos::Algorithm;
use rlburn_core::settings::within;
use rlburn_core::{EnvSpec, Episode, Error, Result, Seed, StateReader, StateWriter, Stateful, settings};
use rlburn_samplers::{Evaluator, Sampler};

use crate::pipeline::Pipeline;
use crate::tally::Tally;
use crate::{Logger, Progress, RunFolder};

settings! {
    /// How long a run is, and how often it reports.
    pub struct RunConfig {
        /// Environment steps in all. The last batch is finished, so a run may take a few more.
        steps: u64 = 1_000_000,
        /// The root of every random stream. The runner's own parts take theirs from it; hand it to the others too.
        seed: u64 = 0,
        /// Steps between two rows of the log. The weights are saved with each.
        log_every: u64 = 100_000,
        /// How many of the latest games of training a logged score is taken over.
        episode_window: usize = 100,
        /// Whether to evaluate before training and at each row, as rlpyt's `MinibatchRlEval` does. Rows then describe
        /// the evaluation's games. Otherwise an evaluator is used once, at the end.
        evaluate_at_logs: bool = false,
        /// Whether each batch is collected while the one before is learned from, by weights that are one batch old.
        asynchronous: bool = false,
    }
}

impl RunConfig {
    /// Checks the settings, and joins the parts.
    pub fn init<A: Agent>(
        &self,
        sampler: impl Sampler + 'static,
        agent: A,
        algorithm: impl Algorithm<A> + 'static,
    ) -> Result<Runner<A>> {
        within("run.steps", self.steps, 1..=1 << 50)?;
        within("run.log_every", self.log_every, 1..)?;
        within("run.episode_window", self.episode_window, 1..=100_000)?;
        check_spaces(agent.spec(), sampler.spec(), "sampler")?;
        algorithm.check(&agent)?;
        let actor_seed = self.asynchronous.then(|| Seed::new(self.seed).derive("actor"));
        let pipeline = Pipeline::new(Box::new(sampler), agent, Box::new(algorithm), actor_seed);
        let (config, tally) = (self.clone(), Tally::default());
        Ok(Runner { config, pipeline, tally, evaluator: None, loggers: Vec::new(), folder: None })
    }
}

fn check_spaces(agent: &EnvSpec, envs: &EnvSpec, owner: &str) -> Result<()> {
    if (&agent.observation, &agent.action) == (&envs.observation, &envs.action) {
        return Ok(());
    }
    let describe = |spec: &EnvSpec| format!("{} ({}; {})", spec.id, spec.observation, spec.action);
    Err(Error::Invalid(format!("the agent is for {}, but the {owner} has {}", describe(agent), describe(envs))))
}

/// What a finished run did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// Environment steps.
    pub steps: u64,
    /// Updates.
    pub updates: u64,
    /// Seconds spent sampling and learning. Evaluation and saving are not in them.
    pub seconds: f64,
    /// The games that the final weights played, if there was an evaluator.
    pub evaluation: Vec<Episode>,
}

/// A training run, built by [`RunConfig::init`]. Its threads are those of rayon's current pool.
pub struct Runner<A> {
    config: RunConfig,
    pipeline: Pipeline<A>,
    tally: Tally,
    evaluator: Option<Evaluator>,
    loggers: Vec<Box<dyn Logger>>,
    folder: Option<RunFolder>,
}

impl<A: Agent> Runner<A> {
    /// Scores the agent with `evaluator`: at the end, and at each row if the settings say so.
    pub fn with_evaluator(self, evaluator: Evaluator) -> Result<Self> {
        check_spaces(self.agent().spec(), evaluator.spec(), "evaluator")?;
        Ok(Self { evaluator: Some(evaluator), ..self })
    }

    /// Reports to one more logger.
    #[must_use]
    pub fn with_logger(mut self, logger: impl Logger + 'static) -> Self {
        self.loggers.push(Box::new(logger));
        self
    }

    /// Keeps the logs, the weights and a final checkpoint in `folder`.
    #[must_use]
    pub fn with_folder(self, folder: RunFolder) -> Self {
        Self { folder: Some(folder), ..self }
    }

    /// The agent.
    pub fn agent(&self) -> &A {
        &self.pipeline.agent
    }

    /// The agent, to be used after the run.
    pub fn into_agent(self) -> A {
        self.pipeline.agent
    }

    /// How far the run has come.
    pub fn progress(&self) -> Progress {
        let Tally { now, recent_score, .. } = self.tally;
        Progress { steps: now.steps, total_steps: self.config.steps, seconds: now.train_seconds, score: recent_score }
    }

    /// Trains until the run has its steps.
    pub fn train(&mut self) -> Result<Outcome> {
        // On one of the pool's threads, the loop takes a share of each task rather than sleeping until it is done.
        let outcome = rayon::scope(|_| self.train_here());
        if let (Err(error), Some(folder)) = (&outcome, &mut self.folder) {
            // The first error is the one to report, even if the log cannot take it.
            let _ = folder.note(&format!("failed: {error}"));
        }
        outcome
    }

    fn train_here(&mut self) -> Result<Outcome> {
        let RunConfig { steps: total_steps, log_every, evaluate_at_logs, .. } = self.config;
        if evaluate_at_logs && self.evaluator.is_none() {
            return Err(Error::setting("run.evaluate_at_logs", "needs an evaluator"));
        }
        let mut evaluation = if evaluate_at_logs && self.tally.now.steps == 0 { self.log()? } else { None };
        while self.tally.now.steps < total_steps {
            self.advance()?;
            let Tally { now, at_last_row, .. } = self.tally;
            if now.steps / log_every > at_last_row.steps / log_every || now.steps >= total_steps {
                evaluation = self.log()?;
            }
        }
        if self.tally.now.updates == 0 {
            self.warn("no update was made: the run ended within its warm-up, so the agent is untrained")?;
        }
        if let Some(folder) = &self.folder {
            folder.save_checkpoint(self.tally.now.steps, self)?;
        }
        let evaluation = evaluation.map_or_else(|| self.evaluate(), Ok)?;
        let now = self.tally.now;
        Ok(Outcome { steps: now.steps, updates: now.updates, seconds: now.train_seconds, evaluation })
    }

    /// Collects one batch and makes the updates that are due, with no row, evaluation or saving.
    pub fn advance(&mut self) -> Result<()> {
        self.timed(|pipeline, steps| pipeline.advance(steps))?;
        let samples = &self.pipeline.samples;
        self.tally.count_batch(samples.steps(), &samples.episodes, self.config.episode_window);
        for warning in self.pipeline.algorithm.metrics().take_warnings() {
            self.warn(&format!("at step {}, {warning}", self.tally.now.steps))?;
        }
        let progress = self.progress();
        self.loggers.iter_mut().for_each(|logger| logger.progress(&progress));
        Ok(())
    }

    /// Counts `work` as training.
    fn timed(&mut self, work: impl FnOnce(&mut Pipeline<A>, u64) -> Result<()>) -> Result<()> {
        let (start, now) = (Instant::now(), &mut self.tally.now);
        work(&mut self.pipeline, now.steps)?;
        now.train_seconds += start.elapsed().as_secs_f64();
        (now.updates, now.samples_trained_on) =
            (self.pipeline.algorithm.updates(), self.pipeline.algorithm.samples_trained_on());
        Ok(())
    }

    /// Writes a row and saves the weights. Gives the evaluation, if it made one.
    fn log(&mut self) -> Result<Option<Vec<Episode>>> {
        self.timed(|pipeline, _| pipeline.catch_up())?;
        if let Some(folder) = &self.folder {
            let mut weights = self.agent().weights();
            weights.steps = self.tally.now.steps;
            folder.save_weights(&weights)?;
        }
        let evaluation = self.config.evaluate_at_logs.then(|| self.evaluate()).transpose()?;
        let row = self.tally.take_row(evaluation.as_deref(), self.pipeline.algorithm.metrics().take_summaries());
        self.tell(|logger| logger.row(&row))?;
        Ok(evaluation)
    }

    fn evaluate(&mut self) -> Result<Vec<Episode>> {
        let Some(evaluator) = &mut self.evaluator else { return Ok(Vec::new()) };
        let (start, steps, agent) = (Instant::now(), self.tally.now.steps, &mut self.pipeline.agent);
        agent.set_mode(if steps == 0 { Mode::EvalUntrained } else { Mode::Eval });
        let episodes = evaluator.evaluate(agent, steps)?;
        self.tally.now.eval_seconds += start.elapsed().as_secs_f64();
        self.tell(|logger| logger.evaluation(steps, &episodes))?;
        Ok(episodes)
    }

    fn warn(&mut self, text: &str) -> Result<()> {
        log::warn!("{text}");
        self.tell(|logger| logger.note(&format!("warning: {text}")))
    }

    fn tell(&mut self, mut news: impl FnMut(&mut dyn Logger) -> Result<()>) -> Result<()> {
        self.folder.iter_mut().try_for_each(|folder| news(folder))?;
        self.loggers.iter_mut().try_for_each(|logger| news(&mut **logger))
    }
}

/// Everything but the loggers and the folder.
impl<A: Agent> Stateful for Runner<A> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("runner", 1)?;
        state.value(&(self.config.asynchronous, self.evaluator.is_some()))?;
        state.value(&self.tally)?;
        self.evaluator.iter().try_for_each(|evaluator| evaluator.save(state))?;
        self.pipeline.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("runner", 1)?;
        state.expect("(asynchronous, has an evaluator)", &(self.config.asynchronous, self.evaluator.is_some()))?;
        self.tally = state.value()?;
        self.evaluator.iter_mut().try_for_each(|evaluator| evaluator.restore(state))?;
        self.pipeline.restore(state)
    }
}
