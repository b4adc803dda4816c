//! A small DQN run whose settings a test can change.

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig};
use rlburn_algos::{AdamConfig, Algorithm, DqnConfig, LatentReplay, OffPolicyConfig, R2d1Config, R2d1Replay};
use rlburn_core::{Env, Result, Schedule, Seed};
use rlburn_models::{ModelConfig, QModel, StateDict, device};
use rlburn_replay::{ReplayConfig, Returns, SequenceConfig};
use rlburn_runners::{RunConfig, Runner};
use rlburn_samplers::{EvalConfig, Sampler, SamplerConfig};

pub(crate) type DqnRunner = Runner<DqnAgent<QModel>>;
pub(crate) type Change = fn(&mut Setup);

#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) run: RunConfig,
    pub(crate) sampler: SamplerConfig,
    pub(crate) model: ModelConfig,
    pub(crate) epsilon: Schedule,
    pub(crate) loss: DqnConfig,
    pub(crate) returns: Returns,
    pub(crate) replay: ReplayConfig,
    pub(crate) store_latent: bool,
    /// For a recurrent model, which R2D1 trains.
    pub(crate) sequences: SequenceConfig,
    pub(crate) adam: AdamConfig,
    pub(crate) pace: OffPolicyConfig,
    pub(crate) episodes: usize,
    pub(crate) device: &'static str,
}

impl Setup {
    pub(crate) fn new(steps: u64) -> Self {
        Self {
            run: RunConfig::default().steps(steps),
            sampler: SamplerConfig::default().envs(2).horizon(2),
            model: ModelConfig::default().hidden_sizes(vec![32]),
            epsilon: Schedule::linear((0, 1.0), (1500, 0.1)),
            loss: DqnConfig::default(),
            returns: Returns::default(),
            replay: ReplayConfig::default().size(600),
            store_latent: false,
            sequences: SequenceConfig::default().burn_in_steps(2).sequence_steps(4).state_interval(2),
            adam: AdamConfig::default().learning_rate(Schedule::linear((0, 1e-2), (1500, 1e-3))),
            pace: OffPolicyConfig::default().warmup_steps(100).target_period_updates(7),
            episodes: 3,
            device: "cpu",
        }
    }

    pub(crate) fn runner<E: Env + 'static>(&self, make_env: impl Fn(usize) -> Result<E> + Sync) -> DqnRunner {
        let build = || {
            let seed = Seed::new(self.run.seed);
            let sampler = self.sampler.init(&make_env, seed)?;
            let model = self.model.init_q(sampler.spec(), seed, &device(self.device)?)?;
            let exploration = EpsilonGreedyConfig::default().epsilon(self.epsilon.clone());
            let agent = DqnAgent::new(model, &exploration, sampler.spec(), seed)?;
            let agent = if self.store_latent { agent.storing_latent()? } else { agent };
            let algorithm = self.algorithm(&agent, seed)?;
            let evaluator = EvalConfig::default().episodes(self.episodes).step_limit(200).init(&make_env, seed)?;
            self.run.init(sampler, agent, algorithm)?.with_evaluator(evaluator)
        };
        build().unwrap()
    }

    fn algorithm(&self, agent: &DqnAgent<QModel>, seed: Seed) -> Result<Box<dyn Algorithm<DqnAgent<QModel>>>> {
        let (spec, envs, adam) = (agent.spec(), self.sampler.envs, self.adam.init()?);
        Ok(if self.model.recurrent {
            let loss = R2d1Config::default().init()?;
            let replay =
                R2d1Replay::new(self.replay.init_sequences(spec, envs, self.returns, self.sequences, seed)?, &loss)?;
            Box::new(self.pace.init(loss, adam, replay)?)
        } else if self.store_latent {
            Box::new(self.pace.init(
                self.loss.init()?,
                adam,
                LatentReplay::new(&self.replay, agent, envs, self.returns, seed)?,
            )?)
        } else {
            Box::new(self.pace.init(self.loss.init()?, adam, self.replay.init(spec, envs, self.returns, seed)?)?)
        })
    }

    pub(crate) fn cartpole(&self) -> DqnRunner {
        self.runner(|_| rlburn_envs::make("cartpole")?.with_limit(30))
    }
}

pub(crate) fn trained_weights(mut runner: DqnRunner) -> StateDict {
    runner.train().unwrap();
    runner.agent().weights().tensors
}
