//! Samplers, an agent and algorithms, and the ways in which batches go round them.

mod actor;
mod among_ranks;
mod single;
mod workers;

use std::ops::Range;

use rlburn_core::{Metrics, Result, Samples, Stateful};
pub(crate) use single::Single;
pub(crate) use workers::Workers;

use crate::counters::Counters;

/// The body of a runner's training loop. It counts each batch and update in the `counters`. Call `catch_up` before
/// saving it.
pub(crate) trait Pipeline<A>: Stateful + Send {
    fn agent(&self) -> &A;

    fn agent_mut(&mut self) -> &mut A;

    fn into_agent(self: Box<Self>) -> A;

    /// The latest batch.
    fn samples(&self) -> &Samples;

    fn metrics(&mut self) -> &mut Metrics;

    /// Whether it has workers, whose timing has a say in what it computes.
    fn has_workers(&self) -> bool;

    /// Passes the planned steps on to [`Algorithm::plan`](rlburn_algos::Algorithm::plan).
    fn plan(&mut self, steps: Range<u64>);

    /// The further memory that replay will take in this rank's next `steps` steps, as far as it can tell.
    fn bytes_to_come(&self, steps: u64) -> u64;

    /// Collects one more batch, and learns. Work that goes on meanwhile starts no batch from step `pause_at` on.
    fn advance(&mut self, counters: &mut Counters, pause_at: u64) -> Result<()>;

    /// Finishes all work that is going on, so that the agent and the metrics are up to date.
    fn catch_up(&mut self, counters: &mut Counters) -> Result<()>;
}
