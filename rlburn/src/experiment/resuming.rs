//! Going on with a run from its folder.

use std::path::{Path, PathBuf};

use rlburn_core::{EnvSpec, Error, Result};
use rlburn_models::WeightsFile;
use rlburn_runners::{Logger, Outcome, RunFolder};
use toml::{Table, Value};

use super::Experiment;
use crate::Registry;
use crate::environment::python::{PythonEnvs, is_python};
use crate::recipe::{HOUSEKEEPING, Recipe, TIMEOUT};
use crate::settings::{Settings, by_name};

impl Experiment {
    /// Goes on with the run in `folder` from its newest whole checkpoint, with the settings that it had.
    ///
    /// A larger `run.steps` extends it. Its workers and their time limit, its loggers and how often it saves may be set
    /// anew too. Any other setting that was given must be as it was.
    pub fn resume(&self, folder: impl AsRef<Path>) -> Result<Outcome> {
        self.with_function_of(folder.as_ref())?.resume_in(folder.as_ref())
    }

    fn resume_in(&self, path: &Path) -> Result<Outcome> {
        let machine = self.machine()?;
        let mut folder = RunFolder::shared(&machine.ranks, || RunFolder::open(path))?;
        let mut settings = settings_of(&self.registry, &folder)?;
        let asked_for = folder.total_steps().filter(|_| folder.has_checkpoint());
        settings.set_flag("run.steps", asked_for.map(|steps| steps as i64), "status.json");

        let given = self.own_settings()?;
        settings.overlay(&given.only(|name| name == "run.steps"));
        let logs = settings.only(is_of_loggers);
        let mut kept = without_loggers(&self.registry, &settings)?;
        self.check_changes_nothing(&settings, &given, &kept)?;
        if logs.given().next().is_some() {
            kept.insert("log".into(), logs.values_of("log").into());
        }
        let (logs, missing_loggers) = self.registry.loggers.adopt(&logs)?;
        settings.overlay(&logs);
        settings.overlay(&given.only(|name| HOUSEKEEPING.contains(&name) || is_of_loggers(name)));

        let mut notes = Vec::from_iter(missing_loggers);
        // 0.1.0 let A3C have this setting, and ignored it.
        if settings.peek::<String>("algo.name")?.as_deref() == Some("a3c")
            && settings.peek("run.asynchronous")? == Some(true)
        {
            notes.push("warning: `run.asynchronous` has no effect on A3C".into());
            settings.set("run.asynchronous", false, "A3C");
        }
        // A checkpoint has the weights that the run started from, so their file may be gone.
        let read = if folder.has_checkpoint() { Recipe::resolve } else { Recipe::for_new_run };
        let recipe = read(&self.registry, settings)?;
        recipe.check_alike(&machine, Some(path))?;
        if folder.has_checkpoint() && is_python(&recipe.environment.spec.id) {
            check_spaces_are_kept(path, &recipe.environment.spec)?;
        }

        // Every part checks its settings as it is built, so nothing is written before that.
        let keeper = FunctionKeeper { python: self.registry.envs.python.clone(), folder: path.into() };
        let ready = self.clone().with_logger(keeper).prepare(&recipe, &machine, path)?;
        folder.save_config(&kept.to_string())?;
        if !folder.has_checkpoint() {
            self.registry.envs.python.save_function(path)?;
        }
        Ok(ready.train(folder, &[&notes, recipe.notes_of_start()].concat())?.outcome)
    }

    /// Refuses any of the `given` settings that would make the run another than its `settings` do, which resolve to
    /// `kept`.
    fn check_changes_nothing(&self, settings: &Settings, given: &Settings, kept: &Table) -> Result<()> {
        let mut changed = settings.clone();
        self.registry.envs.switch(&mut changed, self.env.as_deref())?;
        // The run has the path of its first weights in full, and needs them no more.
        changed.overlay(&given.only(|name| !HOUSEKEEPING.contains(&name) && !name.starts_with("load.")));
        let before = by_name(kept);
        let now = resolved(&self.registry, &changed)?;
        let Some(name) = now.keys().find(|name| now.get(*name) != before.get(*name)) else { return Ok(()) };
        let problem = format!("was {}, and a run is resumed with the settings that it had", show(before.get(name)));
        Err(Error::setting(name, format!("{problem}: to go on with others, start a new run with `load.all`")))
    }
}

/// Saves the function that makes a run's environments once the checkpoint has been restored. Until then it may yet be
/// refused, and must not take the place of the run's own.
struct FunctionKeeper {
    python: PythonEnvs,
    folder: PathBuf,
}

impl Logger for FunctionKeeper {
    fn resumed(&mut self, _: u64) -> Result<()> {
        self.python.save_function(&self.folder)
    }
}

/// An environment in Python may have been edited since the run in `folder` stopped. A checkpoint does not record its
/// spaces, but the weights do. A run can go on without those.
fn check_spaces_are_kept(folder: &Path, spec: &EnvSpec) -> Result<()> {
    let Ok(file) = WeightsFile::read(RunFolder::weights_path(folder)) else { return Ok(()) };
    file.own().map_or(Ok(()), |weights| weights.check_fits(spec)).map_err(|misfit| file.refusal(misfit))
}

fn show(value: Option<&Value>) -> String {
    value.map_or("unset".into(), Value::to_string)
}

/// The settings of `config.toml` and of the checkpoint, which must agree if there are both.
fn settings_of(registry: &Registry, folder: &RunFolder) -> Result<Settings> {
    let path = RunFolder::config_path(folder.path());
    let in_file = path.exists().then(|| Settings::read(&path)).transpose()?;
    let saved = folder.checkpoint_config().map(|toml| Settings::parse(toml, "the checkpoint")).transpose()?;
    let (Some(in_file), Some(saved)) = (&in_file, &saved) else {
        let problem = "has no config.toml: a run that was composed by hand is resumed through its own program";
        return in_file.or(saved).ok_or_else(|| Error::Invalid(format!("{} {problem}", folder.path().display())));
    };
    let now = resolved(registry, in_file)?;
    let before = resolved(registry, saved)?;
    // The file follows `--steps` late, and an earlier checkpoint never does.
    let [steps, saved_steps] = [&now, &before].map(|table| table["run.steps"].as_integer().map(|steps| steps as u64));
    let is_extension = steps == folder.total_steps() || (saved_steps..folder.total_steps()).contains(&steps);
    let mut edits = Vec::new();
    for name in before.keys().chain(now.keys().filter(|name| !before.contains_key(*name))) {
        let now = now.get(name);
        let before = before.get(name);
        if now != before && name != TIMEOUT && !(name == "run.steps" && is_extension) {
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
fn resolved(registry: &Registry, settings: &Settings) -> Result<Table> {
    Ok(by_name(&without_loggers(registry, settings)?))
}

/// The resolved tables, but for `[log]`: loggers decide no result, and a run can go on without its own.
fn without_loggers(registry: &Registry, settings: &Settings) -> Result<Table> {
    let mut resolved = Recipe::resolve(registry, settings.only(|name| !is_of_loggers(name)))?.resolved;
    resolved.remove("log");
    Ok(resolved)
}

fn is_of_loggers(name: &str) -> bool {
    name.starts_with("log.")
}
