//! The loss of MaxSQN, from createamind's DRL: a hard maximum, twin critics, and a bonus for entropy.

use rlburn_agents::{NetworkAgent, SoftQ};
use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{Result, settings};
use rlburn_models::{Categorical, FeedForward, Tensor};

use crate::{Loss, Losses, Minibatch, Optimizers, temperature};

settings! {
    /// `½ Σᵢ (y − Qᵢ(s, a))²`, with `y = r + discount · [minᵢ max Q̄ᵢ(s′, ·) + α · H(softmax(Q̄₁(s′) / α))]`. A
    /// sample's error is the size of the mean of the critics' errors.
    pub struct MaxSqn {
        /// The entropy that a learned temperature aims at, as a fraction of `ln A`.
        target_entropy_share: f64 = 0.1,
    }
}

/// What stands in the square brackets, from each target's `q` `[N, A]` and `alpha` `[1, 1]`: `[N, 1]`.
fn next_value(q: Vec<Tensor<2>>, alpha: Tensor<2>) -> Tensor<2> {
    let entropy = Categorical::new(q[0].clone() / alpha.clone()).entropy();
    Tensor::cat(q.into_iter().map(|q| q.max_dim(1)).collect(), 1).min_dim(1) + alpha * entropy
}

impl<N: FeedForward> Loss<NetworkAgent<SoftQ<N>>> for MaxSqn {
    fn losses(&self, agent: &mut NetworkAgent<SoftQ<N>>, batch: &Minibatch) -> Losses {
        let networks = agent.networks_mut();
        let next = &batch.next_observation;
        let next_q = networks.targets.iter().map(|target| next.mask(target.forward(next, None)));
        let target = batch.target(next_value(next_q.collect(), networks.temperature.alpha()));
        let q =
            networks.critics.tracked().iter().map(|critic| batch.of_action(critic.forward(&batch.observation, None)));
        let q = Tensor::cat(q.collect(), 1);
        let delta = target - q.clone();
        let errors = delta.clone().without_autodiff().mean_dim(1).abs();
        Losses::new(delta.square().sum_dim(1) * 0.5, errors).with_metric("q", q.without_autodiff().min_dim(1))
    }

    fn improve(
        &self,
        agent: &mut NetworkAgent<SoftQ<N>>,
        batch: &Minibatch,
        optimizers: &mut Optimizers,
    ) -> Result<()> {
        let target = self.target_entropy_share as f32 * (agent.actions().size() as f32).ln();
        let SoftQ { critics, temperature, .. } = agent.networks_mut();
        let q = batch.observation.mask(critics[0].forward(&batch.observation, None));
        let entropy = Categorical::new(q / temperature.alpha()).entropy();
        optimizers.log("q1_entropy", entropy.clone().mean());
        let entropy = temperature::as_if_unmasked(entropy, &batch.observation, self.target_entropy_share as f32);
        temperature::tune(temperature, entropy, target, optimizers)
    }

    fn parts(&self, agent: &NetworkAgent<SoftQ<N>>) -> Vec<&'static str> {
        agent.networks().temperature.is_learned().then_some(temperature::PART).into_iter().collect()
    }

    fn check(&self, _: &NetworkAgent<SoftQ<N>>) -> Result<()> {
        within("algo.target_entropy_share", self.target_entropy_share, 0.0..=1.0)
    }

    fn takes_n_step_returns(&self) -> bool {
        false
    }

    fn figures(&self) -> Vec<String> {
        ["q", "q1_entropy"].into_iter().chain(temperature::METRICS).map(String::from).collect()
    }

    fn settings(&self) -> Table {
        to_table(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::on_paper::{assert_near, row};

    /// The entropy of the second critic would give 1.8314, and the larger maximum 1.8305.
    #[test]
    fn the_target_has_the_smaller_maximum_and_the_first_critics_entropy() {
        let value = next_value(vec![row(&[0.0, 3f32.ln()]), row(&[1.0, 0.5])], row(&[1.0]));
        assert_near(value * 0.5 + 1.0, &[1.7812]);
    }
}
