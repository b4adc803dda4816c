//! Minibatches of single transitions.

use rlburn_agents::OffPolicyAgent;
use rlburn_core::{Result, Samples, Space, Values};
use rlburn_models::burn::tensor::{Int, TensorData};
use rlburn_models::{Device, Observation, Tensor, tensor};
use rlburn_replay::{Batch, Replay, SampleId};

use crate::{Draw, Memory};

/// `N` samples from replay, on a device. The target of each is `reward + discount · value(next_observation)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Minibatch {
    /// `[N, ...]`
    pub observation: Observation,
    /// `[N, 1]`: the index of each discrete action.
    pub action: Tensor<2, Int>,
    /// `[N, 1]`: the discounted sum of the rewards of up to n steps.
    pub reward: Tensor<2>,
    /// `[N, 1]`: 0 if the episode terminated within those steps, or else γ to their number.
    pub discount: Tensor<2>,
    /// `[N, ...]`
    pub next_observation: Observation,
}

impl Minibatch {
    /// Copies a batch, whose observations are members of `space`, to the device.
    pub fn new(batch: &Batch, space: &Space, device: &Device) -> Result<Self> {
        let column = [batch.reward.len(), 1];
        Ok(Self {
            observation: Observation::new(space, batch.observation.values(), device)?,
            action: action_indices(batch.action.values(), device)?,
            reward: tensor(&batch.reward, column, device),
            discount: tensor(&batch.discount, column, device),
            next_observation: Observation::new(space, batch.next_observation.values(), device)?,
        })
    }
}

/// `[N, 1]`
pub(crate) fn action_indices(actions: Values<'_>, device: &Device) -> Result<Tensor<2, Int>> {
    let indices: Vec<i32> = actions.as_slice::<i64>()?.iter().map(|&index| index as i32).collect();
    let column = [indices.len(), 1];
    Ok(Tensor::from_data(TensorData::new(indices, column), device))
}

impl<A: OffPolicyAgent> Memory<A> for Replay {
    type Minibatch = Minibatch;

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
        let draw = Draw::new(Minibatch::new(batch, &agent.spec().observation, agent.device())?);
        Ok(if is_prioritized { draw.weighted(&batch.weight, &batch.ids, agent.device()) } else { draw })
    }

    fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.set_priorities(ids, priorities)
    }
}
