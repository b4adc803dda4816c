//! Trains a small double, dueling, prioritized, 8-step DQN on an Atari game, and ends with an evaluation.
//!
//! At its default length it is the `pong` preset, composed by hand: one seed gives both the same weights.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rlburn::agents::{DqnAgent, EpsilonGreedyConfig};
use rlburn::algos::{AdamConfig, DqnConfig, OffPolicyConfig};
use rlburn::atari::AtariConfig;
use rlburn::core::{Schedule, Seed};
use rlburn::models::{Init, ModelConfig, device};
use rlburn::replay::{ReplayConfig, Returns};
use rlburn::runners::{Console, RunConfig, RunFolder, Stop};
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

/// Trains DQN on an Atari game.
#[derive(Parser)]
struct Arguments {
    /// The game, such as pong, breakout or space_invaders.
    #[arg(default_value = "pong")]
    game: String,
    /// Environment steps in all, of 4 frames each.
    #[arg(default_value_t = 380_000)]
    steps: u64,
    /// The root of every random stream.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Where the network runs: cpu, ndarray or cuda.
    #[arg(long, default_value = "cpu")]
    device: String,
    /// The folder of a run to go on with. The other arguments must be those that it had.
    #[arg(long)]
    resume: Option<PathBuf>,
}

fn main() -> anyhow::Result<ExitCode> {
    let Arguments { game, steps, seed, device: device_name, resume } = Arguments::parse();
    let run = RunConfig::default().steps(steps).seed(seed).log_every(20_000).episode_window(20).asynchronous(true);
    let (seed, device) = (Seed::new(seed), device(&device_name)?);

    // The sampler steps 16 games at once. The evaluator has games of its own.
    let make_env = |_| AtariConfig::default().init(&game);
    let sampler = SamplerConfig::default().envs(16).horizon(4).init(make_env, seed)?;
    let evaluator = EvalConfig::default().episodes(20).init(make_env, seed)?;
    let spec = sampler.spec();

    // The agent owns the networks, and explores.
    let model = ModelConfig::default().channels(vec![16, 32, 32]).hidden_sizes(vec![256]).dueling(true);
    let model = model.centre(true).init(Init::Kaiming).output_scale(0.1).init_q(spec, seed, &device)?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (30_000, 0.002)));
    let agent = DqnAgent::new(model, &exploration, spec, seed)?;

    // The algorithm owns the loss, the optimizer and replay.
    let loss = DqnConfig::default().double(true).init()?;
    let learning_rate = Schedule::linear((steps / 2, 1e-3), (steps.max(1), 2e-5));
    let adam = AdamConfig::default().learning_rate(learning_rate).epsilon(1e-5).init()?;
    let returns = Returns::default().n_step(8);
    let replay = ReplayConfig::default().size(70_000).prioritized(true).priority_exponent(0.7);
    let replay = replay.init(spec, sampler.envs(), returns, seed)?;
    let pace = OffPolicyConfig::default().batch_size(32).warmup_steps(5_000).replay_ratio(2.0);
    let algorithm = pace.target_period_updates(200).init(loss, adam, replay)?;

    // The runner joins them. It collects each batch while the algorithm learns from the one before.
    let runner = run.init(sampler, agent, algorithm)?.with_evaluator(evaluator)?;
    let folder =
        resume.map_or_else(|| RunFolder::create_numbered(format!("runs/atari_dqn-{game}")), RunFolder::open)?;
    println!("Training on {game}. The logs and weights go to {}.", folder.path().display());
    // Ctrl-C saves a checkpoint before it stops the run.
    let stop = Stop::on_signals()?;
    runner.with_folder(folder).with_stop(&stop).with_logger(Console::new()).train()?;
    Ok(stop.exit_status().into())
}
