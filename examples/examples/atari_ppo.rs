//! Trains PPO on an Atari game, and ends with an evaluation.
//!
//! At its default length it is the `atari-ppo` preset, composed by hand: one seed gives both the same weights.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rlburn::agents::ActorCriticConfig;
use rlburn::algos::{AdamConfig, OnPolicyConfig, PolicyGradientConfig};
use rlburn::atari::AtariConfig;
use rlburn::core::{Schedule, Seed};
use rlburn::models::{Init, ModelConfig, device};
use rlburn::runners::{Console, RunConfig, RunFolder, Stop};
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

/// Trains PPO on an Atari game.
#[derive(Parser)]
struct Arguments {
    /// The game, such as pong, breakout or space_invaders.
    #[arg(default_value = "pong")]
    game: String,
    /// Environment steps in all, of 4 frames each.
    #[arg(default_value_t = 600_000)]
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
    let run = RunConfig::default().steps(steps).seed(seed).log_every(20_000).episode_window(20);
    let (seed, device) = (Seed::new(seed), device(&device_name)?);

    // The sampler takes 64 steps in each of 16 games. The evaluator has games of its own.
    let make_env = |_| AtariConfig::default().episodic_lives(true).init(&game);
    let sampler = SamplerConfig::default().envs(16).horizon(64).init(make_env, seed)?;
    let evaluator = EvalConfig::default().episodes(20).init(make_env, seed)?;
    let spec = sampler.spec();

    // One network gives both the policy and the value.
    let model = ModelConfig::default().channels(vec![16, 32, 32]).hidden_sizes(vec![256]);
    let model = model.centre(true).init(Init::Kaiming).output_scale(0.1);
    let agent = ActorCriticConfig::default().shared_network(true).init(
        model.builder(&spec.observation, &device),
        spec,
        seed,
    )?;

    // The clip makes this PPO. Without it, and with one epoch of one minibatch, it is A2C.
    let loss = PolicyGradientConfig::default().ratio_clip(Some(Schedule::constant(0.2)));
    let loss = loss.value_coefficient(1.0).normalize_advantages(true).init()?;
    let learning_rate = Schedule::linear((steps / 2, 5e-4), (steps.max(1), 2e-5));
    let adam = AdamConfig::default().learning_rate(learning_rate).epsilon(1e-5).max_gradient_norm(0.5).init()?;
    let algorithm = OnPolicyConfig::default().lambda(0.95).epochs(3).minibatches(4).init(loss, adam, seed)?;

    // The runner joins them.
    let runner = run.init(sampler, agent, algorithm)?.with_evaluator(evaluator)?;
    let folder =
        resume.map_or_else(|| RunFolder::create_numbered(format!("runs/atari_ppo-{game}")), RunFolder::open)?;
    println!("Training on {game}. The logs and weights go to {}.", folder.path().display());
    // Ctrl-C saves a checkpoint before it stops the run.
    let stop = Stop::on_signals()?;
    runner.with_folder(folder).with_stop(&stop).with_logger(Console::new()).train()?;
    Ok(stop.exit_status().into())
}
