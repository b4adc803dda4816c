//! A user's functions, which see the agent as it trains and can stop the run.

use rlburn_core::Result;

use super::Runner;
use crate::{Progress, Row};

/// What a callback wants of the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// It goes on.
    Continue,
    /// It saves a checkpoint and returns, and can be resumed. A run that has all its steps finishes as usual.
    Stop,
}

impl Flow {
    /// `Stop` if the `condition` holds.
    pub fn stop_if(condition: bool) -> Self {
        if condition { Self::Stop } else { Self::Continue }
    }
}

type OnBatch<A> = Box<dyn FnMut(&A, &Progress) -> Result<Flow> + Send>;
type OnRow<A> = Box<dyn FnMut(&A, &mut Row) -> Result<Flow> + Send>;

pub(super) struct Callbacks<A> {
    on_batch: Vec<OnBatch<A>>,
    on_row: Vec<OnRow<A>>,
    wants_stop: bool,
}

impl<A> Callbacks<A> {
    pub(super) fn new() -> Self {
        Self { on_batch: Vec::new(), on_row: Vec::new(), wants_stop: false }
    }

    pub(super) fn after_batch(&mut self, agent: &A, progress: &Progress) -> Result<()> {
        for callback in &mut self.on_batch {
            self.wants_stop |= callback(agent, progress)? == Flow::Stop;
        }
        Ok(())
    }

    pub(super) fn before_row(&mut self, agent: &A, row: &mut Row) -> Result<()> {
        for callback in &mut self.on_row {
            self.wants_stop |= callback(agent, row)? == Flow::Stop;
        }
        Ok(())
    }

    /// Whether one has asked to stop since the last call.
    pub(super) fn take_stop(&mut self) -> bool {
        std::mem::take(&mut self.wants_stop)
    }
}

impl<A> Runner<A> {
    /// Calls `callback` with each row of the log, before it is written. Columns that it adds to the first row are in
    /// the log like any other. Of several ranks, only the first calls it.
    #[must_use]
    pub fn on_row(mut self, callback: impl FnMut(&A, &mut Row) -> Result<Flow> + Send + 'static) -> Self {
        if self.journal.ranks.is_first() {
            self.callbacks.on_row.push(Box::new(callback));
        }
        self
    }

    /// Calls `callback` after each batch and the updates that followed it, so it must be quick. Of several ranks, only
    /// the first calls it.
    #[must_use]
    pub fn on_batch(mut self, callback: impl FnMut(&A, &Progress) -> Result<Flow> + Send + 'static) -> Self {
        if self.journal.ranks.is_first() {
            self.callbacks.on_batch.push(Box::new(callback));
        }
        self
    }
}
