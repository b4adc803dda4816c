//! The loop that every off-policy algorithm shares: store, wait, sample, step, and move the target.

mod graph;
mod resets;

use std::ops::Range;

use graph::UpdateGraph;
use resets::Resets;
use rlburn_agents::OffPolicyAgent;
use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{Error, Metrics, Ranks, Result, Samples, Seed, StateReader, StateWriter, Stateful, settings};
use rlburn_kernels::{Download, is_gpu, weighted_mean};
use rlburn_models::{AnyTensor, Tensor};
use rlburn_replay::{Replay, SampleId};
use serde::{Deserialize, Serialize};

use crate::pace::Pace;
use crate::pending_metrics::{Purpose, downloaded};
use crate::{Algorithm, Loss, Losses, Optimizer, Optimizers, ReplayBuffer, Sampled};

/// The most that the observations of one update may take.
const MAX_BATCH_BYTES: u64 = 1 << 30;

/// One error in this many is logged, as in rlpyt.
const LOGGED_ERROR_STRIDE: usize = 8;

settings! {
    /// When an off-policy algorithm updates. The defaults are those of rlpyt's DQN.
    pub struct OffPolicyConfig {
        /// Samples in one update: transitions, or sequences.
        batch_size: usize = 32,
        /// Steps collected before learning starts.
        warmup_steps: u64 = 50_000,
        /// Steps trained on for each step collected after that. An update of transitions is due every
        /// `batch_size / replay_ratio` steps, however many environments there are.
        replay_ratio: f64 = 8.0,
        /// Updates between two moves of the target network. TD3 counts only those of its actor.
        target_period_updates: u64 = 312,
        /// How far each move goes towards the online network. 1 copies it.
        target_tau: f64 = 1.0,
        /// Whether a GPU makes each update as one launch of a CUDA graph. It is for DQN and R2D1.
        cuda_graph: bool = false,
        /// If not 0, the steps between two resets of a Q-network: its head starts afresh, its torso is shrunk and
        /// perturbed (Ash and Adams 2020), its target becomes a copy, and the optimizer forgets its averages.
        reset_every: u64 = 0,
        /// The last step at which there may be a reset. By default, that is one period before a runner's last.
        reset_until: Option<u64> = None,
        /// How far a reset moves the torso towards new weights. 1 replaces it.
        reset_perturbation: f64 = 0.2,
    }
}

impl OffPolicyConfig {
    /// Checks the settings, and joins the parts. `replay` is a [`Replay`], or another [`ReplayBuffer`].
    pub fn init<L, M>(&self, loss: L, optimizer: impl Optimizer + 'static, replay: M) -> Result<OffPolicy<L, M>> {
        within("algo.batch_size", self.batch_size, 1..=1 << 16)?;
        positive("algo.replay_ratio", self.replay_ratio, 1e6)?;
        within("algo.target_period_updates", self.target_period_updates, 1..)?;
        positive("algo.target_tau", self.target_tau, 1.0)?;
        within("algo.reset_perturbation", self.reset_perturbation, 0.0..=1.0)?;
        let mut optimizers = Optimizers::new(optimizer, &["tdAbsErr"]);
        let graph = self.cuda_graph.then(|| UpdateGraph::new(&mut optimizers)).transpose()?;
        let pace = Pace::new(self.warmup_steps, self.replay_ratio);
        let resets = Resets::new(self.reset_every, self.reset_until);
        let config = self.clone();
        Ok(OffPolicy { config, loss, optimizers, replay, pace, resets, updates: 0, graph, late_priorities: None })
    }
}

/// A [`Loss`] with a [`ReplayBuffer`] and an optimizer, built by [`OffPolicyConfig::init`].
pub struct OffPolicy<L, M = Replay> {
    config: OffPolicyConfig,
    loss: L,
    optimizers: Optimizers,
    replay: M,
    pace: Pace,
    resets: Resets,
    updates: u64,
    graph: Option<UpdateGraph>,
    /// The latest update's priorities, while they are on their way from a GPU.
    late_priorities: Option<(Vec<SampleId>, Download)>,
}

impl<L, M> OffPolicy<L, M> {
    /// Adds the optimizer of one of the loss's [parameter groups](Loss::parts).
    #[must_use]
    pub fn with_optimizer(mut self, part: &'static str, optimizer: impl Optimizer + 'static) -> Self {
        self.optimizers.add_optimizer(part, optimizer);
        self
    }

