//! The settings files that are built in.

use std::path::Path;

use rlburn_core::{Error, Result};

use crate::named::Named;
use crate::settings::Settings;

/// The name and the text of each file of a folder.
macro_rules! built_in {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $name, ".toml")))),*]
    };
}

/// The first line of each is a comment that says what it is.
const PRESETS: &[(&str, &str)] = built_in!("presets":
    "pong", "atari-fast", "atari-dqn", "atari-gpu", "atari-rainbow", "atari-qr", "atari-iqn", "atari-btr", "atari-der",
    "atari-drq", "atari-r2d1", "atari-a3c", "atari-ppo", "atari-pqn",
    "cartpole-dqn", "cartpole-c51", "cartpole-r2d1", "cartpole-averaged-dqn", "cartpole-sql", "cartpole-maxsqn",
    "cartpole-sac-v", "cartpole-oc", "cartpole-ioc", "cartpole-a3c", "cartpole-a2c", "cartpole-ppo",
    "cartpole-ppo-lstm", "cartpole-pqn",
    "pendulum-sac-v", "pendulum-oc", "pendulum-ioc", "pendulum-ppo",
    "fourrooms-oc", "fourrooms-ioc", "acrobot-dqn", "mountaincar-dqn",
    "doorkey-ceer", "doorkey-dqn", "minatar-ceer", "minatar-dqn",
    "dqn", "ppo", "sac", "tqc", "td3", "ddpg", "mujoco-sac", "mujoco-td3", "mujoco-ppo",
    "lunarlander-ppo", "taxi-dqn", "taxi-ppo"
);

/// `rlburn check` times the first four.
pub(crate) const WORKLOADS: &[(&str, &str)] = built_in!("workloads":
    "update", "emulate", "pong", "cartpole", "update-impala", "replay", "ppo-pong", "ppo-cartpole", "ppo-gym", "sac",
    "a3c", "ceer", "fqe"
);

/// The built-in presets, and any others. Each is the text of a TOML file.
#[derive(Clone, Default)]
pub(crate) struct Presets {
    pub(crate) registered: Named<&'static str>,
}

impl Presets {
    /// The registered ones, and then the built-in ones that those do not hide.
    pub(crate) fn all(&self) -> Named<&'static str> {
        let built_in = PRESETS.iter().copied().filter(|(name, _)| self.registered.get(name).is_none());
        self.registered.iter().map(|(name, toml)| (name, *toml)).chain(built_in).collect()
    }

    /// The name and the text of the one that is called `name`, in any letter case.
    pub(crate) fn find(&self, name: &str) -> Result<(&'static str, &'static str)> {
        find("preset", &self.all(), name)
    }

    pub(crate) fn settings(&self, name: &str) -> Result<Settings> {
        let (name, toml) = self.find(name)?;
        Settings::preset(toml, &format!("preset {name}"))
    }

    /// A preset, or a file whose path starts from `folder`. A preset wins over a file or folder of its name, such as a
    /// run's.
    pub(crate) fn read(&self, name: &Path, folder: Option<&Path>) -> Result<Settings> {
        let path = folder.map_or(name.into(), |folder| folder.join(name));
        let name = name.to_string_lossy();
        let is_file = self.find(&name).is_err() && (path.exists() || path.extension().is_some());
        if is_file { Settings::read(&path) } else { self.settings(&name) }
    }
}

/// The name and the text of the workload that is called `name`, in any letter case.
pub(crate) fn workload(name: &str) -> Result<(&'static str, &'static str)> {
    find("workload", &WORKLOADS.iter().copied().collect(), name)
}

fn find(kind: &str, files: &Named<&'static str>, name: &str) -> Result<(&'static str, &'static str)> {
    files.get(name).map(|(name, toml)| (name, *toml)).ok_or_else(|| Error::unknown(kind, name, files.names()))
}

/// Whether this build has the environment that some settings name.
pub(crate) fn can_run(toml: &str) -> bool {
    cfg!(feature = "atari") || !toml.contains("atari:")
}
