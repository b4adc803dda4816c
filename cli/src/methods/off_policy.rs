//! The algorithms that learn from replay.

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig, OffPolicyAgent, OptionsConfig, SoftQConfig};
use rlburn_algos::{
    AdamConfig, Averaged, AveragedDqn, CeerConfig, DqnConfig, LatentReplay, Loss, MaxSqn, Memory, OffPolicy,
    OffPolicyConfig, OptionCriticConfig, OptionReplay, R2d1Config, R2d1Replay, SacV, Sql,
};
use rlburn_core::{EnvSpec, Policy, Ranks, Result, Schedule, Seed};
use rlburn_models::{Init, ModelConfig, QModel, QNetwork};
use rlburn_replay::{Replay, ReplayConfig, Returns, SequenceConfig};
use rlburn_samplers::SamplerConfig;

use super::{Compose, Optimizers};
use crate::agents::{self, Build, Defaults};
use crate::settings::Settings;

/// The defaults of the settings that all of them have.
#[derive(Default)]
pub(crate) struct SharedDefaults {
    pace: OffPolicyConfig,
    returns: Returns,
    replay: ReplayConfig,
    optimizer: AdamConfig,
}

impl SharedDefaults {
    /// rlpyt's, with α and β as in its experiments.
    fn of_r2d1() -> Self {
        let pace = OffPolicyConfig::default().batch_size(64).warmup_steps(100_000).replay_ratio(1.0);
        let replay = ReplayConfig::default().prioritized(true).priority_exponent(0.9);
        let optimizer = AdamConfig::default().learning_rate(Schedule::constant(1e-4));
        Self {
            pace: pace.target_period_updates(2500),
            returns: Returns::new(0.997, 5),
            replay: replay.importance_exponent(Schedule::constant(0.6)),
            optimizer: optimizer.epsilon(1e-3).max_gradient_norm(80.0),
        }
    }

    /// The published ones: two updates for every 8 steps, a target that is copied every 1,000, and no clipping.
    fn of_ceer() -> Self {
        let optimizer = AdamConfig::default().learning_rate(Schedule::constant(1e-4));
        Self {
            pace: OffPolicyConfig::default().warmup_steps(10_000).target_period_updates(250),
            returns: Returns::default(),
            replay: ReplayConfig::default().size(100_000),
            optimizer: optimizer.epsilon(1e-8).max_gradient_norm(f64::INFINITY),
        }
    }

    /// Those of the library RLs: an update at every step, and a target that is copied every 1,000.
    fn of_rls(learning_rate: f64) -> Self {
        let pace = OffPolicyConfig::default().batch_size(64).warmup_steps(10_000).replay_ratio(64.0);
        let replay = ReplayConfig::default().size(100_000).least_priority(0.01);
        let optimizer = AdamConfig::default().learning_rate(Schedule::constant(learning_rate));
        Self {
            pace: pace.target_period_updates(1000),
            returns: Returns::default(),
            replay: replay.importance_exponent(Schedule::constant(0.4)),
            optimizer: optimizer.epsilon(1e-4).max_gradient_norm(100.0),
        }
    }

    /// Has the target move a little after every update.
    fn soft(self) -> Self {
        Self { pace: self.pace.target_period_updates(1).target_tau(0.005), ..self }
    }

