//! The same short run on the CPU, on another device, and moved from each to the other.

use rlburn_core::{Result, StateReader, StateWriter};

use crate::Registry;
use crate::environment::python::is_python;
use crate::machine::Machine;
use crate::presets::can_run;
use crate::recipe::Recipe;
use crate::run::Run;
use crate::settings::Settings;

/// Sums in another order differ by far less.
const OUTPUT_TOLERANCE: f64 = 1e-4;

/// A sum within rounding of 0 may fall on either side of a ReLU, which turns its whole gradient on or off.
const UPDATE_TOLERANCE: f64 = 1e-2;

/// Random play, and then updates whose steps are in proportion to their gradients, which Adam would hide. The numbers
/// of environments and the sizes of batches stay the preset's.
const SHORT: &str = "run.evaluate_at_logs=false run.log_every=1 eval.episodes=0 agent.epsilon=1 \
    sampler.workers=1 sampler.decorrelation_steps=9 replay.size=12000 algo.target_period_updates=1 algo.target_tau=0.5 \
    algo.epochs=1 optimizer.epsilon=1 optimizer.max_gradient_norm=1 optimizer.learning_rate=0.1 \
    optimizer.actor_learning_rate=0.1 optimizer.alpha_learning_rate=0.1 optimizer.critic_learning_rate=0.1 \
    optimizer.policy_learning_rate=0.1 optimizer.termination_learning_rate=0.1 optimizer.interest_learning_rate=0.1";

/// The fewest steps of random play.
const MIN_WARMUP_STEPS: u64 = 200;

/// The updates that follow the checkpoint. The first uses Adam's moments, and a target that has moved.
const LATER_UPDATES: u64 = 1;

/// A graph is captured for the third update of a run that has resumed.
const LATER_UPDATES_OF_GRAPH: u64 = 4;

/// Kinds of network, optimizer and update that no preset has.
const VARIANTS: [(&str, &str); 15] = [
    ("cartpole-sac-v", "agent.gumbel=true"),
    ("cartpole-sac-v", "env.id=atari:pong"),
    ("atari-dqn", "env.preprocessing=rlpyt model.paddings=0,1,1"),
    ("pong", "model.stop_conv_grad=true model.normalize_conv_out=true agent.store_latent=true"),
    ("cartpole-dqn", "model.activation=gelu optimizer.name=adamw optimizer.weight_decay=0.1"),
    ("cartpole-dqn", "model.activation=elu optimizer.name=rmsprop optimizer.centered=true optimizer.momentum=0.5"),
    ("pendulum-ppo", "model.activation=tanh agent.normalize_observations=true run.asynchronous=true"),
    ("minatar-dqn", "model.conv_features=32"),
    ("atari-dqn", "algo.cuda_graph=true"),
    ("cartpole-dqn", "algo.cuda_graph=true replay.prioritized=true run.asynchronous=true algo.target_tau=1"),
    ("cartpole-c51", "algo.cuda_graph=true"),
    ("cartpole-c51", "algo.cuda_graph=true algo.hl_gauss=true algo.munchausen=true"),
    ("cartpole-dqn", "algo.cuda_graph=true algo.munchausen=true"),
    // Its updates come every 4 steps from step 205 on, so the last follows a reset.
    ("cartpole-dqn", "algo.cuda_graph=true algo.reset_every=219"),
    ("cartpole-r2d1", "algo.cuda_graph=true"),
];

/// How far a device is from the CPU, relative to the size of what was compared.
#[derive(Debug)]
pub struct Agreement {
    /// The difference in what the networks gave before any update.
    pub outputs: f64,
    /// The difference in how the weights of each network then changed.
    pub updates: f64,
    /// That difference in runs that moved by a checkpoint on the way, from the CPU to the device or back.
    pub moved: f64,
    /// Whether rounding explains all three.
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
    // A check needs no Python.
    if settings.peek::<String>("env.id")?.is_none_or(|id| is_python(&id)) {
        let algorithm = settings.peek::<String>("algo.name")?.unwrap_or_default();
        let env = if registry.algorithms.needs_continuous_actions(&algorithm) { "pendulum" } else { "cartpole" };
        settings.set("env.id", env, "the check");
    }
    settings.assign(&Vec::from_iter(variation.split_whitespace().map(Into::into)))?;
    settings.overlay(changes);
    let pace = one_update_per_batch(&Recipe::resolve(registry, settings.clone())?);
    settings.offer(&pace)?;
    settings.overlay(changes);
    let recipe = Recipe::resolve(registry, settings)?;

