//! The command, with the parts of a registry.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;
use rlburn::agents::DqnAgent;
use rlburn::algos::Loss;
use rlburn::core::Env;
use rlburn::models::QModel;
use rlburn::{PartSettings, Registry, Result};

use crate::arguments::{Arguments, Command};
use crate::{commands, launcher};

/// The `rlburn` command. One that is made [from](From) a [`Registry`] knows that registry's parts.
#[derive(Default)]
pub struct Program {
    registry: Registry,
}

impl From<Registry> for Program {
    fn from(registry: Registry) -> Self {
        Self { registry }
    }
}

impl Program {
    /// The command with only its built-in parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers an environment, as [`Registry::with_env`] does.
    #[must_use]
    pub fn with_env<C: PartSettings, E: Env + 'static>(
        self,
        id: &'static str,
        build: impl Fn(&C) -> Result<E> + Send + Sync + 'static,
    ) -> Self {
        self.registry.with_env(id, build).into()
    }

    /// Registers a loss that trains DQN's agent, as [`Registry::with_off_policy`] does.
    #[must_use]
    pub fn with_loss<C: PartSettings, L: Loss<DqnAgent<QModel>> + 'static>(
        self,
        name: &'static str,
        build: impl Fn(&C) -> Result<L> + Send + Sync + 'static,
    ) -> Self {
        self.registry.with_dqn_loss(name, build).into()
    }

    /// Registers a preset, as [`Registry::with_preset`] does.
    #[must_use]
    pub fn with_preset(self, name: &'static str, toml: &'static str) -> Self {
        self.registry.with_preset(name, toml).into()
    }

    /// Runs the command in the process's arguments. A user's mistake gives the status 2, any other failure 1, and a run
    /// that a signal stopped 128 plus its number.
    pub fn main(self) -> ExitCode {
        ExitCode::from(self.run(Arguments::parse()))
    }

    /// As `main`, for a script that passes its own `words` on. The first is the script's path.
    #[doc(hidden)]
    pub fn main_of_script(self, words: Vec<OsString>) -> u8 {
        let script = words.first().and_then(|script| std::path::absolute(script).ok());
        self.run(Arguments { script, ..Arguments::parse_from(words) })
    }

    fn run(self, arguments: Arguments) -> u8 {
        let is_joint = matches!(arguments.command, Command::Train(_) | Command::Resume(_) | Command::Bench(_));
        launcher::run(is_joint && !arguments.not_joined, |place| commands::run(&arguments, &self.registry, place))
    }
}
