//! A runner of your own: a loop over sampler, agent and algorithm that stops as soon as CartPole is solved.
//!
//! It keeps the usual logs and checkpoints in `runs/own-loop`, and goes on from there if it is started again.

use std::path::Path;

use rlburn::agents::{Agent, DqnAgent, EpsilonGreedyConfig, Mode};
use rlburn::algos::{AdamConfig, Algorithm, DqnConfig, OffPolicyConfig};
use rlburn::core::{Schedule, Seed};
use rlburn::models::{ModelConfig, device};
use rlburn::replay::{ReplayConfig, Returns};
use rlburn::runners::{RunConfig, RunFolder};
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

fn main() -> rlburn::Result<()> {
    let seed = Seed::new(0);
    let make_env = |_| rlburn::envs::make("cartpole");
    let mut sampler = SamplerConfig::default().horizon(4).init(make_env, seed)?;
    let mut evaluator = EvalConfig::default().episodes(20).init(make_env, seed)?;
    let spec = sampler.spec();

    let model = ModelConfig::default().hidden_sizes(vec![128, 128]).init_q(spec, seed, &device("cpu")?)?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (10_000, 0.02)));
    let mut agent = DqnAgent::new(model, &exploration, spec, seed)?;

    let replay = ReplayConfig::default().size(50_000).init(spec, sampler.envs(), Returns::default().n_step(3), seed)?;
    let adam = AdamConfig::default().learning_rate(Schedule::constant(1e-3)).init()?;
    let pace = OffPolicyConfig::default().batch_size(64).replay_ratio(16.0).warmup_steps(1_000);
    let mut algorithm =
        pace.target_period_updates(100).init(DqnConfig::default().double(true).init()?, adam, replay)?;

    let path = Path::new("runs/own-loop");
    let folder = if path.exists() { RunFolder::open(path) } else { RunFolder::create(path) }?;
    let mut log = RunConfig::default().steps(200_000).log_every(2_000).init_log(folder)?;
    log.start(&mut agent, &mut algorithm, &mut [&mut sampler, &mut evaluator])?;

    // One batch's memory serves the whole run. The steps taken are the clock of every schedule.
    let mut samples = sampler.samples(&agent);
    let mut score = 0.0;
    while score < 475.0 && log.progress().steps < log.progress().total_steps {
        let steps = log.progress().steps;
        agent.set_mode(Mode::Sample);
        sampler.collect(&mut agent, steps, &mut samples)?;
        agent.set_mode(Mode::Train);
        algorithm.optimize(&mut agent, &samples, steps + samples.steps() as u64)?;
        log.count(&samples, &agent, &mut algorithm)?;

        if log.is_row_due() {
            let row = log.write_row(&mut agent, &mut algorithm)?;
            evaluator.evaluate(&mut agent, row.steps)?;
            log.write_evaluation(evaluator.latest())?;
            log.save_checkpoint(&mut agent, &mut algorithm, &[&sampler, &evaluator])?;
            score = evaluator.latest().mean_score();
            println!("step {}: mean score {score}", row.steps);
        }
    }
    log.finish(&mut agent, &mut algorithm, &[&sampler, &evaluator])
}
