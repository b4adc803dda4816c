//! The loop that every on-policy algorithm shares: work out each step's return, and learn from the batch once.

mod policy_gradient;
mod pqn;
mod reward_normalizer;
mod rollout;
mod sequences;

use std::ops::Range;

pub use policy_gradient::{PolicyGradient, PolicyGradientConfig};
pub use pqn::Pqn;
use rand::seq::SliceRandom;
use reward_normalizer::RewardNormalizer;
use rlburn_agents::Agent;
use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{
    End, Error, Metrics, Ranks, Result, Rng, Samples, Seed, StateReader, StateWriter, Stateful, settings,
};
use rlburn_models::{Learnable, Network, Observation, Tensor, values};
pub use rollout::Rollout;
use serde::{Deserialize, Serialize};

use crate::equations::lambda_returns;
use crate::replay_buffer::check_is_feed_forward;
use crate::{Algorithm, Optimizer, Optimizers};

/// The part of an on-policy algorithm that is its own, for an agent of type `A`. [`OnPolicy`] does the rest.
pub trait RolloutLoss<A>: Send {
    /// The type of the network that it trains.
    type Network: Network;

    /// The network that it trains.
    fn network<'a>(&self, agent: &'a mut A) -> &'a mut Learnable<Self::Network>;

    /// The value of each step's observation, from what the agent recorded: `[T, B]`.
    fn recorded_values(&self, samples: &Samples) -> Result<Vec<f32>>;

    /// The value of observations that the agent has not acted on: `[N, 1]`.
    fn values(&self, agent: &A, observation: &Observation) -> Tensor<2>;

    /// Whether it trains a recurrent agent. A minibatch is then of whole sequences.
    #[doc(hidden)]
    fn is_recurrent(&self) -> bool {
        false
    }

    /// As `values`, for the observations that followed some steps. `recorded` gives a column of those steps.
    #[doc(hidden)]
    fn values_after(
        &self,
        agent: &A,
        observation: &Observation,
        _recorded: &dyn Fn(&str) -> Result<Tensor<2>>,
    ) -> Result<Tensor<2>> {
        Ok(self.values(agent, observation))
    }

    /// Runs the network on some of the batch's steps: `[1]`. It may log metrics through `optimizers`.
    ///
    /// The agent's `current_update()` gives this update's number, the clock of schedules, and random streams.
    fn loss(&self, agent: &mut A, rollout: &Rollout<'_>, optimizers: &mut Optimizers) -> Result<Tensor<1>>;

    /// A parameter group's name, and which of the network's parameters it has, for an optimizer of that name to step if
    /// there is one.
    #[doc(hidden)]
    fn separable_part(&self, _agent: &A) -> Option<(&'static str, Range<usize>)> {
        None
    }

    /// Is called when the batch has been learned from. What it changes, it must change alike on all `ranks`.
    fn finish_batch(&self, _agent: &mut A, _samples: &Samples, _ranks: &Ranks) -> Result<()> {
        Ok(())
    }

    /// Is told the steps that the run will take, as [`Algorithm::plan`] is, for schedules of its own.
    fn plan(&self, _steps: Range<u64>, _metrics: &mut Metrics) {}

    /// Refuses an agent that it cannot train.
    fn check(&self, _agent: &A) -> Result<()> {
        Ok(())
    }

    /// Its settings. A run is not resumed with other ones.
    fn settings(&self) -> Table {
        Table::new()
    }

    /// The names of the metrics that it logs, so that the log has their columns from its first row.
    #[doc(alias = "metrics")]
    fn figures(&self) -> Vec<String> {
        Vec::new()
    }
}

settings! {
    /// How a batch is learned from. The defaults are those of A2C.
    pub struct OnPolicyConfig {
        /// γ: what a reward is worth one step earlier.
        discount: f64 = 0.99,
        /// λ: from 0, for returns that bootstrap after one step, to 1, for ones that run to the batch's end.
        lambda: f64 = 1.0,
        /// Passes over each batch.
        epochs: usize = 1,
        /// Updates in each pass, each from its own random subset of the steps.
        minibatches: usize = 1,
        /// For a recurrent agent: if set, episodes are cut into sequences of this many steps before they are shuffled.
        /// Each starts from the state that was acted with.
        sequence_steps: Option<usize> = None,
        /// Whether rewards are divided by the running standard deviation of their discounted sum in each episode.
        normalize_rewards: bool = false,
        /// The most that a normalised reward may be, either way.
        reward_clip: f64 = 10.0,
    }
}

