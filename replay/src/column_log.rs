//! One environment's values of one column, before and after each step.

use rlburn_core::{Result, StateReader, StateWriter, Stateful};
use serde::{Deserialize, Serialize};

use crate::frames::FrameLog;
use crate::layout::Stack;

/// The numbers in a [`FrameLog`] of what was seen before a step, and after it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SpanV1 {
    pub(crate) now: u64,
    pub(crate) next: u64,
}

/// A column's values, slot for slot with a ring buffer's steps. A value that lasts from one step to the next is stored
/// once.
pub(crate) struct ColumnLog {
    pub(crate) frames: FrameLog,
    pub(crate) spans: Vec<SpanV1>,
}

impl ColumnLog {
    pub(crate) fn new(stack: Stack, compressed: bool) -> Self {
        Self { frames: FrameLog::new(stack, compressed), spans: Vec::new() }
    }

    /// The most memory that a step takes.
    pub(crate) fn bytes_per_step(&self) -> usize {
        size_of::<SpanV1>() + self.frames.bytes_per_frame(&[])
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.spans[..]) + self.frames.bytes()
    }
}

impl Stateful for ColumnLog {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.list(&self.spans)?;
        self.frames.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.spans = state.list()?;
        self.frames.restore(state)
    }
}
