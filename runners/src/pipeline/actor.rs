//! The copy of an agent that acts while the original learns.

use rlburn_agents::{Agent, after_queued_work, beside_other_work};
use rlburn_core::{Column, Error, Policy, PolicyInput, PolicyOutput, Result, Seed, StateReader, StateWriter, Stateful};

/// On a GPU it has a stream of its own, so that a step of acting does not wait for the updates that are queued.
pub(super) struct Actor<A>(A);

impl<A: Agent> Actor<A> {
    pub(super) fn copy_of(agent: &A, seed: Seed) -> Self {
        Self(agent.acting_copy(seed))
    }

    /// Takes the latest weights of `agent`, which must not be learning meanwhile.
    pub(super) fn refresh(&mut self, agent: &A) -> Result<()> {
        after_queued_work(agent.device(), || self.0.refresh(agent)).map_err(failure)
    }

    /// Weights that are new or restored may still be on their way to a GPU, on the other stream.
    pub(super) fn wait_for_weights(&self) -> Result<()> {
        after_queued_work(self.0.device(), || ()).map_err(failure)
    }
}

impl<A: Agent> Policy for Actor<A> {
    fn columns(&self) -> Vec<Column> {
        self.0.columns()
    }

    fn remembers(&self) -> Option<&'static str> {
        self.0.remembers()
    }

    fn step(&mut self, input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()> {
        beside_other_work(&self.0.device().clone(), || self.0.step(input, output))
    }
}

impl<A: Agent> Stateful for Actor<A> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.0.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.0.restore(state)
    }
}

fn failure(cause: impl ToString) -> Error {
    Error::Failed(cause.to_string())
}
