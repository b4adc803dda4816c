//! Timing a fixed workload, through the code that trains. The workloads' settings are in `workloads/`.

use std::time::Instant;

use rand::RngExt;
use rlburn_algos::{Algorithm, DqnConfig, Minibatch, Sampled, TargetPolicy};
use rlburn_core::{End, Error, Result, Seed, Space};
use rlburn_replay::{Batch, Dataset, LoggedColumns};
use rlburn_samplers::{RandomPolicy, Sampler, SamplerConfig};

use super::judgement::Fitting;
use crate::Registry;
use crate::agent_kinds::{self, Defaults};
use crate::algorithms::off_policy::SharedDefaults;
use crate::machine::Machine;
use crate::presets::{self, Presets, WORKLOADS};
use crate::recipe::Recipe;
use crate::settings::Settings;

/// How fast a workload ran.
#[derive(Debug)]
pub struct Timing {
    /// The workload's.
    pub name: &'static str,
    /// Units of work in a second.
    pub rate: f64,
    /// Such as `steps/s`.
    pub unit: &'static str,
    /// What else to tell the user.
    pub notes: Vec<String>,
}

/// The workloads that show how fast a device is, as far as this build can run them.
pub fn main_workloads() -> impl Iterator<Item = &'static str> {
    WORKLOADS[..4].iter().filter(|(_, toml)| presets::can_run(toml)).map(|(name, _)| *name)
}

/// Times the workload `name` for some `seconds`, with these `changes` to its settings.
pub fn time_workload(
    registry: &Registry,
    name: &str,
    seconds: f64,
    changes: &Settings,
    machine: &Machine,
) -> Result<Timing> {
    let (name, toml) = presets::workload(name)?;
    let mut settings = Settings::preset(toml, &format!("workload {name}"))?;
    let base = match name {
        "ppo-gym" => Some(Presets::default().settings("ppo")?),
        "update-impala" => Some(Settings::preset(presets::workload("update")?.1, "workload update")?),
        _ => None,
    };
    if let Some(base) = base {
        let workload = std::mem::replace(&mut settings, base);
        settings.overlay(&workload);
    }
    settings.overlay(changes);
    let timer = Timer { seconds, machine };
    let mut notes = Vec::new();
    let mut recipe = || -> Result<Recipe> {
        let recipe = Recipe::for_new_run(registry, settings.clone())?;
        notes.extend_from_slice(&recipe.notes);
        recipe.check_alike(machine, None).map(|()| recipe)
    };

    let (rate, unit) = match name {
        "update" | "update-impala" | "emulate" | "replay" | "fqe" if machine.ranks.count() > 1 => {
            return Err(Error::Invalid(format!(
                "the workload `{name}` is for one process: ranks time those that train"
            )));
        }
        "update" | "update-impala" => (update(registry, &recipe()?, &mut settings, timer)?, "updates/s"),
        "emulate" => (emulate(&recipe()?, &mut settings, timer)?, "steps/s"),
        "replay" => (replay(&recipe()?, &mut settings, timer, &mut notes)?, "batches/s"),
        "fqe" => (fqe(registry, settings, timer)?, "samples/s"),
        _ => (train(&recipe()?, timer)?, "steps/s"),
    };
    Ok(Timing { name, rate, unit, notes })
}

#[derive(Clone, Copy)]
struct Timer<'a> {
    seconds: f64,
    machine: &'a Machine,
}

impl Timer<'_> {
    /// Calls `work`, which says how many units it did, after a warm-up. Gives the units per second.
    fn rate(self, mut work: impl FnMut() -> Result<u64>) -> Result<f64> {
        let wait = || self.machine.device.sync().map_err(|cause| Error::Failed(format!("the device failed: {cause}")));
        (0..3).try_for_each(|_| work().and_then(|_| wait()))?;
        let start = Instant::now();
        let mut units = 0;
        while units == 0 || self.machine.ranks.all(start.elapsed().as_secs_f64() < self.seconds)? {
            units += work()?;
        }
        wait().map(|()| units as f64 / start.elapsed().as_secs_f64())
    }
}

