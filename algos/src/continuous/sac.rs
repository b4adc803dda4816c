//! Soft actor-critic, with twin critics and a learned temperature (Haarnoja et al. 2018b).

use rlburn_agents::{NetworkAgent, SacNetworks};
use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{Error, Result, settings};
use rlburn_models::{FeedForward, Tensor};

use super::{ACTOR, critic_losses, noise};
use crate::{Loss, Losses, Minibatch, Optimizers, temperature};

pub(super) type SacAgent<N> = NetworkAgent<SacNetworks<N>>;

settings! {
    /// With `a′ ~ π(s′)` and `y = r + discount · [min Q̄ᵢ(s′, a′) − α ln π(a′ | s′)]`, the critics minimise
    /// `½ Σ (Qᵢ − y)²`. The actor then maximises `min Qᵢ(s, ã) − α ln π(ã | s)`, and the temperature moves last.
    pub struct Sac {
        /// The entropy that a learned temperature aims at. Unless it is set, it is minus the length of an action.
        target_entropy: Option<f64> = None,
    }
}

impl<N: FeedForward> Loss<SacAgent<N>> for Sac {
    fn losses(&self, agent: &mut SacAgent<N>, batch: &Minibatch) -> Losses {
        let noise = noise(agent, batch, "target");
        let networks = agent.networks_mut();
        let (next_action, log_probability) = networks.sample(&batch.next_observation, noise);
        let next_q = networks.critics.target_values(&batch.next_observation, next_action).min_dim(1);
        let target = batch.target(next_q - networks.temperature.alpha() * log_probability);
        critic_losses(networks.critics.tracked_values(&batch.observation, batch.action.clone()), target, 0.5)
    }

    fn improve(&self, agent: &mut SacAgent<N>, batch: &Minibatch, optimizers: &mut Optimizers) -> Result<()> {
        update_actor(agent, batch, optimizers, self.target_entropy, |q| q.min_dim(1))
    }

    fn parts(&self, agent: &SacAgent<N>) -> Vec<&'static str> {
        temperature::parts_with_actor(&agent.networks().temperature)
    }

    fn check(&self, agent: &SacAgent<N>) -> Result<()> {
        if agent.networks().quantiles() > 1 {
            return Err(Error::setting("agent.quantiles", "must be 1 for SAC: `tqc` learns quantiles"));
        }
        check_target_entropy(self.target_entropy)
    }

    fn takes_n_step_returns(&self) -> bool {
        false
    }

    fn figures(&self) -> Vec<String> {
        metrics()
    }

    fn settings(&self) -> Table {
        to_table(self)
    }
}

/// Steps the actor up `value(Q(s, ã)) − α ln π(ã | s)`, and then the temperature. `value` makes `[N, 1]` of the
/// outputs of all critics.
pub(super) fn update_actor<N: FeedForward>(
    agent: &mut SacAgent<N>,
    batch: &Minibatch,
    optimizers: &mut Optimizers,
    target_entropy: Option<f64>,
    value: impl FnOnce(Tensor<2>) -> Tensor<2>,
) -> Result<()> {
    let noise = noise(agent, batch, "actor");
    let target_entropy = target_entropy.unwrap_or(-(agent.actions().size() as f64)) as f32;
    let networks = agent.networks_mut();
    let (action, log_probability) = networks.tracked_sample(&batch.observation, noise);
    let q = value(networks.critics.values(&batch.observation, action));
    let entropy = -log_probability.clone().without_autodiff();
    let loss = (networks.temperature.alpha() * log_probability - q).mean();
    optimizers.log("actor_loss", loss.clone());
    optimizers.log("entropy", entropy.clone().mean());
    optimizers.step(ACTOR, &mut networks.actor, loss)?;
    temperature::tune_logarithm(&mut networks.temperature, entropy, target_entropy, optimizers)
}

pub(super) fn check_target_entropy(target_entropy: Option<f64>) -> Result<()> {
    target_entropy.map_or(Ok(()), |entropy| within("algo.target_entropy", entropy, -1e6..=1e6))
}

pub(super) fn metrics() -> Vec<String> {
    ["q", "actor_loss", "entropy"].into_iter().chain(temperature::METRICS).map(String::from).collect()
}
