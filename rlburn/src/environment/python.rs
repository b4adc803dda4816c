//! Environments that are Python's: `gym:ID`, and those that the Python package is handed.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rlburn_core::settings::to_table;
use rlburn_core::{Error, Result};
use rlburn_gym::internal::{Interpreter, Maker, Source};
use rlburn_gym::{Gym, GymConfig};
use rlburn_runners::{RunFolder, write_whole};

use crate::settings::Settings;

const GYM: &str = "gym:";

/// What the id of an environment starts with, if Python handed it over.
pub(crate) const HANDED_OVER: &str = "python:";

/// Where a run's folder keeps the function that makes its environments.
const FUNCTION_FILE: &str = "env.pkl";

/// What follows `start` in `id`, whatever the letter case of that start.
fn after<'a>(start: &str, id: &'a str) -> Option<&'a str> {
    let (first, rest) = id.trim().split_at_checked(start.len())?;
    first.eq_ignore_ascii_case(start).then_some(rest)
}

pub(super) fn is_handed_over(id: &str) -> bool {
    after(HANDED_OVER, id).is_some()
}

/// Whether `id` names an environment that it takes Python to make.
pub fn is_python(id: &str) -> bool {
    after(GYM, id).is_some() || is_handed_over(id)
}

/// Refuses the `id` that a `file` of weights records if it would import a module, unless the settings of the run in
/// `folder` name it too.
pub(crate) fn check_may_import(id: &str, file: &Path, folder: Option<&Path>) -> Result<()> {
    let Some((module, _)) = after(GYM, id).and_then(|name| name.rsplit_once(':')) else { return Ok(()) };
    let of_run = |folder| Settings::read(&RunFolder::config_path(folder)).ok()?.peek::<String>("env.id").ok()?;
    if folder.and_then(of_run).is_some_and(|own| own == id) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{} was trained in {id:?}, and a file of weights alone never causes an import: if you trust the module \
         {module:?}, name that environment yourself, with --env",
        file.display()
    )))
}

#[derive(Clone, Default)]
pub(crate) struct PythonEnvs {
    /// What `python:NAME` stands for.
    handed_over: Option<Maker>,
    interpreter: Interpreter,
    /// Settings are resolved many times, and it takes Python a while to find an environment's spaces.
    known: Arc<Mutex<Vec<(String, GymConfig, Gym)>>>,
}

impl PythonEnvs {
    pub(crate) fn new(interpreter: Interpreter, handed_over: Option<Maker>) -> Self {
        Self { handed_over, interpreter, known: Arc::default() }
    }

    /// Takes the rest of `[env]`, without starting Python.
    pub(super) fn take_config(settings: &mut Settings) -> Result<GymConfig> {
        settings.take("env", GymConfig::default())
    }

    /// Whether `name` is a setting of theirs.
    pub(crate) fn has_setting(name: &str) -> bool {
        let key = name.strip_prefix("env.").and_then(|key| key.split('.').next());
        key.is_some_and(|key| to_table(&GymConfig::default()).contains_key(key))
    }

    pub(super) fn take(&self, settings: &mut Settings, id: &str) -> Result<Gym> {
        let config = Self::take_config(settings)?;
        let (key, maker) = match (after(GYM, id), &self.handed_over) {
            (Some(""), _) => return Err(Error::Invalid("`gym:` needs an id, as in gym:LunarLander-v3".into())),
            (Some(name), _) => (name, Maker::Id(name.into())),
            (None, Some(maker)) => ("", maker.clone()),
            (None, None) => {
                let cure = "in Python, give it again as `env`, or name one like it with --env. If it was a function, \
                            the run's folder serves too";
                return Err(Error::Invalid(format!("the environment {id} was an object of a Python program: {cure}")));
            }
        };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., gym)) = known.iter().find(|(own_key, own_config, _)| own_key == key && *own_config == config) {
            return Ok(gym.clone());
        }
        let gym = config.init_from(&Source { maker, python: self.interpreter.clone() })?;
        known.push((key.into(), config, gym.clone()));
        Ok(gym)
    }

    /// Keeps a function that was handed over in the run's `folder`, so that the run can be resumed and evaluated.
    pub(crate) fn save_function(&self, folder: &Path) -> Result<()> {
        let Some(Maker::Function(pickle)) = &self.handed_over else { return Ok(()) };
        let path = folder.join(FUNCTION_FILE);
        write_whole(&path, |file| file.write_all(pickle).map_err(Error::file(&path)))
    }

    /// Takes the function that the run in `folder` has kept, if it has one and nothing else was handed over.
    pub(crate) fn adopt_function(&mut self, folder: &Path) -> Result<()> {
        let path = folder.join(FUNCTION_FILE);
        if self.handed_over.is_none() && path.is_file() && RunFolder::config_path(folder).is_file() {
            let pickle = fs::read(&path).map_err(Error::file(&path))?;
            *self = Self::new(self.interpreter.clone(), Some(Maker::Function(pickle.into())));
        }
        Ok(())
    }
}
