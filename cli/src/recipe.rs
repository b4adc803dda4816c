//! Every part's settings, and the pipeline that they compose.

use rlburn_agents::{DqnAgent, EpsilonGreedyConfig};
use rlburn_algos::{AdamConfig, Dqn, DqnConfig, OffPolicy, OffPolicyConfig};
use rlburn_core::{EnvSpec, Error, Result, Seed};
use rlburn_models::{Device, ModelConfig, QModel};
use rlburn_replay::{ReplayConfig, Returns};
use rlburn_runners::{RunConfig, Runner};
use rlburn_samplers::{BatchSampler, EvalConfig, Evaluator, SamplerConfig};

use crate::environment::Environment;
use crate::settings::Settings;

const ALGORITHMS: [&str; 1] = ["dqn"];

/// What it takes to play: all that a file of weights records, and the evaluation.
pub(crate) struct Player {
    pub(crate) environment: Environment,
    model: ModelConfig,
    pub(crate) exploration: EpsilonGreedyConfig,
    pub(crate) eval: EvalConfig,
}

impl Player {
    pub(crate) fn take(settings: &mut Settings) -> Result<Self> {
        let environment = Environment::take(settings)?;
        Ok(Self {
            model: settings.take("model", ModelConfig::default())?,
            exploration: settings.take("agent", EpsilonGreedyConfig::default())?,
            eval: settings.take("eval", EvalConfig::default().episodes(environment.usual_episodes()))?,
            environment,
        })
    }

    pub(crate) fn agent(&self, spec: &EnvSpec, seed: Seed, device: &Device) -> Result<DqnAgent<QModel>> {
        DqnAgent::new(self.model.init_q(spec, seed, device)?, &self.exploration, spec, seed)
    }

    pub(crate) fn evaluator(&self, seed: Seed) -> Result<Evaluator> {
        self.eval.init(|_| self.environment.make(), seed)
    }
}

/// What it takes to train.
pub(crate) struct Recipe {
    pub(crate) run: RunConfig,
    pub(crate) player: Player,
    sampler: SamplerConfig,
    pub(crate) off_policy: OffPolicyConfig,
    returns: Returns,
    loss: DqnConfig,
    replay: ReplayConfig,
    optimizer: AdamConfig,
}

impl Recipe {
    /// Also gives every setting, resolved, as TOML.
    pub(crate) fn from(mut settings: Settings) -> Result<(Self, String)> {
        let (run, player) = (settings.take("run", RunConfig::default())?, Player::take(&mut settings)?);
        let sampler = settings.take("sampler", SamplerConfig::default())?;
        let algorithm = settings.peek::<String>("algo.name")?.unwrap_or(ALGORITHMS[0].into()).to_lowercase();
        if !ALGORITHMS.contains(&algorithm.as_str()) {
            return Err(Error::unknown("algorithm", &algorithm, ALGORITHMS));
        }
        settings.resolve("algo", "name", algorithm);
        let recipe = Self {
            run,
            player,
            sampler,
            off_policy: settings.take("algo", OffPolicyConfig::default())?,
            returns: settings.take("algo", Returns::default())?,
            loss: settings.take("algo", DqnConfig::default())?,
            replay: settings.take("replay", ReplayConfig::default())?,
            optimizer: settings.take("optimizer", AdamConfig::default())?,
        };
        Ok((recipe, settings.finish()?))
    }

    pub(crate) fn seed(&self) -> Seed {
        Seed::new(self.run.seed)
    }

    pub(crate) fn sampler(&self) -> Result<BatchSampler> {
        self.sampler.init(|_| self.player.environment.make(), self.seed())
    }

    pub(crate) fn learner(&self, device: &Device) -> Result<(DqnAgent<QModel>, OffPolicy<Dqn>)> {
        let spec = self.player.environment.make()?.spec();
        let replay = self.replay.init(&spec, self.sampler.envs, self.returns, self.seed())?;
        let algorithm = self.off_policy.init(self.loss.init()?, self.optimizer.init()?, replay)?;
        Ok((self.player.agent(&spec, self.seed(), device)?, algorithm))
    }

    /// With `eval.episodes = 0` it has no evaluator.
    pub(crate) fn runner(&self, device: &Device) -> Result<Runner<DqnAgent<QModel>>> {
        let evaluates = self.player.eval.episodes > 0 || self.run.evaluate_at_logs;
        let (agent, algorithm) = self.learner(device)?;
        let runner = self.run.init(self.sampler()?, agent, algorithm)?;
        if evaluates { runner.with_evaluator(self.player.evaluator(self.seed())?) } else { Ok(runner) }
    }
}
