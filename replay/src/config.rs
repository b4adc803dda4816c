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
        /// The most pixels by which a sampled image is shifted along each axis, as in DrQ (Kostrikov et al. 2021).
        random_shift: usize = 0,
        /// Each sampled image is scaled by 1 plus this times a standard normal number, which is clipped at ±2.
        intensity_noise: f64 = 0.0,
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
        within("replay.intensity_noise", self.intensity_noise, 0.0..0.5)?;
        spec.observation.check()?;
        let capacity = self.size.div_ceil(envs);
        if capacity < min {
            let min = format!("{min} step(s) of each of {envs} environment(s)");
            return Err(Error::setting("replay.size", format!("must hold {min}, but is {}", self.size)));
        }
        Ok(capacity)
    }

    /// The name of a setting that changes sampled images, if one does.
    pub(crate) fn augmenting_setting(&self) -> Option<&'static str> {
        let shifts = (self.random_shift > 0).then_some("replay.random_shift");
        shifts.or((self.intensity_noise > 0.0).then_some("replay.intensity_noise"))
    }

    /// Refuses such a setting, for a replay that keeps these `items` and not single images.
    pub(crate) fn check_does_not_augment(&self, items: &str) -> Result<()> {
        let refuse = |name| Err(Error::setting(name, format!("must be 0 for a replay of {items}")));
        self.augmenting_setting().map_or(Ok(()), refuse)
    }
}
