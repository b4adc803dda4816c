//! One environment's steps, seen as sequences.

use std::ops::Range;

use rlburn_core::{Result, StateReader, StateWriter, Stateful, Values, ValuesMut};
use serde::{Deserialize, Serialize};

use crate::layout::Entry;
use crate::restoring::require;
use crate::ring_buffer::{RingBuffer, write_to_ring};
use crate::{SequenceBatch, SequenceConfig};

/// The inputs of one step's TD error, as the acting policy valued them: `q` against `reward + discount · next_value`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "Forecast")]
pub struct TdInputs {
    /// The Q of the action that was taken.
    pub q: f32,
    /// The discounted sum of the rewards of up to n steps.
    pub reward: f32,
    /// 0 if the episode terminated within those steps, or else γ to their number.
    pub discount: f32,
    /// The best Q after those steps. Where the policy never saw what followed, it is the best Q of the last of them.
    pub next_value: f32,
}

/// What a ring buffer does not keep of a step.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct NoteV1 {
    idle: bool,
    taken_q: f32,
    best_q: f32,
}

/// One environment's ring buffer, read as sequences. Sequence number `k` starts at step `k · stride`.
pub(super) struct SequenceRing {
    buffer: RingBuffer,
    shape: SequenceConfig,
    /// R, the observations in a sequence.
    rows: usize,
    /// Slot for slot with the steps of `buffer`.
    notes: Vec<NoteV1>,
    /// A ring of `slots` states, one for each sequence.
    states: Vec<f32>,
    slots: usize,
}

impl SequenceRing {
    pub(super) fn new(buffer: RingBuffer, shape: SequenceConfig, rows: usize, slots: usize) -> Self {
        Self { buffer, shape, rows, notes: Vec::new(), states: Vec::new(), slots }
    }

    /// `q` may be empty.
    pub(super) fn push(
        &mut self,
        entry: &Entry<'_>,
        action: Values<'_>,
        idle: bool,
        state: &[f32],
        q: &[f32],
    ) -> Result<()> {
        let step = self.buffer.held().end;
        let taken_q = if q.is_empty() { 0.0 } else { q[action.choice(q.len())?] };
        let note = NoteV1 { idle, taken_q, best_q: q.iter().copied().fold(taken_q, f32::max) };
        self.buffer.push(entry)?;
        write_to_ring(&mut self.notes, self.buffer.slot(step), &[note]);
        if self.shape.state_interval > 0 && step.is_multiple_of(self.shape.stride()) {
            let slot = self.slot(step / self.shape.stride());
            write_to_ring(&mut self.states, slot, state);
        }
        Ok(())
    }

    pub(super) fn buffer(&self) -> &RingBuffer {
        &self.buffer
    }

    /// The memory that `steps` steps take, with their recurrent states.
    pub(super) fn bytes_of(&self, steps: u64, typical: &[u8], state_bytes: usize) -> u64 {
        let states = steps.checked_div(self.shape.state_interval as u64).unwrap_or(0);
        steps * (self.buffer.bytes_per_step(typical) + size_of::<NoteV1>() as u64) + states * state_bytes as u64
    }

    /// Checks that the notes and the recurrent states are as many as the buffer's steps call for.
    pub(super) fn check_restored(&self, state_size: usize) -> Result<()> {
        let started =
            if self.shape.state_interval > 0 { self.buffer.held().end.div_ceil(self.shape.stride()) } else { 0 };
        let floats = (started.min(self.slots as u64) as usize).checked_mul(state_size);
        require(
            self.notes.len() == self.buffer.len() && floats == Some(self.states.len()),
            "steps and recurrent states",
        )
    }

    fn slot(&self, sequence: u64) -> usize {
        (sequence % self.slots as u64) as usize
    }

    fn note(&self, step: u64) -> NoteV1 {
        self.notes[self.buffer.slot(step)]
    }

