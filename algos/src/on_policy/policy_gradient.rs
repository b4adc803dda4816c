//! The loss of A3C and A2C (Mnih et al. 2016) and, with a clip, of PPO (Schulman et al. 2017).

use std::ops::Range;

use rlburn_agents::{ActorCritic, NetworkAgent};
use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{Metrics, Result, Samples, Schedule, Summary, settings};
use rlburn_models::{FeedForward, Learnable, Observation, PolicyNetwork, Tensor, tensor};

use crate::equations::clipped_surrogate;
use crate::{Optimizers, Rollout, RolloutLoss, standstill};

type Agent<N> = NetworkAgent<ActorCritic<N>>;

settings! {
    /// What an actor-critic minimises. The defaults are those of rlpyt's A2C.
    pub struct PolicyGradientConfig {
        /// What a unit of the policy's entropy is worth.
        entropy_coefficient: f64 = 0.01,
        /// The weight of half the value's mean squared error.
        value_coefficient: f64 = 0.5,
        /// Whether advantages are standardised within each minibatch of two or more steps.
        normalize_advantages: bool = false,
        /// If set, this is PPO: an action's probability gains nothing by leaving `1 ± clip` times what it was.
        ratio_clip: Option<Schedule> = None,
    }
}

impl PolicyGradientConfig {
    /// Checks the settings.
    pub fn init(&self) -> Result<PolicyGradient> {
        within("algo.entropy_coefficient", self.entropy_coefficient, 0.0..=1e6)?;
        within("algo.value_coefficient", self.value_coefficient, 0.0..=1e6)?;
        self.ratio_clip.iter().try_for_each(|clip| clip.check("algo.ratio_clip", 1e6))?;
        Ok(PolicyGradient { config: self.clone() })
    }
}

/// `−mean(A ln π) − entropy_coefficient · mean H + value_coefficient · ½ mean (G − V)²`, built by
/// [`PolicyGradientConfig::init`]. In PPO the first term is `−mean min(ρ A, clip(ρ) A)`, with `ρ = π / π_old`.
#[derive(Clone, Debug)]
pub struct PolicyGradient {
    config: PolicyGradientConfig,
}

impl PolicyGradient {
    fn total(&self, policy_loss: Tensor<1>, entropy: Tensor<1>, value_loss: Tensor<1>) -> Tensor<1> {
        policy_loss - entropy * self.config.entropy_coefficient + value_loss * (0.5 * self.config.value_coefficient)
    }
}

/// One sample has no variance, and is left as it is.
fn standardised(advantages: &[f32]) -> Vec<f32> {
    let Summary { mean, std, .. } = Summary::of(advantages.iter().copied().map(f64::from));
    let standardise = |advantage: f32| ((f64::from(advantage) - mean) / (std + 1e-8)) as f32;
    advantages.iter().map(|&advantage| if advantages.len() > 1 { standardise(advantage) } else { advantage }).collect()
}

impl<N: FeedForward> RolloutLoss<Agent<N>> for PolicyGradient {
    type Network = PolicyNetwork<N>;

    fn network<'a>(&self, agent: &'a mut Agent<N>) -> &'a mut Learnable<PolicyNetwork<N>> {
        &mut agent.networks_mut().learned
    }

    fn recorded_values(&self, samples: &Samples) -> Result<Vec<f32>> {
        samples.floats("value").map(<[f32]>::to_vec)
    }

    fn values(&self, agent: &Agent<N>, observation: &Observation) -> Tensor<2> {
        agent.networks().forward(observation).1
    }

    fn loss(&self, agent: &mut Agent<N>, rollout: &Rollout<'_>, optimizers: &mut Optimizers) -> Result<Tensor<1>> {
        let advantages = match self.config.normalize_advantages {
            true => standardised(&rollout.advantages),
            false => rollout.advantages.clone(),
        };
        let advantage = tensor(&advantages, [advantages.len(), 1], &rollout.returns.device());
        let actions = agent.actions();
        let action = rollout.column("choice")?;
        let (policy, value) = agent.networks_mut().tracked(&rollout.observation);
        let (log_probability, entropy) = actions.evaluate(policy, action.clone());
        let gains = match &self.config.ratio_clip {
            None => log_probability * advantage,
            Some(clip) => {
                let clip = clip.at(optimizers.steps()) as f32;
                let old_policy = rollout.column(actions.policy_column().name)?;
                let log_ratio = log_probability - actions.log_probability(old_policy, action);
                let constant = log_ratio.clone().without_autodiff();
                let ratio = log_ratio.exp();
                let change = ratio.clone().without_autodiff() - 1.0;
                optimizers.log("approx_kl", (change.clone() - constant).mean());
                optimizers.log("clip_fraction", change.abs().greater_elem(clip).float().mean());
                clipped_surrogate(ratio, advantage, clip)
            }
        };
        let policy_loss = -gains.mean();
        let entropy = entropy.mean();
        let value_loss = (value - rollout.returns.clone()).square().mean();
        optimizers.log("policy_loss", policy_loss.clone());
        optimizers.log("value_loss", value_loss.clone());
        optimizers.log("entropy", entropy.clone());
        Ok(self.total(policy_loss, entropy, value_loss))
    }

    fn separable_part(&self, agent: &Agent<N>) -> Option<(&'static str, Range<usize>)> {
        agent.networks().learned.parameters_of(1).map(|parameters| ("critic", parameters))
    }

    fn plan(&self, steps: Range<u64>, metrics: &mut Metrics) {
        let Some(clip) = &self.config.ratio_clip else { return };
        if let Some(warning) = standstill::warning("algo.ratio_clip", steps, |step| clip.at(step) == 0.0) {
            metrics.warn(&warning);
        }
    }

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn figures(&self) -> Vec<String> {
        let of_ppo = self.config.ratio_clip.iter().flat_map(|_| ["approx_kl", "clip_fraction"]);
        ["policy_loss", "value_loss", "entropy"].into_iter().chain(of_ppo).map(String::from).collect()
    }
}

#[cfg(test)]
mod tests {
    use rlburn_agents::ActionSet;
    use rlburn_models::values;

    use super::*;
    use crate::on_paper::{gradient, row};

    /// Adding the entropy to the loss would drive the policy away from uniform.
    #[test]
    fn with_no_advantage_a_step_moves_the_policy_towards_uniform() {
        let loss = PolicyGradientConfig::default().init().unwrap();
        let slopes = values(gradient(&[3f32.ln(), 0.0], |logits| {
            let (log_probability, entropy) = ActionSet::Discrete(2).evaluate(logits, row(&[0.0]));
            loss.total(-(log_probability * 0.0).mean(), entropy.mean(), row(&[0.0]).mean()).unsqueeze()
        }));
        assert!(slopes[0] > 0.0 && slopes[1] < 0.0, "{slopes:?}");
    }

    #[test]
    fn one_advantage_is_not_standardised() {
        assert_eq!((standardised(&[3.0]), standardised(&[1.0, 5.0])), (vec![3.0], vec![-1.0, 1.0]));
    }
}
