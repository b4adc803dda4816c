//! A runner, whatever the type of its agent.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rlburn_agents::Agent;
use rlburn_core::{EnvSpec, Episode, Result, Samples, Seed, Stateful};
use rlburn_models::StateDict;
use rlburn_runners::{Flow, Logger, MemoryEstimate, Outcome, Progress, Row, RunFolder, Runner, Stop};

use crate::TrainedAgent;

/// What is done with a [`Runner`].
pub(crate) trait Run: Stateful {
    fn spec(&self) -> &EnvSpec;
    fn progress(&self) -> Progress;
    fn samples(&self) -> &Samples;
    fn all_tensors(&self) -> StateDict;
    fn memory(&self) -> MemoryEstimate;
    fn advance(&mut self) -> Result<()>;
    fn catch_up(&mut self) -> Result<()>;
    fn train(self: Box<Self>, folder: RunFolder, hooks: Hooks) -> Result<Outcome>;
}

type OnRow = dyn FnMut(&mut TrainedAgent, &mut Row) -> Result<Flow> + Send;

/// What watches a run, and can stop it. Clones share all of it.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) loggers: Vec<SharedLogger>,
    pub(crate) on_row: Vec<Arc<Mutex<OnRow>>>,
    pub(crate) stop: Option<Stop>,
}

impl Hooks {
    pub(crate) fn note(&self, text: &str) -> Result<()> {
        self.loggers.iter().try_for_each(|logger| logger.lock().note(text))
    }
}

impl<A: Agent> Run for Runner<A> {
    fn spec(&self) -> &EnvSpec {
        self.agent().spec()
    }

    fn progress(&self) -> Progress {
        self.progress()
    }

    fn samples(&self) -> &Samples {
        self.samples()
    }

    fn all_tensors(&self) -> StateDict {
        self.agent().all_tensors()
    }

    fn memory(&self) -> MemoryEstimate {
        self.memory()
    }

    fn advance(&mut self) -> Result<()> {
        self.advance()
    }

    fn catch_up(&mut self) -> Result<()> {
        self.catch_up()
    }

    fn train(self: Box<Self>, folder: RunFolder, Hooks { loggers, on_row, stop }: Hooks) -> Result<Outcome> {
        let mut runner = loggers.into_iter().fold(self.with_folder(folder), Runner::with_logger);
        if let Some(stop) = &stop {
            runner = runner.with_stop(stop);
        }
        for callback in on_row {
            runner = runner.on_row(move |agent, row| {
                let mut copy = TrainedAgent::new(agent.acting_copy(Seed::new(row.steps)));
                callback.lock().unwrap_or_else(PoisonError::into_inner)(&mut copy, row)
            });
        }
        Runner::train(&mut runner)
    }
}

/// A logger that outlasts a run, so that one experiment can train and then evaluate.
#[derive(Clone)]
pub(crate) struct SharedLogger(Arc<Mutex<Box<dyn Logger>>>);

impl SharedLogger {
    pub(crate) fn new(logger: Box<dyn Logger>) -> Self {
        Self(Arc::new(Mutex::new(logger)))
    }

    fn lock(&self) -> MutexGuard<'_, Box<dyn Logger>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Logger for SharedLogger {
    fn progress(&mut self, progress: &Progress) {
        self.lock().progress(progress);
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        self.lock().row(row)
    }

    fn evaluation(&mut self, steps: u64, episodes: &[Episode]) -> Result<()> {
        self.lock().evaluation(steps, episodes)
    }

    fn resumed(&mut self, steps: u64) -> Result<()> {
        self.lock().resumed(steps)
    }

    fn note(&mut self, text: &str) -> Result<()> {
        self.lock().note(text)
    }
}
