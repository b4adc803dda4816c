//! The loss of CEER (Zhang et al. 2023): DQN's, guided by the solution of its own replay.

use rlburn_agents::{DqnAgent, OffPolicyAgent};
use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{Error, Result, Samples, settings};
use rlburn_models::{Categorical, QNetwork, Tensor, tensor};
use rlburn_replay::{GraphReplay, SampleId};

use crate::dqn::check_gives_only_q;
use crate::equations::bootstrap_value;
use crate::replay_buffer::check_is_feed_forward;
use crate::{Loss, Losses, Minibatch, ReplayBuffer, Sampled, huber};

/// The logit of an action that has not been seen. With −∞, its share of a sum would be NaN rather than 0.
const UNSEEN: f32 = -1e30;

const MAX_NOVELTY: f32 = 0.95;

const HARDLY_REPEATS: &str = "over 95% of all steps have led to a state that was never seen before, so CEER's graph is \
    little more than a list of episodes, and can hardly help: it is for environments whose observations repeat exactly";

settings! {
    /// How far the graph guides the network. The defaults are those published for DoorKey and for MinAtar's Breakout.
    pub struct CeerConfig {
        /// α: the weight of the graph's Q̂ in the target.
        graph_share: f64 = 0.5,
        /// λ: the weight of the cross-entropy between the graph's policy and the network's.
        policy_weight: f64 = 2.0,
        /// τ: what Q̂ is divided by to give the graph's policy.
        policy_temperature: f64 = 0.01,
        /// Whether the online network picks the next action, which the target network then values.
        double: bool = false,
    }
}

impl CeerConfig {
    /// Checks the settings.
    pub fn init(&self) -> Result<Ceer> {
        within("algo.graph_share", self.graph_share, 0.0..=1.0)?;
        within("algo.policy_weight", self.policy_weight, 0.0..=1e6)?;
        positive("algo.policy_temperature", self.policy_temperature, 1e6)?;
        Ok(Ceer { config: self.clone() })
    }
}

/// `Huber(y − Q(s, a)) − λ Σ π̂ ln π`, built by [`CeerConfig::init`].
///
/// `y` is DQN's target, moved by α towards `Q̂(s, a)` where that is informed. `π̂ = softmax(Q̂ / τ)` and
/// `π = softmax(Q)`, both over the actions that have been seen in `s`.
#[derive(Clone, Debug)]
pub struct Ceer {
    config: CeerConfig,
}

/// `N` samples from a [`GraphReplay`], on a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GraphMinibatch {
    /// Single steps.
    pub transitions: Minibatch,
    /// `[N, A]`: Q̂, and 0 where an action has not been seen.
    pub q: Tensor<2>,
    /// `[N, A]`: 0 where an action has been seen, and else a number so low that a softmax gives it nothing.
    pub mask: Tensor<2>,
    /// `[N, 1]`: 1 where V̂ has ever changed, and else 0.
    pub is_informed: Tensor<2>,
    /// `[1, 2]`: the graph's density and its novelty.
    statistics: Tensor<2>,
}

impl Ceer {
    fn target(&self, td_target: Tensor<2>, graph_q: Tensor<2>, is_informed: Tensor<2>) -> Tensor<2> {
        td_target.clone() + (graph_q - td_target) * (is_informed * self.config.graph_share)
    }

    /// `−λ Σ π̂ ln π`: `[N, 1]`.
    fn regulariser(&self, q: Tensor<2>, graph_q: Tensor<2>, mask: Tensor<2>) -> Tensor<2> {
        let graph_policy = Categorical::new(graph_q / self.config.policy_temperature + mask.clone());
        graph_policy.expectation(Categorical::new(q + mask).log_probabilities()) * -self.config.policy_weight
    }
}

impl<N: QNetwork> Loss<DqnAgent<N>, GraphMinibatch> for Ceer {
    fn losses(&self, agent: &mut DqnAgent<N>, batch: &GraphMinibatch) -> Losses {
        let steps = &batch.transitions;
        let next_online_q = self.config.double.then(|| agent.online(&steps.next_observation).q);
        let td_target = steps.target(bootstrap_value(agent.target(&steps.next_observation).q, next_online_q));
        let target = self.target(td_target, steps.of_action(batch.q.clone()), batch.is_informed.clone());
        let q = agent.forward(&steps.observation).q;
        let Losses { losses, errors, .. } = huber(target - steps.of_action(q.clone()), 1.0);

        let constant = q.clone().without_autodiff();
        let mean_q = match steps.observation.action_mask() {
            Some(mask) => (constant.clone() * mask.clone()).sum() / mask.sum(),
            None => constant.clone().mean(),
        };
        let statistic = |index| batch.statistics.clone().narrow(1, index, 1);
        Losses::new(losses + self.regulariser(q, batch.q.clone(), batch.mask.clone()), errors)
            .with_metric("max_q_mean", constant.max_dim(1).mean().unsqueeze())
            .with_metric("all_q_mean", mean_q.unsqueeze())
            .with_metric("density", statistic(0))
            .warn_above(statistic(1), MAX_NOVELTY, HARDLY_REPEATS)
    }

    fn check(&self, agent: &DqnAgent<N>) -> Result<()> {
        match agent.network().state_size() {
            0 => check_gives_only_q(agent.network(), "CEER"),
            _ => Err(Error::setting("model.recurrent", "must be false for CEER")),
        }
    }

