//! The settings files that are built in.

use std::path::Path;

use rlburn_core::{Error, Result};

use crate::program::{Program, named};
use crate::settings::Settings;

/// The name and the text of each file of a folder.
macro_rules! built_in {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $name, ".toml")))),*]
    };
}

/// The first line of each is a comment that says what it is.
const PRESETS: &[(&str, &str)] = built_in!("presets":
    "pong", "atari-dqn", "atari-rainbow", "atari-der", "atari-r2d1", "atari-a3c", "atari-ppo", "atari-pqn",
    "cartpole-dqn", "cartpole-c51", "cartpole-r2d1", "cartpole-averaged-dqn", "cartpole-sql", "cartpole-maxsqn",
    "cartpole-sac-v", "cartpole-oc", "cartpole-ioc", "cartpole-a3c", "cartpole-a2c", "cartpole-ppo", "cartpole-pqn",
    "pendulum-sac-v", "pendulum-oc", "pendulum-ioc", "pendulum-ppo",
    "fourrooms-oc", "fourrooms-ioc", "acrobot-dqn", "mountaincar-dqn",
    "doorkey-ceer", "doorkey-dqn", "minatar-ceer", "minatar-dqn"
);

/// `rlburn check` times the first four.
pub(crate) const WORKLOADS: &[(&str, &str)] = built_in!("workloads": "update", "emulate", "pong", "cartpole", "replay", "ppo-pong", "ppo-cartpole", "a3c", "ceer", "fqe");

/// The program's own presets, and then the built-in ones that they do not hide.
pub(crate) fn all() -> Vec<(&'static str, &'static str)> {
    let own = &Program::running().presets;
    own.iter().chain(PRESETS.iter().filter(|(name, _)| named(own, name).is_none())).copied().collect()
}

/// The name and the text of the one of `files` that is called `name`, in any letter case.
pub(crate) fn find(
    kind: &str,
    files: &[(&'static str, &'static str)],
    name: &str,
) -> Result<(&'static str, &'static str)> {
    named(files, name).copied().ok_or_else(|| Error::unknown(kind, name, files.iter().map(|(name, _)| *name)))
}

/// A preset, or a file whose path starts from `folder`. A preset wins over a file or folder of its name, such as a run's.
pub(crate) fn read(name: &Path, folder: Option<&Path>) -> Result<Settings> {
    let path = folder.map_or(name.into(), |folder| folder.join(name));
    match find("preset", &all(), &name.to_string_lossy()) {
        Ok((name, toml)) => Settings::preset(toml, &format!("preset {name}")),
        Err(_) if path.exists() || path.extension().is_some() => Settings::read(&path),
        Err(unknown) => Err(unknown),
    }
}
