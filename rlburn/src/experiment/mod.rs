//! Settings, and what can be done with them: training, resuming, evaluating and loading.

mod evaluating;
mod loading;
mod resuming;
mod training;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub use evaluating::EvaluationPlan;
pub use loading::load;
use rlburn_core::{Error, Ranks, Result};
use rlburn_gym::internal::{Interpreter, Maker};
use rlburn_runners::{Flow, Logger, Row, Stop};
use serde::Serialize;
pub use training::{Destination, Trained, usual_folder};

use crate::environment::python::{HANDED_OVER, PythonEnvs};
use crate::machine::Machine;
use crate::recipe::Recipe;
use crate::run::{Hooks, SharedLogger};
use crate::settings::Settings;
use crate::{Registry, TrainedAgent};

/// The settings of a run, and the parts that they can name.
///
/// It starts from a [preset](Self::preset), from [TOML](Self::from_toml) or, to resume or evaluate a run with that
/// run's own settings, from nothing. Settings are checked when it is used, and an error names the one at fault. Its
/// threads are those of rayon's current pool.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let run = folder.path().join("pole");
/// let experiment = rlburn::Experiment::preset("cartpole-ppo")?.set("run.steps", 2048)?.set("eval.episodes", 5)?;
/// experiment.train(&run)?;
/// assert_eq!(experiment.evaluate(&run)?.episodes.len(), 5);
/// assert_eq!(experiment.set("run.steps", 4096)?.resume(&run)?.resumed_at, 2048);
/// # Ok::<(), rlburn::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Experiment {
    registry: Registry,
    /// A preset's or a file's settings.
    base: Option<Settings>,
    /// The environment that takes the place of the one that those name.
    env: Option<String>,
    changes: Settings,
    /// The CPU, if there is none.
    machine: Option<Machine>,
    hooks: Hooks,
}

impl Registry {
    /// An experiment with the parts of this registry, and the settings of one of its presets.
    pub fn preset(&self, name: &str) -> Result<Experiment> {
        Ok(Experiment::starting_from(self.presets.settings(name)?).with_registry(self))
    }
}

impl Experiment {
    /// An experiment with no settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The settings of a built-in preset, such as `cartpole-dqn`. For one of your own, use [`Registry::preset`].
    pub fn preset(name: &str) -> Result<Self> {
        Registry::new().preset(name)
    }

    /// The settings in a TOML text, such as a run's `config.toml`.
    pub fn from_toml(text: &str) -> Result<Self> {
        Settings::parse(text, "the TOML text").map(Self::starting_from)
    }

    /// The settings in a TOML file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Settings::read(path.as_ref()).map(Self::starting_from)
    }

    fn starting_from(base: Settings) -> Self {
        Self { base: Some(base), ..Self::default() }
    }

    /// Lets its settings name the parts of `registry`.
    #[must_use]
    pub fn with_registry(self, registry: &Registry) -> Self {
        Self { registry: registry.clone(), ..self }
    }

    /// Changes one setting, whose name is `table.key`: as in `set("algo.n_step", 3)` or
    /// `set("model.hidden_sizes", [64, 64])`.
    ///
    /// If this chooses another `algo.name` or `optimizer.name` than a preset's, that preset's settings which no longer
    /// apply are dropped, and the log says which.
    pub fn set(mut self, name: &str, value: impl Serialize) -> Result<Self> {
        if !name.contains('.') {
            return Err(Error::Invalid(format!(
                "a setting is named `table.key`, such as `run.steps`, and not `{name}`"
            )));
        }
        let value =
            toml::Value::try_from(value).map_err(|cause| Error::setting(name, format!("cannot be that: {cause}")))?;
        self.changes.set(name, value, "`Experiment::set`");
        Ok(self)
    }

    /// Names another environment, as `--env` does. It keeps those of the old one's settings that it has too.
    #[must_use]
    pub fn env(self, id: &str) -> Self {
        Self { env: Some(id.into()), ..self }
    }

    /// Says where the networks run: `cpu`, which is the default, `ndarray`, `cuda` or `cuda:N`.
    pub fn device(self, name: &str) -> Result<Self> {
        Ok(Self { machine: Some(Machine::new(name, Ranks::default())?), ..self })
    }

    /// Reports to one more logger. With a [`Console`](rlburn_runners::Console), it shows its progress.
    #[must_use]
    pub fn with_logger(mut self, logger: impl Logger + 'static) -> Self {
        self.hooks.loggers.push(SharedLogger::new(Box::new(logger)));
        self
    }

    /// Has training save a checkpoint and return early, once `stop` is requested.
    #[must_use]
    pub fn with_stop(mut self, stop: &Stop) -> Self {
        self.hooks.stop = Some(stop.clone());
        self
    }

    /// Calls `callback` with a copy of the agent and each row of the log, before that is written. Columns that it adds
    /// to the first row are in the log like any other. Nothing that the copy does changes the run.
    #[must_use]
    pub fn on_row(
        mut self,
        callback: impl FnMut(&mut TrainedAgent, &mut Row) -> Result<Flow> + Send + 'static,
    ) -> Self {
        self.hooks.on_row.push(Arc::new(Mutex::new(callback)));
        self
    }

    /// Every setting that a new run would have, given or default, as its `config.toml`.
    pub fn to_toml(&self) -> Result<String> {
        Ok(Recipe::for_new_run(&self.registry, self.settings()?.0)?.resolved.to_string())
    }

    /// An experiment as the command line gives it.
    #[doc(hidden)]
    pub fn from_arguments(
        registry: &Registry,
        base: Option<Settings>,
        env: Option<&str>,
        changes: Settings,
        machine: &Machine,
    ) -> Self {
        let env = env.map(String::from);
        Self { registry: registry.clone(), base, env, changes, machine: Some(machine.clone()), hooks: Hooks::default() }
    }

    /// Has workers use a Python program's `interpreter`, and names any environment that it has `handed_over`.
    #[doc(hidden)]
    #[must_use]
    pub fn in_python(mut self, interpreter: Interpreter, handed_over: Option<Maker>) -> Self {
        self.env = handed_over.is_some().then(|| HANDED_OVER.into()).or(self.env);
        self.registry.envs.python = PythonEnvs::new(interpreter, handed_over);
        self
    }

    /// The same, with any function that the run in `folder` made its environments with.
    fn with_function_of(&self, folder: &Path) -> Result<Self> {
        let mut experiment = self.clone();
        experiment.registry.envs.python.adopt_function(folder).map(|()| experiment)
    }

    /// All that was given, and what to tell the user about it.
    fn settings(&self) -> Result<(Settings, Vec<String>)> {
        let mut settings = self.base.clone().unwrap_or_default();
        let notes = self.registry.envs.switch(&mut settings, self.env.as_deref())?;
        settings.overlay(&self.changes);
        Ok((settings, notes))
    }

    /// What the user gave, to go over the settings of a run that exists. A preset has had its say in those.
    fn own_settings(&self) -> Result<Settings> {
        if self.base.is_some() { Ok(self.settings()?.0.without_preset()) } else { Ok(self.changes.clone()) }
    }

    fn machine(&self) -> Result<Machine> {
        self.machine.clone().map_or_else(Machine::cpu, Ok)
    }
}

impl fmt::Debug for Experiment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Experiment").finish_non_exhaustive()
    }
}