impl OnPolicyConfig {
    /// Checks the settings, and joins the parts.
    pub fn init<L>(&self, loss: L, optimizer: impl Optimizer + 'static, seed: Seed) -> Result<OnPolicy<L>> {
        within("algo.discount", self.discount, 0.0..=1.0)?;
        within("algo.lambda", self.lambda, 0.0..=1.0)?;
        within("algo.epochs", self.epochs, 1..=1000)?;
        within("algo.minibatches", self.minibatches, 1..=1 << 16)?;
        within("algo.sequence_steps", self.sequence_steps.unwrap_or(1), 1..)?;
        positive("algo.reward_clip", self.reward_clip, f64::INFINITY)?;
        if !self.normalize_rewards && self.reward_clip != Self::default().reward_clip {
            return Err(Error::setting("algo.reward_clip", "needs `algo.normalize_rewards`"));
        }
        Ok(OnPolicy {
            config: self.clone(),
            loss,
            optimizers: Optimizers::new(optimizer, &[]),
            reward_normalizer: self.normalize_rewards.then(RewardNormalizer::new),
            rng: seed.derive("minibatches").rng(),
            updates: 0,
            samples_trained_on: 0,
        })
    }
}

/// A [`RolloutLoss`] with an optimizer, built by [`OnPolicyConfig::init`].
pub struct OnPolicy<L> {
    config: OnPolicyConfig,
    loss: L,
    optimizers: Optimizers,
    reward_normalizer: Option<RewardNormalizer>,
    rng: Rng,
    updates: u64,
    samples_trained_on: u64,
}

impl<L> OnPolicy<L> {
    /// Gives the parameter group `part` an optimizer of its own, if the loss has such a group.
    #[must_use]
    pub fn with_optimizer(mut self, part: &'static str, optimizer: impl Optimizer + 'static) -> Self {
        self.optimizers.add_optimizer(part, optimizer);
        self
    }

    /// The value of what followed each step: `[T, B]`. The agent has not seen the batch's last row, nor the last
    /// observation of a truncated episode.
    fn next_values<A: Agent>(&self, agent: &A, samples: &Samples, recorded: &[f32]) -> Result<Vec<f32>>
    where
        L: RolloutLoss<A>,
    {
        let mut next_values = [&recorded[samples.envs()..], &vec![0.0; samples.envs()]].concat();
        let last_row = samples.steps() - samples.envs();
        let unseen = (0..samples.steps()).filter(|&item| item >= last_row || samples.end[item] == Some(End::Truncated));
        let unseen: Vec<usize> = unseen.collect();
        let observations =
            unseen.iter().map(|&item| samples.transition(item)).map(|step| (step.next_observation, step.next_columns));
        let column = |name: &str| rollout::column(samples, &unseen, name, agent.device());
        let found = values(self.loss.values_after(agent, &rollout::gather(agent, observations)?, &column)?);
        unseen.into_iter().zip(found).for_each(|(item, value)| next_values[item] = value);
        Ok(next_values)
    }

    /// `[T, B]`: the rewards that are learned from.
    fn rewards(&mut self, samples: &Samples) -> Result<Vec<f32>> {
        let Some(normalizer) = &mut self.reward_normalizer else { return Ok(samples.reward.clone()) };
        let clip = self.config.reward_clip as f32;
        let normalized = normalizer.normalize(samples, self.config.discount, &self.optimizers.ranks)?;
        Ok(normalized.into_iter().map(|reward| reward.clamp(-clip, clip)).collect())
    }

