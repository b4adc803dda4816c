//! A small DQN run whose settings a test can change.

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig};
use rlburn_algos::{AdamConfig, DqnConfig, OffPolicyConfig};
use rlburn_core::{Env, Result, Schedule, Seed};
use rlburn_models::{ModelConfig, QModel, StateDict, device};
use rlburn_replay::{ReplayConfig, Returns};
use rlburn_runners::{RunConfig, Runner};
use rlburn_samplers::{EvalConfig, Sampler, SamplerConfig};

pub(crate) type DqnRunner = Runner<DqnAgent<QModel>>;

#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) run: RunConfig,
    pub(crate) sampler: SamplerConfig,
    pub(crate) model: ModelConfig,
    pub(crate) epsilon: Schedule,
    pub(crate) loss: DqnConfig,
    pub(crate) returns: Returns,
    pub(crate) adam: AdamConfig,
    pub(crate) pace: OffPolicyConfig,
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
            adam: AdamConfig::default().learning_rate(Schedule::linear((0, 1e-2), (1500, 1e-3))),
            pace: OffPolicyConfig::default().warmup_steps(100).target_period_updates(7),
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
            let replay = ReplayConfig::default().size(600).init(sampler.spec(), sampler.envs(), self.returns, seed)?;
            let algorithm = self.pace.init(self.loss.init()?, self.adam.init()?, replay)?;
            let evaluator = EvalConfig::default().episodes(3).step_limit(200).init(&make_env, seed)?;
            self.run.init(sampler, agent, algorithm)?.with_evaluator(evaluator)
        };
        build().unwrap()
    }

    pub(crate) fn cartpole(&self) -> DqnRunner {
        self.runner(|_| rlburn_envs::make("cartpole")?.with_limit(30))
    }
}

pub(crate) fn trained_weights(mut runner: DqnRunner) -> StateDict {
    runner.train().unwrap();
    runner.agent().weights().tensors
}
