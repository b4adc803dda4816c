//! The settings that every kind of replay shares.

use rlburn_core::settings::{positive, within};
use rlburn_core::{EnvSpec, Error, Result, Schedule, settings};
use serde::{Deserialize, Serialize};

use crate::Returns;

/// The priority of a sample that has not been trained on yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum NewPriority {
    /// Always the `default_priority`, as in rlpyt.
    Fixed,
    /// The largest so far, starting from the `default_priority`, as in Rainbow.
    Largest,
}

settings! {
    /// What replay keeps, and how it samples.
    pub struct ReplayConfig {
        /// Steps kept, over all environments. It is rounded up so that each has an equal share.
        size: usize = 1_000_000,
        /// Whether to keep frames compressed with LZ4, which loses nothing.
        compress: bool = false,
        /// Whether to sample by priority (Schaul et al. 2016), rather than uniformly.
        prioritized: bool = false,
        /// α: an item is sampled in proportion to its priority to this power.
        priority_exponent: f64 = 0.6,
        /// β: how far importance weights undo that bias, from 0 (not at all) to 1 (wholly).
        importance_exponent: Schedule = Schedule::linear((50_000, 0.4), (50_000_000, 1.0)),
        /// The priority of a sample that has not been trained on yet.
        new_priority: NewPriority = NewPriority::Fixed,
        /// The value that `new_priority` names.
        default_priority: f64 = 1.0,
        /// A lower priority counts as this. With one of 0, an item would never be sampled again.
        least_priority: f64 = 1e-6,
    }
}

impl ReplayConfig {
    /// Checks the settings, and gives the steps that each of `envs` environments keeps, which must be `min` or more.
    pub(crate) fn capacity(&self, spec: &EnvSpec, envs: usize, returns: Returns, min: usize) -> Result<usize> {
        returns.check()?;
        within("sampler.envs", envs, 1..=1 << 16)?;
        within("replay.size", self.size, 1..=1 << 30)?;
        within("replay.priority_exponent", self.priority_exponent, 0.0..=4.0)?;
        self.importance_exponent.check("replay.importance_exponent", 1.0)?;
        positive("replay.default_priority", self.default_priority, 1e9)?;
        within("replay.least_priority", self.least_priority, 1e-9..=1e9)?;
        spec.observation.check()?;
        let capacity = self.size.div_ceil(envs);
        if capacity < min {
            let min = format!("{min} step(s) of each of {envs} environment(s)");
            return Err(Error::setting("replay.size", format!("must hold {min}, but is {}", self.size)));
        }
        Ok(capacity)
    }
}
