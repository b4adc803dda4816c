//! The loss of DQN (Mnih et al. 2015) and of its family: a target, and how a head of each kind is fitted to it.

mod categorical;
mod munchausen;
mod quantiles;
mod target;

use rlburn_agents::DqnAgent;
use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{Error, Result, settings};
use rlburn_models::{AnyTensor, QNetwork};
use target::Target;
pub(crate) use target::row_of;

use crate::loss::graph_refusal;
use crate::{Loss, Losses, Minibatch, huber};

settings! {
    /// What DQN minimises.
    pub struct DqnConfig {
        /// Whether the online network picks the next action, which the target network then values.
        double: bool = false,
        /// The error beyond which the loss is linear. `inf` keeps it quadratic.
        huber_delta: f64 = 1.0,
        /// Whether a categorical network learns a normal distribution around the scalar target (HL-Gauss, Farebrother
        /// et al. 2024), and not the distribution of returns.
        hl_gauss: bool = false,
        /// The standard deviation of that, in gaps between atoms.
        hl_gauss_sigma: f64 = 0.75,
        /// Whether the target is Munchausen's (Vieillard et al. 2020): that of the policy `π = softmax(Q̄ / τ)`, with
        /// its entropy, and with `α τ ln π(a | s)` added to the reward.
        munchausen: bool = false,
        /// α
        munchausen_alpha: f64 = 0.9,
        /// τ
        munchausen_temperature: f64 = 0.03,
        /// The least that `τ ln π(a | s)` counts as.
        munchausen_floor: f64 = -1.0,
    }
}

impl DqnConfig {
    /// Checks the settings.
    pub fn init(&self) -> Result<Dqn> {
        positive("algo.huber_delta", self.huber_delta, f64::INFINITY)?;
        within("algo.hl_gauss_sigma", self.hl_gauss_sigma, 0.01..=100.0)?;
        within("algo.munchausen_alpha", self.munchausen_alpha, 0.0..=1.0)?;
        within("algo.munchausen_temperature", self.munchausen_temperature, 1e-6..=1e6)?;
        within("algo.munchausen_floor", self.munchausen_floor, -1e9..=0.0)?;
        Ok(Dqn { config: self.clone() })
    }
}

/// `Huber(R + discount · Q̄(s′, a*) − Q(s, a))`, built by [`DqnConfig::init`]. For a categorical network, it is the
/// cross-entropy with the distribution of that target, and for one of quantiles, quantile regression on it.
#[derive(Clone, Debug)]
pub struct Dqn {
    config: DqnConfig,
}

impl<N: QNetwork> Loss<DqnAgent<N>> for Dqn {
    fn check(&self, agent: &DqnAgent<N>) -> Result<()> {
        let network = agent.network();
        if network.state_size() > 0 {
            let problem = "must be `r2d1` for a recurrent network, which learns from sequences";
            return Err(Error::setting("algo.name", problem));
        }
        if self.config.hl_gauss && network.support().is_none() {
            return Err(Error::setting("algo.hl_gauss", "needs `model.categorical`"));
        }
        if network.quantiles() > 0 && self.config.huber_delta.is_infinite() {
            return Err(Error::setting("algo.huber_delta", "must be finite with `model.quantiles`"));
        }
        Ok(())
    }

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn check_graph(&self, agent: &DqnAgent<N>) -> Result<()> {
        agent.obstacle_to_graphs().map_or(Ok(()), |obstacle| Err(graph_refusal(obstacle)))
    }

    fn graph_inputs(&self, agent: &DqnAgent<N>, batch: &Minibatch) -> Vec<AnyTensor> {
        [agent.target_tensors(), batch.tensors()].concat()
    }

    fn losses(&self, agent: &mut DqnAgent<N>, batch: &Minibatch) -> Losses {
        let next_online_q = self.config.double.then(|| agent.online(&batch.next_observation).q);
        let next = agent.target(&batch.next_observation);
        let ranking_q = next_online_q.unwrap_or_else(|| next.q.clone());
        let target = match self.config.munchausen {
            true => munchausen::target(&self.config, agent.target(&batch.observation).q, ranking_q, batch),
            false => Target::greedy(ranking_q, batch),
        };
        let now = agent.forward(&batch.observation);
        let huber_delta = self.config.huber_delta as f32;

        if let (Some(online), Some(next)) = (now.quantiles, next.quantiles) {
            return quantiles::losses(online, target.of_quantiles(next.values), huber_delta, batch);
        }
        if let (Some(support), Some(online), Some(next_log_p)) =
            (agent.network().support(), now.log_probabilities, next.log_probabilities)
        {
            let log_p = row_of(online, batch.action.clone().int());
            return match self.config.hl_gauss {
                true => {
                    let sigma = self.config.hl_gauss_sigma as f32;
                    categorical::hl_gauss(support, log_p, batch.of_action(now.q), target.of_q(next.q), sigma)
                }
                false => categorical::c51(support, log_p, target.of_distribution(support, next_log_p)),
            };
        }
        // A GPU has one kernel for what the second arm spells out.
        match target.fused_huber(&now.q, &next.q, huber_delta) {
            Some([losses, errors]) => Losses::new(losses, errors),
            None => huber(target.of_q(next.q) - batch.of_action(now.q), huber_delta),
        }
    }
}

/// Refuses a network that gives a distribution of returns, for an `algorithm` that learns only Q.
pub(crate) fn check_gives_only_q(network: &impl QNetwork, algorithm: &str) -> Result<()> {
    if network.support().is_some() {
        return Err(Error::setting("model.categorical", format!("must be false for {algorithm}")));
    }
    if network.quantiles() > 0 {
        return Err(Error::setting("model.quantiles", format!("must be 0 for {algorithm}")));
    }
    Ok(())
}