    let cpu = Machine::cpu()?;
    let expected = Findings::of(&recipe, &cpu)?;
    let found = Findings::of(&recipe, machine)?;
    let outputs = difference(&found.outputs, &expected.outputs);
    let updates = difference(&found.steps, &expected.steps);
    // A3C goes on from a checkpoint with new random streams, so these are compared with a run that has resumed too.
    let resumed = expected.steps_if_resumed(&recipe, &cpu)?;
    let moved_there = difference(&expected.steps_if_resumed(&recipe, machine)?, &resumed);
    let moved_back = difference(&found.steps_if_resumed(&recipe, &cpu)?, &resumed);
    let moved = moved_there.max(moved_back);
    let agrees = outputs <= OUTPUT_TOLERANCE && updates.max(moved) <= UPDATE_TOLERANCE;
    Ok(Agreement { outputs, updates, moved, agrees })
}

/// The assignments with which an off-policy algorithm starts as soon as replay can be sampled, and never updates twice
/// for one batch. The second of two updates would be sampled by older priorities on a GPU than on the CPU.
fn one_update_per_batch(recipe: &Recipe) -> String {
    let number = |table: &str, key: &str| {
        recipe.resolved.get(table).and_then(|table| table.get(key)?.as_integer()).unwrap_or(0) as u64
    };
    let envs = number("sampler", "envs");
    let batch_steps = envs * number("sampler", "horizon");
    let sample_steps = (number("algo", "burn_in_steps") + number("algo", "sequence_steps")).max(1);
    let needed_steps = envs * (sample_steps + number("algo", "n_step") + 1);
    let warmup_steps = needed_steps.saturating_sub(batch_steps).max(MIN_WARMUP_STEPS);
    // Just below, lest rounding put two in one batch.
    let replay_ratio = 0.999 * (number("algo", "batch_size").max(1) * sample_steps) as f64 / batch_steps as f64;
    format!("algo.warmup_steps={warmup_steps} algo.replay_ratio={replay_ratio}")
}

/// What one device made of a run.
struct Findings {
    /// Each column that the agent recorded in the last batch before it learned.
    outputs: Vec<Vec<f32>>,
    /// Each tensor of each network, at the start.
    initial: Vec<Vec<f32>>,
    /// The run, once it had first learned.
    checkpoint: Vec<u8>,
    /// How each tensor had changed in the end.
    steps: Vec<Vec<f32>>,
}

impl Findings {
    fn of(recipe: &Recipe, machine: &Machine) -> Result<Self> {
        let mut runner = recipe.runner(machine)?;
        let initial = tensors(&*runner);
        learn(&mut *runner, 1)?;
        let columns = runner.samples().columns.iter();
        let outputs = columns.filter_map(|column| Some(column.values().as_slice::<f32>().ok()?.to_vec())).collect();
        let mut checkpoint = Vec::new();
        runner.save(&mut StateWriter::new(&mut checkpoint))?;
        let steps = finish(recipe, &mut *runner, &initial)?;
        Ok(Self { outputs, initial, checkpoint, steps })
    }

    /// The `steps` of a run that goes on from the checkpoint on `machine`.
    fn steps_if_resumed(&self, recipe: &Recipe, machine: &Machine) -> Result<Vec<Vec<f32>>> {
        let mut runner = recipe.runner(machine)?;
        runner.restore(&mut StateReader::new(&mut &self.checkpoint[..]))?;
        finish(recipe, &mut *runner, &self.initial)
    }
}

fn tensors(runner: &dyn Run) -> Vec<Vec<f32>> {
    runner.all_tensors().entries.into_iter().map(|entry| entry.values).collect()
}

/// Makes at least this many more `updates`.
fn learn(runner: &mut dyn Run, updates: u64) -> Result<()> {
    let wanted = runner.progress().updates + updates;
    while runner.progress().updates < wanted {
        runner.advance()?;
    }
    runner.catch_up()
}

/// Makes the updates that follow the checkpoint, and gives how each tensor has changed from the `initial` one.
fn finish(recipe: &Recipe, runner: &mut dyn Run, initial: &[Vec<f32>]) -> Result<Vec<Vec<f32>>> {
    let has_graph = recipe.resolved["algo"].get("cuda_graph") == Some(&true.into());
    learn(runner, if has_graph { LATER_UPDATES_OF_GRAPH } else { LATER_UPDATES })?;
    let step = |(new, old): (Vec<f32>, &Vec<f32>)| new.iter().zip(old).map(|(new, old)| new - old).collect();
    Ok(tensors(runner).into_iter().zip(initial).map(step).collect())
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
