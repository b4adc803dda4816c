//! Trains Rainbow on an Atari game, and ends with an evaluation. Each of its six ingredients is one setting of one
//! part.
//!
//! It is the `atari-rainbow` preset, composed by hand.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rlburn::agents::{DqnAgent, EpsilonGreedyConfig};
use rlburn::algos::{AdamConfig, DqnConfig, OffPolicyConfig};
use rlburn::atari::AtariConfig;
use rlburn::core::{Schedule, Seed};
use rlburn::models::{ModelConfig, device};
use rlburn::replay::{NewPriority, ReplayConfig, Returns};
use rlburn::runners::{Console, RunConfig, RunFolder, Stop};
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

/// Trains Rainbow on an Atari game.
#[derive(Parser)]
struct Arguments {
    /// The game, such as pong, breakout or space_invaders.
    #[arg(default_value = "pong")]
    game: String,
    /// Environment steps in all, of 4 frames each. The published results took 50 million.
    #[arg(default_value_t = 1_000_000)]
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
    let run = RunConfig::default().steps(steps).seed(seed).log_every(50_000);
    let (seed, device) = (Seed::new(seed), device(&device_name)?);

    let make_env = |_| AtariConfig::default().episodic_lives(true).init(&game);
    let sampler = SamplerConfig::default().envs(16).decorrelation_steps(1000).init(make_env, seed)?;
    let evaluator = EvalConfig::default().episodes(20).init(make_env, seed)?;
    let spec = sampler.spec();

    // Three ingredients are the network's. Its noise explores, so ε is 0.
    let model = ModelConfig::default().dueling(true).categorical(true).noisy(true).init_q(spec, seed, &device)?;
    let agent = DqnAgent::new(model, &EpsilonGreedyConfig::default().epsilon(Schedule::constant(0.0)), spec, seed)?;

    // One is the loss's, which is the categorical one because the network is.
    let loss = DqnConfig::default().double(true).init()?;

    // Two are replay's: priorities, and 3-step returns.
    let replay = ReplayConfig::default()
        .compress(true)
        .prioritized(true)
        .priority_exponent(0.5)
        .importance_exponent(Schedule::linear((20_000, 0.4), (50_000_000, 1.0)))
        .new_priority(NewPriority::Largest)
        .init(spec, sampler.envs(), Returns::default().n_step(3), seed)?;

    let adam = AdamConfig::default().learning_rate(Schedule::constant(6.25e-5)).epsilon(1.5625e-4).init()?;
    let pace = OffPolicyConfig::default().warmup_steps(20_000).target_period_updates(2000);
    let runner = run.init(sampler, agent, pace.init(loss, adam, replay)?)?.with_evaluator(evaluator)?;
    let folder =
        resume.map_or_else(|| RunFolder::create_numbered(format!("runs/atari_rainbow-{game}")), RunFolder::open)?;
    println!("Training on {game}. The logs and weights go to {}.", folder.path().display());
    // Ctrl-C saves a checkpoint before it stops the run.
    let stop = Stop::on_signals()?;
    runner.with_folder(folder).with_stop(&stop).with_logger(Console::new()).train()?;
    Ok(stop.exit_status().into())
}
