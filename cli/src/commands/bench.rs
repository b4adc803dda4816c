//! `rlburn bench`. The workloads' settings are in `workloads/`.

use std::time::Instant;

use rand::RngExt;
use rlburn_algos::{Algorithm, DqnConfig, Draw, Minibatch, TargetPolicy};
use rlburn_core::settings::positive;
use rlburn_core::{End, Error, Ranks, Result, Seed, Space};
use rlburn_models::Device;
use rlburn_replay::{Batch, Dataset, LoggedColumns};
use rlburn_samplers::{RandomPolicy, Sampler, SamplerConfig};
use serde_json::json;

use super::ope::Fitting;
use super::{Answer, describe_machine};
use crate::agents::{self, Defaults};
use crate::arguments::{Bench, Common};
use crate::environment::Environment;
use crate::methods::off_policy::SharedDefaults;
use crate::presets::{self, WORKLOADS};
use crate::recipe::Recipe;
use crate::say;
use crate::settings::Settings;
use crate::start::Start;

pub(super) fn run(arguments: &Bench, device: &Device, ranks: &Ranks) -> Result<Answer> {
    measure(&arguments.workload, arguments.seconds, &arguments.common, device, ranks)
}

pub(super) fn measure(workload: &str, seconds: f64, common: &Common, device: &Device, ranks: &Ranks) -> Result<Answer> {
    let (name, toml) = presets::find("workload", WORKLOADS, workload)?;
    positive("--seconds", seconds, 86_400.0)?;
    let mut settings = Settings::preset(toml, &format!("workload {name}"))?;
    settings.assign(&common.assignments)?;
    let (start, timer) = (Start::read(&mut settings)?, Timer { seconds, device, ranks });
    let whole = settings.clone();
    let recipe = || Recipe::from(whole).and_then(|recipe| recipe.check_alike(ranks, None).map(|()| recipe));
    let (rate, unit) = match name {
        "update" | "emulate" | "replay" | "fqe" if ranks.count() > 1 => {
            return Err(Error::Invalid(format!(
                "the workload `{name}` is for one process: ranks time those that train"
            )));
        }
        "update" => (update(&recipe()?, &mut settings, timer)?, "updates/s"),
        "emulate" => (emulate(&recipe()?, &mut settings, timer)?, "steps/s"),
        "replay" => (replay(&recipe()?, &mut settings, timer)?, "batches/s"),
        "fqe" => (fqe(settings, timer)?, "samples/s"),
        _ => (train(&recipe()?, start.as_ref(), timer)?, "steps/s"),
    };
    let (machine, changes) = (describe_machine(common, ranks), &common.assignments);
    let changed: String = changes.iter().map(|change| format!(", with {change}")).collect();
    Ok(Answer::new(
        format!("{name}: {rate:.1} {unit} on {machine}{changed}"),
        json!({ "rate": rate, "unit": unit, "workload": name, "machine": machine, "changes": changes }),
    ))
}

#[derive(Clone, Copy)]
struct Timer<'a> {
    seconds: f64,
    device: &'a Device,
    ranks: &'a Ranks,
}

impl Timer<'_> {
    /// Calls `work`, which says how many units it did, after a warm-up. Gives the units per second.
    fn rate(self, mut work: impl FnMut() -> Result<u64>) -> Result<f64> {
        let wait = || self.device.sync().map_err(|cause| Error::Failed(format!("the device failed: {cause}")));
        (0..3).try_for_each(|_| work().and_then(|_| wait()))?;
        let (start, mut units) = (Instant::now(), 0);
        while units == 0 || self.ranks.all(start.elapsed().as_secs_f64() < self.seconds)? {
            units += work()?;
        }
        wait().map(|()| units as f64 / start.elapsed().as_secs_f64())
    }
}

