//! `rlburn resume`

use rlburn_core::{Error, Ranks, Result};
use rlburn_models::Device;
use rlburn_runners::{RunFolder, Stop};
use toml::{Table, Value};

use super::{Answer, train};
use crate::arguments::Resume;
use crate::recipe::Recipe;
use crate::say;
use crate::settings::{Settings, by_name};
use crate::start::Start;

pub(super) fn run(arguments: &Resume, device: &Device, ranks: &Ranks) -> Result<Answer> {
    if !arguments.common.assignments.is_empty() {
        let advice = "to go on with others, start a new run with `train --load-all`";
        return Err(Error::Invalid(format!(
            "a run is resumed with the settings that it had, so --set is refused: {advice}"
        )));
    }
    let mut folder = RunFolder::shared(ranks, || RunFolder::open(&arguments.folder))?;
    let (mut settings, asked_for) = (settings_of(&folder)?, folder.total_steps().filter(|_| folder.has_checkpoint()));
    settings.set_flag("run.steps", asked_for.map(|steps| steps as i64), "status.json");
    settings.set_flag("run.steps", arguments.steps, "--steps");
    // A checkpoint has the weights that the run started from, so their file may be gone.
    let start = if folder.has_checkpoint() { None } else { Start::read(&mut settings)? };
    let resolved = Recipe::from(settings.clone())?.resolved.to_string();
    arguments.housekeeping.apply(&mut settings);
    // 0.1.0 let A3C have this setting, and ignored it.
    if settings.peek::<String>("algo.name")?.as_deref() == Some("a3c")
        && settings.peek("run.asynchronous")? == Some(true)
    {
        say("warning: `run.asynchronous` has no effect on A3C");
        settings.set("run.asynchronous", false, "A3C");
    }
    let (recipe, stop) = (Recipe::from(settings)?, Stop::on_signals()?);
    recipe.check_alike(ranks, Some(&arguments.folder))?;
    // Every part checks its settings as it is built, so nothing is written before that.
    let runner = recipe.runner(start.as_ref(), device, ranks)?;
    folder.save_config(&resolved)?;
    train::drive(runner, folder, &stop, &start.map_or(Vec::new(), |start| start.notes), &arguments.common, ranks)
}

/// Those of `config.toml` and of the checkpoint, which must agree if there are both.
fn settings_of(folder: &RunFolder) -> Result<Settings> {
    let path = RunFolder::config_path(folder.path());
    let in_file = path.exists().then(|| Settings::read(&path)).transpose()?;
    let saved = folder.checkpoint_config().map(|toml| Settings::parse(toml, "the checkpoint")).transpose()?;
    let (Some(in_file), Some(saved)) = (&in_file, &saved) else {
        let problem = "has no config.toml: a run that was composed by hand is resumed through its own program";
        return in_file.or(saved).ok_or_else(|| Error::Invalid(format!("{} {problem}", folder.path().display())));
    };
    let (now, before) = (resolved(in_file)?, resolved(saved)?);
    // The file follows `--steps` late, and an earlier checkpoint never does.
    let [steps, saved_steps] = [&now, &before].map(|table| table["run.steps"].as_integer().map(|steps| steps as u64));
    let is_extension = steps == folder.total_steps() || (saved_steps..folder.total_steps()).contains(&steps);
    let show = |value: Option<&Value>| value.map_or("unset".into(), Value::to_string);
    let mut edits = Vec::new();
    for name in before.keys().chain(now.keys().filter(|name| !before.contains_key(*name))) {
        let (now, before) = (now.get(name), before.get(name));
        if now != before && !(name == "run.steps" && is_extension) {
            edits.push(format!("`{name}` was {} and is {}", show(before), show(now)));
        }
    }
    if edits.is_empty() {
        return Ok(in_file.clone());
    }
    let advice = "Undo that, or delete the file to use the checkpoint's settings; --steps extends a run";
    Err(Error::Invalid(format!("{} was edited since the checkpoint: {}. {advice}", path.display(), edits.join(", "))))
}

/// Every setting, as `table.key`, so that another spelling or a default left out is no edit.
fn resolved(settings: &Settings) -> Result<Table> {
    Ok(by_name(&Recipe::from(settings.clone())?.resolved))
}
