//! A runner of your own: a loop over sampler, agent and algorithm that stops as soon as CartPole is solved.

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig, Mode};
use rlburn_algos::{AdamConfig, Algorithm, DqnConfig, OffPolicyConfig};
use rlburn_core::{Schedule, Seed, Summary};
use rlburn_models::{ModelConfig, device};
use rlburn_replay::{ReplayConfig, Returns};
use rlburn_samplers::{EvalConfig, Sampler, SamplerConfig};

fn main() -> anyhow::Result<()> {
    let (seed, make_env) = (Seed::new(0), |_| rlburn_envs::make("cartpole"));
    let mut sampler = SamplerConfig::default().horizon(4).init(make_env, seed)?;
    let (mut evaluator, spec) = (EvalConfig::default().episodes(20).init(make_env, seed)?, sampler.spec());

    let model = ModelConfig::default().hidden_sizes(vec![128, 128]).init_q(spec, seed, &device("cpu")?)?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (10_000, 0.02)));
    let mut agent = DqnAgent::new(model, &exploration, spec, seed)?;

    let replay = ReplayConfig::default().size(50_000).init(spec, sampler.envs(), Returns::default().n_step(3), seed)?;
    let adam = AdamConfig::default().learning_rate(Schedule::constant(1e-3)).init()?;
    let pace = OffPolicyConfig::default().batch_size(64).replay_ratio(16.0).warmup_steps(1_000);
    let mut algorithm =
        pace.target_period_updates(100).init(DqnConfig::default().double(true).init()?, adam, replay)?;
    algorithm.check(&agent)?;

    // One batch's memory serves the whole run. The steps taken are the clock of every schedule.
    let (mut samples, mut steps, mut score) = (sampler.samples(&agent), 0, 0.0);
    while score < 475.0 && steps < 200_000 {
        agent.set_mode(Mode::Sample);
        sampler.collect(&mut agent, steps, &mut samples)?;
        steps += samples.steps() as u64;

        agent.set_mode(Mode::Train);
        algorithm.optimize(&mut agent, &samples, steps)?;

        if steps % 2_000 == 0 {
            // This reports any loss that was not finite.
            algorithm.settle(&mut agent)?;
            score = Summary::of(evaluator.evaluate(&mut agent, steps)?.iter().map(|game| game.score)).mean;
            println!("step {steps}: mean score {score}");
        }
    }
    Ok(())
}
