//! The losses of Option-Critic (Bacon et al. 2017) and of Interest Option-Critic (Khetarpal et al. 2020).

mod replay_buffer;

pub use replay_buffer::{OptionBatch, OptionReplay, OptionSteps};
use rlburn_agents::{NetworkAgent, Options, interest_logits};
use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{Error, Metrics, Result, Samples, settings};
use rlburn_models::burn::tensor::activation::sigmoid;
use rlburn_models::{Categorical, FeedForward, Tensor};

use crate::equations::bootstrap_value;
use crate::{Loss, Losses, Optimizers, squared};

type OptionAgent<N> = NetworkAgent<Options<N>>;

settings! {
    /// What Option-Critic minimises.
    pub struct OptionCriticConfig {
        /// Whether the online critic picks the next option, which the target then values. Not with interests.
        double: bool = false,
        /// Whether a policy's gradient is weighted by `y − Q(s, ω)`, rather than by `y`.
        baseline: bool = true,
        /// What a unit of a policy's entropy is worth.
        entropy_coefficient: f64 = 0.01,
        /// ξ: by how much another option must be better for this one to learn to end.
        termination_margin: f64 = 0.01,
        /// Whether terminations and interests learn nothing from the step that terminates an episode.
        terminal_mask: bool = true,
        /// Whether policies, terminations and interests learn from replayed steps, uncorrected, rather than from the
        /// newest.
        replay_policies: bool = false,
    }
}

impl OptionCriticConfig {
    /// Checks the settings, for this agent.
    pub fn init<N: FeedForward>(&self, agent: &OptionAgent<N>) -> Result<OptionCritic> {
        within("algo.entropy_coefficient", self.entropy_coefficient, 0.0..=1e6)?;
        within("algo.termination_margin", self.termination_margin, 0.0..=1e6)?;
        if self.double && agent.networks().interests.is_some() {
            return Err(Error::setting("algo.double", "must be false with interests, whose target has no maximum"));
        }
        Ok(OptionCritic { config: self.clone(), options: agent.networks().count() })
    }
}

/// The critic minimises `(y − Q(s, ω))²`, with `y = r + discount · [(1 − β) Q̄(s′, ω) + β V̄(s′)]`. `V` is the best
/// option's value or, with interests, the mean under `π_I`. Built by [`OptionCriticConfig::init`].
#[derive(Clone, Debug)]
pub struct OptionCritic {
    config: OptionCriticConfig,
    options: usize,
}

/// What the networks make of the next observations, with no gradients.
struct Arrival {
    /// `Q(s′, ·)` and `Q̄(s′, ·)`: `[N, P]`.
    q: Tensor<2>,
    target_q: Tensor<2>,
    /// `β(s′, ω)`: `[N, 1]`.
    termination: Tensor<2>,
    /// `π_I(· | s′)`, if there are interests.
    interest_policy: Option<Categorical>,
}

impl Arrival {
    fn of<N: FeedForward>(networks: &Options<N>, steps: &OptionSteps) -> Self {
        let next = &steps.transitions.next_observation;
        let q = networks.critic.forward(next, None);
        let interests = networks.interests.as_ref().map(|interests| interests.forward(next, None));
        Self {
            target_q: networks.target.forward(next, None),
            termination: sigmoid(steps.of_option(networks.terminations.forward(next, None))),
            interest_policy: interests.map(|interests| Categorical::new(interest_logits(interests, q.clone()))),
            q,
        }
    }

    /// `V`, from the options' values `q`.
    fn value(&self, q: Tensor<2>, double: bool) -> Tensor<2> {
        match &self.interest_policy {
            Some(policy) => policy.expectation(q),
            None => bootstrap_value(q, double.then(|| self.q.clone())),
        }
    }

    /// What stands in the square brackets, for options `[N, 1]`.
    fn upon_arrival(&self, option: Tensor<2>, double: bool) -> Tensor<2> {
        let going_on = self.target_q.clone().gather(1, option.int());
        going_on.clone() + self.termination.clone() * (self.value(self.target_q.clone(), double) - going_on)
    }

    /// `β · (Q(s′, ω) − V(s′) + ξ)`, for a `termination` that has gradients.
    fn termination_losses(&self, termination: Tensor<2>, option: Tensor<2>, margin: f64) -> Tensor<2> {
        termination * (self.q.clone().gather(1, option.int()) - self.value(self.q.clone(), false) + margin)
    }

    /// `−β · Σ π_I Q`, for logits of `interests` that have gradients.
    fn interest_losses(&self, interests: Tensor<2>) -> Tensor<2> {
        -Categorical::new(interest_logits(interests, self.q.clone())).expectation(self.q.clone())
            * self.termination.clone()
    }
}

impl<N: FeedForward> Loss<OptionAgent<N>, OptionBatch> for OptionCritic {
    fn losses(&self, agent: &mut OptionAgent<N>, OptionBatch { replayed: steps, .. }: &OptionBatch) -> Losses {
        let networks = agent.networks_mut();
        let next_value = Arrival::of(networks, steps).upon_arrival(steps.option.clone(), self.config.double);
        let q = steps.of_option(networks.critic.tracked().forward(&steps.transitions.observation, None));
        squared(steps.transitions.target(next_value) - q.clone()).with_metric("q_option", q)
    }

