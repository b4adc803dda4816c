//! The algorithms that learn from replay.

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig, OffPolicyAgent, OptionsConfig, SoftQConfig};
use rlburn_algos::{
    AdamConfig, AveragedDqn, CeerConfig, DqnConfig, LatentReplay, Loss, MaxSqn, OffPolicy, OffPolicyConfig,
    OptionCriticConfig, OptionReplay, R2d1Config, R2d1Replay, ReplayBuffer, SacV, Sql,
};
use rlburn_core::{EnvSpec, Error, Policy, Ranks, Result, Schedule, Seed};
use rlburn_models::{Init, ModelConfig, QModel, QNetwork};
use rlburn_replay::{Replay, ReplayConfig, Returns, SequenceConfig};
use rlburn_samplers::SamplerConfig;

use super::Compose;
use super::optimizers::OptimizerSettings;
use super::returns::ReturnSettings;
use crate::ConfiguredAgent;
use crate::agent_kinds::{self, Build, Defaults};
use crate::settings::Settings;
use crate::torsos::Torsos;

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

    /// The defaults of the library RLs: an update at every step, and a target that is copied every 1,000.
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

    /// Those of Stable-Baselines3 for continuous actions: an update at every step, soft targets, and no clipping.
    pub(super) fn of_sb3(learning_rate: f64) -> Self {
        let optimizer = AdamConfig::default().learning_rate(Schedule::constant(learning_rate));
        let defaults = Self {
            pace: OffPolicyConfig::default().batch_size(256).warmup_steps(100).replay_ratio(256.0),
            optimizer: optimizer.epsilon(1e-8).max_gradient_norm(f64::INFINITY),
            ..Self::default()
        };
        defaults.soft()
    }

    /// Has the target move a little after every update.
    fn soft(self) -> Self {
        Self { pace: self.pace.target_period_updates(1).target_tau(0.005), ..self }
    }

    /// The given values, over these. `groups` is as in [`OptimizerSettings::take`].
    pub(crate) fn take(self, settings: &mut Settings, groups: &[(&str, f64)]) -> Result<Shared> {
        Ok(Shared {
            sampler: settings.take("sampler", SamplerConfig::default())?,
            pace: settings.take("algo", self.pace)?,
            returns: ReturnSettings::take(settings, self.returns)?,
            replay: settings.take("replay", self.replay)?,
            optimizers: OptimizerSettings::take(settings, self.optimizer, groups)?,
        })
    }
}

/// The settings that all of them have.
pub(crate) struct Shared {
    pub(crate) sampler: SamplerConfig,
    pub(crate) pace: OffPolicyConfig,
    returns: ReturnSettings,
    replay: ReplayConfig,
    optimizers: OptimizerSettings,
}

impl Shared {
    /// Takes the learning rate of each of these parameter groups, which is the main one by default.
    pub(super) fn with_groups(mut self, settings: &mut Settings, groups: &[&str]) -> Result<Self> {
        self.optimizers.take_groups(settings, groups).map(|()| self)
    }

    pub(crate) fn replay(&self, spec: &EnvSpec, seed: Seed) -> Result<Replay> {
        let envs = self.sampler.envs;
        match &self.returns {
            ReturnSettings::Constant(returns) => self.replay.init(spec, envs, *returns, seed),
            ReturnSettings::Scheduled(schedules, _) => self.replay.init_scheduled(spec, envs, schedules, seed),
        }
    }

    /// A replay that keeps whichever of the agent's columns the loss reads.
    fn replay_for<A: Agent>(&self, agent: &A, loss: &impl Loss<A>, seed: Seed) -> Result<Replay> {
        let recorded = agent.columns();
        let keep = |replay: Replay, name: &str| {
            let unknown = || Error::unknown("column of the agent's", name, recorded.iter().map(|column| column.name));
            replay.keeping(recorded.iter().find(|column| column.name == name).ok_or_else(unknown)?.clone())
        };
        loss.columns().into_iter().try_fold(self.replay(agent.spec(), seed)?, keep)
    }

