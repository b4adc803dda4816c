//! A user's network that is made of burn's own layers.

use std::fs;

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig, Weights};
use rlburn_algos::{AdamConfig, DqnConfig, OffPolicyConfig};
use rlburn_core::{Schedule, Seed};
use rlburn_models::burn::module::Module;
use rlburn_models::burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig};
use rlburn_models::{Device, Network, QInput, QNetwork, QOutput, burn, soft_update, values};
use rlburn_replay::{ReplayConfig, Returns};
use rlburn_runners::{RunConfig, RunFolder};
use rlburn_samplers::{Sampler, SamplerConfig};
use tempfile::TempDir;

#[derive(Module, Debug)]
struct Normalised {
    input_norm: Option<BatchNorm>,
    #[module(skip)]
    tracks_input: bool,
    hidden: Linear,
    norm: BatchNorm,
    dropout: Option<Dropout>,
    output: Linear,
}

impl Normalised {
    fn new() -> Self {
        let cpu = Device::flex();
        Self {
            input_norm: None,
            tracks_input: false,
            hidden: LinearConfig::new(4, 8).init(&cpu),
            norm: BatchNormConfig::new(8).init(&cpu),
            dropout: None,
            output: LinearConfig::new(8, 2).init(&cpu),
        }
    }
}

impl Network for Normalised {}

impl QNetwork for Normalised {
    fn forward(&self, input: QInput<'_>) -> QOutput {
        let mut hidden = input.observation.vectors();
        if let Some(norm) = &self.input_norm {
            hidden =
                norm.forward(if self.tracks_input && norm.training.is_enabled() { hidden.autodiff() } else { hidden });
        }
        hidden = self.norm.forward(self.hidden.forward(hidden)).tanh();
        if let Some(dropout) = &self.dropout {
            hidden = dropout.forward(hidden);
        }
        self.output.forward(hidden).into()
    }
}

/// Trains on CartPole, or goes on training, until step `steps`. The last update is followed by a copy to the target.
fn train(network: Normalised, steps: u64, folder: &TempDir) -> DqnAgent<Normalised> {
    let seed = Seed::new(0);
    let sampler = SamplerConfig::default().horizon(4).init(|_| rlburn_envs::make("cartpole"), seed).unwrap();
    let agent = DqnAgent::new(network, &EpsilonGreedyConfig::default(), sampler.spec(), seed).unwrap();
    let replay = ReplayConfig::default().init(sampler.spec(), 1, Returns::default(), seed).unwrap();
    let adam = AdamConfig::default().learning_rate(Schedule::constant(1e-3)).init().unwrap();
    let pace = OffPolicyConfig::default().warmup_steps(100).target_period_updates(25);
    let algorithm = pace.init(DqnConfig::default().init().unwrap(), adam, replay).unwrap();
    let folder = RunFolder::open(folder).or_else(|_| RunFolder::create(folder)).unwrap();
    let mut runner = RunConfig::default().steps(steps).init(sampler, agent, algorithm).unwrap().with_folder(folder);
    runner.train().unwrap();
    runner.into_agent()
}

fn log_of(network: Normalised) -> String {
    let folder = tempfile::tempdir().unwrap();
    train(network, 200, &folder);
    fs::read_to_string(folder.path().join("debug.log")).unwrap()
}

/// The one test that uses burn's generator, which is global.
#[test]
fn running_statistics_follow_training_and_one_seed_gives_one_result_or_a_warning() {
    let [whole, resumed] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let agent = train(Normalised::new(), 400, &whole);
    let variance = values(agent.network().norm.running_var.value());
    assert!(variance.iter().all(|own| *own < 0.5), "{variance:?}");
    let saved = Weights::read(&RunFolder::weights_path(whole.path())).unwrap().tensors;
    assert_eq!(saved.get("norm.running_var").unwrap().values, variance);
    let observation = agent.observe(agent.spec().observation.zeros(1).values()).unwrap();
    assert_eq!(values(agent.target(&observation).q), values(agent.online(&observation).q));

    train(Normalised::new(), 240, &resumed);
    assert!(train(Normalised::new(), 400, &resumed).weights().tensors == agent.weights().tensors);

    // A clone shares its statistics with the original until one of them is changed.
    let mut target = agent.network().clone();
    soft_update(&mut target, &Normalised::new().valid(), 0.5);
    assert_eq!(values(agent.network().norm.running_var.value()), variance);
    assert!(values(target.norm.running_var.value()).iter().all(|own| *own > 0.5));

    assert!(!log_of(Normalised::new()).contains("warning"));
    let dropout = Some(DropoutConfig::new(0.1).init());
    assert!(
        log_of(Normalised { dropout, ..Normalised::new() }).contains("the layer `dropout` samples from burn's own")
    );
    let input_norm = || Some(BatchNormConfig::new(4).init(&Device::flex()));
    let stuck = log_of(Normalised { input_norm: input_norm(), ..Normalised::new() });
    assert!(stuck.contains("`input_norm.running_var` does not follow training"));
    assert!(
        !log_of(Normalised { input_norm: input_norm(), tracks_input: true, ..Normalised::new() }).contains("warning")
    );
}
