//! Every part's settings, and the pipeline that they compose.

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig};
use rlburn_algos::{
    AdamConfig, Algorithm, Dqn, DqnConfig, LatentReplay, OffPolicy, OffPolicyConfig, R2d1Config, R2d1Replay,
};
use rlburn_core::{EnvSpec, Error, Result, Schedule, Seed, settings};
use rlburn_models::{Device, ModelConfig, QModel};
use rlburn_replay::{Replay, ReplayConfig, Returns, SequenceConfig};
use rlburn_runners::{RunConfig, Runner};
use rlburn_samplers::{BatchSampler, EvalConfig, Evaluator, SamplerConfig};

use crate::environment::Environment;
use crate::settings::Settings;
use crate::start::{LoadConfig, Start};

pub(crate) type QAgent = DqnAgent<QModel>;

/// What it takes to play: all that a file of weights records, and the evaluation.
pub(crate) struct Player {
    pub(crate) environment: Environment,
    model: ModelConfig,
    pub(crate) exploration: EpsilonGreedyConfig,
    pub(crate) eval: EvalConfig,
}

impl Player {
    /// `model` holds the network's defaults.
    pub(crate) fn take(settings: &mut Settings, model: ModelConfig) -> Result<Self> {
        let environment = Environment::take(settings)?;
        Ok(Self {
            model: settings.take("model", model)?,
            exploration: settings.take("agent", EpsilonGreedyConfig::default())?,
            eval: settings.take("eval", EvalConfig::default().episodes(environment.usual_episodes()))?,
            environment,
        })
    }

    pub(crate) fn agent(&self, spec: &EnvSpec, seed: Seed, device: &Device) -> Result<QAgent> {
        DqnAgent::new(self.model.init_q(spec, seed, device)?, &self.exploration, spec, seed)
    }

    pub(crate) fn evaluator(&self, seed: Seed) -> Result<Evaluator> {
        self.eval.init(|_| self.environment.make(), seed)
    }
}

settings! {
    /// What the agent records beside its actions.
    struct RecordingConfig {
        /// Whether each step also gives the torso's output. With a frozen torso, DQN then replays those.
        store_latent: bool = false,
    }
}

/// The settings that are one algorithm's own.
enum Method {
    Dqn(DqnConfig),
    R2d1(R2d1Config, SequenceConfig),
}

/// The settings that all off-policy algorithms have. Their defaults differ.
#[derive(Default)]
struct Shared {
    off_policy: OffPolicyConfig,
    returns: Returns,
    replay: ReplayConfig,
    optimizer: AdamConfig,
}

impl Shared {
    /// rlpyt's, with α and β as in its experiments.
    fn of_r2d1() -> Self {
        let off_policy = OffPolicyConfig::default().batch_size(64).warmup_steps(100_000).replay_ratio(1.0);
        let replay = ReplayConfig::default().prioritized(true).priority_exponent(0.9);
        let optimizer = AdamConfig::default().learning_rate(Schedule::constant(1e-4));
        Self {
            off_policy: off_policy.target_period_updates(2500),
            returns: Returns::new(0.997, 5),
            replay: replay.importance_exponent(Schedule::constant(0.6)),
            optimizer: optimizer.epsilon(1e-3).max_gradient_norm(80.0),
        }
    }

    /// The given values, over these defaults.
    fn take(self, settings: &mut Settings) -> Result<Self> {
        Ok(Self {
            off_policy: settings.take("algo", self.off_policy)?,
            returns: settings.take("algo", self.returns)?,
            replay: settings.take("replay", self.replay)?,
            optimizer: settings.take("optimizer", self.optimizer)?,
        })
    }
}

/// What it takes to train.
pub(crate) struct Recipe {
    pub(crate) run: RunConfig,
    pub(crate) player: Player,
    recording: RecordingConfig,
    sampler: SamplerConfig,
    method: Method,
    shared: Shared,
}

