//! Where a run's work is done.

use std::collections::BTreeMap;

use rlburn_core::{Error, Ranks, Result};
use rlburn_models::{Device, Simd};

/// A device, and the processes that train together. Threads are those of rayon's current pool.
#[derive(Clone, Debug)]
pub struct Machine {
    pub(crate) device: Device,
    device_name: String,
    /// The processes, as this one sees them.
    pub ranks: Ranks,
}

impl Machine {
    /// The device with this name, for one of these `ranks`.
    pub fn new(device: &str, ranks: Ranks) -> Result<Self> {
        Ok(Self { device: rlburn_models::device(device)?, device_name: device.into(), ranks })
    }

    /// The CPU, for a process by itself.
    pub(crate) fn cpu() -> Result<Self> {
        Self::new("cpu", Ranks::default())
    }

    /// Such as `cpu (avx2), 2 threads`.
    pub fn describe(&self) -> String {
        let threads = rayon::current_num_threads();
        let each = if self.ranks.count() > 1 { format!("{} ranks of ", self.ranks.count()) } else { String::new() };
        let plural = if threads == 1 { "" } else { "s" };
        format!("{} ({}), {each}{threads} thread{plural}", self.device_name, Simd::current())
    }

    /// Refuses ranks that differ in any of their `own` values, each of which has a name.
    pub(crate) fn check_alike(&self, own: BTreeMap<String, String>) -> Result<()> {
        let all = self.ranks.gather(own)?;
        for (rank, theirs) in all.iter().enumerate() {
            if let Some(name) = all[0].keys().chain(theirs.keys()).find(|name| all[0].get(*name) != theirs.get(*name)) {
                let [first, other] = [&all[0], theirs].map(|values| values.get(name).map_or("unset", String::as_str));
                let problem = format!("`{name}` is {first} on rank 0 and {other} on rank {rank}");
                let advice = "For a run of its own in each, add --not-joined";
                return Err(Error::Invalid(format!("ranks train one agent together, but {problem}. {advice}")));
            }
        }
        Ok(())
    }
}
