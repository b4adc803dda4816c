//! From `algo.discount` and `algo.n_step`, each a number or a schedule, to the returns that replay sums.

use rlburn_core::{Error, Result};
use rlburn_replay::{Returns, ScheduledReturns};

use crate::settings::Settings;

pub(crate) enum ReturnSettings {
    Constant(Returns),
    /// With the name of a setting that is a schedule.
    Scheduled(ScheduledReturns, &'static str),
}

impl ReturnSettings {
    /// The given values, over `defaults`.
    pub(crate) fn take(settings: &mut Settings, defaults: Returns) -> Result<Self> {
        let is_list =
            |name: &&str| settings.peek::<Vec<toml::Value>>(name).is_ok() && settings.peek::<f64>(name).is_err();
        let Some(name) = ["algo.discount", "algo.n_step"].into_iter().find(is_list) else {
            return settings.take("algo", defaults).map(Self::Constant);
        };
        Ok(Self::Scheduled(settings.take("algo", ScheduledReturns::from(defaults))?, name))
    }

    /// For a replay that cannot follow a schedule.
    pub(crate) fn constant(&self) -> Result<Returns> {
        match self {
            Self::Constant(returns) => Ok(*returns),
            Self::Scheduled(_, name) => Err(Error::setting(name, "must be one number for this kind of replay")),
        }
    }
}
