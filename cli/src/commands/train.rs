//! `rlburn train`

use std::path::Path;

use rlburn_agents::Agent;
use rlburn_core::{Result, Summary};
use rlburn_models::Device;
use rlburn_runners::{Console, Logger, RunFolder};
use serde_json::json;

use super::{Report, describe_machine};
use crate::arguments::Train;
use crate::presets::{self, PRESETS};
use crate::recipe::Recipe;
use crate::settings::Settings;
use crate::start::Start;
use crate::{environment, say};

pub(super) fn run(arguments: &Train, device: &Device) -> Result<Report> {
    let mut settings = read(&arguments.recipe)?;
    environment::switch(&mut settings, arguments.env.as_deref())?;
    settings.set_flag("run.steps", arguments.steps, "--steps");
    settings.set_flag("run.seed", arguments.seed, "--seed");
    settings.set_flag("sampler.workers", arguments.workers, "--workers");
    settings.set_flag("eval.workers", arguments.workers, "--workers");
    if arguments.load_conv.is_some() || arguments.load_all.is_some() {
        settings.remove(|name| ["load.conv", "load.all"].contains(&name));
    }
    settings.set_flag("load.conv", arguments.load_conv.as_deref(), "--load-conv");
    settings.set_flag("load.prefix", arguments.conv_prefix.as_deref(), "--conv-prefix");
    settings.set_flag("load.all", arguments.load_all.as_deref(), "--load-all");
    settings.assign(&arguments.common.assignments)?;
    let start = Start::read(&mut settings)?;
    let (recipe, resolved) = Recipe::from(settings)?;
    // Every part checks its settings as it is built, so a refusal leaves no folder behind.
    let runner = recipe.runner(start.as_ref(), device)?;

    let mut folder = match &arguments.out {
        Some(path) => RunFolder::create(path)?,
        None => RunFolder::create_numbered(Path::new("runs").join(arguments.recipe.file_stem().unwrap_or_default()))?,
    };
    folder.save_config(&resolved)?;
    let (path, machine) = (folder.path().display().to_string(), describe_machine(&arguments.common));
    let opening =
        format!("training on {} with seed {}, on {machine}, in {path}", runner.agent().spec().id, recipe.run.seed);
    for note in [opening].into_iter().chain(start.into_iter().flat_map(|start| start.notes)) {
        say(&note);
        folder.note(&note)?;
    }

    let outcome = runner.with_folder(folder).with_logger(Console::new()).train()?;
    let (steps, updates, seconds) = (outcome.steps, outcome.updates, outcome.seconds);
    let score = Summary::of(outcome.evaluation.iter().map(|episode| episode.score)).mean;
    Ok(Report {
        text: format!("trained for {steps} steps and {updates} updates in {seconds:.1} s; the run is in {path}"),
        json: json!({ "steps": steps, "updates": updates, "seconds": seconds, "score_mean": score, "folder": path }),
    })
}

/// A preset's name wins over a file or folder of that name, such as an earlier run's.
fn read(recipe: &Path) -> Result<Settings> {
    match presets::find("preset", PRESETS, &recipe.to_string_lossy()) {
        Ok((name, toml)) => Settings::preset(toml, &format!("preset {name}")),
        Err(_) if recipe.exists() || recipe.extension().is_some() => Settings::read(recipe),
        Err(unknown) => Err(unknown),
    }
}