fn update(registry: &Registry, recipe: &Recipe, settings: &mut Settings, timer: Timer<'_>) -> Result<f64> {
    if recipe.resolved["algo"]["name"].as_str() != Some("dqn") {
        return Err(Error::setting("algo.name", "must be `dqn` for this workload"));
    }
    let Machine { device, ranks, .. } = timer.machine;
    let spec = &recipe.environment.spec;
    let seed = recipe.seed();
    let shared = SharedDefaults::default().take(settings, &[])?;
    let mut agent = agent_kinds::dqn(settings, &registry.torsos, Defaults::default())?(spec, seed, device)?;
    let loss = settings.take("algo", DqnConfig::default())?.init()?;
    let mut algorithm = shared.join(&agent, loss, shared.replay(spec, seed)?, ranks)?;
    let len = shared.pace.batch_size;
    let mut batches = vec![Batch::new(spec, len); 8];
    let mut rng = seed.rng();
    algorithm.check(&agent)?;
    for batch in &mut batches {
        batch.discount.fill(0.99);
        for observations in [&mut batch.observation, &mut batch.next_observation] {
            observations.values_mut().split(len).try_for_each(|member| spec.observation.sample(&mut rng, member))?;
        }
    }
    timer.rate(|| {
        let batch = &mut batches[rng.random_range(0..8)];
        batch.action.values_mut().split(len).try_for_each(|action| spec.action.sample(&mut rng, action))?;
        batch.reward.fill_with(|| rng.random());
        algorithm.update(&mut agent, Sampled::new(Minibatch::new(batch, spec, device)?), 0).map(|()| 1)
    })
}

fn emulate(recipe: &Recipe, settings: &mut Settings, timer: Timer<'_>) -> Result<f64> {
    let mut sampler =
        recipe.environment.sampler(&settings.take("sampler", SamplerConfig::default())?, recipe.seed())?;
    let mut policy = RandomPolicy::new(sampler.spec(), recipe.seed());
    let mut samples = sampler.samples(&policy);
    timer.rate(|| sampler.collect(&mut policy, 0, &mut samples).map(|()| samples.steps() as u64))
}

fn replay(recipe: &Recipe, settings: &mut Settings, timer: Timer<'_>, notes: &mut Vec<String>) -> Result<f64> {
    let shared = SharedDefaults::default().take(settings, &[])?;
    let mut sampler = recipe.environment.sampler(&shared.sampler, recipe.seed())?;
    let mut policy = RandomPolicy::new(sampler.spec(), recipe.seed());
    let mut replay = shared.replay(sampler.spec(), recipe.seed())?;
    let mut samples = sampler.samples(&policy);
    let mut held = None;
    while held.replace(replay.len()) != Some(replay.len()) {
        sampler.collect(&mut policy, 0, &mut samples).and_then(|()| replay.append(&samples))?;
    }
    notes.push(format!("{} transitions take {:.0} MB", replay.len(), replay.bytes() as f64 / 1e6));
    timer.rate(|| replay.sample(shared.pace.batch_size, 0).map(|_| 1))
}

fn fqe(registry: &Registry, mut settings: Settings, timer: Timer<'_>) -> Result<f64> {
    const STEPS: usize = 16_384;
    let spec = registry.envs.take(&mut settings)?.spec;
    let seed = Seed::new(0);
    let fitting = Fitting::take(&mut settings, &spec)?;
    settings.finish()?;
    let mut seen = spec.observation.zeros(STEPS + 1);
    let mut actions = spec.action.zeros(STEPS);
    let mut rng = seed.rng();
    let bounded = match &spec.observation {
        Space::Continuous { low, .. } => Space::symmetric(&vec![1.0; low.len()]),
        other => other.clone(),
    };
    seen.values_mut().split(STEPS + 1).try_for_each(|member| bounded.sample(&mut rng, member))?;
    actions.values_mut().split(STEPS).try_for_each(|action| spec.action.sample(&mut rng, action))?;
    let rewards = vec![1.0; STEPS];
    let ends = Vec::from_iter((1..=STEPS).map(|step| (step % 32 == 0).then_some(End::Terminated)));
    let columns = LoggedColumns::new(seen.items(0..STEPS), actions.values(), &rewards, &ends, seen.items(1..STEPS + 1));
    let data = Dataset::from_columns(&spec, columns)?;
    let mut policy = RandomPolicy::new(&spec, seed);
    let mut fqe = fitting.init(TargetPolicy::of_policy(&spec, &mut policy)?, &spec, seed, &timer.machine.device)?;
    timer.rate(|| fqe.train(&data).map(|losses| (losses.len() * STEPS) as u64))
}

fn train(recipe: &Recipe, timer: Timer<'_>) -> Result<f64> {
    let mut runner = recipe.runner(timer.machine)?;
    while runner.progress().updates == 0 {
        runner.advance()?;
    }
    timer.rate(|| {
        let before = runner.progress().steps;
        runner.advance().map(|()| runner.progress().steps - before)
    })
}
