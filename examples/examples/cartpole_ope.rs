//! Trains DQN on CartPole and logs a careless version of it. From those logs alone it then estimates what a more
//! careful version would score, and plays that one to compare. It takes under a minute.

use rlburn::agents::{Agent, DqnAgent, EpsilonGreedyConfig, Mode};
use rlburn::algos::{AdamConfig, DqnConfig, EstimatorConfig, FqeConfig, OffPolicyConfig, TargetPolicy};
use rlburn::core::{Schedule, Seed};
use rlburn::models::{ModelConfig, device};
use rlburn::replay::{DatasetConfig, DatasetWriter, ReplayConfig, Returns};
use rlburn::runners::RunConfig;
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

const DISCOUNT: f64 = 0.98;

fn main() -> anyhow::Result<()> {
    let (seed, cpu, make_env) = (Seed::new(0), device("cpu")?, |_| rlburn::envs::make("cartpole"));

    // Train, as `cartpole_dqn` explains.
    let sampler = SamplerConfig::default().horizon(4).init(make_env, seed)?;
    let spec = &sampler.spec().clone();
    let model = ModelConfig::default().hidden_sizes(vec![128, 128]).init_q(spec, seed, &cpu)?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (20_000, 0.02)));
    let adam = AdamConfig::default().learning_rate(Schedule::linear((0, 1e-3), (50_000, 0.0))).epsilon(1e-6).init()?;
    let replay = ReplayConfig::default().size(50_000).init(spec, 1, Returns::default().n_step(3), seed)?;
    let pace = OffPolicyConfig::default().batch_size(128).warmup_steps(1_000).replay_ratio(32.0);
    let algorithm = pace.target_period_updates(100).init(DqnConfig::default().double(true).init()?, adam, replay)?;
    let agent = DqnAgent::new(model, &exploration, spec, seed)?;
    let mut runner = RunConfig::default().steps(50_000).init(sampler, agent, algorithm)?;
    runner.train()?;

    // The trained network, which takes a random action with probability ε.
    let player = |epsilon| -> anyhow::Result<_> {
        let exploration = exploration.clone().eval_epsilon(epsilon);
        let mut agent = DqnAgent::new(runner.agent().network().clone(), &exploration, spec, seed)?;
        agent.set_mode(Mode::Eval);
        Ok(agent)
    };
    let mut evaluator = EvalConfig::default().episodes(1000).init(make_env, seed)?;

    // Record the careless one.
    let (path, mut writer) = (std::env::temp_dir().join("cartpole.json"), DatasetWriter::new(Vec::new(), spec, seed));
    evaluator.watch(&mut player(0.7)?, 0, |step| writer.push(step.game, step.transition, step.probability))?;
    std::fs::write(&path, writer.finish()?)?;

    // Judge the careful one, which plays no episode for this.
    let (data, mut careful) = (DatasetConfig::default().read(&path, spec)?, player(0.5)?);
    let network = FqeConfig::model(&spec.observation);
    let config = FqeConfig::default().discount(DISCOUNT);
    let mut fqe = config.init(TargetPolicy::of_agent(&mut careful)?, network.builder(&spec.observation, &cpu), seed)?;
    fqe.train(&data)?;
    let estimates = EstimatorConfig::default().estimate(&mut fqe, &data, seed)?;
    println!("the logged policy: {:.1}", estimates.behavior.mean);
    for (name, estimate) in [("DM", estimates.direct?), ("DR", estimates.doubly_robust?)] {
        println!("the other, by {name}:  {:.1} ({:.1} to {:.1})", estimate.value, estimate.low, estimate.high);
    }
    estimates.warnings.iter().for_each(|warning| println!("warning: {warning}"));

    let games = evaluator.evaluate(&mut player(0.5)?, 0)?;
    let total: f64 = games.iter().map(|game| (1.0 - DISCOUNT.powf(game.score)) / (1.0 - DISCOUNT)).sum();
    println!("the other, played: {:.1}", total / games.len() as f64);
    Ok(())
}
