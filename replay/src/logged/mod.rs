//! Logged data: a fixed set of episodes, which some behaviour policy played.

mod assembly;
mod columns;
mod observed;
mod pool;
mod rllib;

use std::ops::Range;

use assembly::Assembly;
pub use columns::LoggedColumns;
use pool::Pool;
use rlburn_core::{Array, End, EnvSpec, Inputs, Result};
pub use rllib::{DatasetConfig, DatasetWriter};

use crate::layout::scatter;

/// One step of a [`Dataset`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LoggedStep {
    /// The index of what was seen, among the data set's distinct observations.
    pub observation: usize,
    /// The index of the observation that followed. After a termination it means nothing.
    pub next_observation: usize,
    /// What the action earned.
    pub reward: f64,
    /// Whether the episode ended here.
    pub end: Option<End>,
    /// The probability with which the behaviour policy took this action, if that was logged.
    pub probability: Option<f64>,
}

/// Logged steps, grouped into episodes. It comes from [files](DatasetConfig::read) or from
/// [arrays](Self::from_columns).
///
/// Each distinct observation is held once, and images are compressed. Episodes are put in an order that follows from
/// what they hold, so nothing that is computed from a data set depends on the order in which they were logged.
#[derive(Debug)]
pub struct Dataset {
    spec: EnvSpec,
    observations: Pool,
    steps: Vec<LoggedStep>,
    actions: Array,
    episodes: Vec<Range<usize>>,
    unfinished: usize,
    headless: usize,
    notes: Vec<String>,
}

impl Dataset {
    /// Checks the columns against environments like `spec`, and groups their steps into episodes.
    ///
    /// ```
    /// use rlburn_core::{End, EnvSpec, Space, Values};
    /// use rlburn_replay::{Dataset, LoggedColumns};
    ///
    /// let spec = EnvSpec::new("corridor", Space::Discrete { count: 3 }, Space::Discrete { count: 2 });
    /// let (seen, actions, next) = (Values::new(&[0i64, 1]), Values::new(&[1i64, 1]), Values::new(&[1i64, 2]));
    /// let columns = LoggedColumns::new(seen, actions, &[0.0, 1.0], &[None, Some(End::Terminated)], next);
    /// let data = Dataset::from_columns(&spec, columns.with_probabilities(&[0.5, 0.5]))?;
    /// assert_eq!((data.episodes().len(), data.distinct_observations()), (1, 3));
    /// # Ok::<(), rlburn_core::Error>(())
    /// ```
    pub fn from_columns(spec: &EnvSpec, columns: LoggedColumns<'_>) -> Result<Self> {
        let mut assembly = Assembly::new(spec, None)?;
        assembly.start_source("the arrays".into());
        assembly.add(&columns, None, true)?;
        assembly.finish()
    }

    /// What its observations and actions are like.
    pub fn spec(&self) -> &EnvSpec {
        &self.spec
    }

    /// Every step, of which there is at least one. Those of one episode are together, and in order.
    pub fn steps(&self) -> &[LoggedStep] {
        &self.steps
    }

    /// The action of each step.
    pub fn actions(&self) -> &Array {
        &self.actions
    }

    /// The steps of each episode that was logged from its start to its end.
    pub fn episodes(&self) -> &[Range<usize>] {
        &self.episodes
    }

    /// The episodes whose start was logged, but not their end.
    pub fn unfinished_episodes(&self) -> usize {
        self.unfinished
    }

    /// The episodes whose start was not logged. Only the steps' times can show that.
    pub fn episodes_without_start(&self) -> usize {
        self.headless
    }

    /// The number of distinct observations. Two differ if their further parts or their action masks do.
    pub fn distinct_observations(&self) -> usize {
        self.observations.len()
    }

    /// The main observations with these indices. Like a slice, it panics on one out of range.
    pub fn observations(&self, indices: impl ExactSizeIterator<Item = usize>) -> Array {
        self.inputs(indices).observation
    }

    /// The observations with these indices and their columns, each as the start of an episode.
    #[doc(hidden)]
    pub fn inputs(&self, indices: impl ExactSizeIterator<Item = usize>) -> Inputs {
        let mut inputs = Inputs::new(&self.spec, indices.len());
        let mut bytes = vec![0; self.spec.observation_bytes()];
        for (item, index) in indices.enumerate() {
            self.observations.read(index, &mut bytes);
            scatter(&bytes, item, [&mut inputs.observation].into_iter().chain(inputs.columns.arrays_mut()));
        }
        inputs
    }

    /// What its user should know about it, in sentences.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
