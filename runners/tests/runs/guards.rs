//! Parts that are composed by hand get the refusals, and the modes, that the command line's get.

use rlburn_agents::{ActionSet, Agent, DqnAgent, EpsilonGreedyConfig, Mode};
use rlburn_algos::{
    AdamConfig, Algorithm, LatentReplay, Loss, Losses, OffPolicyConfig, R2d1Config, R2d1Replay, ReplayBuffer,
};
use rlburn_core::{
    Env, EnvSpec, Inputs, Metrics, Result, Rng, Samples, Seed, Space, Stateful, Step, Values, ValuesMut,
};
use rlburn_models::{Device, ModelConfig, QModel};
use rlburn_replay::{ReplayConfig, Returns, SequenceConfig};
use rlburn_runners::{RunConfig, RunFolder};
use rlburn_samplers::{EvalConfig, Sampler, SamplerConfig};

use crate::cells::Cells;
use crate::setup::{Setup, small_model};

type Dqn = DqnAgent<QModel>;

/// A loss that has no check of its own, and a term for every step.
struct OneStepLoss;

impl<B> Loss<Dqn, B> for OneStepLoss {
    fn losses(&self, _: &mut Dqn, _: &B) -> Losses {
        unreachable!("it is only checked")
    }

    fn takes_n_step_returns(&self) -> bool {
        false
    }
}

fn agent(model: ModelConfig, spec: &EnvSpec) -> Dqn {
    let model = model.fc_size(4).lstm_size(4).init_q(spec, Seed::new(0), &Device::flex()).unwrap();
    DqnAgent::new(model, &EpsilonGreedyConfig::default(), spec, Seed::new(0)).unwrap()
}

fn refusal(agent: &Dqn, memory: impl ReplayBuffer<Dqn>) -> String {
    let algorithm = OffPolicyConfig::default().init(OneStepLoss, AdamConfig::default().init().unwrap(), memory);
    algorithm.unwrap().check(agent).unwrap_err().to_string()
}

#[test]
fn every_replay_tells_its_n_step_and_those_of_single_steps_refuse_a_recurrent_agent() {
    let spec = Cells::corridor(true).spec();
    let (config, seed) = (ReplayConfig::default(), Seed::new(0));
    let (one_step, three_steps) = (Returns::default(), Returns::default().n_step(3));

    let frozen = agent(small_model().stop_conv_grad(true), &spec).storing_latent().unwrap();
    assert!(
        refusal(&frozen, LatentReplay::new(&config, &frozen, 1, three_steps, seed).unwrap()).contains("`algo.n_step`")
    );
    let recurrent = agent(small_model().recurrent(true), &spec);
    let sequences = config.init_sequences(&spec, 1, three_steps, SequenceConfig::default(), seed).unwrap();
    let sequences = R2d1Replay::new(sequences, &R2d1Config::default().init().unwrap()).unwrap();
    assert!(refusal(&recurrent, sequences).contains("`algo.n_step`"));

    assert!(refusal(&recurrent, config.init(&spec, 1, one_step, seed).unwrap()).contains("`model.recurrent`"));
    assert!(refusal(&recurrent, config.init_graph(&spec, 1, one_step, 0, seed).unwrap()).contains("`model.recurrent`"));
}

/// This agent samples with ε = 1, and with noise.
#[test]
fn an_evaluator_plays_in_evaluation_mode_and_leaves_the_mode_as_it_was() {
    let make_env = |_| rlburn_envs::make("cartpole");
    let spec = make_env(0).unwrap().spec();
    let play = |mode| {
        let mut agent = agent(small_model().noisy(true), &spec);
        agent.set_mode(mode);
        let episodes = EvalConfig::default().init(make_env, Seed::new(0)).unwrap().evaluate(&mut agent, 0).unwrap();
        (episodes, agent.choose(Inputs::new(&spec, 50).view(0)).unwrap().action)
    };
    let [(expected, greedy), (sampled, explored), (trained, _)] = [Mode::Eval, Mode::Sample, Mode::Train].map(play);
    assert!(sampled == expected && trained == expected && explored != greedy);
}

/// It shows one more choice than it has declared.
struct Overstepping(Space);

impl Stateful for Overstepping {}

impl Env for Overstepping {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("overstepping", Space::Discrete { count: 3 }, self.0.clone())
    }

    fn reset(&mut self, _: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        observation.write(&[3i64])
    }

    fn step(&mut self, _: Values<'_>, _: &mut Rng, _: ValuesMut<'_>) -> Result<Step> {
        Ok(Step::new(0.0))
    }
}

#[test]
fn a_fault_in_an_environments_spaces_is_called_what_it_is() {
    let bounded = |low: &[f32], high: &[f32]| Overstepping(Space::Continuous { low: low.into(), high: high.into() });
    let refusal = |low: &[f32], high: &[f32]| {
        SamplerConfig::default().init(|_| Ok(bounded(low, high)), Seed::new(0)).err().unwrap().to_string()
    };
    assert!(refusal(&[0.0], &[1.0]).contains("its observation is out of range"));
    assert!(
        refusal(&[1.0], &[0.0])
            .contains("in the actions of overstepping, the bounds of element 0 of a space are reversed")
    );
    assert!(refusal(&[0.0, 0.0], &[1.0]).contains("2 lower bounds, but 1 upper"));
    let of_agent = |high| ActionSet::of(&bounded(&[1.0], &[high]).spec()).unwrap_err().to_string();
    assert!(of_agent(1.0).contains("bounds of some width") && of_agent(f32::INFINITY).contains("discrete or bounded"));
}

/// Its replay takes nothing at first, and then a gigabyte for each step.
#[derive(Default)]
struct Growing {
    batches: u64,
    metrics: Metrics,
}

impl Stateful for Growing {}

impl Algorithm<Dqn> for Growing {
    fn bytes_to_come(&self, _: &Samples, steps: u64) -> Option<u64> {
        Some(if self.batches > 0 { steps << 30 } else { 0 })
    }

    fn optimize(&mut self, _: &mut Dqn, _: &Samples, _: u64) -> Result<()> {
        self.batches += 1;
        Ok(())
    }

    fn updates(&self) -> u64 {
        self.batches
    }

    fn samples_trained_on(&self) -> u64 {
        0
    }

    fn metrics(&mut self) -> &mut Metrics {
        &mut self.metrics
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_replay_that_outgrows_its_estimate_ends_the_run_with_a_checkpoint() {
    let sampler = SamplerConfig::default().envs(100).init(|_| rlburn_envs::make("cartpole"), Seed::new(0)).unwrap();
    let agent = agent(small_model(), sampler.spec());
    let runner = RunConfig::default().init(sampler, agent, Growing::default()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let error = runner.with_folder(RunFolder::create(&folder).unwrap()).train().unwrap_err();
    assert!(error.to_string().contains("at step 10000, replay needs another"), "{error}");
    assert!(folder.path().join("checkpoints/000000010000.ckpt").exists());
}

#[test]
fn the_agent_of_a_finished_run_is_in_evaluation_mode() {
    let mut runner = Setup::new(8).cartpole();
    runner.advance().unwrap();
    let mut agent = runner.into_agent();
    let actions = agent.choose(Inputs::new(&agent.spec().clone(), 20).view(0)).unwrap().action;
    assert!(actions.iter().all(|action| *action == actions[0]));
}
