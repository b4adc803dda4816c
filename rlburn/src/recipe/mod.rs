//! Every part's settings, and the pipeline that they compose.

mod presets_left_over;

use std::path::Path;

use rlburn_core::{Result, Seed};
use rlburn_runners::{MemoryEstimate, RunConfig};
use rlburn_samplers::EvalConfig;
use toml::{Table, Value};

use crate::Registry;
use crate::algorithms::Compose;
use crate::environment::Environment;
use crate::environment::python::PythonEnvs;
use crate::loggers::MakeLogger;
use crate::machine::Machine;
use crate::run::Run;
use crate::settings::{Settings, by_name};
use crate::stage::Stage;
use crate::start::{LoadConfig, Start};

/// What it takes to train.
pub struct Recipe {
    /// The table `[run]`.
    pub run: RunConfig,
    pub(crate) environment: Environment,
    eval: EvalConfig,
    compose: Compose,
    pub(crate) loggers: Vec<MakeLogger>,
    start: Option<Start>,
    /// Every setting, given or default.
    pub resolved: Table,
    /// What to tell the user about the settings.
    pub notes: Vec<String>,
}

impl Recipe {
    /// The recipe of a new run, which starts from the weights that `[load]` names, if it names any.
    pub fn for_new_run(registry: &Registry, mut settings: Settings) -> Result<Self> {
        let start = Start::read(&registry.envs, &mut settings)?;
        let note = presets_left_over::drop_from(&mut settings, registry)?;
        Ok(Self { start, notes: Vec::from_iter(note), ..Self::resolve(registry, settings)? })
    }

    /// The recipe of a run that has its weights already. No file is read.
    pub fn resolve(registry: &Registry, mut settings: Settings) -> Result<Self> {
        let recipe = Self::take(registry, &mut settings)?;
        let algorithm = settings.peek::<String>("algo.name")?.unwrap_or("dqn".into());
        let has_own_torso =
            settings.peek::<String>("model.torso")?.is_some_and(|name| registry.torsos.is_registered(&name));
        let explain = |name: &str| {
            if name.starts_with("torso.") && !has_own_torso {
                return Some("`model.torso` names no registered torso".into());
            }
            if PythonEnvs::has_setting(name) {
                return Some("this environment is not Python's, as `gym:ID` is".into());
            }
            let others =
                Some(registry.algorithms.having(name, &registry.torsos)).filter(|others| !others.is_empty())?;
            Some(format!("`{algorithm}` has none, and it is for {}", others.join(", ")))
        };
        Ok(Self { resolved: settings.finish_explaining(explain)?, ..recipe })
    }

    /// Has each part take its settings, and leaves any others.
    fn take(registry: &Registry, settings: &mut Settings) -> Result<Self> {
        let run = settings.take("run", RunConfig::default())?;
        let environment = registry.envs.take(settings)?;
        settings.choose_sections(&environment.spec);
        environment.fit_to_vector(settings, &run)?;
        let compose = registry.algorithms.take(settings, &environment.spec, &registry.torsos)?;
        let eval = environment.take_evaluation(settings)?;
        settings.take("load", LoadConfig::default())?;
        let loggers = registry.loggers.take(settings)?;
        Ok(Self { run, environment, eval, compose, loggers, start: None, resolved: Table::new(), notes: Vec::new() })
    }

    /// What to tell the user about the weights that the run starts from.
    pub(crate) fn notes_of_start(&self) -> &[String] {
        self.start.as_ref().map_or(&[], |start| &start.notes)
    }

    pub(crate) fn runner(&self, machine: &Machine) -> Result<Box<dyn Run>> {
        self.compose(&self.run, &self.environment, machine)
    }

    /// Builds every part on the CPU, for a run of at most `steps` steps in blank environments. That checks every
    /// setting, and gives the memory that the run will take.
    pub fn rehearse(&self, steps: u64) -> Result<MemoryEstimate> {
        let run = self.run.clone().steps(self.run.steps.min(steps));
        Ok(self.compose(&run, &self.environment.blank(), &Machine::cpu()?)?.memory())
    }

    fn compose(&self, run: &RunConfig, environment: &Environment, machine: &Machine) -> Result<Box<dyn Run>> {
        let is_compressed = self.resolved.get("replay").and_then(|replay| replay.get("compress")) == Some(&true.into());
        let preview = (is_compressed && !self.environment.is_vector()).then_some(&self.environment);
        (self.compose)(&Stage { run, eval: &self.eval, environment, preview, start: self.start.as_ref(), machine })
    }

    /// Refuses ranks that differ in a setting that decides results, or in their `folder`.
    pub(crate) fn check_alike(&self, machine: &Machine, folder: Option<&Path>) -> Result<()> {
        let settings = deciding(&self.resolved).into_iter().map(|(name, value)| (name, value.to_string()));
        let folder = folder.map(|path| ("the run's folder".into(), path.display().to_string()));
        machine.check_alike(settings.chain(folder).collect())
    }

    pub(crate) fn seed(&self) -> Seed {
        Seed::new(self.run.seed)
    }
}

/// How long a Python worker may be silent.
pub(crate) const TIMEOUT: &str = "env.timeout_seconds";

/// The settings that change no result, but for A3C's number of workers.
pub(crate) const HOUSEKEEPING: [&str; 6] =
    [TIMEOUT, "algo.cuda_graph", "sampler.workers", "eval.workers", "run.checkpoint_every", "run.checkpoint_minutes"];

/// The `resolved` settings that decide a run's results, each by its `table.key`.
pub fn deciding(resolved: &Table) -> Table {
    let mut settings = by_name(resolved);
    let has_own_workers = settings.get("algo.name").and_then(Value::as_str) == Some("a3c");
    settings.retain(|name, _| match name {
        "sampler.workers" => has_own_workers,
        _ => !HOUSEKEEPING.contains(&name) && !name.starts_with("log."),
    });
    settings
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand::seq::IndexedRandom;

    use super::*;

    #[test]
    fn a_mistyped_file_is_refused_or_resolves_to_settings_that_read_back_the_same() {
        let registry = Registry::new();
        let mut rng = Seed::new(0).rng();
        let mut accepted = 0;
        let resolve = |text: &str| {
            Recipe::resolve(&registry, Settings::parse(text, "file")?).map(|recipe| recipe.resolved.to_string())
        };
        let small: Vec<&str> = registry
            .presets
            .all()
            .iter()
            .map(|(_, toml)| *toml)
            .filter(|toml| !toml.contains("atari:") && !toml.contains("gym:"))
            .collect();
        for _ in 0..2000 {
            let mut text: Vec<char> = small.choose(&mut rng).unwrap().chars().collect();
            let place = rng.random_range(0..text.len() - 3);
            let typed = ['=', '[', ']', '"', '.', ',', '-', '0', 'e', 'é', '\n', '#'].choose(&mut rng).copied();
            text.splice(place..place + rng.random_range(0..3), typed);
            match resolve(&String::from_iter(text)) {
                Ok(resolved) => {
                    assert_eq!(resolve(&resolved).unwrap(), resolved);
                    accepted += 1;
                }
                Err(error) => assert!(error.is_mistake(), "{error}"),
            }
        }
        assert!((100..1900).contains(&accepted), "{accepted}");
    }
}
