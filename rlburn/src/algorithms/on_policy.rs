//! The algorithms that learn from each batch once.

use rlburn_agents::{Agent, EpsilonGreedyConfig};
use rlburn_algos::{AdamConfig, OnPolicyConfig, PolicyGradientConfig, Pqn, RolloutLoss};
use rlburn_core::settings::within;
use rlburn_core::{Error, Result, Schedule};
use rlburn_models::ModelConfig;
use rlburn_samplers::SamplerConfig;

use super::Compose;
use super::optimizers::OptimizerSettings;
use crate::ConfiguredAgent;
use crate::agent_kinds::{self, Build, Defaults};
use crate::settings::Settings;
use crate::torsos::Torsos;

const MAX_WORKERS: usize = 256;

fn adam(learning_rate: Schedule, max_gradient_norm: f64) -> AdamConfig {
    AdamConfig::default().learning_rate(learning_rate).epsilon(1e-8).max_gradient_norm(max_gradient_norm)
}

/// The settings that all of them have.
struct Shared {
    sampler: SamplerConfig,
    pace: OnPolicyConfig,
    optimizers: OptimizerSettings,
}

impl Shared {
    /// The given values, over these defaults. `groups` is as in [`OptimizerSettings::take`].
    fn take(
        settings: &mut Settings,
        sampler: SamplerConfig,
        pace: OnPolicyConfig,
        optimizer: AdamConfig,
        groups: &[(&str, f64)],
    ) -> Result<Self> {
        let sampler = settings.take("sampler", sampler)?;
        let steps = sampler.envs.saturating_mul(sampler.horizon);
        let mut pace = settings.take("algo", pace)?;
        if let Some(size) = take_minibatch_size(settings)? {
            pace.minibatches = steps.div_ceil(size);
        }
        // An empty batch is the sampler's to refuse.
        if steps > 0 {
            within("algo.minibatches", pace.minibatches, 1..=steps)?;
        }
        Ok(Self { sampler, pace, optimizers: OptimizerSettings::take(settings, optimizer, groups)? })
    }

    /// A2C's defaults.
    fn take_of_a2c(settings: &mut Settings) -> Result<Self> {
        let sampler = SamplerConfig::default().envs(16).horizon(5);
        Self::take(settings, sampler, OnPolicyConfig::default(), adam(Schedule::constant(1e-3), 1.0), &[])
    }

    fn compose<A: Agent, L: RolloutLoss<A> + 'static>(
        self,
        build: Build<A>,
        loss: impl Fn() -> Result<L> + Sync + 'static,
    ) -> Compose {
        Box::new(move |stage| {
            let agent = stage.agent(&build)?;
            let algorithm = self.pace.init(loss()?, self.optimizers.init(None, stage.ranks())?, stage.seed())?;
            stage.run(&self.sampler, agent, algorithm)
        })
    }

    fn compose_policy_gradient(
        self,
        settings: &mut Settings,
        torsos: &Torsos,
        defaults: PolicyGradientConfig,
    ) -> Result<Compose> {
        let model = ModelConfig::default().hidden_sizes(vec![64, 64]);
        let loss = settings.take("algo", defaults)?;
        if settings.peek("model.recurrent")? == Some(true) {
            let model = model.fc_size(64).lstm_size(64);
            return Ok(self.compose(agent_kinds::recurrent_actor_critic(settings, torsos, model)?, move || loss.init()));
        }
        Ok(self.compose(agent_kinds::actor_critic(settings, torsos, model)?, move || loss.init()))
    }
}

