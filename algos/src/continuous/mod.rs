//! The off-policy actor-critics for continuous actions, and the steps that they share.

mod ddpg;
mod sac;
mod td3;
mod tqc;

pub use ddpg::Ddpg;
use rlburn_agents::{NetworkAgent, Networks};
use rlburn_models::{Noise, Tensor};
pub use sac::Sac;
pub use td3::Td3;
pub use tqc::Tqc;

use crate::{Losses, Minibatch};

/// The actor's parameter group.
const ACTOR: &str = "actor";

/// Standard normal noise in the shape of the batch's actions. Each `purpose` has its own in each update.
fn noise<N: Networks>(agent: &NetworkAgent<N>, batch: &Minibatch, purpose: &str) -> Tensor<2> {
    Noise::Normal.tensor(batch.action.dims(), &mut agent.current_update().rng(purpose), &batch.action.device())
}

/// `weight · Σᵢ (Qᵢ − y)²`, from `q` `[N, critics]` and the `target` y `[N, 1]`. The error is the mean `|Qᵢ − y|`.
fn critic_losses(q: Tensor<2>, target: Tensor<2>, weight: f32) -> Losses {
    let delta = q.clone() - target;
    let errors = delta.clone().without_autodiff().abs().mean_dim(1);
    Losses::new(delta.square().sum_dim(1) * weight, errors).with_metric("q", overall_mean(q))
}

/// `[1, 1]`, for the log.
fn overall_mean(values: Tensor<2>) -> Tensor<2> {
    values.without_autodiff().mean().unsqueeze()
}
