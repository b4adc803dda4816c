//! The same short run on the CPU and on another device.

use rlburn_core::Result;

use crate::Registry;
use crate::machine::Machine;
use crate::presets::can_run;
use crate::recipe::Recipe;
use crate::settings::Settings;

/// Sums in another order differ by far less.
const OUTPUT_TOLERANCE: f64 = 1e-4;

/// A sum within rounding of 0 may fall on either side of a ReLU, which turns its whole gradient on or off.
const UPDATE_TOLERANCE: f64 = 1e-2;

/// The second is the first to use Adam's moments and a target that has moved.
const UPDATES: u64 = 2;

/// Random play, and then small updates whose steps are in proportion to their gradients, which Adam would hide.
const SHORT: &str = "run.asynchronous=false run.evaluate_at_logs=false run.log_every=1 eval.episodes=0 agent.epsilon=1 \
    sampler.envs=2 sampler.horizon=4 sampler.workers=1 sampler.decorrelation_steps=9 replay.size=4000 \
    algo.warmup_steps=200 algo.batch_size=8 algo.replay_ratio=1 algo.target_period_updates=1 algo.target_tau=0.5 \
    algo.epochs=1 algo.minibatches=1 optimizer.epsilon=1 optimizer.max_gradient_norm=1 optimizer.learning_rate=1 \
    optimizer.actor_learning_rate=1 optimizer.alpha_learning_rate=1 optimizer.critic_learning_rate=1 \
    optimizer.policy_learning_rate=1 optimizer.termination_learning_rate=1 optimizer.interest_learning_rate=1";

/// Kinds of network that no preset has.
const VARIANTS: [(&str, &str); 4] = [
    ("cartpole-sac-v", "agent.gumbel=true"),
    ("cartpole-sac-v", "env.id=atari:pong"),
    ("atari-dqn", "env.preprocessing=rlpyt model.paddings=0,1,1"),
    ("pong", "model.stop_conv_grad=true model.normalize_conv_out=true agent.store_latent=true"),
];

/// How far a device is from the CPU, relative to the size of what was compared.
#[derive(Debug)]
pub struct Agreement {
    /// The difference in what the networks gave before any update.
    pub outputs: f64,
    /// The difference in how the weights then changed.
    pub updates: f64,
    /// Whether rounding explains both.
    pub agrees: bool,
}

/// The name of each preset that is to be compared, and the assignments that vary it. With none `chosen`, that is all.
pub fn networks_to_compare(registry: &Registry, chosen: &[String]) -> Result<Vec<(&'static str, &'static str)>> {
    let chosen = chosen.iter().map(|name| registry.presets.find(name)).collect::<Result<Vec<_>>>()?;
    let mut networks = Vec::new();
    for (name, variation) in registry.presets.all().names().map(|name| (name, "")).chain(VARIANTS) {
        let preset @ (name, toml) = registry.presets.find(name)?;
        if can_run(toml) && can_run(variation) && (chosen.is_empty() || chosen.contains(&preset)) {
            networks.push((name, variation));
        }
    }
    Ok(networks)
}

/// Runs a `preset` on the CPU and on `machine`, with its `variation` and the user's `changes`.
pub fn compare_with_cpu(
    registry: &Registry,
    preset: &str,
    variation: &str,
    changes: &Settings,
    machine: &Machine,
) -> Result<Agreement> {
    let mut settings = registry.presets.settings(preset)?;
    settings.offer(SHORT)?;
    settings.assign(&Vec::from_iter(variation.split_whitespace().map(Into::into)))?;
    settings.overlay(changes);
    let recipe = Recipe::resolve(registry, settings)?;

    let expected = Findings::of(&recipe, &Machine::cpu()?)?;
    let found = Findings::of(&recipe, machine)?;
    let outputs = difference(&found.outputs, &expected.outputs);
    let updates = difference(&found.steps, &expected.steps);
    Ok(Agreement { outputs, updates, agrees: outputs <= OUTPUT_TOLERANCE && updates <= UPDATE_TOLERANCE })
}

/// What one device made of a run.
struct Findings {
    /// Each column that the agent recorded in the last batch before it learned.
    outputs: Vec<Vec<f32>>,
    /// How each tensor of weights then changed.
    steps: Vec<Vec<f32>>,
}

impl Findings {
    fn of(recipe: &Recipe, machine: &Machine) -> Result<Self> {
        let mut runner = recipe.runner(machine)?;
        let before = runner.weights().tensors.entries;
        while runner.progress().updates == 0 {
            runner.advance()?;
        }
        let columns = runner.samples().columns.iter();
        let outputs = columns.filter_map(|column| Some(column.values().as_slice::<f32>().ok()?.to_vec())).collect();
        while runner.progress().updates < UPDATES {
            runner.advance()?;
        }
        let tensors = runner.weights().tensors.entries.into_iter().zip(before);
        let steps = tensors.map(|(new, old)| new.values.iter().zip(old.values).map(|(new, old)| new - old).collect());
        Ok(Self { outputs, steps: steps.collect() })
    }
}

/// The largest `‖found − expected‖ / ‖expected‖` of any list, or infinity if a value is not finite. A list that is next
/// to nothing beside the others is all rounding, so it is measured against a thousandth of them.
fn difference(found: &[Vec<f32>], expected: &[Vec<f32>]) -> f64 {
    fn norm(values: impl Iterator<Item = f32>) -> f64 {
        values.map(|value| f64::from(value).powi(2)).sum::<f64>().sqrt()
    }
    let min_norm = 1e-3 * norm(expected.iter().flatten().copied());
    let of_list = |(found, expected): (&Vec<f32>, &Vec<f32>)| {
        let error = norm(found.iter().zip(expected).map(|(found, expected)| found - expected));
        Some(error / norm(expected.iter().copied()).max(min_norm)).filter(|ratio| ratio.is_finite())
    };
    found.iter().zip(expected).map(|pair| of_list(pair).unwrap_or(f64::INFINITY)).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_tensor_that_is_wrong_shows_beside_a_large_one_that_is_right() {
        let expected = [vec![30.0, 40.0], vec![0.5]];
        assert_eq!(difference(&expected, &expected), 0.0);
        assert_eq!(difference(&[vec![30.0, 40.0], vec![0.25]], &expected), 0.5);
        assert_eq!(difference(&[vec![30.0, f32::NAN], vec![0.5]], &expected), f64::INFINITY);
    }

    #[test]
    fn runs_in_which_nothing_changed_do_not_agree() {
        assert_eq!(difference(&[vec![0.0]], &[vec![0.0]]), f64::INFINITY);
    }
}
