//! The losses of the soft actor-critic that has a value network (Haarnoja et al. 2018), for continuous actions, for
//! discrete ones (Christodoulou 2019), and for discrete ones through Gumbel's relaxation.

use rlburn_agents::{ActionSet, NetworkAgent, SoftActorCritic};
use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{Result, settings};
use rlburn_models::{Categorical, FeedForward, Gaussian, Noise, Observation, Tensor, one_hot};

use crate::{Loss, Losses, Minibatch, Optimizers, temperature};

type SacAgent<N> = NetworkAgent<SoftActorCritic<N>>;

settings! {
    /// With `y_Q = r + discount · V̄(s′)` and `y_V = E_π[min Qᵢ(s, ã) − α ln π(ã | s)]`, the critics minimise
    /// `½ [(Q₁ − y_Q)² + (Q₂ − y_Q)² + (V − y_V)²]`. The actor then maximises `y_V`, and the temperature moves last.
    pub struct SacV {
        /// The entropy that a learned temperature aims at, as a fraction of `ln A` or, for continuous actions, of minus
        /// their length.
        target_entropy_share: f64 = 0.98,
        /// How soft Gumbel's relaxation is.
        gumbel_temperature: f64 = 1.0,
    }
}

/// Expectations under the policy, `[N, 1]` each.
struct Expected {
    /// The expectation of `min Qᵢ`.
    q: Tensor<2>,
    /// The expectation of `−ln π`.
    entropy: Tensor<2>,
}

impl Expected {
    /// Exactly, from the policy's `logits` and `min Qᵢ` of every action.
    fn over_all_actions(logits: Tensor<2>, min_q: Tensor<2>) -> Self {
        let policy = Categorical::new(logits);
        Self { q: policy.expectation(min_q), entropy: policy.entropy() }
    }

    /// `y_V`
    fn soft_value(self, alpha: Tensor<2>) -> Tensor<2> {
        self.q + alpha * self.entropy
    }
}

impl SacV {
    /// Under the policy with these `parameters`. Gradients flow to those, and not to the critics.
    fn expected<N: FeedForward>(
        &self,
        agent: &SacAgent<N>,
        at: &Observation,
        parameters: Tensor<2>,
        purpose: &str,
    ) -> Expected {
        let min_q = |action: Option<Tensor<2>>| {
            let [first, second] = [0, 1].map(|index| agent.networks().critics[index].forward(at, action.clone()));
            first.min_pair(second)
        };
        if agent.networks().values_all_actions() {
            return Expected::over_all_actions(parameters, min_q(None));
        }
        let shape = [parameters.dims()[0], agent.actions().size()];
        let device = parameters.device();
        let noise = |kind: Noise| kind.tensor(shape, &mut agent.update_rng(purpose), &device);
        let (action, log_probability) = match agent.actions() {
            ActionSet::Discrete(_) => {
                Categorical::new(parameters).gumbel_sample(noise(Noise::Gumbel), self.gumbel_temperature as f32)
            }
            _ => Gaussian::new(parameters).squashed_sample(noise(Noise::Normal)),
        };
        Expected { q: min_q(Some(action)), entropy: -log_probability }
    }
}

impl<N: FeedForward> Loss<SacAgent<N>> for SacV {
    fn losses(&self, agent: &mut SacAgent<N>, batch: &Minibatch) -> Losses {
        let networks = agent.networks();
        let now = &batch.observation;
        let q_target = batch.target(networks.target_value.forward(&batch.next_observation, None));
        let value_target =
            self.expected(agent, now, networks.policy(now), "value").soft_value(networks.temperature.alpha());

        let shown = match agent.actions() {
            ActionSet::Discrete(count) => {
                (!networks.values_all_actions()).then(|| one_hot(batch.action.clone(), count))
            }
            _ => Some(batch.action.clone()),
        };
        let critics = agent.networks_mut().critics.tracked();
        let [q1, q2] = [0, 1].map(|index| match critics[index].forward(now, shown.clone()) {
            q if shown.is_some() => q,
            of_all_actions => batch.of_action(of_all_actions),
        });
        let value = critics[2].forward(now, None);
        let deltas = [q_target.clone() - q1.clone(), q_target - q2.clone(), value_target - value.clone()];
        let errors = ((deltas[0].clone().without_autodiff() + deltas[1].clone().without_autodiff()) * 0.5).abs();
        let [q1_loss, q2_loss, v_loss] = deltas.map(|delta| delta.square());
        let mean = |losses: &Tensor<2>| losses.clone().without_autodiff().mean_dim(0);
        Losses::new((q1_loss.clone() + q2_loss.clone() + v_loss.clone()) * 0.5, errors)
            .with_metric("q1_loss", mean(&q1_loss))
            .with_metric("q2_loss", mean(&q2_loss))
            .with_metric("v_loss", mean(&v_loss))
            .with_metric("v", mean(&value))
            .with_metric("q", q1.without_autodiff().min_pair(q2.without_autodiff()))
    }

    fn improve(&self, agent: &mut SacAgent<N>, batch: &Minibatch, optimizers: &mut Optimizers) -> Result<()> {
        let parameters = agent.networks_mut().tracked_policy(&batch.observation);
        let expected = self.expected(agent, &batch.observation, parameters, "actor");
        let max_entropy = match agent.actions() {
            ActionSet::Discrete(count) => (count as f32).ln(),
            continuous => -(continuous.size() as f32),
        };
        let networks = agent.networks_mut();
        let entropy = expected.entropy.clone().without_autodiff();
        let loss = -expected.soft_value(networks.temperature.alpha()).mean();
        optimizers.log("actor_loss", loss.clone());
        optimizers.log("entropy", entropy.clone().mean());
        optimizers.step("actor", &mut networks.actor, loss)?;
        let fraction = self.target_entropy_share as f32;
        let entropy = temperature::as_if_unmasked(entropy, &batch.observation, fraction);
        temperature::tune(&mut networks.temperature, entropy, fraction * max_entropy, optimizers)
    }

    fn parts(&self, agent: &SacAgent<N>) -> Vec<&'static str> {
        temperature::parts_with_actor(&agent.networks().temperature)
    }

    fn check(&self, agent: &SacAgent<N>) -> Result<()> {
        let max_fraction = if matches!(agent.actions(), ActionSet::Discrete(_)) { 1.0 } else { 20.0 };
        within("algo.target_entropy_share", self.target_entropy_share, 0.0..=max_fraction)?;
        positive("algo.gumbel_temperature", self.gumbel_temperature, 1e6)
    }

    fn takes_n_step_returns(&self) -> bool {
        false
    }

    fn figures(&self) -> Vec<String> {
        let own = ["q1_loss", "q2_loss", "v_loss", "v", "q", "actor_loss", "entropy"];
        own.into_iter().chain(temperature::METRICS).map(String::from).collect()
    }

    fn settings(&self) -> Table {
        to_table(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::on_paper::{assert_near, row};

    /// Without the entropy it would be 2.
    #[test]
    fn the_discrete_value_target_counts_the_entropy() {
        assert_near(Expected::over_all_actions(row(&[0.0, 0.0]), row(&[1.0, 3.0])).soft_value(row(&[0.5])), &[2.3466]);
    }
}
