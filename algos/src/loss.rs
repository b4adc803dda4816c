//! What an off-policy loss is given, and what it gives.

use rlburn_core::{EnvSpec, Result};
use rlburn_models::burn::tensor::{Int, TensorData};
use rlburn_models::{Device, Observation, Tensor, tensor};
use rlburn_replay::Batch;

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
    /// Copies a batch to the device.
    pub fn new(batch: &Batch, spec: &EnvSpec, device: &Device) -> Result<Self> {
        let column = [batch.reward.len(), 1];
        let action: Vec<i32> = batch.action.values().as_slice::<i64>()?.iter().map(|&index| index as i32).collect();
        Ok(Self {
            observation: Observation::new(&spec.observation, batch.observation.values(), device)?,
            action: Tensor::from_data(TensorData::new(action, column), device),
            reward: tensor(&batch.reward, column, device),
            discount: tensor(&batch.discount, column, device),
            next_observation: Observation::new(&spec.observation, batch.next_observation.values(), device)?,
        })
    }
}

/// What a loss finds for each of `N` samples.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Losses {
    /// `[N, 1]`, with gradients. Their mean is minimised.
    pub losses: Tensor<2>,
    /// `[N, 1]`: how wrong the agent was about each sample. It is logged as `tdAbsErr`.
    pub errors: Tensor<2>,
}

impl Losses {
    /// Both are `[N, 1]`.
    pub fn new(losses: Tensor<2>, errors: Tensor<2>) -> Self {
        Self { losses, errors }
    }
}

/// The part of an off-policy algorithm that is its own. [`OffPolicy`](crate::OffPolicy) does the rest.
pub trait Loss<A>: Send {
    /// Runs the agent's networks on the batch.
    fn losses(&self, agent: &mut A, batch: &Minibatch) -> Losses;
}

/// `δ²/2` where `|δ| ≤ limit`, and `limit · (|δ| − limit/2)` beyond (Huber 1964). The errors are `min(|δ|, limit)`.
pub fn huber(delta: Tensor<2>, limit: f32) -> Losses {
    // The slope is δ, clipped. With it as a constant, one line gives both branches and their gradient.
    let slope = delta.clone().without_autodiff().clamp(-limit, limit);
    Losses::new((delta - slope.clone() * 0.5) * slope.clone(), slope.abs())
}

#[cfg(test)]
mod tests {
    use rlburn_models::values;

    use super::*;

    #[test]
    fn huber_is_quadratic_then_linear_in_value_and_gradient() {
        let of = |limit| {
            let delta = tensor(&[-3.0, 0.5, 2.0], [3, 1], &Device::flex().autodiff()).require_grad();
            let Losses { losses, errors } = huber(delta.clone(), limit);
            [losses.clone(), delta.grad(&losses.sum().backward()).unwrap(), errors].map(values)
        };
        assert_eq!(of(1.0), [[2.5, 0.125, 1.5], [-1.0, 0.5, 1.0], [1.0, 0.5, 1.0]]);
        assert_eq!(of(f32::INFINITY), [[4.5, 0.125, 2.0], [-3.0, 0.5, 2.0], [3.0, 0.5, 2.0]]);
    }
}
