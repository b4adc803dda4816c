//! Trains a fresh DQN head on convolutions that were trained before, and that stay as they are.
//!
//! The file may be one of rlpyt's snapshots, an encoder of rlpyt/ul's, or the `model.safetensors` that the `atari_dqn`
//! example leaves. Replay keeps what the convolutions made of each observation, so an update runs only the head.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rlburn::agents::{Agent, DqnAgent, EpsilonGreedyConfig};
use rlburn::algos::{AdamConfig, DqnConfig, LatentReplay, OffPolicyConfig};
use rlburn::atari::{AtariConfig, Preprocessing};
use rlburn::core::{Schedule, Seed, Space};
use rlburn::models::{Hints, Init, ModelConfig, WeightsFile, device};
use rlburn::replay::{ReplayConfig, Returns};
use rlburn::runners::{Console, RunConfig, RunFolder, Stop};
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

/// Trains DQN on an Atari game, on top of frozen convolutions.
#[derive(Parser)]
struct Arguments {
    /// The file that holds the convolutions.
    file: PathBuf,
    /// The game, such as pong, breakout or space_invaders.
    #[arg(default_value = "pong")]
    game: String,
    /// Environment steps in all, of 4 frames each.
    #[arg(default_value_t = 200_000)]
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
    let Arguments { file, game, steps, seed, device: device_name, resume } = Arguments::parse();
    let run = RunConfig::default().steps(steps).seed(seed).log_every(20_000).episode_window(20);
    let (seed, device) = (Seed::new(seed), device(&device_name)?);

    // The keys and shapes show the network, and the frames that it was trained on.
    let file = WeightsFile::read(file)?;
    let found = file.recognise(&Hints::default())?;
    let preprocessing = match found.observation {
        Space::Image { height: 104, .. } => Preprocessing::Rlpyt,
        _ if found.is_ul => Preprocessing::RlpytUl,
        _ => Preprocessing::Gymnasium,
    };
    let make_env = |_| AtariConfig::like(preprocessing).init(&game);
    let sampler = SamplerConfig::default().envs(16).init(make_env, seed)?;
    let evaluator = EvalConfig::default().episodes(20).init(make_env, seed)?;
    let spec = sampler.spec();

    // Those convolutions, frozen, under a head of our own.
    let ModelConfig { channels, kernel_sizes, strides, paddings, .. } = found.model;
    println!("Assuming {preprocessing:?} frames, the strides {strides:?} and the paddings {paddings:?}.");
    let model =
        ModelConfig::default().channels(channels).kernel_sizes(kernel_sizes).strides(strides).paddings(paddings);
    let model = model.stop_conv_grad(true).hidden_sizes(vec![256]).dueling(true).init(Init::Kaiming).output_scale(0.1);
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (50_000, 0.005)));
    let mut agent = DqnAgent::new(model.init_q(spec, seed, &device)?, &exploration, spec, seed)?.storing_latent()?;
    agent.load_conv(&file, None)?;

    let replay = ReplayConfig::default().size(100_000).prioritized(true);
    let replay = LatentReplay::new(&replay, &agent, sampler.envs(), Returns::default().discount(0.98).n_step(5), seed)?;
    let learning_rate = Schedule::linear((steps / 2, 8e-4), (steps.max(1), 2e-5));
    let adam = AdamConfig::default().learning_rate(learning_rate).epsilon(3.75e-5).init()?;
    let pace = OffPolicyConfig::default().batch_size(64).warmup_steps(5_000).replay_ratio(4.0);
    let algorithm = pace.target_period_updates(100).init(DqnConfig::default().double(true).init()?, adam, replay)?;

    let runner = run.init(sampler, agent, algorithm)?.with_evaluator(evaluator)?;
    let folder = resume
        .map_or_else(|| RunFolder::create_numbered(format!("runs/atari_pretrained_conv-{game}")), RunFolder::open)?;
    println!("Training on {game}. The logs and weights go to {}.", folder.path().display());
    // Ctrl-C saves a checkpoint before it stops the run.
    let stop = Stop::on_signals()?;
    runner.with_folder(folder).with_stop(&stop).with_logger(Console::new()).train()?;
    Ok(stop.exit_status().into())
}