    /// Makes the updates of all epochs, unless the loss stops them early.
    fn learn<A: Agent>(&mut self, agent: &mut A, samples: &Samples, values: &[f32], returns: &[f32]) -> Result<()>
    where
        L: RolloutLoss<A>,
    {
        let ranks = self.optimizers.ranks.clone();
        let mut items: Vec<usize> = (0..samples.steps()).filter(|&item| !samples.idle[item]).collect();
        // No minibatch is empty, however many rows are idle, and all ranks make as many updates.
        let minibatches = ranks.gather(items.len())?.into_iter().fold(self.config.minibatches, usize::min);
        for _ in 0..self.config.epochs {
            if self.loss.is_recurrent() {
                items = sequences::shuffled(samples, self.config.sequence_steps.unwrap_or(usize::MAX), &mut self.rng);
            } else {
                items.shuffle(&mut self.rng);
            }
            let edge = |index: usize| index * items.len() / minibatches;
            for minibatch in (0..minibatches).map(|index| &items[edge(index)..edge(index + 1)]) {
                let rollout = Rollout::new(agent, samples, minibatch, [values, returns])?;
                agent.begin_update(self.updates, self.optimizers.steps);
                let loss = self.loss.loss(agent, &rollout, &mut self.optimizers)?;
                if std::mem::take(&mut self.optimizers.stops_early) {
                    self.loss.network(agent).forget_passes();
                    return Ok(());
                }
                let apart = self.loss.separable_part(agent);
                self.optimizers.step_main(self.loss.network(agent), loss, apart)?;
                self.updates += 1;
                self.samples_trained_on += (minibatch.len() * ranks.count()) as u64;
                self.optimizers.pending.read_if_due()?;
            }
        }
        Ok(())
    }
}

impl<A: Agent, L: RolloutLoss<A>> Algorithm<A> for OnPolicy<L> {
    fn check(&self, agent: &A) -> Result<()> {
        self.optimizers.check()?;
        self.loss.check(agent)?;
        if self.loss.is_recurrent() { Ok(()) } else { check_is_feed_forward(agent) }
    }

    fn settings(&self) -> Table {
        to_table(&self.config).into_iter().chain(self.loss.settings()).collect()
    }

    fn ranks(&self) -> Ranks {
        self.optimizers.ranks.clone()
    }

    fn rows_per_update(&self, samples: &Samples) -> usize {
        samples.steps().div_ceil(self.config.minibatches)
    }

    fn plan(&mut self, steps: Range<u64>) {
        self.optimizers.plan(steps.clone());
        self.loss.plan(steps, &mut self.optimizers.pending.metrics);
    }

    fn optimize(&mut self, agent: &mut A, samples: &Samples, steps: u64) -> Result<()> {
        let OnPolicyConfig { discount, lambda, minibatches, .. } = self.config;
        within("algo.minibatches", minibatches, 1..=samples.steps())?;
        let ranks = self.optimizers.ranks.clone();
        self.optimizers.steps = steps.saturating_sub((samples.steps() * ranks.count()) as u64);
        if self.optimizers.steps == 0 {
            agent.calibrate(samples.inputs.observation.values());
            self.optimizers.calibrate_alike(agent, samples)?;
        }
        let values = self.loss.recorded_values(samples)?;
        let next_values = self.next_values(agent, samples, &values)?;
        let rewards = self.rewards(samples)?;
        let returns = lambda_returns(&rewards, &samples.end, &next_values, samples.envs(), discount, lambda);
        self.learn(agent, samples, &values, &returns)?;
        self.loss.finish_batch(agent, samples, &ranks)?;
        // Only now does the scale of observations change, so that a batch is learned from as it was acted on.
        agent.update_normalizer(samples, &ranks)
    }

    fn settle(&mut self, agent: &mut A) -> Result<()> {
        self.optimizers.pull(self.loss.network(agent));
        self.optimizers.pending.read()
    }

    fn updates(&self) -> u64 {
        self.updates
    }

    fn samples_trained_on(&self) -> u64 {
        self.samples_trained_on
    }

    fn metrics(&mut self) -> &mut Metrics {
        self.optimizers.metrics(|| self.loss.figures())
    }
}

/// What precedes the optimizers in a checkpoint.
#[derive(Serialize, Deserialize)]
struct OnPolicyV1 {
    updates: u64,
    samples_trained_on: u64,
    rng: Rng,
}

impl<L> Stateful for OnPolicy<L> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("on_policy", 1)?;
        let rng = self.rng.clone();
        state.value(&OnPolicyV1 { updates: self.updates, samples_trained_on: self.samples_trained_on, rng })?;
        self.optimizers.save(state)?;
        self.reward_normalizer.iter().try_for_each(|normalizer| normalizer.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("on_policy", 1)?;
        OnPolicyV1 { updates: self.updates, samples_trained_on: self.samples_trained_on, rng: self.rng } =
            state.value()?;
        self.optimizers.restore(state)?;
        self.reward_normalizer.iter_mut().try_for_each(|normalizer| normalizer.restore(state))
    }
}