    pub(crate) fn join<A, M: ReplayBuffer<A>, L: Loss<A, M::Minibatch>>(
        &self,
        agent: &A,
        loss: L,
        memory: M,
        ranks: &Ranks,
    ) -> Result<OffPolicy<L, M>> {
        let groups = loss.parts(agent);
        self.optimizers.check_groups(&groups)?;
        let mut algorithm = self.pace.init(loss, self.optimizers.init(None, ranks)?, memory)?;
        for group in groups {
            algorithm = algorithm.with_optimizer(group, self.optimizers.init(Some(group), ranks)?);
        }
        Ok(algorithm)
    }

    /// An agent and a loss, on a plain replay.
    pub(super) fn compose<A: OffPolicyAgent, L: Loss<A> + 'static>(
        self,
        build: Build<A>,
        loss: impl Fn() -> Result<L> + Sync + 'static,
    ) -> Compose {
        Box::new(move |stage| {
            let agent = stage.agent(&build)?;
            let loss = loss()?;
            let replay = self.replay_for(&agent, &loss, stage.seed())?;
            let algorithm = self.join(&agent, loss, replay, stage.ranks())?;
            stage.run(&self.sampler, agent, algorithm)
        })
    }

    fn small_agent(&self) -> Defaults {
        self.agent_of_size([64, 64])
    }

    /// Two hidden layers, random actions until the warm-up ends, and none after it.
    pub(super) fn agent_of_size(&self, hidden_sizes: [usize; 2]) -> Defaults {
        let epsilon = match self.pace.warmup_steps {
            0 => Schedule::constant(0.0),
            steps => Schedule::linear((steps - 1, 1.0), (steps, 0.0)),
        };
        let exploration = EpsilonGreedyConfig::default().epsilon(epsilon).eval_epsilon(0.0);
        Defaults { model: ModelConfig::default().hidden_sizes(hidden_sizes.into()), exploration }
    }
}

/// A registered loss, with DQN's defaults for everything else.
pub(crate) fn with_loss<A: ConfiguredAgent + OffPolicyAgent, L: Loss<A> + 'static>(
    settings: &mut Settings,
    torsos: &Torsos,
    loss: impl Fn() -> Result<L> + Sync + 'static,
) -> Result<Compose> {
    let build = A::take(settings, torsos)?;
    let mut shared = SharedDefaults::default().take(settings, &[])?;
    shared.optimizers.take_any_groups(settings)?;
    Ok(shared.compose(build, loss))
}

pub(super) fn dqn(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let loss = settings.take("algo", DqnConfig::default())?;
    dqn_with(settings, torsos, move || loss.init())
}

/// DQN, with any loss. With a frozen torso whose latents are stored, it replays those.
pub(crate) fn dqn_with<L: Loss<DqnAgent<QModel>> + 'static>(
    settings: &mut Settings,
    torsos: &Torsos,
    loss: impl Fn() -> Result<L> + Sync + 'static,
) -> Result<Compose> {
    let build = agent_kinds::dqn(settings, torsos, Defaults::default())?;
    let shared = SharedDefaults::default().take(settings, &[])?;
    Ok(Box::new(move |stage| {
        let sampler = &shared.sampler;
        let agent = stage.agent(&build)?;
        let loss = loss()?;
        if agent.network().has_frozen_torso() && agent.columns().iter().any(|column| column.name == "latent") {
            let replay = LatentReplay::around(shared.replay(agent.spec(), stage.seed())?, &agent, sampler.envs)?;
            let algorithm = shared.join(&agent, loss, replay, stage.ranks())?;
            return stage.run(sampler, agent, algorithm);
        }
        let replay = shared.replay_for(&agent, &loss, stage.seed())?;
        let algorithm = shared.join(&agent, loss, replay, stage.ranks())?;
        stage.run(sampler, agent, algorithm)
    }))
}

pub(super) fn r2d1(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let defaults = Defaults { model: ModelConfig::default().recurrent(true), ..Defaults::default() };
    let build = agent_kinds::dqn(settings, torsos, defaults)?;
    let loss = settings.take("algo", R2d1Config::default())?;
    let shape = settings.take("algo", SequenceConfig::default())?;
    let shared = SharedDefaults::of_r2d1().take(settings, &[])?;
    Ok(Box::new(move |stage| {
        let Shared { sampler, replay, returns, .. } = &shared;
        let agent = stage.agent(&build)?;
        let loss = loss.init()?;
        let sequences = replay.init_sequences(agent.spec(), sampler.envs, returns.constant()?, shape, stage.seed())?;
        let replay = R2d1Replay::new(sequences, &loss)?;
        let algorithm = shared.join(&agent, loss, replay, stage.ranks())?;
        stage.run(sampler, agent, algorithm)
    }))
}