    /// The given values, over these. `parts` is as in [`Optimizers::take`].
    pub(crate) fn take(self, settings: &mut Settings, parts: &[(&'static str, f64)]) -> Result<Shared> {
        Ok(Shared {
            sampler: settings.take("sampler", SamplerConfig::default())?,
            pace: settings.take("algo", self.pace)?,
            returns: settings.take("algo", self.returns)?,
            replay: settings.take("replay", self.replay)?,
            optimizers: Optimizers::take(settings, self.optimizer, parts)?,
        })
    }
}

/// The settings that all of them have.
pub(crate) struct Shared {
    pub(crate) sampler: SamplerConfig,
    pub(crate) pace: OffPolicyConfig,
    returns: Returns,
    replay: ReplayConfig,
    optimizers: Optimizers,
}

impl Shared {
    pub(crate) fn replay(&self, spec: &EnvSpec, seed: Seed) -> Result<Replay> {
        self.replay.init(spec, self.sampler.envs, self.returns, seed)
    }

    pub(crate) fn join<A, M: Memory<A>, L: Loss<A, M::Minibatch>>(
        &self,
        agent: &A,
        loss: L,
        memory: M,
        ranks: &Ranks,
    ) -> Result<OffPolicy<L, M>> {
        let wanted = loss.parts(agent);
        let mut parts = self.optimizers.parts.iter().filter(|(part, _)| wanted.contains(part));
        let averaged = |adam: &AdamConfig| adam.init().map(|adam| Averaged::new(adam, ranks));
        let algorithm = self.pace.init(loss, averaged(&self.optimizers.main)?, memory)?;
        parts.try_fold(algorithm, |algorithm, (part, adam)| Ok(algorithm.with_optimizer(part, averaged(adam)?)))
    }

    /// An agent and a loss, on a plain replay.
    fn compose<A: OffPolicyAgent>(self, build: Build<A>, loss: impl Loss<A> + Clone + Sync + 'static) -> Compose {
        Box::new(move |stage| {
            let agent = stage.agent(&build)?;
            let algorithm = self.join(&agent, loss.clone(), self.replay(agent.spec(), stage.seed())?, stage.ranks)?;
            stage.run(&self.sampler, agent, algorithm)
        })
    }

    /// A small network, random actions until the warm-up ends, and none after it.
    fn small_agent(&self) -> Defaults {
        let epsilon = match self.pace.warmup_steps {
            0 => Schedule::constant(0.0),
            steps => Schedule::linear((steps - 1, 1.0), (steps, 0.0)),
        };
        let exploration = EpsilonGreedyConfig::default().epsilon(epsilon).eval_epsilon(0.0);
        Defaults { model: ModelConfig::default().hidden_sizes(vec![64, 64]), exploration }
    }
}

pub(super) fn dqn(settings: &mut Settings) -> Result<Compose> {
    let loss = settings.take("algo", DqnConfig::default())?;
    dqn_with(settings, move || loss.init())
}

/// DQN, with any loss.
pub(crate) fn dqn_with<L: Loss<DqnAgent<QModel>> + 'static>(
    settings: &mut Settings,
    loss: impl Fn() -> Result<L> + Sync + 'static,
) -> Result<Compose> {
    let (build, shared) = (agents::dqn(settings, Defaults::default())?, SharedDefaults::default().take(settings, &[])?);
    Ok(Box::new(move |stage| {
        let (agent, loss, Shared { sampler, replay, returns, .. }) = (stage.agent(&build)?, loss()?, &shared);
        if agent.network().has_frozen_torso() && agent.columns().iter().any(|column| column.name == "latent") {
            let algorithm = shared.join(
                &agent,
                loss,
                LatentReplay::new(replay, &agent, sampler.envs, *returns, stage.seed())?,
                stage.ranks,
            )?;
            return stage.run(sampler, agent, algorithm);
        }
        let algorithm = shared.join(&agent, loss, shared.replay(agent.spec(), stage.seed())?, stage.ranks)?;
        stage.run(sampler, agent, algorithm)
    }))
}

pub(super) fn r2d1(settings: &mut Settings) -> Result<Compose> {
    let build =
        agents::dqn(settings, Defaults { model: ModelConfig::default().recurrent(true), ..Defaults::default() })?;
    let (loss, shape) =
        (settings.take("algo", R2d1Config::default())?, settings.take("algo", SequenceConfig::default())?);
    let shared = SharedDefaults::of_r2d1().take(settings, &[])?;
    Ok(Box::new(move |stage| {
        let (agent, loss, Shared { sampler, replay, returns, .. }) = (stage.agent(&build)?, loss.init()?, &shared);
        let replay =
            R2d1Replay::new(replay.init_sequences(agent.spec(), sampler.envs, *returns, shape, stage.seed())?, &loss)?;
        let algorithm = shared.join(&agent, loss, replay, stage.ranks)?;
        stage.run(sampler, agent, algorithm)
    }))
}

pub(super) fn ceer(settings: &mut Settings) -> Result<Compose> {
    let model = ModelConfig::default().channels(vec![16]).kernel_sizes(vec![3]).strides(vec![1]).paddings(vec![0]);
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (1_000_000, 0.01)));
    let defaults = Defaults {
        model: model.hidden_sizes(vec![128]).init(Init::Kaiming),
        exploration: exploration.eval_epsilon(0.01),
    };
    let (build, loss) = (agents::dqn(settings, defaults)?, settings.take("algo", CeerConfig::default())?);
    let shared = SharedDefaults::of_ceer().take(settings, &[])?;
    Ok(Box::new(move |stage| {
        let (agent, Shared { sampler, pace, replay, returns, .. }) = (stage.agent(&build)?, &shared);
        let replay = replay.init_graph(agent.spec(), sampler.envs, *returns, pace.batch_size, stage.seed())?;
        let algorithm = shared.join(&agent, loss.init()?, replay, stage.ranks)?;
        stage.run(sampler, agent, algorithm)
    }))
}

