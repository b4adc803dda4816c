//! Truncated quantile critics (Kuznetsov et al. 2020): SAC, whose critics learn distributions of the return.

use rlburn_core::settings::{Table, to_table};
use rlburn_core::{Error, Result, settings};
use rlburn_models::FeedForward;

use super::sac::{self, SacAgent};
use super::{noise, overall_mean};
use crate::equations::quantile_huber;
use crate::{Loss, Losses, Minibatch, Optimizers, temperature};

settings! {
    /// The quantiles of all target critics at `(s′, a′)` are pooled, and the highest are dropped. Each other one, z,
    /// gives a target `r + discount · [z − α ln π(a′ | s′)]` for the quantile Huber loss of every critic. The actor is
    /// SAC's, with the mean of all quantiles as Q.
    pub struct Tqc {
        /// How many are dropped, for each critic. More make the values more pessimistic.
        dropped_quantiles: usize = 2,
        /// The entropy that a learned temperature aims at. Unless it is set, it is minus the length of an action.
        target_entropy: Option<f64> = None,
    }
}

impl<N: FeedForward> Loss<SacAgent<N>> for Tqc {
    fn losses(&self, agent: &mut SacAgent<N>, batch: &Minibatch) -> Losses {
        let noise = noise(agent, batch, "target");
        let networks = agent.networks_mut();
        let critics = networks.critics.count();
        let quantiles = networks.quantiles();
        let kept = critics * (quantiles - self.dropped_quantiles);

        let (next_action, log_probability) = networks.sample(&batch.next_observation, noise);
        let lowest = networks.critics.target_values(&batch.next_observation, next_action).sort(1).narrow(1, 0, kept);
        let targets = batch.target(lowest - networks.temperature.alpha() * log_probability);

        let all = networks.critics.tracked_values(&batch.observation, batch.action.clone());
        let of_critic = |critic| quantile_huber(all.clone().narrow(1, critic * quantiles, quantiles), targets.clone());
        let losses = (1..critics).fold(of_critic(0), |sum, critic| sum + of_critic(critic)) / critics as f32;
        let errors = (all.clone().without_autodiff().mean_dim(1) - targets.mean_dim(1)).abs();
        Losses::new(losses, errors).with_metric("q", overall_mean(all))
    }

    fn improve(&self, agent: &mut SacAgent<N>, batch: &Minibatch, optimizers: &mut Optimizers) -> Result<()> {
        sac::update_actor(agent, batch, optimizers, self.target_entropy, |quantiles| quantiles.mean_dim(1))
    }

    fn parts(&self, agent: &SacAgent<N>) -> Vec<&'static str> {
        temperature::parts_with_actor(&agent.networks().temperature)
    }

    fn check(&self, agent: &SacAgent<N>) -> Result<()> {
        let quantiles = agent.networks().quantiles();
        if self.dropped_quantiles >= quantiles {
            let problem = format!("must be below `agent.quantiles`, {quantiles}, but is {}", self.dropped_quantiles);
            return Err(Error::setting("algo.dropped_quantiles", problem));
        }
        sac::check_target_entropy(self.target_entropy)
    }

    fn takes_n_step_returns(&self) -> bool {
        false
    }

    fn figures(&self) -> Vec<String> {
        sac::metrics()
    }

    fn settings(&self) -> Table {
        to_table(self)
    }
}
