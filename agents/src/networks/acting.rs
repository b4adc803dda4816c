//! From what a sampler shows to what networks are shown, and from what they pick to actions.

use rlburn_core::{Column, Error, Policy, PolicyInput, PolicyOutput, Result, Rng, Space, ValuesMut};
use rlburn_models::{AnyTensor, Observation, Tensor, values_together};
use serde::{Deserialize, Serialize};

use crate::{ActionSet, Agent, NetworkAgent, Networks};

/// The width of an action's range beyond which rounding to a fraction of it shows. Narrower ranges must keep that
/// rounding, for stored runs to resume bit for bit.
const WIDE: f32 = 200.0;

/// One step of `N` environments, as [`Networks::act`] sees it.
#[non_exhaustive]
#[doc(alias = "Turn")]
pub struct AgentInput<'a, M> {
    /// `[N, ...]`: what each environment shows.
    pub observation: Observation,
    /// `[N]`: the state that the agent keeps for each environment.
    pub seats: &'a mut [EnvState<M>],
    /// Whether the agent is being scored.
    pub is_evaluation: bool,
    /// The clock of every schedule.
    pub steps: u64,
}

impl<M> AgentInput<'_, M> {
    /// The values of these tensors, in one wait for the device.
    pub fn read<const K: usize>(&self, tensors: [Tensor<2>; K]) -> [Vec<f32>; K] {
        let tensors = tensors.map(AnyTensor::new);
        let mut values = values_together(&tensors).into_iter();
        std::array::from_fn(|_| values.next().unwrap_or_default().into())
    }

    /// Each environment's state, and its row of `values`.
    pub fn rows<'v>(&mut self, values: &'v [f32]) -> impl Iterator<Item = (&mut EnvState<M>, &'v [f32])> {
        let width = values.len() / self.seats.len();
        self.seats.iter_mut().zip(values.chunks(width))
    }

    /// An action from each environment's row of `policies`: a sample, or else the likeliest.
    pub(crate) fn pick(&mut self, actions: ActionSet, policies: &[f32], is_stochastic: bool) -> Vec<f32> {
        let rows = self.rows(policies);
        rows.flat_map(|(env_state, policy)| actions.pick(policy, is_stochastic.then_some(&mut env_state.rng))).collect()
    }
}

/// What an agent keeps for one environment.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(alias = "Seat")]
pub struct EnvState<M> {
    /// Its random stream.
    pub rng: Rng,
    /// Its recurrent state, which is cleared when an episode starts.
    pub memory: M,
}

/// What networks picked in `N` environments.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "Acts")]
pub struct AgentOutput {
    /// `[N, width]`, as [`ActionSet`] describes them. Those beyond ±1 are clamped.
    pub action: Vec<f32>,
    /// `[N, ...]` for each of [`Networks::columns`].
    pub columns: Vec<Vec<f32>>,
}

impl AgentOutput {
    /// Actions, and what is recorded beside them.
    pub fn new(action: Vec<f32>, columns: impl Into<Vec<Vec<f32>>>) -> Self {
        Self { action, columns: columns.into() }
    }
}

impl<N: Networks> Policy for NetworkAgent<N> {
    fn columns(&self) -> Vec<Column> {
        self.networks.columns()
    }

    fn remembers(&self) -> Option<&'static str> {
        N::MEMORY
    }

    fn step(&mut self, input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()> {
        let observation = self.observe_with(input.observation, input.columns)?;
        let mode = self.mode.for_input(&input);
        let is_evaluation = mode.is_evaluation();
        let all = &mut self.env_states[usize::from(is_evaluation)];
        let seed = self.seed.nth(is_evaluation.into());
        all.extend(
            (all.len()..input.envs.end).map(|env| EnvState { rng: seed.nth(env).rng(), memory: Default::default() }),
        );
        let seats = &mut all[input.envs.clone()];
        seats
            .iter_mut()
            .zip(input.first)
            .filter(|(_, first)| **first)
            .for_each(|(env_state, _)| env_state.memory = Default::default());

        let agent_output = self.networks.act(AgentInput { observation, seats, is_evaluation, steps: input.steps });
        if let Some(probabilities) = output.probabilities {
            let picked = self.networks.probabilities(&agent_output, is_evaluation).unwrap_or_default();
            *probabilities = self.exploration.mix(mode, &input, picked);
        }
        let AgentOutput { action, columns } = agent_output;
        if let Some(value) = columns.iter().flatten().chain(&action).find(|value| !value.is_finite()) {
            return Err(Error::Failed(format!("a network's output is not finite ({value}) at step {}", input.steps)));
        }
        output.columns.into_iter().zip(columns).try_for_each(|(column, values)| column.write(&values))?;
        let picks = action.chunks(self.actions.width()).zip(output.action.split(seats.len()));
        for (index, (env_state, (picked, mut action))) in seats.iter_mut().zip(picks).enumerate() {
            write_action(&self.spec.action, picked, action.reborrow())?;
            self.exploration.explore(mode, &input, index, &self.spec.action, &mut env_state.rng, action)?;
        }
        Ok(())
    }
}

fn write_action(space: &Space, picked: &[f32], action: ValuesMut<'_>) -> Result<()> {
    let Space::Continuous { low, high } = space else {
        action.into_slice::<i64>()?.iter_mut().zip(picked).for_each(|(choice, index)| *choice = *index as i64);
        return Ok(());
    };
    for (index, element) in action.into_slice::<f32>()?.iter_mut().enumerate() {
        *element = stretch(picked[index].clamp(-1.0, 1.0), low[index], high[index]);
    }
    Ok(())
}

/// From between −1 and 1 to between `low` and `high`.
fn stretch(picked: f32, low: f32, high: f32) -> f32 {
    // Adding 1 rounds away the small actions of a space whose bounds only stand for "no limit".
    if high - low > WIDE {
        return (low.midpoint(high) + (high - low) / 2.0 * picked).clamp(low, high);
    }
    let fraction = (picked + 1.0) / 2.0;
    (1.0 - fraction) * low + fraction * high
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_action_survives_wide_bounds() {
        assert_eq!([stretch(-1.0, 2.0, 6.0), stretch(0.5, 2.0, 6.0), stretch(1.0, -1e6, 3e6)], [2.0, 5.0, 3e6]);
        assert!((stretch(2e-8, -1e6, 1e6) - 0.02).abs() < 1e-7);
    }
}
