//! Updates beside those of the real Stable-Baselines3, from the same weights, steps and noise.
//!
//! Its results are in `tests/sb3/updates`. With `RLBURN_SB3_PYTHON` naming a Python that has `sb3-contrib`, they are
//! recorded anew.

use rlburn::agents::{
    ActorCriticConfig, Agent, EpsilonGreedyConfig, NetworkAgent, OffPolicyNetworks, SacNetworksConfig,
    Td3NetworksConfig,
};
use rlburn::algos::{
    AdamConfig, Algorithm, Ddpg, Loss, Minibatch, OffPolicyConfig, OnPolicyConfig, PolicyGradientConfig, Sac, Sampled,
    Td3, Tqc,
};
use rlburn::core::{End, EnvSpec, Metrics, Result, Schedule, Seed, Space};
use rlburn::models::{Activation, ModelConfig, Noise, PlainModel, Role, device};
use rlburn::replay::{ReplayConfig, Returns};
use rlburn::samplers::{Sampler, SamplerConfig};
use serde_json::{Value, json};

use crate::outside::{ROWS, assert_near, floats, random_batch, recorded};

const UPDATES: u64 = 4;

fn adam() -> AdamConfig {
    AdamConfig::default().learning_rate(Schedule::constant(0.01)).epsilon(1e-8).max_gradient_norm(f64::INFINITY)
}

fn robot() -> EnvSpec {
    EnvSpec::new("robot", Space::symmetric(&[2.0; 3]), Space::symmetric(&[1.0; 2]))
}

/// Large first outputs take some actions to their bounds.
fn network(role: Role, seed: Seed) -> Result<PlainModel> {
    let model = ModelConfig::default().hidden_sizes(vec![6, 5]).output_scale(3.0);
    model.builder(&robot().observation, &device("cpu")?)(role, seed)
}

fn weights(agent: &impl Agent) -> Value {
    agent.weights().tensors.entries.into_iter().map(|entry| (entry.key, Value::from(entry.values))).collect()
}

/// The means of the metrics since the last call, and the weights.
fn outcome(agent: &impl Agent, metrics: &mut Metrics) -> Value {
    let means: Value = metrics.take_summaries().into_iter().map(|(name, summary)| (name, summary.mean)).collect();
    json!({"metrics": means, "weights": weights(agent)})
}

#[track_caller]
fn assert_as_in_sb3(name: &str, case: &Value, outcomes: &[Value]) {
    let recorded = recorded("SB3", "sb3/record_updates.py", &format!("sb3/updates/{name}.json"), case);
    let recorded = recorded.as_array().unwrap();
    assert_eq!(recorded.len(), outcomes.len());
    for (update, (ours, theirs)) in outcomes.iter().zip(recorded).enumerate() {
        let assert_near = |key: &str, ours: &Value, theirs: &Value| {
            assert_near(&format!("{name}, update {update}: `{key}`"), ours.as_f64().unwrap_or(f64::NAN), theirs);
        };
        for (key, theirs) in theirs["metrics"].as_object().unwrap() {
            assert_near(key, &ours["metrics"][key], theirs);
        }
        for (key, ours) in ours["weights"].as_object().unwrap() {
            for (index, ours) in ours.as_array().unwrap().iter().enumerate() {
                assert_near(key, ours, &theirs["weights"][key][index]);
            }
        }
    }
}

#[track_caller]
fn assert_updates_as_in_sb3<N: OffPolicyNetworks>(
    name: &str,
    mut agent: NetworkAgent<N>,
    loss: impl Loss<NetworkAgent<N>>,
) {
    let spec = robot();
    let groups = loss.parts(&agent);
    let replay = ReplayConfig::default().size(100).init(&spec, 1, Returns::default(), Seed::new(0)).unwrap();
    let pace = OffPolicyConfig::default().target_period_updates(1).target_tau(0.3);
    let mut algorithm = pace.init(loss, adam().init().unwrap(), replay).unwrap();
    for group in groups {
        algorithm = algorithm.with_optimizer(group, adam().init().unwrap());
    }

    let first_weights = weights(&agent);
    let mut updates = Vec::new();
    let mut outcomes = Vec::new();
    for number in 0..UPDATES {
        let batch = random_batch(&spec, Seed::new(number));
        let minibatch = Minibatch::for_agent(&batch, &agent).unwrap();
        algorithm.update(&mut agent, Sampled::new(minibatch), 0).unwrap();
        let noise = |purpose| {
            let mut rng = agent.current_update().rng(purpose);
            Vec::from_iter((0..2 * ROWS).map(|_| Noise::Normal.sample(&mut rng)))
        };
        updates.push(json!({
            "observation": floats(batch.observation.values()),
            "action": floats(batch.action.values()),
            "reward": batch.reward,
            "discount": batch.discount,
            "next_observation": floats(batch.next_observation.values()),
            "target_noise": noise("target"),
            "actor_noise": noise("actor"),
        }));
        outcomes.push(outcome(&agent, Algorithm::<NetworkAgent<N>>::metrics(&mut algorithm)));
    }
    let case = json!({"algorithm": name, "rows": ROWS, "weights": first_weights, "updates": updates});
    assert_as_in_sb3(name, &case, &outcomes);
}

