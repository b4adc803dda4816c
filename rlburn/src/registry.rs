//! The parts that settings can name.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rlburn_agents::{DqnAgent, OffPolicyAgent};
use rlburn_algos::{Loss, RolloutLoss};
use rlburn_core::{Env, EnvSpec, Result};
use rlburn_models::{Initializer, QModel, Torso};
use rlburn_runners::Logger;

use crate::agent_kinds::AgentKinds;
use crate::algorithms::{Algorithms, Family, off_policy, on_policy};
use crate::environment::Environments;
use crate::loggers::Loggers;
use crate::presets::Presets;
use crate::settings::Settings;
use crate::torsos::Torsos;
use crate::{ConfiguredAgent, PartSettings};

/// The built-in environments, torsos, algorithms and presets, and any of your own.
///
/// Each part is registered with a function from its [settings](PartSettings) to the part. Those are then set like any
/// others, and are kept with a run and its weights. A name of yours hides a built-in one. `rlburn_cli::Program` gives
/// a registry every command.
///
/// ```
/// use rlburn::envs::{CartPole, TimeLimit};
///
/// let registry = rlburn::Registry::new().with_env("long-pole", |_: &()| TimeLimit::new(CartPole::default(), 5000));
/// let experiment = registry.preset("cartpole-ppo")?.env("long-pole");
/// assert!(experiment.to_toml()?.contains(r#"id = "long-pole""#));
/// # Ok::<(), rlburn::Error>(())
/// ```
#[derive(Clone)]
pub struct Registry {
    pub(crate) envs: Environments,
    pub(crate) torsos: Torsos,
    pub(crate) agents: AgentKinds,
    pub(crate) algorithms: Algorithms,
    pub(crate) loggers: Loggers,
    pub(crate) presets: Presets,
}

impl Registry {
    /// A registry of the built-in parts.
    pub fn new() -> Self {
        Self {
            envs: Environments::default(),
            torsos: Torsos::built_in(),
            agents: AgentKinds::built_in(),
            algorithms: Algorithms::built_in(),
            loggers: Loggers::default(),
            presets: Presets::default(),
        }
    }

