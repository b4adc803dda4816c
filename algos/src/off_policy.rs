//! The loop that every off-policy algorithm shares: store, wait, sample, step, and move the target.

use rlburn_agents::OffPolicyAgent;
use rlburn_core::settings::{positive, within};
use rlburn_core::{Error, Metrics, Result, Samples, StateReader, StateWriter, Stateful, settings};
use rlburn_models::values;
use rlburn_replay::{Batch, Replay};

use crate::{Algorithm, Loss, Losses, Minibatch, Optimizer};

/// One error in this many is logged, as in rlpyt.
const LOGGED_ERROR_STRIDE: usize = 8;

settings! {
    /// When an off-policy algorithm updates. The defaults are those of rlpyt's DQN.
    pub struct OffPolicyConfig {
        /// Samples in one update.
        batch_size: usize = 32,
        /// Steps collected before learning starts.
        warmup_steps: u64 = 50_000,
        /// Samples trained on for each step collected after that. An update is due every `batch_size / replay_ratio`
        /// steps, however many environments there are.
        replay_ratio: f64 = 8.0,
        /// Updates between two moves of the target network.
        target_period_updates: u64 = 312,
        /// How far each move goes towards the online network. 1 copies it.
        target_tau: f64 = 1.0,
    }
}

impl OffPolicyConfig {
    /// Checks the settings, and joins the parts.
    pub fn init<L>(&self, loss: L, optimizer: impl Optimizer + 'static, replay: Replay) -> Result<OffPolicy<L>> {
        within("algo.batch_size", self.batch_size, 1..=1 << 16)?;
        positive("algo.replay_ratio", self.replay_ratio, 1e6)?;
        within("algo.target_period_updates", self.target_period_updates, 1..)?;
        positive("algo.target_tau", self.target_tau, 1.0)?;
        let (optimizer, metrics) = (Box::new(optimizer), Metrics::new(&["loss", "gradNorm", "tdAbsErr"]));
        Ok(OffPolicy { config: self.clone(), loss, optimizer, replay, batch: None, updates: 0, metrics })
    }

    /// The updates that `steps` steps call for.
    fn updates_due(&self, steps: u64) -> u64 {
        (self.replay_ratio * steps.saturating_sub(self.warmup_steps) as f64 / self.batch_size as f64) as u64
    }

    /// The step at which update number `update`, from 1, comes due.
    fn due_at(&self, update: u64) -> u64 {
        self.warmup_steps + (update as f64 * self.batch_size as f64 / self.replay_ratio).ceil() as u64
    }
}

/// A [`Loss`] with replay and an optimizer, built by [`OffPolicyConfig::init`].
pub struct OffPolicy<L> {
    config: OffPolicyConfig,
    loss: L,
    optimizer: Box<dyn Optimizer>,
    replay: Replay,
    /// Memory that each update fills again.
    batch: Option<Batch>,
    updates: u64,
    metrics: Metrics,
}

impl<L> OffPolicy<L> {
    /// Its replay.
    pub fn replay(&self) -> &Replay {
        &self.replay
    }

    /// Makes one update from `batch`, whether or not one is due. `steps` is the clock for the optimizer's schedules.
    pub fn update<A: OffPolicyAgent>(&mut self, agent: &mut A, batch: &Batch, steps: u64) -> Result<()>
    where
        L: Loss<A>,
    {
        if self.updates == 0 {
            agent.calibrate(batch.observation.values());
        }
        let Losses { losses, errors } = self.loss.losses(agent, &Minibatch::new(batch, agent.spec(), agent.device())?);
        let loss = losses.mean();
        let gradients = agent.online_mut().backward(&loss);
        let loss = values(loss)[0];
        if !loss.is_finite() {
            return Err(Error::Failed(format!("the loss is not finite ({loss}) at step {steps}")));
        }
        let norm = agent.online_mut().change_parameters(|own| self.optimizer.step(own, &gradients, steps))?;

        self.updates += 1;
        if self.updates.is_multiple_of(self.config.target_period_updates) {
            agent.update_target(self.config.target_tau);
        }
        self.metrics.record("loss", [loss]);
        self.metrics.record("gradNorm", [norm]);
        self.metrics.record("tdAbsErr", values(errors).into_iter().step_by(LOGGED_ERROR_STRIDE));
        Ok(())
    }
}

impl<A: OffPolicyAgent, L: Loss<A>> Algorithm<A> for OffPolicy<L> {
    fn optimize(&mut self, agent: &mut A, samples: &Samples, steps: u64) -> Result<()> {
        self.replay.append(samples)?;
        while self.updates < self.config.updates_due(steps) && self.replay.can_sample() {
            let mut batch = self.batch.take().unwrap_or_else(|| self.replay.batch(self.config.batch_size));
            self.replay.sample(&mut batch)?;
            self.update(agent, &batch, self.config.due_at(self.updates + 1))?;
            self.batch = Some(batch);
        }
        Ok(())
    }

    fn updates(&self) -> u64 {
        self.updates
    }

    fn samples_trained_on(&self) -> u64 {
        self.updates * self.config.batch_size as u64
    }

    fn metrics(&mut self) -> &mut Metrics {
        &mut self.metrics
    }
}

impl<L> Stateful for OffPolicy<L> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("off_policy", 1)?;
        state.value(&self.updates)?;
        self.metrics.save(state)?;
        self.optimizer.save(state)?;
        self.replay.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("off_policy", 1)?;
        self.updates = state.value()?;
        self.metrics.restore(state)?;
        self.optimizer.restore(state)?;
        self.replay.restore(state)
    }
}
