//! Deep deterministic policy gradient (Lillicrap et al. 2016).

use rlburn_agents::{NetworkAgent, Td3Networks};
use rlburn_core::{Result, settings};
use rlburn_models::{FeedForward, Tensor};

use super::{ACTOR, critic_losses};
use crate::{Loss, Losses, Minibatch, Optimizers};

pub(super) type DeterministicAgent<N> = NetworkAgent<Td3Networks<N>>;

settings! {
    /// With `y = r + discount · Q̄(s′, μ̄(s′))`, the critic minimises `(Q − y)²`. The actor then maximises `Q(s, μ(s))`.
    pub struct Ddpg {}
}

impl<N: FeedForward> Loss<DeterministicAgent<N>> for Ddpg {
    fn losses(&self, agent: &mut DeterministicAgent<N>, batch: &Minibatch) -> Losses {
        let next_action = agent.networks().target_action(&batch.next_observation);
        losses_towards(agent.networks_mut(), batch, next_action)
    }

    fn improve(&self, agent: &mut DeterministicAgent<N>, batch: &Minibatch, optimizers: &mut Optimizers) -> Result<()> {
        update_actor(agent.networks_mut(), batch, optimizers)
    }

    fn parts(&self, _: &DeterministicAgent<N>) -> Vec<&'static str> {
        vec![ACTOR]
    }

    fn figures(&self) -> Vec<String> {
        metrics()
    }
}

/// `Σ (Qᵢ − y)²`, with `y = r + discount · min Q̄ᵢ(s′, next_action)`.
pub(super) fn losses_towards<N: FeedForward>(
    networks: &mut Td3Networks<N>,
    batch: &Minibatch,
    next_action: Tensor<2>,
) -> Losses {
    let target = batch.target(networks.critics.target_values(&batch.next_observation, next_action).min_dim(1));
    critic_losses(networks.critics.tracked_values(&batch.observation, batch.action.clone()), target, 1.0)
}

/// Steps the actor up `Q₁(s, μ(s))`.
pub(super) fn update_actor<N: FeedForward>(
    networks: &mut Td3Networks<N>,
    batch: &Minibatch,
    optimizers: &mut Optimizers,
) -> Result<()> {
    let action = networks.tracked_action(&batch.observation);
    let loss = -networks.critics.first_value(&batch.observation, action).mean();
    optimizers.log("actor_loss", loss.clone());
    optimizers.step(ACTOR, &mut networks.actor, loss)
}

pub(super) fn metrics() -> Vec<String> {
    vec!["q".into(), "actor_loss".into()]
}