    fn improve(&self, agent: &mut OptionAgent<N>, batch: &OptionBatch, optimizers: &mut Optimizers) -> Result<()> {
        let config = &self.config;
        let steps = if config.replay_policies { Some(&batch.replayed) } else { batch.newest.as_ref() };
        let Some(steps) = steps else { return Ok(()) };
        let actions = agent.actions();
        let networks = agent.networks_mut();
        let transitions = &steps.transitions;
        let arrival = Arrival::of(networks, steps);
        let now = &transitions.observation;
        let next = &transitions.next_observation;

        let target = transitions.target(arrival.upon_arrival(steps.option.clone(), config.double));
        let weight =
            if config.baseline { target - steps.of_option(networks.critic.forward(now, None)) } else { target };
        let policy = steps.policy_of_option(networks.tracked_policies(now));
        let (log_probability, entropy) = actions.evaluate(policy, transitions.action.clone());
        let loss = -(log_probability * weight + entropy.clone() * config.entropy_coefficient).mean();
        optimizers.log("pi_loss", loss.clone());
        optimizers.log("entropy", entropy.without_autodiff().mean());
        optimizers.step("policy", &mut networks.policies, loss)?;

        let has_future = transitions.discount.clone().sign();
        let masked_mean =
            |losses: Tensor<2>| if config.terminal_mask { losses * has_future.clone() } else { losses }.mean();
        let termination = sigmoid(steps.of_option(networks.terminations.tracked().forward(next, None)));
        let loss =
            masked_mean(arrival.termination_losses(termination, steps.option.clone(), config.termination_margin));
        optimizers.log("beta_loss", loss.clone());
        optimizers.log("beta", arrival.termination.clone().mean());
        optimizers.step("termination", &mut networks.terminations, loss)?;

        let Some(interests) = &mut networks.interests else { return Ok(()) };
        let loss = masked_mean(arrival.interest_losses(interests.tracked().forward(next, None)));
        optimizers.log("interest_loss", loss.clone());
        optimizers.step("interest", interests, loss)
    }

    /// Logs whether each option was in force at each step, and how many steps each lasted once it has ended.
    fn observe(&self, samples: &Samples, metrics: &mut Metrics) -> Result<()> {
        let options = samples.floats(replay_buffer::OPTION)?;
        let option_steps = samples.floats("option_steps")?;
        let ended_steps = samples.floats("ended_option_steps")?;
        let names: Vec<_> = (0..self.options).map(option_metrics).collect();
        for item in (0..samples.steps()).filter(|&item| !samples.idle[item]) {
            for (option, [in_force, duration]) in names.iter().enumerate() {
                let is_in_force = option == options[item] as usize;
                metrics.record(in_force, [f32::from(is_in_force)]);
                let ends_with_episode = is_in_force && samples.end[item].is_some();
                metrics.record(duration, ends_with_episode.then_some(option_steps[item]));
                metrics.record(duration, Some(ended_steps[item * self.options + option]).filter(|steps| *steps > 0.0));
            }
        }
        Ok(())
    }

    fn parts(&self, agent: &OptionAgent<N>) -> Vec<&'static str> {
        ["policy", "termination"].into_iter().chain(agent.networks().interests.as_ref().map(|_| "interest")).collect()
    }

    fn takes_n_step_returns(&self) -> bool {
        false
    }

    fn figures(&self) -> Vec<String> {
        let own = ["q_option", "pi_loss", "entropy", "beta_loss", "beta", "interest_loss"].map(String::from);
        own.into_iter().chain((0..self.options).flat_map(option_metrics)).collect()
    }

    fn settings(&self) -> Table {
        to_table(&self.config)
    }
}

fn option_metrics(option: usize) -> [String; 2] {
    [format!("option{option}_share"), format!("option{option}_steps")]
}

#[cfg(test)]
mod tests {
    use rlburn_models::values;

    use super::*;
    use crate::on_paper::{assert_near, gradient, row};

    fn arrival(q: [f32; 2], target_q: [f32; 2]) -> Arrival {
        Arrival { q: row(&q), target_q: row(&target_q), termination: row(&[0.25]), interest_policy: None }
    }

    #[test]
    fn the_target_mixes_going_on_with_the_best_option() {
        assert_near(arrival([2.0, 4.0], [2.0, 4.0]).upon_arrival(row(&[0.0]), false) * 0.5 + 1.0, &[2.25]);
        assert_near(arrival([5.0, 4.0], [2.0, 4.0]).upon_arrival(row(&[1.0]), true), &[3.5]);
    }

    #[test]
    fn a_worse_option_learns_to_end_and_the_best_to_go_on() {
        for (option, expected) in [(0.0, -1.99), (1.0, 0.01)] {
            let losses = |beta| arrival([2.0, 4.0], [9.0, 0.0]).termination_losses(beta, row(&[option]), 0.01);
            assert_near(gradient(&[0.25], losses), &[expected]);
        }
    }

    /// `softmax(I · Q)` would give (0.5, 0.5).
    #[test]
    fn interests_weight_the_options_and_grow_for_the_better_one() {
        let logits = [0.25f32.ln(), 4f32.ln()];
        let policy = Categorical::new(interest_logits(row(&logits), row(&[0.0, 0.0])));
        assert_near(policy.log_probabilities().exp(), &[0.2, 0.8]);

        let with_interests = Arrival { interest_policy: Some(policy), ..arrival([0.0, 1.0], [2.0, 7.0]) };
        assert_near(with_interests.upon_arrival(row(&[0.0]), false), &[3.0]);
        let slopes = values(gradient(&logits, |logits| with_interests.interest_losses(logits)));
        assert!(slopes[0] > 0.0 && slopes[1] < 0.0, "{slopes:?}");
    }
}