    /// Adds an environment that `env.id` can name. Its settings are the rest of `[env]`.
    #[must_use]
    pub fn with_env<C: PartSettings, E: Env + 'static>(
        mut self,
        id: &'static str,
        build: impl Fn(&C) -> Result<E> + Send + Sync + 'static,
    ) -> Self {
        self.envs.add(id, build);
        self
    }

    /// Adds a torso that `model.torso` can name, under any algorithm. Its settings are the table `[torso]`.
    ///
    /// `build` is shown what a file of weights records of the environment: the shapes of its spaces, but not the bounds
    /// of its observations.
    #[must_use]
    pub fn with_torso<C: PartSettings, T: Torso>(
        mut self,
        name: &'static str,
        build: impl Fn(&C, &EnvSpec, &mut Initializer) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        self.torsos.add(name, build);
        self
    }

    /// Adds an algorithm that `algo.name` can name, and which learns from replay. Its own settings are in `[algo]`.
    ///
    /// It trains the agent that the loss is for, with DQN's settings of the sampler, replay, targets and optimizer.
    /// Each of the loss's [parameter groups](Loss::parts) has the main learning rate, unless
    /// `optimizer.GROUP_learning_rate` is set.
    #[must_use]
    pub fn with_off_policy<A, C, L>(
        mut self,
        name: &'static str,
        build: impl Fn(&C) -> Result<L> + Send + Sync + 'static,
    ) -> Self
    where
        A: ConfiguredAgent + OffPolicyAgent,
        C: PartSettings,
        L: Loss<A> + 'static,
    {
        let take_loss = loss_from_settings(build);
        self.agents.add::<A>();
        self.algorithms.add::<A>(name, Family::OffPolicy, move |settings, torsos| {
            let loss = take_loss(settings)?;
            off_policy::with_loss(settings, torsos, loss)
        });
        self
    }

    /// As `with_off_policy`, for DQN's agent, which then replays latents where DQN would.
    #[doc(hidden)]
    #[must_use]
    pub fn with_dqn_loss<C: PartSettings, L: Loss<DqnAgent<QModel>> + 'static>(
        mut self,
        name: &'static str,
        build: impl Fn(&C) -> Result<L> + Send + Sync + 'static,
    ) -> Self {
        let take_loss = loss_from_settings(build);
        self.algorithms.add::<DqnAgent<QModel>>(name, Family::OffPolicy, move |settings, torsos| {
            let loss = take_loss(settings)?;
            off_policy::dqn_with(settings, torsos, loss)
        });
        self
    }

    /// Adds an algorithm that `algo.name` can name, and which learns from each batch as it is collected. Its own
    /// settings are in `[algo]`.
    ///
    /// It trains the agent that the loss is for, with A2C's settings of the sampler, returns, epochs and optimizer.
    #[must_use]
    pub fn with_on_policy<A, C, L>(
        mut self,
        name: &'static str,
        build: impl Fn(&C) -> Result<L> + Send + Sync + 'static,
    ) -> Self
    where
        A: ConfiguredAgent,
        C: PartSettings,
        L: RolloutLoss<A> + 'static,
    {
        let take_loss = loss_from_settings(build);
        self.agents.add::<A>();
        self.algorithms.add::<A>(name, Family::OnPolicy, move |settings, torsos| {
            let loss = take_loss(settings)?;
            on_policy::with_loss(settings, torsos, loss)
        });
        self
    }

    /// Adds a logger that every run reports to, unless `log.loggers` leaves out its name. Its settings are the rest of
    /// `[log]`. `build` is given the run's folder, each time that a run starts or is resumed.
    #[must_use]
    pub fn with_logger<C: PartSettings, L: Logger + 'static>(
        mut self,
        name: &'static str,
        build: impl Fn(&C, &Path) -> Result<L> + Send + Sync + 'static,
    ) -> Self {
        self.loggers.add(name, build);
        self
    }

    /// Adds a preset. The first line of its TOML is a comment that says what it is.
    #[must_use]
    pub fn with_preset(mut self, name: &'static str, toml: &'static str) -> Self {
        self.presets.registered.add(name, toml);
        self
    }

    /// The name and the TOML of each preset.
    pub fn presets(&self) -> Vec<(&'static str, &'static str)> {
        self.presets.all().iter().map(|(name, toml)| (name, *toml)).collect()
    }
}

/// What `rlburn-cli` needs.
#[doc(hidden)]
impl Registry {
    /// The name and the TOML of the preset that is called `name`, in any letter case.
    pub fn find_preset(&self, name: &str) -> Result<(&'static str, &'static str)> {
        self.presets.find(name)
    }

    /// The settings of a preset, or of a file whose path starts from `folder`.
    pub fn read_settings(&self, name: &Path, folder: Option<&Path>) -> Result<Settings> {
        self.presets.read(name, folder)
    }

    /// Has `settings` name the environment `id`, if one is given. Gives what to tell the user.
    pub fn switch_env(&self, settings: &mut Settings, id: Option<&str>) -> Result<Vec<String>> {
        self.envs.switch(settings, id)
    }
}

type MakeLoss<L> = Box<dyn Fn() -> Result<L> + Sync>;

/// What takes a loss's keys of `[algo]`, and gives what builds it.
fn loss_from_settings<C: PartSettings, L>(
    build: impl Fn(&C) -> Result<L> + Send + Sync + 'static,
) -> impl Fn(&mut Settings) -> Result<MakeLoss<L>> + Send + Sync {
    let build = Arc::new(build);
    move |settings| {
        let config = settings.take("algo", C::default())?;
        let build = build.clone();
        Ok(Box::new(move || build(&config)))
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Registry").finish_non_exhaustive()
    }
}
