//! The algorithms that `algo.name` can be: the settings of each, with its defaults, and the pipeline that they compose.

pub(crate) mod continuous;
pub(crate) mod off_policy;
pub(crate) mod on_policy;
mod optimizers;
mod returns;

use std::sync::Arc;

use continuous::{Deterministic, Soft, deterministic, soft};
use rlburn_agents::{
    ActorCritic, AveragedQ, DqnAgent, NetworkAgent, Options, SacNetworksConfig, SoftActorCritic, SoftQ,
    Td3NetworksConfig,
};
use rlburn_algos::{Ddpg, Sac, Td3, Tqc};
use rlburn_core::{EnvSpec, Error, Result, Space};
use rlburn_models::QModel;

use crate::ConfiguredAgent;
use crate::named::Named;
use crate::run::Run;
use crate::settings::Settings;
use crate::stage::Stage;
use crate::torsos::Torsos;

/// Builds an algorithm's pipeline.
pub(crate) type Compose = Box<dyn Fn(&Stage<'_>) -> Result<Box<dyn Run>> + Sync>;
type Take = Arc<dyn Fn(&mut Settings, &Torsos) -> Result<Compose> + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    OffPolicy,
    OnPolicy,
}

#[derive(Clone)]
struct Algorithm {
    family: Family,
    can_pick: fn(&Space) -> bool,
    /// Takes its settings.
    take: Take,
}

/// The built-in algorithms, and any others.
#[derive(Clone)]
pub(crate) struct Algorithms(Named<Algorithm>);

impl Algorithms {
    pub(crate) fn built_in() -> Self {
        use Family::{OffPolicy, OnPolicy};
        let mut all = Self(Named::default());
        all.add::<DqnAgent<QModel>>("dqn", OffPolicy, off_policy::dqn);
        all.add::<DqnAgent<QModel>>("r2d1", OffPolicy, off_policy::r2d1);
        all.add::<DqnAgent<QModel>>("ceer", OffPolicy, off_policy::ceer);
        all.add::<NetworkAgent<AveragedQ>>("averaged-dqn", OffPolicy, off_policy::averaged_dqn);
        all.add::<NetworkAgent<SoftQ>>("sql", OffPolicy, off_policy::sql);
        all.add::<NetworkAgent<SoftQ>>("maxsqn", OffPolicy, off_policy::max_sqn);
        all.add::<NetworkAgent<SoftActorCritic>>("sac-v", OffPolicy, off_policy::sac_v);
        all.add::<Soft>("sac", OffPolicy, soft::<Sac>(SacNetworksConfig::default()));
        all.add::<Soft>("tqc", OffPolicy, soft::<Tqc>(SacNetworksConfig::default().quantiles(25)));
        all.add::<Deterministic>("td3", OffPolicy, deterministic::<Td3>(Td3NetworksConfig::default()));
        all.add::<Deterministic>("ddpg", OffPolicy, deterministic::<Ddpg>(Td3NetworksConfig::default().critics(1)));
        all.add::<NetworkAgent<Options>>("oc", OffPolicy, off_policy::option_critic::<false>);
        all.add::<NetworkAgent<Options>>("ioc", OffPolicy, off_policy::option_critic::<true>);
        all.add::<NetworkAgent<ActorCritic>>("a3c", OnPolicy, on_policy::a3c);
        all.add::<NetworkAgent<ActorCritic>>("a2c", OnPolicy, on_policy::a2c);
        all.add::<NetworkAgent<ActorCritic>>("ppo", OnPolicy, on_policy::ppo);
        all.add::<DqnAgent<QModel>>("pqn", OnPolicy, on_policy::pqn);
        all
    }

    /// Adds one that trains an agent of type `A`.
    pub(crate) fn add<A: ConfiguredAgent>(
        &mut self,
        name: &'static str,
        family: Family,
        take: impl Fn(&mut Settings, &Torsos) -> Result<Compose> + Send + Sync + 'static,
    ) {
        self.0.add(name, Algorithm { family, can_pick: A::can_pick, take: Arc::new(take) });
    }

    fn get(&self, typed: &str) -> Option<(&'static str, &Algorithm)> {
        self.0.get(typed).or_else(|| self.0.get(&typed.replace('_', "-")))
    }

    pub(crate) fn is_on_policy(&self, name: &str) -> bool {
        self.get(name).is_some_and(|(_, algorithm)| algorithm.family == Family::OnPolicy)
    }

    pub(crate) fn needs_continuous_actions(&self, name: &str) -> bool {
        self.get(name).is_some_and(|(_, algorithm)| !(algorithm.can_pick)(&Space::Discrete { count: 2 }))
    }

    /// Takes the settings of the algorithm that they name, for environments like `spec`.
    pub(crate) fn take(&self, settings: &mut Settings, spec: &EnvSpec, torsos: &Torsos) -> Result<Compose> {
        let typed = settings.peek::<String>("algo.name")?.unwrap_or("dqn".into());
        let unknown = || Error::unknown("algorithm", &typed.trim().to_lowercase().replace('_', "-"), self.0.names());
        let (name, algorithm) = self.get(&typed).ok_or_else(unknown)?;
        if !(algorithm.can_pick)(&spec.action) {
            let fitting: Vec<_> =
                self.0.iter().filter(|(_, other)| (other.can_pick)(&spec.action)).map(|(name, _)| name).collect();
            let kinds = [("discrete", Space::Discrete { count: 2 }), ("continuous", Space::symmetric(&[1.0]))];
            let kinds = kinds.into_iter().filter(|(_, actions)| (algorithm.can_pick)(actions)).map(|(kind, _)| kind);
            let kinds = Vec::from_iter(kinds).join(" or ");
            let problem = format!("`{name}` needs {kinds} actions, but {} takes {}", spec.id, spec.action);
            return Err(Error::Invalid(format!("{problem}; these algorithms would fit: {}", fitting.join(", "))));
        }
        settings.resolve("algo", "name", name);
        (algorithm.take)(settings, torsos)
    }

    /// The algorithms that have the setting `name`.
    pub(crate) fn having(&self, name: &str, torsos: &Torsos) -> Vec<&'static str> {
        let has_it = |(_, algorithm): &(&str, &Algorithm)| {
            let mut settings = Settings::default();
            (algorithm.take)(&mut settings, torsos).is_ok() && settings.known().any(|own| own == name)
        };
        let having: Vec<&str> = self.0.iter().filter(has_it).map(|(name, _)| name).collect();
        // One that all have is missing for another reason, such as the choice of optimizer.
        if having.len() == self.0.names().count() { Vec::new() } else { having }
    }
}