    /// Its replay buffer.
    #[doc(alias = "replay_buffer")]
    pub fn memory(&self) -> &M {
        &self.replay
    }

    /// Makes one update from `sampled`, whether or not one is due. `steps` is the clock for the optimizer's schedules.
    ///
    /// A GPU is not waited for. So there, replay gets this update's priorities after the next update, or before the
    /// next batch is added if that is sooner.
    pub fn update<A: OffPolicyAgent>(&mut self, agent: &mut A, sampled: Sampled<M::Minibatch>, steps: u64) -> Result<()>
    where
        M: ReplayBuffer<A>,
        L: Loss<A, M::Minibatch>,
    {
        agent.begin_update(self.updates, steps);
        self.optimizers.steps = steps;
        let replayed = match &mut self.graph {
            Some(graph) => graph.step(&self.loss, agent, &sampled, &mut self.optimizers)?,
            None => None,
        };
        let priorities = if replayed.is_some() { replayed } else { self.step(agent, &sampled)? };
        agent.finish_update();
        self.updates += 1;
        if self.updates.is_multiple_of(self.config.target_period_updates.saturating_mul(self.loss.policy_delay())) {
            agent.update_target(self.config.target_tau);
        }

        self.optimizers.pending.read_if_due()?;
        self.set_late_priorities()?;
        self.late_priorities = sampled.weights.map(|(_, ids)| ids).zip(priorities);
        if is_gpu(agent.device()) { Ok(()) } else { self.set_late_priorities() }
    }

    /// Steps every optimizer, and gives the priorities if replay wants them.
    fn step<A: OffPolicyAgent, B>(&mut self, agent: &mut A, sampled: &Sampled<B>) -> Result<Option<Download>>
    where
        L: Loss<A, B>,
    {
        let losses = self.loss.losses(agent, &sampled.minibatch);
        let loss = weighted_mean(losses.losses.clone(), sampled.importance_weights());
        self.optimizers.step_main(agent.online_mut(), loss, None)?;
        if (self.updates + 1).is_multiple_of(self.loss.policy_delay()) {
            self.loss.improve(agent, &sampled.minibatch, &mut self.optimizers)?;
        }

        let wanted = sampled.weights.as_ref().map(|_| AnyTensor::new(losses.priorities.clone()));
        logged_tensors(losses).for_each(|(purpose, tensor)| self.optimizers.pending.add(purpose, tensor));
        Ok(wanted.and_then(|priorities| Download::start(&[priorities]).pop()))
    }

    fn set_late_priorities<A>(&mut self) -> Result<()>
    where
        M: ReplayBuffer<A>,
    {
        let Some((ids, priorities)) = self.late_priorities.take() else { return Ok(()) };
        // Replay refuses a priority that is not finite, but the pending metrics name the cause.
        let set = self.replay.set_priorities(&ids, downloaded(&priorities)?);
        set.or_else(|refusal| self.optimizers.pending.read().and(Err(refusal)))
    }

    /// The environment steps in one update, over all ranks.
    fn update_size<A>(&self) -> usize
    where
        M: ReplayBuffer<A>,
    {
        self.config.batch_size * self.replay.steps_per_sample() * self.optimizers.ranks.count()
    }
}

/// What is logged or watched of `losses`.
fn logged_tensors(Losses { errors, metrics, warning, .. }: Losses) -> impl Iterator<Item = (Purpose, Tensor<2>)> {
    let errors = (Purpose::Logged { name: "tdAbsErr", stride: LOGGED_ERROR_STRIDE }, errors);
    let metrics = metrics.into_iter().map(|(name, metric)| (Purpose::Logged { name, stride: 1 }, metric));
    let watched = warning.map(|(watched, limit, text)| (Purpose::Watched { limit, text }, watched));
    [errors].into_iter().chain(metrics).chain(watched)
}

