//! What a loss is told of the update that it is computing.

use rlburn_core::{Rng, Seed};

/// One update of an agent's weights. A loss gets it from the agent's `current_update`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Update {
    /// How many updates came before it.
    pub number: u64,
    /// The clock of every schedule: the environment steps at which it came due.
    pub steps: u64,
    seed: Seed,
}

impl Update {
    /// The first, of an agent with this `seed`.
    pub(crate) fn first(seed: Seed) -> Self {
        Self { number: 0, steps: 0, seed: seed.derive("updates") }
    }

    /// A random stream for one `purpose`. It is another in each update, and the same when a run is repeated or resumed.
    pub fn rng(self, purpose: &str) -> Rng {
        self.seed.derive(purpose).nth(self.number as usize).rng()
    }
}
