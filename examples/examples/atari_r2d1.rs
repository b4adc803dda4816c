//! Trains R2D1, a recurrent DQN that learns from sequences, on an Atari game, and ends with an evaluation.
//!
//! It is the `atari-r2d1` preset, composed by hand.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rlburn::agents::{DqnAgent, EpsilonGreedyConfig};
use rlburn::algos::{AdamConfig, OffPolicyConfig, R2d1Config, R2d1Replay};
use rlburn::atari::AtariConfig;
use rlburn::core::{Schedule, Seed};
use rlburn::models::{ModelConfig, device};
use rlburn::replay::{ReplayConfig, Returns, SequenceConfig};
use rlburn::runners::{Console, RunConfig, RunFolder, Stop};
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

/// Trains R2D1 on an Atari game.
#[derive(Parser)]
struct Arguments {
    /// The game, such as pong, breakout or space_invaders.
    #[arg(default_value = "pong")]
    game: String,
    /// Environment steps in all, of 4 frames each. Learning starts after 100,000.
    #[arg(default_value_t = 5_000_000)]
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

    // A sequence is 40 steps of burn-in and 80 of training, and one starts every 40 steps. So does a batch, and a game
    // that ends waits for the next: episodes then start where sequences do.
    let shape = SequenceConfig::default().burn_in_steps(40).sequence_steps(80).state_interval(40);
    let make_env = |_| AtariConfig::default().clip_reward(false).init(&game);
    let sampler = SamplerConfig::default().envs(32).horizon(shape.state_interval).wait_reset(true);
    let sampler = sampler.decorrelation_steps(1000).init(make_env, seed)?;
    let evaluator = EvalConfig::default().episodes(20).init(make_env, seed)?;
    let spec = sampler.spec();

    // The agent keeps a recurrent state for each game, and each game has an ε of its own.
    let model = ModelConfig::default().recurrent(true).dueling(true).init_q(spec, seed, &device)?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((100_000, 1.0), (1_000_000, 0.1)));
    let agent = DqnAgent::new(model, &exploration.epsilon_final_min(Some(0.0005)), spec, seed)?;

    // A new sequence's priority comes from the Q-values that were acted on in its last 40 steps.
    let loss = R2d1Config::default().input_priority_shift(Some(2)).init()?;
    let sequences = ReplayConfig::default()
        .compress(true)
        .prioritized(true)
        .priority_exponent(0.9)
        .importance_exponent(Schedule::constant(0.6))
        .init_sequences(spec, sampler.envs(), Returns::new(0.997, 5), shape, seed)?;
    let replay = R2d1Replay::new(sequences, &loss)?;

    let adam = AdamConfig::default().learning_rate(Schedule::constant(1e-4)).epsilon(1e-3).max_gradient_norm(80.0);
    let pace = OffPolicyConfig::default().warmup_steps(100_000).replay_ratio(4.0).target_period_updates(2500);
    let runner = run.init(sampler, agent, pace.init(loss, adam.init()?, replay)?)?.with_evaluator(evaluator)?;
    let folder =
        resume.map_or_else(|| RunFolder::create_numbered(format!("runs/atari_r2d1-{game}")), RunFolder::open)?;
    println!("Training on {game}. The logs and weights go to {}.", folder.path().display());
    // Ctrl-C saves a checkpoint before it stops the run.
    let stop = Stop::on_signals()?;
    runner.with_folder(folder).with_stop(&stop).with_logger(Console::new()).train()?;
    Ok(stop.exit_status().into())
}
