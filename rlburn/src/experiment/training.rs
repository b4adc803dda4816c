//! Training a new run.

use std::path::{Path, PathBuf};

use rlburn_core::Result;
use rlburn_runners::{Logger, Outcome, RunFolder};

use super::Experiment;
use crate::machine::Machine;
use crate::recipe::Recipe;
use crate::run::{Hooks, Run, SharedLogger};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Where a new run is to be kept.
#[derive(Clone, Copy, Debug)]
pub enum Destination<'a> {
    /// In this folder.
    Exactly(&'a Path),
    /// In the first of `path`, `path-2`, `path-3`, … that does not exist.
    Numbered(&'a Path),
}

/// Where runs of a preset or a file of settings are numbered from, if the user names no folder.
pub fn usual_folder(recipe: &Path) -> PathBuf {
    Path::new("runs").join(recipe.file_stem().unwrap_or_default())
}

/// A run that has finished or was stopped.
#[derive(Debug)]
pub struct Trained {
    /// Where it is.
    pub folder: PathBuf,
    /// What it did.
    pub outcome: Outcome,
}

impl Experiment {
    /// Trains a new run, and keeps its settings, logs, weights and checkpoints in `folder`. A folder that holds a run
    /// already is refused.
    pub fn train(&self, folder: impl AsRef<Path>) -> Result<Outcome> {
        Ok(self.train_in(Destination::Exactly(folder.as_ref()))?.outcome)
    }

    /// Trains as `train` does, in a folder that `destination` chooses.
    #[doc(hidden)]
    pub fn train_in(&self, destination: Destination<'_>) -> Result<Trained> {
        let machine = self.machine()?;
        let (settings, notes) = self.settings()?;
        let recipe = Recipe::for_new_run(&self.registry, settings)?;
        recipe.check_alike(&machine, if let Destination::Exactly(path) = destination { Some(path) } else { None })?;

        // Starting environments takes seconds, so the settings are saved first: a run that is killed meanwhile can be
        // resumed.
        let mut folder = RunFolder::shared(&machine.ranks, || match destination {
            Destination::Exactly(path) => RunFolder::create(path),
            Destination::Numbered(path) => RunFolder::create_numbered(path),
        })?;
        folder.save_config(&recipe.resolved.to_string())?;
        match self.prepare(&recipe, &machine, folder.path()) {
            Ok(ready) => {
                self.registry.envs.python.save_function(folder.path())?;
                ready.train(folder, &[&notes, &recipe.notes, recipe.notes_of_start()].concat())
            }
            Err(refusal) => folder.discard().and(Err(refusal)),
        }
    }

    /// Builds every part, each of which checks its settings.
    pub(super) fn prepare<'a>(&self, recipe: &Recipe, machine: &'a Machine, folder: &Path) -> Result<Ready<'a>> {
        let runner = recipe.runner(machine)?;
        let mut hooks = self.hooks.clone();
        for make in recipe.loggers.iter().filter(|_| machine.ranks.is_first()) {
            hooks.loggers.push(SharedLogger::new(make(folder)?));
        }
        Ok(Ready { runner, hooks, machine })
    }
}

/// A run of which nothing can be refused any more.
pub(super) struct Ready<'a> {
    runner: Box<dyn Run>,
    hooks: Hooks,
    machine: &'a Machine,
}

impl Ready<'_> {
    /// Trains in a folder whose settings have been saved.
    pub(super) fn train(self, mut folder: RunFolder, notes: &[String]) -> Result<Trained> {
        let path = folder.path().to_path_buf();
        let place = format!("on {}, in {}", self.machine.describe(), path.display());
        let opening = format!("training on {}, {place}, with rlburn {VERSION}", self.runner.spec().id);
        for note in [&opening].into_iter().chain(notes).filter(|_| self.machine.ranks.is_first()) {
            self.hooks.note(note)?;
            folder.note(note)?;
        }
        Ok(Trained { folder: path, outcome: self.runner.train(folder, self.hooks)? })
    }
}
