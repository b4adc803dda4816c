//! The quantile and Munchausen losses beside those of the real nnabla-rl, from the same weights, batch and levels.
//!
//! Its results are in `tests/nnabla`. With `RLBURN_NNABLA_PYTHON` naming a Python 3.10 that has `nnabla-rl`, they are
//! recorded anew.

use rlburn::agents::{DqnAgent, EpsilonGreedyConfig, OffPolicyAgent};
use rlburn::algos::{DqnConfig, Loss, Minibatch};
use rlburn::core::{EnvSpec, Result, Seed, Space};
use rlburn::models::{ModelConfig, Network, QOutput, device, values};
use serde_json::json;

use crate::outside::{assert_near, assert_tensors_near, floats, random_batch, recorded, tensors};

const ACTIONS: usize = 3;
const QUANTILES: usize = 5;
const COSINES: usize = 6;
/// Errors lie on both sides of it.
const KAPPA: f64 = 0.7;
/// Some actions' `τ ln π` is below the floor, and yet the policy is far from greedy.
const TEMPERATURE: f64 = 0.4;

fn levels(output: QOutput) -> Option<Vec<f32>> {
    output.quantiles?.levels.map(values)
}

fn assert_loss_as_in_nnabla(algorithm: &str, model: ModelConfig, munchausen: bool) -> Result<()> {
    let spec = EnvSpec::new("robot", Space::symmetric(&[2.0; 4]), Space::Discrete { count: ACTIONS });
    let model = model.hidden_sizes(vec![7]).output_scale(6.0);
    let target = model.init_q(&spec, Seed::new(0), &device("cpu")?)?;
    let online = model.init_q(&spec, Seed::new(1), &device("cpu")?)?;
    let mut agent = DqnAgent::new(target.clone(), &EpsilonGreedyConfig::default(), &spec, Seed::new(0))?;
    *agent.online_mut().network_mut() = online.clone();
    let batch = random_batch(&spec, Seed::new(0));
    let minibatch = Minibatch::for_agent(&batch, &agent)?;
    let case = json!({
        "algorithm": algorithm,
        "rows": batch.reward.len(),
        "actions": ACTIONS,
        "quantiles": QUANTILES,
        "cosines": COSINES,
        "kappa": KAPPA,
        "temperature": TEMPERATURE,
        "online": tensors(online.export()),
        "target": tensors(target.export()),
        "online_levels": levels(agent.forward(&minibatch.observation)),
        "target_levels": levels(agent.target(&minibatch.next_observation)),
        "batch": {
            "observation": floats(batch.observation.values()),
            "action": batch.action.values().as_slice::<i64>()?,
            "reward": batch.reward,
            "discount": batch.discount,
            "next_observation": floats(batch.next_observation.values()),
        },
    });

    let dqn = DqnConfig::default().huber_delta(KAPPA).munchausen(munchausen).munchausen_temperature(TEMPERATURE);
    let loss = dqn.init()?.losses(&mut agent, &minibatch).losses.mean();
    let gradients = Vec::from_iter(agent.online_mut().backward(&loss).into_iter().flatten());
    // As weights, the gradients get their keys and PyTorch's layout.
    agent.online_mut().change_parameters(|parameters| parameters.clone_from_slice(&gradients));

    let theirs = recorded("NNABLA", "outside/record_dqn_losses.py", &format!("nnabla/{algorithm}.json"), &case);
    assert_near(algorithm, values(loss)[0].into(), &theirs["loss"]);
    assert_tensors_near(algorithm, &agent.network().export(), &theirs["gradients"]);
    Ok(())
}

fn implicit() -> ModelConfig {
    ModelConfig::default().quantiles(QUANTILES).implicit_quantiles(true).cosines(COSINES)
}

#[test]
fn quantile_regression_has_nnablas_loss_and_gradients() -> Result<()> {
    assert_loss_as_in_nnabla("qr-dqn", ModelConfig::default().quantiles(QUANTILES), false)?;
    assert_loss_as_in_nnabla("iqn", implicit(), false)
}

#[test]
fn munchausens_target_gives_nnablas_loss_and_gradients() -> Result<()> {
    assert_loss_as_in_nnabla("m-dqn", ModelConfig::default(), true)?;
    assert_loss_as_in_nnabla("m-iqn", implicit(), true)
}