#[test]
fn sac_and_tqc_learn_as_sb3s_do() {
    let agent =
        |config: SacNetworksConfig| config.init(network, &EpsilonGreedyConfig::default(), &robot(), Seed::new(0));
    assert_updates_as_in_sb3("sac", agent(SacNetworksConfig::default()).unwrap(), Sac::default());
    assert_updates_as_in_sb3("tqc", agent(SacNetworksConfig::default().quantiles(5)).unwrap(), Tqc::default());
}

#[test]
fn td3_and_ddpg_learn_as_sb3s_do() {
    let agent =
        |config: Td3NetworksConfig| config.init(network, &EpsilonGreedyConfig::default(), &robot(), Seed::new(0));
    assert_updates_as_in_sb3("td3", agent(Td3NetworksConfig::default()).unwrap(), Td3::default());
    assert_updates_as_in_sb3("ddpg", agent(Td3NetworksConfig::default().critics(1)).unwrap(), Ddpg::default());
}

/// Two batches of two pendulums, with time limits and normalised rewards. Gives the number of updates.
fn assert_ppo_learns_as_in_sb3(name: &str, epochs: usize, loss: PolicyGradientConfig, in_sb3: Value) -> Result<u64> {
    const HORIZON: usize = 12;
    const BATCHES: usize = 2;
    let seed = Seed::new(0);
    let pendulum = |_| rlburn::envs::make("pendulum")?.with_limit(7);
    let mut sampler = SamplerConfig::default().envs(2).horizon(HORIZON).decorrelation_steps(0).init(pendulum, seed)?;
    let spec = sampler.spec().clone();
    let model = ModelConfig::default().hidden_sizes(vec![6, 5]).activation(Activation::Tanh);
    let mut agent =
        ActorCriticConfig::default().init(model.builder(&spec.observation, &device("cpu")?), &spec, seed)?;
    let loss = loss.ratio_clip(Some(Schedule::constant(0.2))).normalize_advantages(true).bessel_correction(true);
    let optimizer = adam().epsilon(1e-5).max_gradient_norm(0.5).init()?;
    let pace = OnPolicyConfig::default().lambda(0.95).epochs(epochs).normalize_rewards(true).reward_clip(1.5);
    let algorithm = pace.init(loss.value_coefficient(1.0).init()?, optimizer, seed)?;
    let mut algorithm: Box<dyn Algorithm<_>> = Box::new(algorithm);

    let first_weights = weights(&agent);
    let mut samples = sampler.samples(&agent);
    let mut steps = [Vec::new(), Vec::new()];
    let mut actions = Vec::new();
    let mut outcomes = Vec::new();
    for _ in 0..BATCHES {
        sampler.collect(&mut agent, 0, &mut samples)?;
        actions.extend_from_slice(samples.floats("choice")?);
        for item in 0..samples.steps() {
            let step = samples.transition(item);
            steps[item % 2].push(json!({
                "observation": floats(step.observation),
                "reward": step.reward,
                "truncated": step.end == Some(End::Truncated),
                "next_observation": floats(step.next_observation),
            }));
        }
        algorithm.optimize(&mut agent, &samples, actions.len() as u64)?;
        algorithm.settle(&mut agent)?;
        outcomes.push(outcome(&agent, algorithm.metrics()));
    }
    let case = json!({
        "algorithm": "ppo",
        "settings": in_sb3,
        "horizon": HORIZON,
        "batches": BATCHES,
        "weights": first_weights,
        "steps": steps,
        "actions": actions,
    });
    assert_as_in_sb3(name, &case, &outcomes);
    Ok(algorithm.updates())
}

#[test]
fn ppo_learns_as_sb3s_does() -> Result<()> {
    let plain = PolicyGradientConfig::default();
    assert_ppo_learns_as_in_sb3("ppo", 1, plain.clone(), json!({"n_epochs": 1}))?;
    let clipping = plain.clone().value_clip(Some(Schedule::constant(0.05)));
    assert_ppo_learns_as_in_sb3("ppo-value-clip", 8, clipping, json!({"n_epochs": 8, "clip_range_vf": 0.05}))?;
    let stopping = plain.target_kl(Some(0.002));
    let updates =
        assert_ppo_learns_as_in_sb3("ppo-target-kl", 8, stopping, json!({"n_epochs": 8, "target_kl": 0.002}))?;
    assert!((3..16).contains(&updates), "{updates}");
    Ok(())
}