fn update(recipe: &Recipe, settings: &mut Settings, timer @ Timer { device, .. }: Timer<'_>) -> Result<f64> {
    if recipe.resolved["algo"]["name"].as_str() != Some("dqn") {
        return Err(Error::setting("algo.name", "must be `dqn` for this workload"));
    }
    let (spec, seed, shared) =
        (&recipe.environment.spec, recipe.seed(), SharedDefaults::default().take(settings, &[])?);
    let (mut agent, mut rng) = (agents::dqn(settings, Defaults::default())?(spec, seed, device)?, seed.rng());
    let (loss, len) = (settings.take("algo", DqnConfig::default())?.init()?, shared.pace.batch_size);
    let (mut algorithm, mut batches) =
        (shared.join(&agent, loss, shared.replay(spec, seed)?, timer.ranks)?, vec![Batch::new(spec, len); 8]);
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
        algorithm.update(&mut agent, Draw::new(Minibatch::new(batch, spec, device)?), 0).map(|()| 1)
    })
}

fn emulate(recipe: &Recipe, settings: &mut Settings, timer: Timer<'_>) -> Result<f64> {
    let mut sampler = recipe.sampler(&settings.take("sampler", SamplerConfig::default())?, recipe.seed())?;
    let mut policy = RandomPolicy::new(sampler.spec(), recipe.seed());
    let mut samples = sampler.samples(&policy);
    timer.rate(|| sampler.collect(&mut policy, 0, &mut samples).map(|()| samples.steps() as u64))
}

fn replay(recipe: &Recipe, settings: &mut Settings, timer: Timer<'_>) -> Result<f64> {
    let shared = SharedDefaults::default().take(settings, &[])?;
    let mut sampler = recipe.sampler(&shared.sampler, recipe.seed())?;
    let (mut policy, mut replay) =
        (RandomPolicy::new(sampler.spec(), recipe.seed()), shared.replay(sampler.spec(), recipe.seed())?);
    let (mut samples, mut held) = (sampler.samples(&policy), None);
    while held.replace(replay.len()) != Some(replay.len()) {
        sampler.collect(&mut policy, 0, &mut samples).and_then(|()| replay.append(&samples))?;
    }
    say(&format!("{} transitions take {:.0} MB", replay.len(), replay.bytes() as f64 / 1e6));
    timer.rate(|| replay.sample(shared.pace.batch_size, 0).map(|_| 1))
}

fn fqe(mut settings: Settings, timer: Timer<'_>) -> Result<f64> {
    const STEPS: usize = 16_384;
    let (spec, seed) = (Environment::take(&mut settings)?.spec, Seed::new(0));
    let fitting = Fitting::take(&mut settings, &spec)?;
    settings.finish()?;
    let (mut seen, mut actions, mut rng) = (spec.observation.zeros(STEPS + 1), spec.action.zeros(STEPS), seed.rng());
    let bounded = match &spec.observation {
        Space::Continuous { low, .. } => Space::symmetric(&vec![1.0; low.len()]),
        other => other.clone(),
    };
    seen.values_mut().split(STEPS + 1).try_for_each(|member| bounded.sample(&mut rng, member))?;
    actions.values_mut().split(STEPS).try_for_each(|action| spec.action.sample(&mut rng, action))?;
    let (rewards, ends) =
        (vec![1.0; STEPS], Vec::from_iter((1..=STEPS).map(|step| (step % 32 == 0).then_some(End::Terminated))));
    let columns = LoggedColumns::new(seen.items(0..STEPS), actions.values(), &rewards, &ends, seen.items(1..STEPS + 1));
    let (data, mut policy) = (Dataset::from_columns(&spec, columns)?, RandomPolicy::new(&spec, seed));
    let mut fqe = fitting.init(TargetPolicy::of_policy(&spec, &mut policy)?, &spec, seed, timer.device)?;
    timer.rate(|| fqe.train(&data).map(|losses| (losses.len() * STEPS) as u64))
}

fn train(recipe: &Recipe, start: Option<&Start>, timer: Timer<'_>) -> Result<f64> {
    let mut runner = recipe.runner(start, timer.device, timer.ranks)?;
    while runner.progress().updates == 0 {
        runner.advance()?;
    }
    timer.rate(|| {
        let before = runner.progress().steps;
        runner.advance().map(|()| runner.progress().steps - before)
    })
}