    fn figures(&self) -> Vec<String> {
        ["max_q_mean", "all_q_mean", "density"].map(String::from).into()
    }

    fn settings(&self) -> Table {
        to_table(&self.config)
    }
}

impl<A: OffPolicyAgent> ReplayBuffer<A> for GraphReplay {
    type Minibatch = GraphMinibatch;

    fn check(&self, agent: &A) -> Result<()> {
        check_is_feed_forward(agent)
    }

    fn bytes_to_come(&self, samples: &Samples, steps: u64) -> Option<u64> {
        Some(self.bytes_to_come(samples.inputs.observation.items(0..samples.envs()), steps))
    }

    fn bytes_when_full(&self, samples: &Samples) -> u64 {
        self.bytes_when_full(samples.inputs.observation.items(0..samples.envs()))
    }

    fn append(&mut self, _: &A, samples: &Samples) -> Result<()> {
        self.append(samples)
    }

    fn can_draw(&self) -> bool {
        self.can_sample()
    }

    fn draw(&mut self, agent: &mut A, len: usize, steps: u64, are_first: bool) -> Result<Sampled<GraphMinibatch>> {
        // At first every state is new, in any environment.
        let statistics = [self.density() as f32, if steps < 20_000 { 0.0 } else { self.novelty() as f32 }];
        let batch = self.sample(len)?;
        if are_first {
            agent.calibrate(batch.transitions.observation.values());
        }
        let device = agent.device();
        let shape = [len, batch.q.len() / len];
        Ok(Sampled::new(GraphMinibatch {
            transitions: Minibatch::for_agent(&batch.transitions, agent)?,
            q: tensor(&batch.q, shape, device),
            mask: tensor(
                &Vec::from_iter(batch.is_seen.iter().map(|&is_seen| if is_seen { 0.0 } else { UNSEEN })),
                shape,
                device,
            ),
            is_informed: tensor(&Vec::from_iter(batch.is_informed.iter().copied().map(f32::from)), [len, 1], device),
            statistics: tensor(&statistics, [1, 2], device),
        }))
    }

    fn set_priorities(&mut self, _: &[SampleId], _: &[f32]) -> Result<()> {
        Err(Error::Invalid("a graph replay has no priorities".into()))
    }
}

#[cfg(test)]
mod tests {
    use rlburn_agents::EpsilonGreedyConfig;
    use rlburn_core::{EnvSpec, Seed, Space, Transition, Values};
    use rlburn_models::{Device, ModelConfig, values};
    use rlburn_replay::{ReplayConfig, Returns};

    use super::*;
    use crate::DqnConfig;
    use crate::on_paper::{assert_near, gradient, row};

    /// The third action has not been seen, so its Q of 100 must count for nothing.
    #[test]
    fn the_regulariser_is_over_the_seen_actions_alone() {
        let regulariser = |temperature, q, mask: [f32; 3]| {
            let loss = CeerConfig::default().policy_weight(1.0).policy_temperature(temperature).init().unwrap();
            loss.regulariser(q, row(&[1.0, 0.0, 0.0]), row(&mask))
        };
        let (q, two_seen) = ([0.0, 0.0, 100.0], [0.0, 0.0, UNSEEN]);
        assert_near(regulariser(1.0, row(&q), two_seen), &[2f32.ln()]);
        assert_near(gradient(&q, |q| regulariser(1.0, q, two_seen)), &[-0.2311, 0.2311, 0.0]);
        assert_near(gradient(&q, |q| regulariser(0.001, q, two_seen)), &[-0.5, 0.5, 0.0]);
        assert_near(regulariser(1.0, row(&q), [UNSEEN, 0.0, UNSEEN]), &[0.0]);
    }

    #[test]
    fn only_an_informed_state_blends_its_target() {
        let loss = CeerConfig::default().graph_share(0.25).init().unwrap();
        assert_near(loss.target(row(&[2.0, 2.0]), row(&[6.0, 6.0]), row(&[1.0, 0.0])), &[3.0, 2.0]);
    }

    #[test]
    fn with_no_fraction_and_no_weight_the_loss_is_dqns_and_by_default_it_is_not() {
        let (spec, seed) =
            (EnvSpec::new("any", Space::Discrete { count: 3 }, Space::Discrete { count: 2 }), Seed::new(0));
        let mut replay = ReplayConfig::default().init_graph(&spec, 1, Returns::default(), 0, seed).unwrap();
        for step in 0..12i64 {
            let [from, action, to] = [[step % 3], [step % 2], [(step + 1) % 3]];
            let [observation, action, next_observation] = [&from, &action, &to].map(|value| Values::new(value));
            replay.push(0, Transition::new(observation, action, step as f32 / 4.0, None, next_observation)).unwrap();
        }
        let model = ModelConfig::default().init_q(&spec, seed, &Device::flex()).unwrap();
        let mut agent = DqnAgent::new(model, &EpsilonGreedyConfig::default(), &spec, seed).unwrap();
        let batch = replay.draw(&mut agent, 16, 0, false).unwrap().minibatch;
        let of_dqn = values(DqnConfig::default().init().unwrap().losses(&mut agent, &batch.transitions).losses);
        let mut of_ceer = |config: CeerConfig| values(config.init().unwrap().losses(&mut agent, &batch).losses);
        assert_eq!(of_ceer(CeerConfig::default().graph_share(0.0).policy_weight(0.0)), of_dqn);
        assert_ne!(of_ceer(CeerConfig::default()), of_dqn);
    }
}
