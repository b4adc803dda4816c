//! What a runner needs of an algorithm.

use std::ops::Range;

use rlburn_core::settings::Table;
use rlburn_core::{Metrics, Ranks, Result, Samples, Stateful};

/// A rule that improves an agent of type `A` from experience.
pub trait Algorithm<A>: Stateful + Send {
    /// Refuses an agent that it cannot train. A runner asks before any work.
    fn check(&self, _agent: &A) -> Result<()> {
        Ok(())
    }

    /// Its settings. A run is not resumed with other ones.
    fn settings(&self) -> Table {
        Table::new()
    }

    /// The processes that it learns with. Each has a batch of its own, and `steps` counts them all.
    fn ranks(&self) -> Ranks {
        Ranks::default()
    }

    /// The memory that its replay will take when full, if later observations are like the first row of `samples`.
    fn bytes_when_full(&self, _samples: &Samples) -> u64 {
        0
    }

    /// The further memory that its replay will take in the next `steps` steps, on the same terms, if it can tell.
    fn bytes_to_come(&self, _samples: &Samples, _steps: u64) -> Option<u64> {
        None
    }

    /// The observations that a network is shown at once in an update, if its sampler's batches are like `samples`.
    fn rows_per_update(&self, _samples: &Samples) -> usize {
        0
    }

    /// Is told the `steps` that remain, before any work. It warns through its metrics of those that will teach nothing.
    fn plan(&mut self, _steps: Range<u64>) {}

    /// Takes a sampler's batch, and makes the updates that are then due. `steps` counts that batch too.
    fn optimize(&mut self, agent: &mut A, samples: &Samples, steps: u64) -> Result<()>;

    /// Waits for the updates that a GPU is still making, and gives `agent` any weights that other workers have changed.
    /// Only then are the metrics whole, and is a loss or a gradient that was not finite sure to have been reported. A
    /// runner calls it before each row and each checkpoint.
    fn settle(&mut self, _agent: &mut A) -> Result<()> {
        Ok(())
    }

    /// The updates made so far.
    fn updates(&self) -> u64;

    /// The environment steps in all those updates together.
    fn samples_trained_on(&self) -> u64;

    /// What it has measured since the last row of the log. The names must be there from the start.
    fn metrics(&mut self) -> &mut Metrics;
}

impl<A, T: Algorithm<A> + ?Sized> Algorithm<A> for Box<T> {
    fn check(&self, agent: &A) -> Result<()> {
        (**self).check(agent)
    }

    fn settings(&self) -> Table {
        (**self).settings()
    }

    fn ranks(&self) -> Ranks {
        (**self).ranks()
    }

    fn bytes_when_full(&self, samples: &Samples) -> u64 {
        (**self).bytes_when_full(samples)
    }

    fn bytes_to_come(&self, samples: &Samples, steps: u64) -> Option<u64> {
        (**self).bytes_to_come(samples, steps)
    }

    fn rows_per_update(&self, samples: &Samples) -> usize {
        (**self).rows_per_update(samples)
    }

    fn plan(&mut self, steps: Range<u64>) {
        (**self).plan(steps);
    }

    fn optimize(&mut self, agent: &mut A, samples: &Samples, steps: u64) -> Result<()> {
        (**self).optimize(agent, samples, steps)
    }

    fn settle(&mut self, agent: &mut A) -> Result<()> {
        (**self).settle(agent)
    }

    fn updates(&self) -> u64 {
        (**self).updates()
    }

    fn samples_trained_on(&self) -> u64 {
        (**self).samples_trained_on()
    }

    fn metrics(&mut self) -> &mut Metrics {
        (**self).metrics()
    }
}
