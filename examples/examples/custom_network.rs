//! A network of your own, which DQN trains on CartPole: two layers with a skip connection around the second.

use rlburn::agents::{DqnAgent, EpsilonGreedyConfig};
use rlburn::algos::{AdamConfig, DqnConfig, OffPolicyConfig};
use rlburn::core::{Schedule, Seed, Summary};
// This is the burn that rlburn was built with. Its derive macro needs the name `burn` in scope.
use rlburn::models::burn::{self, module::Module};
use rlburn::models::{Activation, Init, Initializer, Linear, Network, QInput, QNetwork, QOutput, device};
use rlburn::replay::{ReplayConfig, Returns};
use rlburn::runners::RunConfig;
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

/// `Linear` runs on the fast kernels, as `ConvStack` and `Lstm` do. Any of burn's operations can go between them.
#[derive(Module, Debug)]
struct Residual {
    first: Linear,
    second: Linear,
    output: Linear,
}

/// Checkpoints and weights files come with this. Their keys are the names of the fields.
impl Network for Residual {}

impl QNetwork for Residual {
    fn forward(&self, input: QInput<'_>) -> QOutput {
        let hidden = self.first.forward(input.observation.vectors(), Activation::Relu);
        let hidden = self.second.forward(hidden.clone(), Activation::Relu) + hidden;
        self.output.forward(hidden, Activation::Identity).into()
    }
}

fn main() -> anyhow::Result<()> {
    let (steps, seed, make_env) = (50_000, Seed::new(0), |_| rlburn::envs::make("cartpole"));
    let sampler = SamplerConfig::default().horizon(4).init(make_env, seed)?;
    let (evaluator, spec) = (EvalConfig::default().init(make_env, seed)?, sampler.spec());

    // The first weights come from the run's seed, and not from burn's generator.
    let mut initializer = Initializer::new(Init::Pytorch, seed, &device("cpu")?);
    let mut layer = |inputs, outputs| Linear::new(inputs, outputs, 1.0, &mut initializer);
    let network = Residual { first: layer(4, 128)?, second: layer(128, 128)?, output: layer(128, 2)? };
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (10_000, 0.02)));
    let agent = DqnAgent::new(network, &exploration, spec, seed)?;

    let replay = ReplayConfig::default().size(50_000).init(spec, sampler.envs(), Returns::default().n_step(3), seed)?;
    let adam = AdamConfig::default().learning_rate(Schedule::linear((0, 1e-3), (steps, 0.0))).init()?;
    let pace = OffPolicyConfig::default().batch_size(64).replay_ratio(16.0).warmup_steps(1_000);
    let algorithm = pace.target_period_updates(100).init(DqnConfig::default().double(true).init()?, adam, replay)?;

    let runner = RunConfig::default().steps(steps).init(sampler, agent, algorithm)?;
    let episodes = runner.with_evaluator(evaluator)?.train()?.evaluation;
    println!("mean score {}", Summary::of(episodes.iter().map(|episode| episode.score)).mean);
    Ok(())
}
