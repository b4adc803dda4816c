//! From saved weights to an agent.

use std::path::Path;

use rlburn_core::{Result, Seed};
use rlburn_models::WeightsFile;

use super::Experiment;
use crate::inferred_settings::{InferredSettings, read_weights};
use crate::settings::Settings;
use crate::{Registry, TrainedAgent};

/// The agent with the latest weights of a run's folder, or with those of a file, ready to [act](TrainedAgent::act).
///
/// It acts as the run's evaluations did. [`Experiment::load`] can change that, and [`Registry::load`] takes agents with
/// a torso or networks of your own.
pub fn load(path: impl AsRef<Path>) -> Result<TrainedAgent> {
    Experiment::new().load(path)
}

impl Registry {
    /// Loads a trained agent as [`load`] does, with the parts of this registry.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<TrainedAgent> {
        Experiment::new().with_registry(self).load(path)
    }
}

impl Experiment {
    /// As [`load`], on its device, and with any settings of `[agent]` and `[model]` that were given, such as
    /// `agent.eval_epsilon`. `run.seed` decides the agent's random actions. No environment is built.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<TrainedAgent> {
        let file = self.read_weights(path.as_ref())?;
        let (mut settings, seed) = self.settings_to_play_with(&["agent", "model", "torso"])?;
        let inferred = InferredSettings::from_file(&file, &self.registry.envs, &settings, None)?;
        inferred.check_plays(&file)?;
        let notes = inferred.suggest(&file, &mut settings, |name, _| !name.starts_with("env."))?;
        let build = self.registry.agents.for_file(file, &mut settings, &self.registry.torsos)?;
        settings.finish()?;
        let agent = build(&inferred.spec, seed, &self.machine()?.device)?;
        notes.iter().try_for_each(|note| self.hooks.note(note)).map(|()| agent)
    }

    pub(super) fn read_weights(&self, path: &Path) -> Result<WeightsFile> {
        let (file, damage) = read_weights(path)?;
        if let Some(warning) = damage {
            log::warn!("{warning}");
            self.hooks.note(&warning)?;
        }
        Ok(file)
    }

    /// The user's settings, and their seed. Of an experiment that can also train, only these `tables` count.
    pub(super) fn settings_to_play_with(&self, tables: &[&str]) -> Result<(Settings, Seed)> {
        let mut given = self.own_settings()?;
        let seed = given.peek("run.seed")?.unwrap_or(0);
        let is_for_playing = |name: &str| name.split_once('.').is_some_and(|(table, _)| tables.contains(&table));
        given.remove(|name| name == "run.seed" || self.base.is_some() && !is_for_playing(name));
        Ok((given, Seed::new(seed)))
    }
}
