//! `rlburn bench`. The workloads' settings are in `workloads/`.

use std::time::Instant;

use rand::RngExt;
use rlburn_agents::Agent;
use rlburn_core::Result;
use rlburn_core::settings::positive;
use rlburn_models::Device;
use rlburn_samplers::{RandomPolicy, Sampler};
use serde_json::json;

use super::{Report, describe_machine};
use crate::arguments::Bench;
use crate::presets::{self, WORKLOADS};
use crate::recipe::Recipe;
use crate::settings::Settings;

pub(super) fn run(arguments: &Bench, device: &Device) -> Result<Report> {
    let (name, toml) = presets::find("workload", WORKLOADS, &arguments.workload)?;
    let seconds = arguments.seconds;
    positive("--seconds", seconds, 86_400.0)?;
    let mut settings = Settings::parse(toml, &format!("workload {name}"))?;
    settings.assign(&arguments.common.assignments)?;
    let (recipe, _) = Recipe::from(settings)?;
    let (rate, unit) = match name {
        "update" => (update(&recipe, device, seconds)?, "updates/s"),
        "emulate" => (emulate(&recipe, seconds)?, "steps/s"),
        _ => (train(&recipe, device, seconds)?, "steps/s"),
    };
    let (machine, changes) = (describe_machine(&arguments.common), &arguments.common.assignments);
    let changed: String = changes.iter().map(|change| format!(", with {change}")).collect();
    Ok(Report {
        text: format!("{name}: {rate:.1} {unit} on {machine}{changed}"),
        json: json!({ "rate": rate, "unit": unit, "workload": name, "machine": machine, "changes": changes }),
    })
}

/// Calls `work`, which says how many units it did, for `seconds` after a warm-up. Gives the units per second.
fn rate(seconds: f64, mut work: impl FnMut() -> Result<u64>) -> Result<f64> {
    (0..3).try_for_each(|_| work().map(drop))?;
    let (start, mut units) = (Instant::now(), 0);
    while units == 0 || start.elapsed().as_secs_f64() < seconds {
        units += work()?;
    }
    Ok(units as f64 / start.elapsed().as_secs_f64())
}

fn update(recipe: &Recipe, device: &Device, seconds: f64) -> Result<f64> {
    let ((mut agent, mut algorithm), mut rng) = (recipe.learner(device)?, recipe.seed().rng());
    let (spec, len) = (agent.spec().clone(), recipe.off_policy.batch_size);
    let mut batches = vec![algorithm.replay().batch(len); 8];
    for batch in &mut batches {
        batch.discount.fill(0.99);
        for observations in [&mut batch.observation, &mut batch.next_observation] {
            observations.values_mut().split(len).try_for_each(|member| spec.observation.sample(&mut rng, member))?;
        }
    }
    rate(seconds, || {
        let batch = &mut batches[rng.random_range(0..8)];
        batch.action.values_mut().split(len).try_for_each(|action| spec.action.sample(&mut rng, action))?;
        batch.reward.fill_with(|| rng.random());
        algorithm.update(&mut agent, batch, 0).map(|()| 1)
    })
}

fn emulate(recipe: &Recipe, seconds: f64) -> Result<f64> {
    let mut sampler = recipe.sampler()?;
    let mut policy = RandomPolicy::new(sampler.spec(), recipe.seed());
    let mut samples = sampler.samples(&policy);
    rate(seconds, || sampler.collect(&mut policy, 0, &mut samples).map(|()| samples.steps() as u64))
}

fn train(recipe: &Recipe, device: &Device, seconds: f64) -> Result<f64> {
    let mut runner = recipe.runner(device)?;
    while runner.progress().steps <= recipe.off_policy.warmup_steps {
        runner.advance()?;
    }
    rate(seconds, || {
        let before = runner.progress().steps;
        runner.advance().map(|()| runner.progress().steps - before)
    })
}