pub(super) fn averaged_dqn(settings: &mut Settings) -> Result<Compose> {
    let shared = SharedDefaults::of_rls(5e-4).take(settings, &[])?;
    let (mut defaults, start) = (shared.small_agent(), shared.pace.warmup_steps.min(1 << 50));
    defaults.exploration.epsilon = Schedule::three_phase(start, 10_000, start + 990_000, [1.0, 0.2, 0.01])?;
    Ok(shared.compose(agents::averaged_q(settings, defaults)?, settings.take("algo", AveragedDqn::default())?))
}

pub(super) fn sql(settings: &mut Settings) -> Result<Compose> {
    let shared = SharedDefaults::of_rls(5e-4).soft().take(settings, &[])?;
    let build = agents::soft_q(settings, shared.small_agent(), SoftQConfig::default())?;
    Ok(shared.compose(build, settings.take("algo", Sql::default())?))
}

pub(super) fn max_sqn(settings: &mut Settings) -> Result<Compose> {
    let shared = SharedDefaults::of_rls(5e-4).soft().take(settings, &[("alpha", 5e-4)])?;
    let build = agents::soft_q(settings, shared.small_agent(), SoftQConfig::max_sqn())?;
    Ok(shared.compose(build, settings.take("algo", MaxSqn::default())?))
}

pub(super) fn sac_v(settings: &mut Settings) -> Result<Compose> {
    let shared = SharedDefaults::of_rls(1e-3).soft().take(settings, &[("actor", 5e-4), ("alpha", 5e-4)])?;
    let build = agents::soft_actor_critic(settings, shared.small_agent())?;
    Ok(shared.compose(build, settings.take("algo", SacV::default())?))
}

pub(super) fn option_critic(settings: &mut Settings, interest: bool) -> Result<Compose> {
    let parts = [("policy", 5e-4), ("termination", 5e-4), ("interest", 5e-4)];
    let shared = SharedDefaults::of_rls(5e-3).take(settings, &parts)?;
    let model = ModelConfig::default().hidden_sizes(vec![32, 32]);
    let build = agents::options(settings, model, OptionsConfig::default().interest(interest))?;
    let loss = settings.take("algo", OptionCriticConfig::default())?;
    Ok(Box::new(move |stage| {
        let (agent, Shared { sampler, replay, returns, .. }) = (stage.agent(&build)?, &shared);
        let replay = OptionReplay::new(replay, &agent, sampler.envs, *returns, stage.seed())?;
        let algorithm = shared.join(&agent, loss.init(&agent)?, replay, stage.ranks)?;
        stage.run(sampler, agent, algorithm)
    }))
}
