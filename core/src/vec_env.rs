//! One object that steps many environments.

use crate::{Array, ColumnWriter, EnvSpec, Result, Rng, Stateful, Step, Values, ValuesMut};

/// `N` environments that step together, as a batched simulator's or Gymnasium's vector environments do.
///
/// It resets each environment by itself when its episode ends, in either of two ways:
///
/// - **In the same step,** by writing the next episode's first observation to [`VecOutput::restart`].
/// - **In the next step,** which then ignores that environment's action and writes the first observation. Nothing is
///   learned from such a step, though it counts as one.
pub trait VecEnv: Stateful + Send {
    /// The name and spaces of each environment, which never change.
    fn spec(&self) -> EnvSpec;

    /// N
    fn envs(&self) -> usize;

    /// Starts a new episode in every environment. Each has a random stream of its own in `rngs`.
    fn reset(&mut self, rngs: &mut [Rng], output: &mut VecOutput) -> Result<()>;

    /// Takes one action in every environment.
    fn step(&mut self, actions: &Array, rngs: &mut [Rng], output: &mut VecOutput) -> Result<()>;
}

/// Where a [`VecEnv`] writes, for `N` environments.
#[derive(Debug)]
#[non_exhaustive]
pub struct VecOutput {
    /// `[N, ...]`: what each action led to. If it ended an episode, that is the episode's last observation.
    pub observation: Array,
    /// `[N]`: whatever the spec declares beside those observations.
    pub columns: Vec<ColumnWriter>,
    /// `[N]`: the rewards, and which episodes ended.
    pub steps: Vec<Step>,
    first_observation: Array,
    first_columns: Vec<ColumnWriter>,
    has_restarted: Vec<bool>,
}

impl VecOutput {
    /// Blank room for `envs` environments like `spec`.
    pub fn new(spec: &EnvSpec, envs: usize) -> Self {
        Self {
            observation: spec.observation.zeros(envs),
            columns: vec![ColumnWriter::new(spec); envs],
            steps: vec![Step::new(0.0); envs],
            first_observation: spec.observation.zeros(envs),
            first_columns: vec![ColumnWriter::new(spec); envs],
            has_restarted: vec![false; envs],
        }
    }

    /// Where environment number `env`, whose episode has just ended, writes the start of its next one.
    pub fn restart(&mut self, env: usize) -> (ValuesMut<'_>, &mut ColumnWriter) {
        self.has_restarted[env] = true;
        (self.first_observation.item_mut(env), &mut self.first_columns[env])
    }

    /// What was written to `restart`, if anything.
    #[doc(hidden)]
    pub fn restarted(&self, env: usize) -> Option<(Values<'_>, &ColumnWriter)> {
        self.has_restarted[env].then(|| (self.first_observation.item(env), &self.first_columns[env]))
    }

    /// Makes ready for the next step.
    #[doc(hidden)]
    pub fn clear(&mut self) {
        self.columns.iter_mut().chain(&mut self.first_columns).for_each(ColumnWriter::clear);
        self.steps.fill(Step::new(0.0));
        self.has_restarted.fill(false);
    }
}