pub(super) fn ceer(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let model = ModelConfig::default().channels(vec![16]).kernel_sizes(vec![3]).strides(vec![1]).paddings(vec![0]);
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (1_000_000, 0.01)));
    let defaults = Defaults {
        model: model.hidden_sizes(vec![128]).init(Init::Kaiming),
        exploration: exploration.eval_epsilon(0.01),
    };
    let build = agent_kinds::dqn(settings, torsos, defaults)?;
    let loss = settings.take("algo", CeerConfig::default())?;
    let shared = SharedDefaults::of_ceer().take(settings, &[])?;
    Ok(Box::new(move |stage| {
        let Shared { sampler, pace, replay, returns, .. } = &shared;
        let agent = stage.agent(&build)?;
        let replay =
            replay.init_graph(agent.spec(), sampler.envs, returns.constant()?, pace.batch_size, stage.seed())?;
        let algorithm = shared.join(&agent, loss.init()?, replay, stage.ranks())?;
        stage.run(sampler, agent, algorithm)
    }))
}

pub(super) fn averaged_dqn(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let shared = SharedDefaults::of_rls(5e-4).take(settings, &[])?;
    let start = shared.pace.warmup_steps.min(1 << 50);
    let mut defaults = shared.small_agent();
    defaults.exploration.epsilon = Schedule::three_phase(start, 10_000, start + 990_000, [1.0, 0.2, 0.01])?;
    let build = agent_kinds::averaged_q(settings, torsos, defaults)?;
    let loss = settings.take("algo", AveragedDqn::default())?;
    Ok(shared.compose(build, move || Ok(loss.clone())))
}

pub(super) fn sql(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let shared = SharedDefaults::of_rls(5e-4).soft().take(settings, &[])?;
    let build = agent_kinds::soft_q(settings, torsos, shared.small_agent(), SoftQConfig::default())?;
    let loss = settings.take("algo", Sql::default())?;
    Ok(shared.compose(build, move || Ok(loss.clone())))
}

pub(super) fn max_sqn(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let shared = SharedDefaults::of_rls(5e-4).soft().take(settings, &[("alpha", 5e-4)])?;
    let build = agent_kinds::soft_q(settings, torsos, shared.small_agent(), SoftQConfig::max_sqn())?;
    let loss = settings.take("algo", MaxSqn::default())?;
    Ok(shared.compose(build, move || Ok(loss.clone())))
}

pub(super) fn sac_v(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let shared = SharedDefaults::of_rls(1e-3).soft().take(settings, &[("actor", 5e-4), ("alpha", 5e-4)])?;
    let build = agent_kinds::soft_actor_critic(settings, torsos, shared.small_agent())?;
    let loss = settings.take("algo", SacV::default())?;
    Ok(shared.compose(build, move || Ok(loss.clone())))
}

pub(super) fn option_critic<const INTEREST: bool>(settings: &mut Settings, torsos: &Torsos) -> Result<Compose> {
    let groups = [("policy", 5e-4), ("termination", 5e-4), ("interest", 5e-4)];
    let shared = SharedDefaults::of_rls(5e-3).take(settings, &groups)?;
    let model = ModelConfig::default().hidden_sizes(vec![32, 32]);
    let build = agent_kinds::options(settings, torsos, model, OptionsConfig::default().interest(INTEREST))?;
    let loss = settings.take("algo", OptionCriticConfig::default())?;
    Ok(Box::new(move |stage| {
        let Shared { sampler, replay, returns, .. } = &shared;
        let agent = stage.agent(&build)?;
        let replay = OptionReplay::new(replay, &agent, sampler.envs, returns.constant()?, stage.seed())?;
        let algorithm = shared.join(&agent, loss.init(&agent)?, replay, stage.ranks())?;
        stage.run(sampler, agent, algorithm)
    }))
}