impl<A: OffPolicyAgent, M: ReplayBuffer<A>, L: Loss<A, M::Minibatch>> Algorithm<A> for OffPolicy<L, M> {
    fn check(&self, agent: &A) -> Result<()> {
        let steps = self.config.batch_size * self.replay.steps_per_sample();
        let bytes = (steps as u64).saturating_mul(agent.spec().observation_bytes() as u64);
        if bytes > MAX_BATCH_BYTES {
            let problem =
                format!("makes {bytes} bytes of observations in each update, but the limit is {MAX_BATCH_BYTES}");
            return Err(Error::setting("algo.batch_size", problem));
        }
        if self.replay.n_step() > 1 && !self.loss.takes_n_step_returns() {
            return Err(Error::setting(
                "algo.n_step",
                "must be 1: a longer return would drop this target's terms for the steps between",
            ));
        }
        self.loss.parts(agent).into_iter().try_for_each(|part| self.optimizers.index_of(part).map(drop))?;
        if let Some(name) = self.loss.columns().into_iter().find(|name| !self.replay.columns().contains(name)) {
            return Err(Error::Invalid(format!("this loss reads the column `{name}`, which its replay does not keep")));
        }
        self.optimizers.check()?;
        if self.config.reset_every > 0 {
            // A user's network may have no resets, which is better found now than at the first.
            agent.acting_copy(Seed::new(0)).reset(self.config.reset_perturbation)?;
        }
        self.graph.iter().try_for_each(|_| self.loss.check_graph(agent))?;
        self.loss.check(agent).and_then(|()| self.replay.check(agent))
    }

    fn settings(&self) -> Table {
        let deciding = to_table(&self.config).into_iter().filter(|(name, _)| name != "cuda_graph");
        deciding.chain(self.loss.settings()).collect()
    }

    fn ranks(&self) -> Ranks {
        self.optimizers.ranks.clone()
    }

    fn bytes_when_full(&self, samples: &Samples) -> u64 {
        self.replay.bytes_when_full(samples)
    }

    fn bytes_to_come(&self, samples: &Samples, steps: u64) -> Option<u64> {
        self.replay.bytes_to_come(samples, steps)
    }

    fn rows_per_update(&self, _: &Samples) -> usize {
        self.config.batch_size * self.replay.steps_per_sample()
    }

    fn plan(&mut self, steps: Range<u64>) {
        self.resets.plan(steps.end).into_iter().for_each(|warning| self.optimizers.pending.metrics.warn(warning));
        self.optimizers.plan(steps);
    }

    fn optimize(&mut self, agent: &mut A, samples: &Samples, steps: u64) -> Result<()> {
        self.set_late_priorities()?;
        agent.update_normalizer(samples, &self.optimizers.ranks)?;
        self.replay.append(agent, samples)?;
        self.loss.observe(samples, self.optimizers.metrics(|| self.loss.figures()))?;
        let size = self.update_size();
        let batch = samples.steps() * self.optimizers.ranks.count();
        self.pace.note_batch(steps.saturating_sub(batch as u64), self.updates, size);
        while self.updates < self.pace.updates_due(steps, size) && self.optimizers.ranks.all(self.replay.can_draw())? {
            let due_at = self.pace.due_at(self.updates + 1, size);
            let sampled = self.replay.draw(agent, self.config.batch_size, due_at, self.updates == 0)?;
            if self.updates == 0 {
                self.optimizers.calibrate_alike(agent, samples)?;
            }
            if self.updates > 0 && self.resets.fall_within(self.pace.due_at(self.updates, size)..due_at) {
                agent.reset(self.config.reset_perturbation)?;
                self.optimizers.forget_averages();
            }
            self.update(agent, sampled, due_at)?;
        }
        Ok(())
    }

    fn settle(&mut self, agent: &mut A) -> Result<()> {
        self.set_late_priorities()?;
        self.optimizers.pull(agent.online_mut());
        self.optimizers.pending.read()
    }

    fn updates(&self) -> u64 {
        self.updates
    }

    fn samples_trained_on(&self) -> u64 {
        self.updates * self.update_size() as u64
    }

    fn metrics(&mut self) -> &mut Metrics {
        self.optimizers.metrics(|| self.loss.figures())
    }
}

/// What precedes the optimizers and replay in a checkpoint.
#[derive(Serialize, Deserialize)]
struct OffPolicyV1 {
    updates: u64,
    has_warned: bool,
    learning_start: Option<u64>,
}

impl<L, M: Stateful> Stateful for OffPolicy<L, M> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("off_policy", 1)?;
        let has_warned = self.optimizers.pending.has_warned;
        state.value(&OffPolicyV1 { updates: self.updates, has_warned, learning_start: self.pace.start })?;
        self.optimizers.save(state)?;
        state.bulk(&self.replay)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("off_policy", 1)?;
        let stored: OffPolicyV1 = state.value()?;
        self.updates = stored.updates;
        self.pace.start = stored.learning_start;
        self.late_priorities = None;
        self.optimizers.restore(state)?;
        self.optimizers.pending.has_warned = stored.has_warned;
        if !state.bulk("replay", &mut self.replay)? {
            self.pace.start = None;
        }
        Ok(())
    }
}
