//! The algorithms that learn from each batch once.

use rlburn_agents::EpsilonGreedyConfig;
use rlburn_algos::{AdamConfig, OnPolicyConfig, PolicyGradientConfig, Pqn};
use rlburn_core::settings::within;
use rlburn_core::{Result, Schedule};
use rlburn_models::ModelConfig;
use rlburn_samplers::SamplerConfig;

use super::{Compose, Optimizers};
use crate::agents::{self, Defaults};
use crate::settings::Settings;

const MAX_WORKERS: usize = 256;

fn adam(learning_rate: Schedule, max_gradient_norm: f64) -> AdamConfig {
    AdamConfig::default().learning_rate(learning_rate).epsilon(1e-8).max_gradient_norm(max_gradient_norm)
}

/// The tables `[sampler]` and `[algo]`, as far as all of them have them.
fn take_pace(
    settings: &mut Settings,
    sampler: SamplerConfig,
    pace: OnPolicyConfig,
) -> Result<(SamplerConfig, OnPolicyConfig)> {
    let (sampler, pace) = (settings.take("sampler", sampler)?, settings.take("algo", pace)?);
    // An empty batch is the sampler's to refuse.
    if let steps @ 1.. = sampler.envs.saturating_mul(sampler.horizon) {
        within("algo.minibatches", pace.minibatches, 1..=steps)?;
    }
    Ok((sampler, pace))
}

pub(super) fn a2c(settings: &mut Settings) -> Result<Compose> {
    let pace = take_pace(settings, SamplerConfig::default().envs(16).horizon(5), OnPolicyConfig::default())?;
    policy_gradient(settings, pace, PolicyGradientConfig::default(), Schedule::constant(1e-3))
}

/// The learning rate and the clip fall to 0 over the run's first length.
pub(super) fn ppo(settings: &mut Settings) -> Result<Compose> {
    let pace = OnPolicyConfig::default().epochs(4).minibatches(4);
    let pace = take_pace(settings, SamplerConfig::default().envs(8).horizon(128), pace)?;
    let steps = settings.peek("run.steps")?.unwrap_or(rlburn_runners::RunConfig::default().steps);
    let falling = |first| Schedule::linear((0, first), (steps.max(1), 0.0));
    let loss = PolicyGradientConfig::default().value_coefficient(1.0).ratio_clip(Some(falling(0.1)));
    policy_gradient(settings, pace, loss, falling(1e-3))
}

fn policy_gradient(
    settings: &mut Settings,
    (sampler, pace): (SamplerConfig, OnPolicyConfig),
    loss: PolicyGradientConfig,
    learning_rate: Schedule,
) -> Result<Compose> {
    let build = agents::actor_critic(settings, ModelConfig::default().hidden_sizes(vec![64, 64]))?;
    let (loss, optimizer) = (settings.take("algo", loss)?, settings.take("optimizer", adam(learning_rate, 1.0))?);
    Ok(Box::new(move |stage| {
        stage.run(&sampler, stage.agent(&build)?, pace.init(loss.init()?, stage.adam(&optimizer)?, stage.seed())?)
    }))
}

pub(super) fn a3c(settings: &mut Settings) -> Result<Compose> {
    let (mut sampler, pace) =
        take_pace(settings, SamplerConfig::default().horizon(20).workers(10), OnPolicyConfig::default())?;
    if sampler.workers == 0 {
        sampler.workers = rayon::current_num_threads();
        settings.resolve("sampler", "workers", sampler.workers as i64);
    }
    within("sampler.workers", sampler.workers, 1..=MAX_WORKERS)?;
    let build = agents::actor_critic(settings, ModelConfig::default().hidden_sizes(vec![128, 128]))?;
    let loss =
        settings.take("algo", PolicyGradientConfig::default().entropy_coefficient(0.05).value_coefficient(2.0))?;
    let optimizers = Optimizers::take(settings, adam(Schedule::constant(3e-4), f64::INFINITY), &[("critic", 1e-3)])?;
    Ok(Box::new(move |stage| {
        let (agent, (part, of_critic)) = (stage.agent(&build)?, &optimizers.parts[0]);
        let shared =
            optimizers.main.init_shared(sampler.workers)?.into_iter().zip(of_critic.init_shared(sampler.workers)?);
        let algorithms = shared.enumerate().map(|(worker, (main, of_critic))| {
            Ok(pace.init(loss.init()?, main, stage.seed().nth(worker))?.with_optimizer(part, of_critic))
        });
        stage.run_workers(&sampler, agent, algorithms.collect::<Result<_>>()?)
    }))
}

/// The defaults are those of its authors for Atari.
pub(super) fn pqn(settings: &mut Settings) -> Result<Compose> {
    let pace = OnPolicyConfig::default().lambda(0.65).epochs(2).minibatches(32);
    let (sampler, pace) = take_pace(settings, SamplerConfig::default().envs(128).horizon(32), pace)?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (5_000_000, 0.001)));
    let build = agents::dqn(settings, Defaults { model: ModelConfig::default().layer_norm(true), exploration })?;
    let optimizer = settings.take("optimizer", adam(Schedule::constant(2.5e-4), 10.0))?;
    Ok(Box::new(move |stage| {
        stage.run(&sampler, stage.agent(&build)?, pace.init(Pqn::default(), stage.adam(&optimizer)?, stage.seed())?)
    }))
}
