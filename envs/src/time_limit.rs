//! Cutting episodes off after a number of steps.

use rlburn_core::settings::within;
use rlburn_core::{
    ColumnWriter, Env, EnvSpec, Picture, Result, Rng, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
};

/// Truncates each episode of the inner environment at its `step_limit`-th step.
#[derive(Clone, Debug)]
pub struct TimeLimit<E> {
    inner: E,
    step_limit: u64,
    steps: u64,
}

impl<E: Env> TimeLimit<E> {
    /// Wraps `inner`.
    pub fn new(inner: E, step_limit: u64) -> Result<Self> {
        within("env.step_limit", step_limit, 1..)?;
        Ok(Self { inner, step_limit, steps: 0 })
    }

    /// Replaces the step limit.
    pub fn with_limit(self, step_limit: u64) -> Result<Self> {
        Self::new(self.inner, step_limit)
    }
}

impl<E: Env> Env for TimeLimit<E> {
    fn spec(&self) -> EnvSpec {
        let mut spec = self.inner.spec();
        spec.settings.insert("step_limit".into(), self.step_limit.into());
        spec
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.steps = 0;
        self.inner.reset(rng, observation)
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let step = self.inner.step(action, rng, observation)?;
        self.steps += 1;
        Ok(step.truncated_if(self.steps >= self.step_limit))
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        self.inner.write_columns(columns)
    }

    fn picture(&self) -> Option<Picture> {
        self.inner.picture()
    }
}

impl<E: Env> Stateful for TimeLimit<E> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("time_limit", 1)?;
        state.value(&self.steps)?;
        self.inner.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("time_limit", 1)?;
        self.steps = state.value()?;
        self.inner.restore(state)
    }
}
