//! What is kept of one environment: its random stream, its running episode, and what its last action led to.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rlburn_core::{
    Array, ColumnWriter, Columns, Dtype, End, EnvSpec, Episode, Error, Result, Rng, Seed, Space, StateReader,
    StateWriter, Stateful, Step, Values,
};
use serde::{Deserialize, Serialize};

/// How a slot counts and limits its episodes.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// What errors call these environments.
    pub(crate) role: &'static str,
    pub(crate) discount: f64,
    pub(crate) step_limit: u64,
}

pub(crate) struct Slot {
    /// Such as "environment 3 (cartpole)".
    name: String,
    rules: Rules,
    observations: Space,
    pub(crate) rng: Rng,
    running: Episode,
    /// Whether it is left out while the others step.
    pub(crate) idle: bool,
    /// Whether a vector environment spent the last step on resetting it.
    pub(crate) was_resetting: bool,
    /// What the last action led to.
    pub(crate) step: Step,
    /// What the environment logged of that.
    pub(crate) metrics: Vec<Option<f32>>,
    /// The episode that the last action ended.
    pub(crate) finished: Option<Episode>,
    /// If the last action ended an episode, what followed it, before any reset.
    pub(crate) last_observation: Array,
    pub(crate) last_columns: Columns,
}

impl Slot {
    pub(crate) fn new(index: usize, spec: &EnvSpec, rules: Rules, seed: Seed) -> Self {
        Self {
            name: format!("{} {index} ({})", rules.role, spec.id),
            rules,
            observations: spec.observation.clone(),
            rng: seed.derive(rules.role).nth(index).rng(),
            running: Episode::default(),
            idle: false,
            was_resetting: false,
            step: Step::new(0.0),
            metrics: vec![None; spec.metrics.len()],
            finished: None,
            last_observation: spec.observation.zeros(1),
            last_columns: Columns::new(&spec.columns(), 1),
        }
    }

    /// Notes that a new episode is about to start.
    pub(crate) fn start_episode(&mut self) {
        self.running = Episode::default();
    }

    /// Checks what a reset gave.
    pub(crate) fn check_start(&self, observation: Values<'_>, columns: &ColumnWriter) -> Result<()> {
        self.check_observation(observation)?;
        columns.columns().map(drop)
    }

    /// Checks and counts what an action led to.
    pub(crate) fn record(&mut self, step: Step, observation: Values<'_>, writer: &ColumnWriter) -> Result<()> {
        check_finite("reward or score", &[step.reward, step.score])?;
        self.check_observation(observation)?;
        let is_terminal = step.needs_reset() && step.end == Some(End::Terminated);
        let columns = if is_terminal { writer.terminal_columns() } else { writer.columns() }?;
        for (own, (name, value)) in self.metrics.iter_mut().zip(writer.metrics()) {
            *own = *value;
            if let Some(value) = value.filter(|value| !value.is_finite()) {
                return Err(Error::Failed(format!("its metric `{name}` is not finite ({value})")));
            }
        }

        self.running.record(&step, self.rules.discount);
        self.step = step.truncated_if(self.running.length >= self.rules.step_limit);
        self.finished = self.step.needs_reset().then_some(self.running);
        if self.step.end.is_some() {
            self.last_observation.values_mut().copy_from(observation)?;
            self.last_columns.copy_from(0, columns)?;
        }
        Ok(())
    }

    fn check_observation(&self, observation: Values<'_>) -> Result<()> {
        if observation.dtype() == Dtype::F32 {
            return check_finite("observation", observation.as_slice()?);
        }
        let out_of_range = |error| Error::Failed(format!("its observation is out of range: {error}"));
        self.observations.check_members(observation).map_err(out_of_range)
    }

    /// Puts this environment's name on whatever goes wrong in `work`.
    pub(crate) fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        attempt(|| work(self)).map_err(|problem| self.failure(&problem))
    }

    pub(crate) fn failure(&self, problem: &str) -> Error {
        Error::Failed(format!("{}, after {} steps of its episode, {problem}", self.name, self.running.length))
    }
}

/// Turns an error or a panic into the end of a sentence.
pub(crate) fn attempt(work: impl FnOnce() -> Result<()>) -> Result<(), String> {
    catching(work)?.map_err(|error| format!("failed: {error}"))
}

/// Turns a panic into words.
pub(crate) fn catching<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| Error::panic(&*panic).to_string())
}

fn check_finite(what: &str, values: &[f32]) -> Result<()> {
    match values.iter().find(|value| !value.is_finite()) {
        Some(value) => Err(Error::Failed(format!("its {what} is not finite ({value})"))),
        None => Ok(()),
    }
}

/// What a checkpoint holds of a slot: its random stream, and its running episode.
#[derive(Serialize, Deserialize)]
struct SlotV1 {
    rng: Rng,
    length: u64,
    score: f64,
    total_reward: f64,
    discounted_reward: f64,
    nonzero_rewards: u64,
}

impl Stateful for Slot {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        let Episode { length, score, total_reward, discounted_reward, nonzero_rewards, .. } = self.running;
        let rng = self.rng.clone();
        state.value(&SlotV1 { rng, length, score, total_reward, discounted_reward, nonzero_rewards })
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        let stored: SlotV1 = state.value()?;
        self.rng = stored.rng;
        self.running.length = stored.length;
        self.running.score = stored.score;
        self.running.total_reward = stored.total_reward;
        self.running.discounted_reward = stored.discounted_reward;
        self.running.nonzero_rewards = stored.nonzero_rewards;
        Ok(())
    }
}
