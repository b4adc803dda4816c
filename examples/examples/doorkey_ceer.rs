//! Trains CEER to fetch a key, open a door and reach a goal, from a reward that comes only at the end.

use rlburn::agents::{DqnAgent, EpsilonGreedyConfig};
use rlburn::algos::{AdamConfig, CeerConfig, OffPolicyConfig};
use rlburn::core::{Schedule, Seed};
use rlburn::models::{Init, ModelConfig, device};
use rlburn::replay::{ReplayConfig, Returns};
use rlburn::runners::{Console, RunConfig};
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

fn main() -> anyhow::Result<()> {
    let (seed, device) = (Seed::new(0), device(&std::env::args().nth(1).unwrap_or("cpu".into()))?);
    let make_env = |_| rlburn::envs::make("doorkey");
    let sampler = SamplerConfig::default().envs(8).workers(1).init(make_env, seed)?;
    let spec = sampler.spec();

    // The agent is DQN's, with one small convolution.
    let model = ModelConfig::default().channels(vec![16]).kernel_sizes(vec![3]).strides(vec![1]).paddings(vec![0]);
    let model = model.hidden_sizes(vec![128]).init(Init::Kaiming).init_q(spec, seed, &device)?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (1_000_000, 0.01)));
    let agent = DqnAgent::new(model, &exploration.eval_epsilon(0.01), spec, seed)?;

    // Only the replay and the loss are CEER's own.
    let pace = OffPolicyConfig::default().warmup_steps(10_000).target_period_updates(250);
    let replay = ReplayConfig::default().size(100_000).init_graph(
        spec,
        sampler.envs(),
        Returns::default(),
        pace.batch_size,
        seed,
    )?;
    let adam = AdamConfig::default().learning_rate(Schedule::constant(1e-4)).epsilon(1e-8);
    let algorithm = pace.init(CeerConfig::default().init()?, adam.max_gradient_norm(f64::INFINITY).init()?, replay)?;

    let runner = RunConfig::default().steps(1_000_000).init(sampler, agent, algorithm)?;
    runner.with_evaluator(EvalConfig::default().init(make_env, seed)?)?.with_logger(Console::new()).train()?;
    Ok(())
}
