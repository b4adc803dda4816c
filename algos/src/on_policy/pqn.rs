//! The loss of PQN (Gallici et al. 2024): Q-learning on fresh steps, with no replay and no target network.

use rlburn_agents::{DqnAgent, OffPolicyAgent};
use rlburn_core::{Error, Ranks, Result, Samples};
use rlburn_models::{Learnable, Observation, QNetwork, Tensor};

use crate::dqn::check_gives_only_q;
use crate::{Optimizers, Rollout, RolloutLoss};

/// `½ mean (G − Q(s, a))²`, where `G` is the Q(λ) return. It is stable only if the network has layer normalisation.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Pqn;

impl<N: QNetwork> RolloutLoss<DqnAgent<N>> for Pqn {
    type Network = N;

    fn network<'a>(&self, agent: &'a mut DqnAgent<N>) -> &'a mut Learnable<N> {
        agent.online_mut()
    }

    fn recorded_values(&self, samples: &Samples) -> Result<Vec<f32>> {
        let q = samples.floats("q")?;
        Ok(q.chunks(q.len() / samples.steps()).map(|q| q.iter().copied().fold(f32::NEG_INFINITY, f32::max)).collect())
    }

    fn values(&self, agent: &DqnAgent<N>, observation: &Observation) -> Tensor<2> {
        agent.online(observation).q.max_dim(1)
    }

    fn loss(&self, agent: &mut DqnAgent<N>, rollout: &Rollout<'_>, optimizers: &mut Optimizers) -> Result<Tensor<1>> {
        let q = agent.forward(&rollout.observation).q.gather(1, rollout.action.clone().int());
        optimizers.log("q", q.clone().without_autodiff().mean());
        Ok((q - rollout.returns.clone()).square().mean() * 0.5)
    }

    fn finish_batch(&self, agent: &mut DqnAgent<N>, _: &Samples, _: &Ranks) -> Result<()> {
        agent.finish_update();
        Ok(())
    }

    fn check(&self, agent: &DqnAgent<N>) -> Result<()> {
        match agent.network().state_size() {
            0 => check_gives_only_q(agent.network(), "PQN"),
            _ => Err(Error::setting("model.recurrent", "must be false for PQN")),
        }
    }

    fn figures(&self) -> Vec<String> {
        vec!["q".into()]
    }
}
