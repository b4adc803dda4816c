//! Minibatches of single transitions.

use rlburn_agents::OffPolicyAgent;
use rlburn_core::{EnvSpec, Result, Samples, Space, Values};
use rlburn_models::{Device, Observation, Tensor, tensor};
use rlburn_replay::{Batch, Replay, SampleId};

use super::check_is_feed_forward;
use crate::{Draw, Memory};

/// `N` samples from replay, on a device. The target of each is `reward + discount · value(next_observation)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Minibatch {
    /// `[N, ...]`
    pub observation: Observation,
    /// `[N, 1]` indices or, for continuous actions, `[N, D]` numbers that run from −1 to 1 between their bounds.
    pub action: Tensor<2>,
    /// `[N, 1]`: the discounted sum of the rewards of up to n steps.
    pub reward: Tensor<2>,
    /// `[N, 1]`: 0 if the episode terminated within those steps, or else γ to their number.
    pub discount: Tensor<2>,
    /// `[N, ...]`
    pub next_observation: Observation,
}

impl Minibatch {
    /// Copies a batch from environments like `spec` to the device.
    pub fn new(batch: &Batch, spec: &EnvSpec, device: &Device) -> Result<Self> {
        let (column, space) = ([batch.reward.len(), 1], &spec.observation);
        Ok(Self {
            observation: Observation::new(space, batch.observation.values(), device)?,
            action: action_tensor(batch.action.values(), &spec.action, device)?,
            reward: tensor(&batch.reward, column, device),
            discount: tensor(&batch.discount, column, device),
            next_observation: Observation::new(space, batch.next_observation.values(), device)?,
        })
    }

    /// From the values of all discrete actions, `[N, A]`, to that of the one taken: `[N, 1]`.
    pub fn of_action(&self, values: Tensor<2>) -> Tensor<2> {
        values.gather(1, self.action.clone().int())
    }

    /// `reward + discount · next_value`: `[N, 1]`.
    pub fn target(&self, next_value: Tensor<2>) -> Tensor<2> {
        next_value * self.discount.clone() + self.reward.clone()
    }
}

/// `[N, width]`: members of `space`, as a [`Minibatch`] has them.
pub(crate) fn action_tensor(actions: Values<'_>, space: &Space, device: &Device) -> Result<Tensor<2>> {
    let scaled = |(&value, (low, high)): (&f32, (&f32, &f32))| match high - low {
        span if span.is_finite() => 2.0 * (value - low) / span - 1.0,
        _ => value,
    };
    let floats: Vec<f32> = match space {
        Space::Continuous { low, high } => {
            actions.as_slice()?.iter().zip(low.iter().zip(high).cycle()).map(scaled).collect()
        }
        _ => actions.as_slice::<i64>()?.iter().map(|&index| index as f32).collect(),
    };
    Ok(tensor(&floats, [floats.len() / space.elements(), space.elements()], device))
}

impl<A: OffPolicyAgent> Memory<A> for Replay {
    type Minibatch = Minibatch;

    fn check(&self, agent: &A) -> Result<()> {
        check_is_feed_forward(agent)
    }

    fn bytes_to_come(&self, samples: &Samples, steps: u64) -> Option<u64> {
        Some(self.bytes_to_come(samples.inputs.observation.items(0..samples.envs()), steps))
    }

    fn bytes_when_full(&self, samples: &Samples) -> u64 {
        self.bytes_when_full(samples.inputs.observation.items(0..samples.envs()))
    }

    fn append(&mut self, _: &A, samples: &Samples) -> Result<()> {
        self.append(samples)
    }

    fn can_draw(&self) -> bool {
        self.can_sample()
    }

    fn draw(&mut self, agent: &mut A, len: usize, steps: u64, are_first: bool) -> Result<Draw<Minibatch>> {
        let (is_prioritized, batch) = (self.is_prioritized(), self.sample(len, steps)?);
        if are_first {
            agent.calibrate(batch.observation.values());
        }
        let draw = Draw::new(Minibatch::new(batch, agent.spec(), agent.device())?);
        Ok(draw.weighted_if(is_prioritized, &batch.weight, &batch.ids, agent.device()))
    }

    fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.set_priorities(ids, priorities)
    }

    fn n_step(&self) -> usize {
        self.returns().n_step
    }
}
