//! The algorithms that `algo.name` can be: the settings of each, with its defaults, and the pipeline that they compose.

pub(crate) mod off_policy;
mod on_policy;

use rlburn_algos::AdamConfig;
use rlburn_core::{EnvSpec, Error, Result, Schedule, Space};

use crate::program::{Program, named};
use crate::recipe::Stage;
use crate::run::Run;
use crate::settings::Settings;

/// Builds an algorithm's pipeline.
pub(crate) type Compose = Box<dyn Fn(&Stage<'_>) -> Result<Box<dyn Run>> + Sync>;

/// One algorithm.
struct Method {
    name: &'static str,
    takes_continuous_actions: bool,
    /// Takes its settings.
    take: fn(&mut Settings) -> Result<Compose>,
}

const METHODS: &[Method] = &[
    Method { name: "dqn", takes_continuous_actions: false, take: off_policy::dqn },
    Method { name: "r2d1", takes_continuous_actions: false, take: off_policy::r2d1 },
    Method { name: "ceer", takes_continuous_actions: false, take: off_policy::ceer },
    Method { name: "averaged-dqn", takes_continuous_actions: false, take: off_policy::averaged_dqn },
    Method { name: "sql", takes_continuous_actions: false, take: off_policy::sql },
    Method { name: "maxsqn", takes_continuous_actions: false, take: off_policy::max_sqn },
    Method { name: "sac-v", takes_continuous_actions: true, take: off_policy::sac_v },
    Method { name: "oc", takes_continuous_actions: true, take: |settings| off_policy::option_critic(settings, false) },
    Method { name: "ioc", takes_continuous_actions: true, take: |settings| off_policy::option_critic(settings, true) },
    Method { name: "a3c", takes_continuous_actions: true, take: on_policy::a3c },
    Method { name: "a2c", takes_continuous_actions: true, take: on_policy::a2c },
    Method { name: "ppo", takes_continuous_actions: true, take: on_policy::ppo },
    Method { name: "pqn", takes_continuous_actions: false, take: on_policy::pqn },
];

/// Takes the settings of the algorithm that they name, for environments like `spec`.
pub(crate) fn take(settings: &mut Settings, spec: &EnvSpec) -> Result<Compose> {
    let (typed, own) = (settings.peek::<String>("algo.name")?.unwrap_or("dqn".into()), &Program::running().losses);
    let spelling = typed.trim().to_lowercase().replace('_', "-");
    let (name, takes_continuous_actions, take): (_, _, &dyn Fn(&mut Settings) -> _) =
        match (named(own, &typed), METHODS.iter().find(|method| method.name == spelling)) {
            (Some((name, take)), _) => (*name, false, take),
            (None, Some(method)) => (method.name, method.takes_continuous_actions, &method.take),
            (None, None) => {
                let names = own.iter().map(|(name, _)| *name).chain(METHODS.iter().map(|method| method.name));
                return Err(Error::unknown("algorithm", &spelling, names));
            }
        };
    if matches!(spec.action, Space::Continuous { .. }) && !takes_continuous_actions {
        let fitting: Vec<_> =
            METHODS.iter().filter(|method| method.takes_continuous_actions).map(|method| method.name).collect();
        let problem = format!("`{name}` needs discrete actions, but {} takes {}", spec.id, spec.action);
        return Err(Error::Invalid(format!("{problem}; these algorithms would fit: {}", fitting.join(", "))));
    }
    settings.resolve("algo", "name", name);
    take(settings)
}

/// The built-in algorithms that have the setting `name`.
pub(crate) fn having(name: &str) -> Vec<&'static str> {
    let has_it = |method: &&Method| {
        let mut settings = Settings::default();
        (method.take)(&mut settings).is_ok() && settings.known().any(|own| own == name)
    };
    METHODS.iter().filter(has_it).map(|method| method.name).collect()
}

/// The table `[optimizer]`. Each further part of an agent has the main settings, but its own learning rate.
struct Optimizers {
    main: AdamConfig,
    parts: Vec<(&'static str, AdamConfig)>,
}

impl Optimizers {
    /// `parts` has the default learning rate of each.
    fn take(settings: &mut Settings, defaults: AdamConfig, parts: &[(&'static str, f64)]) -> Result<Self> {
        let main = settings.take("optimizer", defaults)?;
        let take = |&(part, rate): &(&'static str, f64)| {
            let key = format!("{part}_learning_rate");
            let rate = settings.take_one("optimizer", &key, Schedule::constant(rate))?;
            rate.check(&format!("optimizer.{key}"), 10.0).map(|()| (part, main.clone().learning_rate(rate)))
        };
        let parts = parts.iter().map(take).collect::<Result<_>>()?;
        Ok(Self { main, parts })
    }
}
