//! Trains double, 3-step DQN on CartPole, scoring it as it learns. It takes a few seconds.

use rlburn::agents::{DqnAgent, EpsilonGreedyConfig};
use rlburn::algos::{AdamConfig, DqnConfig, OffPolicyConfig};
use rlburn::core::{Schedule, Seed};
use rlburn::models::{ModelConfig, device};
use rlburn::replay::{ReplayConfig, Returns};
use rlburn::runners::{Console, RunConfig};
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

fn main() -> anyhow::Result<()> {
    let run = RunConfig::default().steps(100_000).log_every(10_000).evaluate_at_logs(true);
    let seed = Seed::new(run.seed);

    // One environment takes 4 steps, and then there is one update.
    let make_env = |_| rlburn::envs::make("cartpole");
    let sampler = SamplerConfig::default().horizon(4).init(make_env, seed)?;
    let evaluator = EvalConfig::default().episodes(100).workers(1).init(make_env, seed)?;
    let spec = sampler.spec();

    // The agent owns the networks, and explores.
    let model = ModelConfig::default().hidden_sizes(vec![128, 128]).init_q(spec, seed, &device("cpu")?)?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (20_000, 0.02)));
    let agent = DqnAgent::new(model, &exploration.eval_epsilon(0.0), spec, seed)?;

    // The algorithm owns the loss, the optimizer and replay.
    let loss = DqnConfig::default().double(true).init()?;
    let adam =
        AdamConfig::default().learning_rate(Schedule::linear((0, 1e-3), (run.steps, 0.0))).epsilon(1e-6).init()?;
    let replay =
        ReplayConfig::default().size(100_000).init(spec, sampler.envs(), Returns::default().n_step(3), seed)?;
    let pace = OffPolicyConfig::default().batch_size(128).warmup_steps(1_000).replay_ratio(32.0);
    let algorithm = pace.target_period_updates(100).init(loss, adam, replay)?;

    // The runner joins them. With no folder, it writes nothing.
    run.init(sampler, agent, algorithm)?.with_evaluator(evaluator)?.with_logger(Console::new()).train()?;
    Ok(())
}
