//! Updates with IMPALA's torso beside those of the real PyTorch, from the same weights and batches.
//!
//! Its results are in `tests/pytorch`. With `RLBURN_TORCH_PYTHON` naming a Python that has `torch`, they are recorded
//! anew.

use rlburn::agents::{Agent, DqnAgent, EpsilonGreedyConfig};
use rlburn::algos::{AdamConfig, DqnConfig, Minibatch, OffPolicyConfig, Sampled};
use rlburn::core::settings::to_table;
use rlburn::core::{EnvSpec, Result, Schedule, Seed, Space};
use rlburn::models::{ImpalaConfig, Init, ModelBuilder, ModelConfig, device};
use rlburn::replay::{ReplayConfig, Returns};
use serde_json::json;

use crate::outside::{assert_tensors_near, random_batch, recorded, tensors};

const UPDATES: u64 = 3;

/// Adam's large ε keeps each step in proportion to its gradient. The target is copied after the second update.
fn assert_updates_as_in_pytorch(name: &str, torso: ImpalaConfig) -> Result<()> {
    let frames = Space::Image { frames: 2, channels: 1, height: 18, width: 7 };
    let spec = EnvSpec::new("game", frames, Space::Discrete { count: 3 });
    let settings = to_table(&torso);
    let model = ModelBuilder::new(ModelConfig::default().hidden_sizes(vec![4]).init(Init::Xavier));
    let model = model.with_torso("impala", settings.clone(), move |spec, initializer| torso.init(spec, initializer));
    let network = model.init_q(&spec, Seed::new(0), &device("cpu")?)?;
    let mut agent = DqnAgent::new(network, &EpsilonGreedyConfig::default(), &spec, Seed::new(0))?;
    let adam = AdamConfig::default().learning_rate(Schedule::constant(0.3)).epsilon(1.0).init()?;
    let replay = ReplayConfig::default().size(100).init(&spec, 1, Returns::default(), Seed::new(0))?;
    let pace = OffPolicyConfig::default().target_period_updates(2);
    let mut algorithm = pace.init(DqnConfig::default().init()?, adam, replay)?;

    let first_weights = tensors(agent.weights().tensors);
    let mut batches = Vec::new();
    for number in 0..UPDATES {
        let batch = random_batch(&spec, Seed::new(number));
        let minibatch = Minibatch::for_agent(&batch, &agent)?;
        algorithm.update(&mut agent, Sampled::new(minibatch), 0)?;
        batches.push(json!({
            "observation": batch.observation.values().as_bytes(),
            "action": batch.action.values().as_slice::<i64>()?,
            "reward": batch.reward,
            "discount": batch.discount,
            "next_observation": batch.next_observation.values().as_bytes(),
        }));
    }
    let case =
        json!({"torso": settings, "image": spec.observation.shape(), "weights": first_weights, "batches": batches});
    let theirs = recorded("TORCH", "outside/record_impala.py", &format!("pytorch/{name}.json"), &case);
    assert_tensors_near(name, &agent.weights().tensors, &theirs);
    Ok(())
}

#[test]
fn impalas_torso_learns_as_in_pytorch() -> Result<()> {
    let small = ImpalaConfig::default().channels(vec![3, 4]);
    assert_updates_as_in_pytorch("impala", small.clone())?;
    assert_updates_as_in_pytorch("impala-winograd", small.clone().channels(vec![16]).blocks(1).final_pool(true))?;
    assert_updates_as_in_pytorch("impala-spectral-norm", small.blocks(1).spectral_norm(true).final_pool(true))
}
