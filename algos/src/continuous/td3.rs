//! Twin delayed DDPG (Fujimoto et al. 2018).

use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{Result, settings};
use rlburn_models::FeedForward;

use super::ddpg::{self, DeterministicAgent};
use super::{ACTOR, noise};
use crate::{Loss, Losses, Minibatch, Optimizers};

settings! {
    /// With `a′ = μ̄(s′) + clipped noise` and `y = r + discount · min Q̄ᵢ(s′, a′)`, the critics minimise `Σ (Qᵢ − y)²`.
    /// After every few such updates, the actor maximises `Q₁(s, μ(s))` and the targets move.
    pub struct Td3 {
        /// Updates of the critics for each one of the actor.
        policy_delay: u64 = 2,
        /// The standard deviation of that noise, where actions run from −1 to 1.
        target_noise: f64 = 0.2,
        /// The most that it may be, either way.
        target_noise_clip: f64 = 0.5,
    }
}

impl<N: FeedForward> Loss<DeterministicAgent<N>> for Td3 {
    fn losses(&self, agent: &mut DeterministicAgent<N>, batch: &Minibatch) -> Losses {
        let clip = self.target_noise_clip;
        let noise = (noise(agent, batch, "target") * self.target_noise).clamp(-clip, clip);
        let next_action = (agent.networks().target_action(&batch.next_observation) + noise).clamp(-1.0, 1.0);
        ddpg::losses_towards(agent.networks_mut(), batch, next_action)
    }

    fn improve(&self, agent: &mut DeterministicAgent<N>, batch: &Minibatch, optimizers: &mut Optimizers) -> Result<()> {
        ddpg::update_actor(agent.networks_mut(), batch, optimizers)
    }

    fn policy_delay(&self) -> u64 {
        self.policy_delay
    }

    fn parts(&self, _: &DeterministicAgent<N>) -> Vec<&'static str> {
        vec![ACTOR]
    }

    fn check(&self, _: &DeterministicAgent<N>) -> Result<()> {
        within("algo.policy_delay", self.policy_delay, 1..=1 << 20)?;
        within("algo.target_noise", self.target_noise, 0.0..=10.0)?;
        within("algo.target_noise_clip", self.target_noise_clip, 0.0..=10.0)
    }

    fn figures(&self) -> Vec<String> {
        ddpg::metrics()
    }

    fn settings(&self) -> Table {
        to_table(self)
    }
}
