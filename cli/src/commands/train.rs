//! `rlburn train`

use std::path::Path;

use rlburn_core::{Result, Summary};
use rlburn_models::Device;
use rlburn_runners::{Logger, Outcome, RunFolder, Stop};
use serde_json::json;

use super::{Report, describe_machine};
use crate::arguments::{Common, Train};
use crate::presets::{self, PRESETS};
use crate::recipe::Recipe;
use crate::run::Run;
use crate::settings::Settings;
use crate::start::Start;
use crate::{environment, say};

pub(super) fn run(arguments: &Train, device: &Device) -> Result<Report> {
    let mut settings = read(&arguments.recipe)?;
    environment::switch(&mut settings, arguments.env.as_deref())?;
    settings.set_flag("run.steps", arguments.steps, "--steps");
    settings.set_flag("run.seed", arguments.seed, "--seed");
    arguments.housekeeping.apply(&mut settings);
    if arguments.load_conv.is_some() || arguments.load_all.is_some() {
        settings.remove(|name| name.starts_with("load."));
    }
    settings.set_flag("load.conv", arguments.load_conv.as_deref(), "--load-conv");
    settings.set_flag("load.prefix", arguments.conv_prefix.as_deref(), "--conv-prefix");
    settings.set_flag("load.all", arguments.load_all.as_deref(), "--load-all");
    settings.assign(&arguments.common.assignments)?;
    let start = Start::read(&mut settings)?;
    let recipe = Recipe::from(settings)?;

    // Starting games takes seconds, so the settings are saved first: a run that is killed meanwhile can be resumed.
    let (stop, stem) = (Stop::on_signals()?, arguments.recipe.file_stem().unwrap_or_default());
    let path = arguments.out.clone().unwrap_or_else(|| Path::new("runs").join(stem));
    let mut folder = if arguments.out.is_some() { RunFolder::create(path) } else { RunFolder::create_numbered(path) }?;
    folder.save_config(&recipe.resolved.to_string())?;
    // Every part checks its settings as it is built.
    let runner = match recipe.runner(start.as_ref(), device) {
        Ok(runner) => runner,
        Err(refusal) => return folder.discard().and(Err(refusal)),
    };
    let notes = start.map_or(Vec::new(), |start| start.notes);
    drive(runner, folder, &stop, &notes, &arguments.common)
}

/// Trains in a folder whose settings have been saved.
pub(super) fn drive(
    runner: Box<dyn Run>,
    mut folder: RunFolder,
    stop: &Stop,
    notes: &[String],
    common: &Common,
) -> Result<Report> {
    let path = folder.path().display().to_string();
    let opening = format!("training on {}, on {}, in {path}", runner.spec().id, describe_machine(common));
    for note in [&opening].into_iter().chain(notes) {
        say(note);
        folder.note(note)?;
    }
    let Outcome { steps, updates, seconds, evaluation, resumed_at, was_stopped, .. } = runner.train(folder, stop)?;
    let done = format!("{steps} steps and {updates} updates in {seconds:.1} s");
    let text = match was_stopped {
        true => format!("stopped after {done}; to go on: rlburn resume {path:?}"),
        false => format!("trained for {done}; the run is in {path}"),
    };
    let score = Summary::of(evaluation.iter().map(|episode| episode.score)).mean;
    let json = json!({
        "steps": steps, "updates": updates, "seconds": seconds, "resumed_at": resumed_at, "stopped": was_stopped,
        "score_mean": score, "folder": path,
    });
    Ok(Report { exit_status: if was_stopped { stop.exit_status() } else { 0 }, ..Report::new(text, json) })
}

/// A preset's name wins over a file or folder of that name, such as an earlier run's.
fn read(recipe: &Path) -> Result<Settings> {
    match presets::find("preset", PRESETS, &recipe.to_string_lossy()) {
        Ok((name, toml)) => Settings::preset(toml, &format!("preset {name}")),
        Err(_) if recipe.exists() || recipe.extension().is_some() => Settings::read(recipe),
        Err(unknown) => Err(unknown),
    }
}