    /// The sequences whose steps are all held, and the step before them too.
    pub(super) fn sampleable(&self) -> Range<u64> {
        let held = self.buffer.held();
        let stride = self.shape.stride();
        let first = if held.start == 0 { 0 } else { (held.start + 1).div_ceil(stride) };
        first..(held.end + 1).checked_sub(self.rows as u64).map_or(0, |last_start| last_start / stride + 1)
    }

    /// The steps that a sequence shows. One more row shows what followed the last.
    fn steps(&self, sequence: u64) -> Range<u64> {
        let start = sequence * self.shape.stride();
        let max_end = start + self.rows as u64 - 1;
        let ending = (start + self.shape.burn_in_steps as u64..max_end).find(|&step| self.buffer.ends(step));
        start..ending.map_or(max_end, |step| step + 1)
    }

    pub(super) fn td_inputs(&self, sequence: u64, steps: Range<usize>) -> Vec<TdInputs> {
        let start = sequence * self.shape.stride();
        let mut td_inputs = Vec::new();
        for step in steps.map(|step| start + step as u64).take_while(|&step| !self.note(step).idle) {
            let found = self.buffer.return_from(step, self.buffer.returns);
            let last = step + found.steps as u64 - 1;
            let next = if self.buffer.ends(last) || last + 1 == self.buffer.held().end { last } else { last + 1 };
            let q = self.note(step).taken_q;
            let next_value = self.note(next).best_q;
            td_inputs.push(TdInputs { q, reward: found.reward, discount: found.discount, next_value });
            if self.buffer.ends(step) {
                break;
            }
        }
        td_inputs
    }

    /// Fills one column of `batch` with a sequence, but for its observations.
    pub(super) fn describe(&self, sequence: u64, column: usize, batch: &mut SequenceBatch) {
        let steps = self.steps(sequence);
        let len = batch.ids.len();
        let buffer = &self.buffer;
        let write_action = |step: Option<u64>, action: ValuesMut<'_>| match step {
            Some(step) => action.into_bytes().copy_from_slice(buffer.action(step)),
            None => action.into_bytes().fill(0),
        };
        let size = batch.state.len() / len;
        if self.shape.state_interval > 0 {
            batch.state[column * size..][..size].copy_from_slice(&self.states[self.slot(sequence) * size..][..size]);
        }
        let first_trained = steps.start + self.shape.burn_in_steps as u64;
        batch.restarts[column] = (steps.start..first_trained).any(|step| buffer.ends(step));

        for (item, step) in (column..batch.prev_reward.len()).step_by(len).zip(steps.start..) {
            let follows = |previous: &u64| step == steps.end || step < steps.end && !buffer.ends(*previous);
            let previous = step.checked_sub(1).filter(follows);
            batch.prev_reward[item] = previous.map_or(0.0, |previous| buffer.reward(previous));
            write_action(previous, batch.prev_action.item_mut(item));
        }
        for (item, step) in (column..batch.valid.len()).step_by(len).zip(first_trained..) {
            let valid = (step < steps.end && !self.note(step).idle).then_some(step);
            let found = valid.map(|step| buffer.return_from(step, buffer.returns));
            batch.valid[item] = valid.is_some();
            (batch.reward[item], batch.discount[item], batch.bootstrap_row[item]) =
                found.map_or((0.0, 0.0, 0), |found| (found.reward, found.discount, item / len + found.steps));
            write_action(valid, batch.action.item_mut(item));
        }
    }

    /// Writes each of a sequence's items of the observed array at this `place`.
    pub(super) fn observe(&self, place: usize, sequence: u64, mut rows: Vec<&mut [u8]>) -> Result<()> {
        let steps = self.steps(sequence);
        let (shown, blank) = rows.split_at_mut((steps.end - steps.start) as usize + 1);
        blank.iter_mut().for_each(|row| row.fill(0));
        self.buffer.observe_each(place, steps, shown)
    }
}

impl Stateful for SequenceRing {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.buffer.save(state)?;
        state.list(&self.notes)?;
        state.list(&self.states)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.buffer.restore(state)?;
        (self.notes, self.states) = (state.list()?, state.list()?);
        Ok(())
    }
}