impl Recipe {
    /// Also gives every setting, resolved, as TOML.
    pub(crate) fn from(mut settings: Settings) -> Result<(Self, String)> {
        let name = settings.peek::<String>("algo.name")?.unwrap_or("dqn".into()).to_lowercase();
        let run = settings.take("run", RunConfig::default())?;
        let player = Player::take(&mut settings, ModelConfig::default().recurrent(name == "r2d1"))?;
        let recording = settings.take("agent", RecordingConfig::default())?;
        let sampler = settings.take("sampler", SamplerConfig::default())?;
        settings.resolve("algo", "name", name.as_str());
        let (method, shared) = match name.as_str() {
            "dqn" => (Method::Dqn(settings.take("algo", DqnConfig::default())?), Shared::default()),
            "r2d1" => {
                let loss = settings.take("algo", R2d1Config::default())?;
                (Method::R2d1(loss, settings.take("algo", SequenceConfig::default())?), Shared::of_r2d1())
            }
            _ => return Err(Error::unknown("algorithm", &name, ["dqn", "r2d1"])),
        };
        let shared = shared.take(&mut settings)?;
        settings.take("load", LoadConfig::default())?;
        Ok((Self { run, player, recording, sampler, method, shared }, settings.finish()?))
    }

    pub(crate) fn seed(&self) -> Seed {
        Seed::new(self.run.seed)
    }

    pub(crate) fn pace(&self) -> &OffPolicyConfig {
        &self.shared.off_policy
    }

    pub(crate) fn sampler(&self) -> Result<BatchSampler> {
        self.sampler.init(|_| self.player.environment.make(), self.seed())
    }

    pub(crate) fn agent(&self, device: &Device) -> Result<QAgent> {
        let agent = self.player.agent(&self.player.environment.make()?.spec(), self.seed(), device)?;
        if self.recording.store_latent { agent.storing_latent() } else { Ok(agent) }
    }

    pub(crate) fn replay(&self, spec: &EnvSpec) -> Result<Replay> {
        self.shared.replay.init(spec, self.sampler.envs, self.shared.returns, self.seed())
    }

    /// DQN with a replay of observations.
    pub(crate) fn dqn(&self, spec: &EnvSpec) -> Result<OffPolicy<Dqn>> {
        let Method::Dqn(loss) = &self.method else { return Err(Error::setting("algo.name", "must be `dqn` here")) };
        self.join(loss.init()?, self.replay(spec)?)
    }

    fn algorithm(&self, agent: &QAgent) -> Result<Box<dyn Algorithm<QAgent>>> {
        let (Shared { replay, returns, .. }, envs, seed) = (&self.shared, self.sampler.envs, self.seed());
        Ok(match &self.method {
            Method::Dqn(loss) if self.recording.store_latent && self.player.model.stop_conv_grad => {
                Box::new(self.join(loss.init()?, LatentReplay::new(replay, agent, envs, *returns, seed)?)?)
            }
            Method::Dqn(_) => Box::new(self.dqn(agent.spec())?),
            Method::R2d1(loss, shape) => {
                let (loss, replay) = (loss.init()?, replay.init_sequences(agent.spec(), envs, *returns, *shape, seed)?);
                Box::new(self.join(loss.clone(), R2d1Replay::new(replay, &loss)?)?)
            }
        })
    }

    fn join<L, M>(&self, loss: L, memory: M) -> Result<OffPolicy<L, M>> {
        self.shared.off_policy.init(loss, self.shared.optimizer.init()?, memory)
    }

    /// With `eval.episodes = 0` it has no evaluator.
    pub(crate) fn runner(&self, start: Option<&Start>, device: &Device) -> Result<Runner<QAgent>> {
        let mut agent = self.agent(device)?;
        start.map_or(Ok(()), |start| start.load(&mut agent))?;
        let algorithm = self.algorithm(&agent)?;
        let runner = self.run.init(self.sampler()?, agent, algorithm)?;
        let evaluates = self.player.eval.episodes > 0 || self.run.evaluate_at_logs;
        if evaluates { runner.with_evaluator(self.player.evaluator(self.seed())?) } else { Ok(runner) }
    }
}
