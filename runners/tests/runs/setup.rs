//! Small runs whose settings a test can change, and ways of looking at their agents.

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig, Mode};
use rlburn_algos::{AdamConfig, Algorithm, DqnConfig, LatentReplay, OffPolicyConfig, R2d1Config, R2d1Replay};
use rlburn_core::{Env, Inputs, PolicyOutput, Result, Schedule, Seed};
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

/// It also fits the corridor's images.
pub(crate) fn small_model() -> ModelConfig {
    let model = ModelConfig::default().hidden_sizes(vec![32]);
    model.channels(vec![8, 8]).kernel_sizes(vec![2, 2]).strides(vec![1, 1]).paddings(vec![0, 1])
}

/// Its learning rate reaches 0 after `steps` steps.
pub(crate) fn falling_adam(learning_rate: f64, steps: u64) -> AdamConfig {
    AdamConfig::default().learning_rate(Schedule::linear((0, learning_rate), (steps, 0.0)))
}

/// What the agent does at the start of `len` episodes, with blank observations.
pub(crate) fn acts(agent: &mut impl Agent, mode: Mode, len: usize) -> Vec<f32> {
    let (inputs, mut action) = (Inputs::new(agent.spec(), len), agent.spec().action.zeros(len));
    let mut columns = Vec::from_iter(agent.columns().iter().map(|column| column.zeros(len)));
    agent.set_mode(mode);
    agent.step(inputs.view(0), PolicyOutput::new(&mut action, &mut columns, 0..len)).unwrap();
    match action.values().as_slice::<i64>() {
        Ok(indices) => indices.iter().map(|&index| index as f32).collect(),
        Err(_) => action.values().as_slice().unwrap().to_vec(),
    }
}

#[track_caller]
pub(crate) fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}
