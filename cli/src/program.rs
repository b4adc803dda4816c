//! The command, with a user's own parts added to it.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use clap::Parser;
use rlburn_agents::DqnAgent;
use rlburn_algos::Loss;
use rlburn_core::settings::{Table, to_table};
use rlburn_core::{Env, EnvSpec, Picture, Result, Rng, StateReader, StateWriter, Stateful, Step, Values, ValuesMut};
use rlburn_models::QModel;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::arguments::{Arguments, Command};
use crate::environment::Make;
use crate::methods::{Compose, off_policy};
use crate::settings::Settings;
use crate::{commands, launcher};

/// Takes a part's settings, and gives what builds it.
pub(crate) type Take<T> = Box<dyn Fn(&mut Settings) -> Result<T> + Send + Sync>;

/// The one whose `main` is running.
static RUNNING: OnceLock<Program> = OnceLock::new();

/// The `rlburn` command, and any parts of your own that it is to know.
///
/// A part's settings are a struct of [`settings!`](rlburn_core::settings!), or `()` if it has none. They are then set like
/// any others, and are kept with a run and its weights. A name of yours hides a built-in one.
#[derive(Default)]
pub struct Program {
    pub(crate) envs: Vec<(&'static str, Take<Make>)>,
    pub(crate) losses: Vec<(&'static str, Take<Compose>)>,
    pub(crate) presets: Vec<(&'static str, &'static str)>,
}

impl Program {
    /// The command with only its built-in parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an environment that `env.id` and `--env` can name. Its settings are the rest of `[env]`.
    #[must_use]
    pub fn with_env<C, E>(mut self, id: &'static str, build: impl Fn(&C) -> Result<E> + Send + Sync + 'static) -> Self
    where
        C: Default + Serialize + DeserializeOwned + Send + Sync + 'static,
        E: Env + 'static,
    {
        let build = Arc::new(build);
        let take = move |settings: &mut Settings| -> Result<Make> {
            let (config, build) = (settings.take("env", C::default())?, build.clone());
            Ok(Arc::new(move || Ok(Box::new(Named { env: build(&config)?, id, settings: to_table(&config) }))))
        };
        self.envs.push((id, Box::new(take)));
        self
    }

    /// Adds a loss that `algo.name` can name. It trains DQN's agent, with DQN's settings for everything else. Its own
    /// are in `[algo]`.
    #[must_use]
    pub fn with_loss<C, L>(
        mut self,
        name: &'static str,
        build: impl Fn(&C) -> Result<L> + Send + Sync + 'static,
    ) -> Self
    where
        C: Default + Serialize + DeserializeOwned + Send + Sync + 'static,
        L: Loss<DqnAgent<QModel>> + 'static,
    {
        let build = Arc::new(build);
        let take = move |settings: &mut Settings| {
            let (config, build) = (settings.take("algo", C::default())?, build.clone());
            off_policy::dqn_with(settings, move || build(&config))
        };
        self.losses.push((name, Box::new(take)));
        self
    }

    /// Adds a preset. The first line of its TOML is a comment that says what it is.
    #[must_use]
    pub fn with_preset(mut self, name: &'static str, toml: &'static str) -> Self {
        self.presets.push((name, toml));
        self
    }

    /// Runs the command in the process's arguments; a process does so once. A user's mistake gives the status 2, any
    /// other failure 1, and a run that a signal stopped 128 plus its number.
    pub fn main(self) -> ExitCode {
        RUNNING.get_or_init(|| self);
        let arguments = Arguments::parse();
        let is_joint = matches!(arguments.command, Command::Train(_) | Command::Resume(_) | Command::Bench(_));
        launcher::run(is_joint && !arguments.not_joined, |place| commands::run(&arguments, place))
    }

    pub(crate) fn running() -> &'static Self {
        RUNNING.get_or_init(Self::default)
    }
}

/// The last of `parts` with this name, in any letter case.
pub(crate) fn named<'a, T>(parts: &'a [(&'static str, T)], name: &str) -> Option<&'a (&'static str, T)> {
    parts.iter().rfind(|(own, _)| own.eq_ignore_ascii_case(name.trim()))
}

/// An environment whose spec says how this program builds it again.
struct Named<E> {
    env: E,
    id: &'static str,
    settings: Table,
}

impl<E: Env> Env for Named<E> {
    fn spec(&self) -> EnvSpec {
        let mut spec = self.env.spec();
        (spec.id, spec.settings) = (self.id.into(), self.settings.clone());
        spec
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.env.reset(rng, observation)
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        self.env.step(action, rng, observation)
    }

    fn picture(&self) -> Option<Picture> {
        self.env.picture()
    }
}

impl<E: Env> Stateful for Named<E> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.env.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.env.restore(state)
    }
}
