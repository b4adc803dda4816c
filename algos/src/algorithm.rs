//! What a runner needs of an algorithm.

use rlburn_core::{Metrics, Result, Samples, Stateful};

/// A rule that improves an agent of type `A` from experience.
pub trait Algorithm<A>: Stateful + Send {
    /// Takes a sampler's batch, and makes the updates that are then due. `steps` counts that batch too.
    fn optimize(&mut self, agent: &mut A, samples: &Samples, steps: u64) -> Result<()>;

    /// The updates made so far.
    fn updates(&self) -> u64;

    /// The samples in all those updates together.
    fn samples_trained_on(&self) -> u64;

    /// What it has measured since the last row of the log. The names must be there from the start.
    fn metrics(&mut self) -> &mut Metrics;
}
