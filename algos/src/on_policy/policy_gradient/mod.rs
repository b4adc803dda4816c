//! The loss of A3C and A2C (Mnih et al. 2016) and, with a clip, of PPO (Schulman et al. 2017).

mod agents;

use std::ops::Range;

use rlburn_agents::ActionSet;
use rlburn_core::settings::{positive, within};
use rlburn_core::{Error, Metrics, Result, Schedule, Summary, settings};
use rlburn_models::{Tensor, tensor, values};

use crate::equations::{clipped_surrogate, clipped_value};
use crate::{Optimizers, Rollout, standstill};

/// How far past its target the KL divergence may go, as in Spinning Up and Stable-Baselines3.
const KL_MARGIN: f64 = 1.5;

settings! {
    /// What an actor-critic minimises. The defaults are those of rlpyt's A2C.
    pub struct PolicyGradientConfig {
        /// What a unit of the policy's entropy is worth.
        entropy_coefficient: f64 = 0.01,
        /// The weight of half the value's mean squared error.
        value_coefficient: f64 = 0.5,
        /// Whether advantages are standardised within each minibatch of two or more steps.
        normalize_advantages: bool = false,
        /// Whether their variance then divides by N − 1, as PyTorch's does, rather than by N.
        bessel_correction: bool = false,
        /// If set, this is PPO: an action's probability gains nothing by leaving `1 ± clip` times what it was.
        ratio_clip: Option<Schedule> = None,
        /// If set, a value counts as at most this far from the one that was acted with, so it learns no further.
        value_clip: Option<Schedule> = None,
        /// If set, PPO leaves a batch as soon as a minibatch's `approx_kl` is above 1.5 times this.
        target_kl: Option<f64> = None,
    }
}

impl PolicyGradientConfig {
    /// Checks the settings.
    pub fn init(&self) -> Result<PolicyGradient> {
        within("algo.entropy_coefficient", self.entropy_coefficient, 0.0..=1e6)?;
        within("algo.value_coefficient", self.value_coefficient, 0.0..=1e6)?;
        self.ratio_clip.iter().try_for_each(|clip| clip.check("algo.ratio_clip", 1e6))?;
        self.value_clip.iter().try_for_each(|clip| clip.check("algo.value_clip", 1e9))?;
        self.target_kl.map_or(Ok(()), |target| positive("algo.target_kl", target, 1e6))?;
        if self.target_kl.is_some() && self.ratio_clip.is_none() {
            return Err(Error::setting("algo.target_kl", "is for PPO: it needs `algo.ratio_clip`"));
        }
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
    /// The loss, from the parameters of the `policy` and the `value` at each of the rollout's steps.
    fn of_outputs(
        &self,
        actions: ActionSet,
        (policy, value): (Tensor<2>, Tensor<2>),
        rollout: &Rollout<'_>,
        optimizers: &mut Optimizers,
    ) -> Result<Tensor<1>> {
        let advantage = self.advantage(rollout);
        let action = rollout.column("choice")?;
        let (log_probability, entropy) = actions.evaluate(policy, action.clone());
        let gains = match &self.config.ratio_clip {
            None => log_probability * advantage,
            Some(clip) => {
                let clip = clip.at(optimizers.steps()) as f32;
                let old_policy = rollout.column(actions.policy_column().name)?;
                let log_ratio = log_probability - actions.log_probability(old_policy, action);
                let ratio = log_ratio.clone().exp();
                let change = ratio.clone().without_autodiff() - 1.0;
                self.watch_kl((change.clone() - log_ratio.without_autodiff()).mean(), optimizers)?;
                optimizers.log("clip_fraction", change.abs().greater_elem(clip).float().mean());
                clipped_surrogate(ratio, advantage, clip)
            }
        };
        let value = match &self.config.value_clip {
            None => value,
            Some(clip) => clipped_value(value, rollout.column("value")?, clip.at(optimizers.steps()) as f32),
        };
        let policy_loss = -gains.mean();
        let entropy = entropy.mean();
        let value_loss = (value - rollout.returns.clone()).square().mean();
        optimizers.log("policy_loss", policy_loss.clone());
        optimizers.log("value_loss", value_loss.clone());
        optimizers.log("entropy", entropy.clone());
        Ok(self.total(policy_loss, entropy, value_loss))
    }

    fn total(&self, policy_loss: Tensor<1>, entropy: Tensor<1>, value_loss: Tensor<1>) -> Tensor<1> {
        policy_loss - entropy * self.config.entropy_coefficient + value_loss * (0.5 * self.config.value_coefficient)
    }

    /// `[N, 1]`
    fn advantage(&self, rollout: &Rollout<'_>) -> Tensor<2> {
        let advantages = match self.config.normalize_advantages {
            true => standardised(&rollout.advantages, self.config.bessel_correction),
            false => rollout.advantages.clone(),
        };
        tensor(&advantages, [advantages.len(), 1], &rollout.returns.device())
    }

    /// Logs the divergence from the policy that acted, and stops the epochs if its mean over the ranks is too large.
    fn watch_kl(&self, approx_kl: Tensor<1>, optimizers: &mut Optimizers) -> Result<()> {
        optimizers.log("approx_kl", approx_kl.clone());
        if let Some(target) = self.config.target_kl {
            let of_ranks = optimizers.ranks.gather(f64::from(values(approx_kl)[0]))?;
            optimizers.stops_early = Summary::of(of_ranks).mean > KL_MARGIN * target;
        }
        Ok(())
    }

    fn warn_of_standstill(&self, steps: Range<u64>, metrics: &mut Metrics) {
        let Some(clip) = &self.config.ratio_clip else { return };
        if let Some(warning) = standstill::warning("algo.ratio_clip", steps, |step| clip.at(step) == 0.0) {
            metrics.warn(&warning);
        }
    }

    fn metrics(&self) -> Vec<String> {
        let of_ppo = self.config.ratio_clip.iter().flat_map(|_| ["approx_kl", "clip_fraction"]);
        ["policy_loss", "value_loss", "entropy"].into_iter().chain(of_ppo).map(String::from).collect()
    }
}

/// One sample has no variance, and is left as it is.
fn standardised(advantages: &[f32], bessel_correction: bool) -> Vec<f32> {
    let len = advantages.len() as f64;
    let Summary { mean, std, .. } = Summary::of(advantages.iter().copied().map(f64::from));
    let std = if bessel_correction { std * (len / (len - 1.0)).sqrt() } else { std };
    let standardise = |advantage: f32| ((f64::from(advantage) - mean) / (std + 1e-8)) as f32;
    advantages.iter().map(|&advantage| if len > 1.0 { standardise(advantage) } else { advantage }).collect()
}

#[cfg(test)]
mod tests {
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
        assert_eq!((standardised(&[3.0], true), standardised(&[1.0, 5.0], false)), (vec![3.0], vec![-1.0, 1.0]));
    }
}
