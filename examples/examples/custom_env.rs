//! An environment of your own, which DQN learns in seconds: move a basket under a falling ball.

use rand::RngExt;
use rlburn_agents::{DqnAgent, EpsilonGreedyConfig};
use rlburn_algos::{AdamConfig, DqnConfig, OffPolicyConfig};
use rlburn_core::{
    Env, EnvSpec, Result, Rng, Schedule, Seed, Space, StateReader, StateWriter, Stateful, Step, Summary, Values,
    ValuesMut,
};
use rlburn_models::{ModelConfig, device};
use rlburn_replay::{ReplayConfig, Returns};
use rlburn_runners::RunConfig;
use rlburn_samplers::{EvalConfig, Sampler, SamplerConfig};

/// A catch scores 1, and a miss −1.
#[derive(Default)]
struct Catch {
    /// From the basket to the ball, in columns.
    offset: i8,
    height: i8,
}

impl Catch {
    fn observe(&self, observation: ValuesMut<'_>) -> Result<()> {
        observation.write(&[f32::from(self.offset), f32::from(self.height)])
    }
}

impl Env for Catch {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("catch", Space::symmetric(&[10.0, 5.0]), Space::Discrete { count: 3 })
    }

    /// Draw only from `rng`, and the run's seed decides every game.
    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        (self.offset, self.height) = (rng.random_range(-4..=4), 5);
        self.observe(observation)
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        (self.offset, self.height) = (self.offset + [1, 0, -1][action.choice(3)?], self.height - 1);
        self.observe(observation)?;
        Ok(match self.height {
            0 => Step::new(if self.offset == 0 { 1.0 } else { -1.0 }).terminated_if(true),
            _ => Step::new(0.0),
        })
    }
}

/// With these, a run resumes exactly. With an empty `impl`, its games would start again.
impl Stateful for Catch {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&(self.offset, self.height))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.value().map(|saved| (self.offset, self.height) = saved)
    }
}

fn main() -> anyhow::Result<()> {
    let (seed, make_env) = (Seed::new(0), |_| Ok(Catch::default()));
    let sampler = SamplerConfig::default().horizon(4).init(make_env, seed)?;
    let (evaluator, spec) = (EvalConfig::default().init(make_env, seed)?, sampler.spec());

    let model = ModelConfig::default().hidden_sizes(vec![64, 64]).init_q(spec, seed, &device("cpu")?)?;
    let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::constant(0.5)).eval_epsilon(0.0);
    let agent = DqnAgent::new(model, &exploration, spec, seed)?;

    let replay = ReplayConfig::default().size(20_000).init(spec, sampler.envs(), Returns::default(), seed)?;
    let adam = AdamConfig::default().learning_rate(Schedule::constant(1e-3)).init()?;
    let pace = OffPolicyConfig::default().warmup_steps(500).target_period_updates(100);
    let algorithm = pace.init(DqnConfig::default().init()?, adam, replay)?;

    let runner = RunConfig::default().steps(20_000).init(sampler, agent, algorithm)?;
    let games = runner.with_evaluator(evaluator)?.train()?.evaluation;
    println!("mean score {}", Summary::of(games.iter().map(|game| game.score)).mean);
    Ok(())
}