/// Takes `algo.minibatch_size`, which stands in for `algo.minibatches`. Of the two, the user's wins over a preset's.
fn take_minibatch_size(settings: &mut Settings) -> Result<Option<usize>> {
    const COUNT: &str = "algo.minibatches";
    const SIZE: &str = "algo.minibatch_size";
    let has_given_count = settings.without_preset().has(COUNT);
    if has_given_count && settings.is_from_preset(SIZE) {
        settings.remove(|name| name == SIZE);
    }
    let Some(size) = settings.take_one::<Option<usize>>("algo", "minibatch_size", None)? else { return Ok(None) };
    if has_given_count {
        return Err(Error::setting(SIZE, format!("and `{COUNT}` exclude each other")));
    }
    settings.unresolve("algo", "minibatches");
    within(SIZE, size, 1..).map(|()| Some(size))
}

/// A registered loss, with A2C's defaults for everything else.
pub(crate) fn with_loss<A: ConfiguredAgent, L: RolloutLoss<A> + 'static>(
    settings: &mut Settings,
    torsos: &Torsos,
    loss: impl Fn() -> Result<L> + Sync + 'static,
) -> Result<Compose> {
    Ok(Shared::take_of_a2c(settings)?.compose(A::take(settings, torsos)?, loss))
}

pub(super) fn a2c(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    Shared::take_of_a2c(settings)?.compose_policy_gradient(settings, torsos, PolicyGradientConfig::default())
}

/// The learning rate and the clip fall to 0 over the run's first length.
pub(super) fn ppo(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let steps = settings.run_steps()?;
    let falling = |first| Schedule::linear((0, first), (steps.max(1), 0.0));
    let sampler = SamplerConfig::default().envs(8).horizon(128);
    let pace = OnPolicyConfig::default().epochs(4).minibatches(4);
    let loss = PolicyGradientConfig::default().value_coefficient(1.0).ratio_clip(Some(falling(0.1)));
    Shared::take(settings, sampler, pace, adam(falling(1e-3), 1.0), &[])?
        .compose_policy_gradient(settings, torsos, loss)
}

pub(super) fn a3c(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    const CRITIC: &str = "critic";
    let sampler = SamplerConfig::default().horizon(20).workers(10);
    let optimizer = adam(Schedule::constant(3e-4), f64::INFINITY);
    let Shared { mut sampler, pace, optimizers } =
        Shared::take(settings, sampler, OnPolicyConfig::default(), optimizer, &[(CRITIC, 1e-3)])?;
    if sampler.workers == 0 {
        sampler.workers = rayon::current_num_threads();
        settings.resolve("sampler", "workers", sampler.workers as i64);
    }
    within("sampler.workers", sampler.workers, 1..=MAX_WORKERS)?;
    let build = agent_kinds::actor_critic(settings, torsos, ModelConfig::default().hidden_sizes(vec![128, 128]))?;
    let loss =
        settings.take("algo", PolicyGradientConfig::default().entropy_coefficient(0.05).value_coefficient(2.0))?;
    Ok(Box::new(move |stage| {
        let agent = stage.agent(&build)?;
        let main = optimizers.init_shared(None, sampler.workers)?;
        let of_critic = optimizers.init_shared(Some(CRITIC), sampler.workers)?;
        let algorithms = main.into_iter().zip(of_critic).enumerate().map(|(worker, (main, of_critic))| {
            Ok(pace.init(loss.init()?, main, stage.seed().nth(worker))?.with_optimizer(CRITIC, of_critic))
        });
        stage.run_workers(&sampler, agent, algorithms.collect::<Result<_>>()?)
    }))
}

/// The defaults are those of its authors for Atari.
pub(super) fn pqn(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let sampler = SamplerConfig::default().envs(128).horizon(32);
    let pace = OnPolicyConfig::default().lambda(0.65).epochs(2).minibatches(32);
    let shared = Shared::take(settings, sampler, pace, adam(Schedule::constant(2.5e-4), 10.0), &[])?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (5_000_000, 0.001)));
    let defaults = Defaults { model: ModelConfig::default().layer_norm(true), exploration };
    Ok(shared.compose(agent_kinds::dqn(settings, torsos, defaults)?, || Ok(Pqn::default())))
}
