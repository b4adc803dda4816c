//! A Python vector environment, as a [`VecEnv`].

use rlburn_core::{Array, EnvSpec, Result, Rng, StateReader, StateWriter, Stateful, VecEnv, VecOutput};

use crate::protocol::Bytes;
use crate::record::Record;
use crate::remote::Remote;

/// The vector environment of a [`Maker::Vector`](crate::internal::Maker::Vector).
///
/// A step's reply has, for each environment, its record, whether it has restarted (`u8`) and, if so, what it shows now.
pub struct GymVector {
    pub(crate) spec: EnvSpec,
    pub(crate) remote: Remote,
    pub(crate) records: Vec<Record>,
    /// For each environment, whether its next step will only reset it.
    pub(crate) awaits_reset: Vec<bool>,
}

impl GymVector {
    fn write(&self, env: usize, output: &mut VecOutput) -> Result<()> {
        self.records[env].write_observation(output.observation.item_mut(env))?;
        self.records[env].write_columns(&mut output.columns[env])
    }
}

impl VecEnv for GymVector {
    fn spec(&self) -> EnvSpec {
        self.spec.clone()
    }

    fn envs(&self) -> usize {
        self.records.len()
    }

    fn reset(&mut self, rngs: &mut [Rng], output: &mut VecOutput) -> Result<()> {
        let reply = if self.remote.is_made() { self.remote.reset() } else { self.remote.reset_with_seeds(rngs) }?;
        let mut reply = Bytes(&reply);
        self.awaits_reset.fill(false);
        for env in 0..self.envs() {
            self.records[env].read_start(&mut reply)?;
            self.write(env, output)?;
        }
        Ok(())
    }

    fn step(&mut self, actions: &Array, _: &mut [Rng], output: &mut VecOutput) -> Result<()> {
        let reply = self.remote.step(actions.values().as_bytes())?;
        let mut reply = Bytes(&reply);
        for env in 0..self.envs() {
            if std::mem::take(&mut self.awaits_reset[env]) {
                self.records[env].read_resetting_step(&mut reply)?;
            } else {
                output.steps[env] = self.records[env].read_step(&mut reply)?;
            }
            self.write(env, output)?;

            if reply.flag()? {
                let (observation, columns) = output.restart(env);
                self.records[env].read_start(&mut reply)?;
                self.records[env].write_observation(observation)?;
                self.records[env].write_columns(columns)?;
            } else {
                self.awaits_reset[env] = output.steps[env].needs_reset();
            }
        }
        Ok(())
    }
}

impl Stateful for GymVector {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.remote.save(state)?;
        state.value(&self.awaits_reset)?;
        self.records.iter().try_for_each(|record| record.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.remote.restore(state)?;
        self.awaits_reset = state.value()?;
        self.awaits_reset.resize(self.records.len(), false);
        self.records.iter_mut().try_for_each(|record| record.restore(state))
    }
}
