//! An algorithm of your own, in Four Rooms: Q-learning from each fresh batch, with no replay and no target network.
//!
//! To change only the loss of an algorithm that has those, implement `Loss`, as `custom_loss.rs` does.

use rlburn::agents::{Agent, DqnAgent, EpsilonGreedyConfig, OffPolicyAgent};
use rlburn::algos::{Adam, AdamConfig, Algorithm, Minibatch, Optimizer};
use rlburn::core::{End, Metrics, Result, Samples, Schedule, Seed, StateReader, StateWriter, Stateful, Summary};
use rlburn::models::{ModelConfig, QModel, device, values};
use rlburn::replay::Batch;
use rlburn::runners::RunConfig;
use rlburn::samplers::{EvalConfig, Sampler, SamplerConfig};

const ENVS: usize = 32;
const DISCOUNT: f32 = 0.95;

struct QLearning {
    adam: Adam,
    updates: u64,
    metrics: Metrics,
}

impl Algorithm<DqnAgent<QModel>> for QLearning {
    fn optimize(&mut self, agent: &mut DqnAgent<QModel>, samples: &Samples, steps: u64) -> Result<()> {
        let mut batch = Batch::new(agent.spec(), samples.steps());
        for item in 0..samples.steps() {
            let step = samples.transition(item);
            batch.observation.item_mut(item).copy_from(step.observation)?;
            batch.action.item_mut(item).copy_from(step.action)?;
            batch.next_observation.item_mut(item).copy_from(step.next_observation)?;
            batch.columns.copy_from(item, step.columns)?;
            batch.next_columns.copy_from(item, step.next_columns)?;
            batch.reward[item] = step.reward;
            // An episode that was only cut off has a future.
            batch.discount[item] = if step.end == Some(End::Terminated) { 0.0 } else { DISCOUNT };
        }
        let batch = Minibatch::for_agent(&batch, agent)?;

        // Only `forward` has gradients.
        let target = batch.target(agent.online(&batch.next_observation).q.max_dim(1));
        let loss = (target - batch.of_action(agent.forward(&batch.observation).q)).square().mean();
        let gradients = agent.online_mut().backward(&loss);
        agent.online_mut().change_parameters(|parameters| self.adam.step(parameters, &gradients, steps))?;

        self.metrics.record("loss", values(loss));
        self.updates += 1;
        Ok(())
    }

    fn updates(&self) -> u64 {
        self.updates
    }

    fn samples_trained_on(&self) -> u64 {
        self.updates * ENVS as u64
    }

    fn metrics(&mut self) -> &mut Metrics {
        &mut self.metrics
    }
}

impl Stateful for QLearning {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&self.updates)?;
        self.metrics.save(state)?;
        self.adam.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.updates = state.value()?;
        self.metrics.restore(state)?;
        self.adam.restore(state)
    }
}

fn main() -> anyhow::Result<()> {
    let (steps, seed, make_env) = (300_000, Seed::new(0), |_| rlburn::envs::make("fourrooms"));
    let sampler = SamplerConfig::default().envs(ENVS).workers(1).init(make_env, seed)?;
    let (evaluator, spec) = (EvalConfig::default().init(make_env, seed)?, sampler.spec());

    let model = ModelConfig::default().hidden_sizes(vec![64]).init_q(spec, seed, &device("cpu")?)?;
    let agent = DqnAgent::new(model, &EpsilonGreedyConfig::default().epsilon(Schedule::constant(0.5)), spec, seed)?;
    let adam = AdamConfig::default().learning_rate(Schedule::linear((0, 3e-3), (steps, 0.0))).init()?;
    let algorithm = QLearning { adam, updates: 0, metrics: Metrics::new(&["loss"]) };

    let runner = RunConfig::default().steps(steps).init(sampler, agent, algorithm)?;
    let episodes = runner.with_evaluator(evaluator)?.train()?.evaluation;
    println!("mean score {}", Summary::of(episodes.iter().map(|episode| episode.score)).mean);
    Ok(())
}
