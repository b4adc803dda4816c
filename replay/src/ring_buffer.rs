//! The ring of one environment's steps.

use std::ops::Range;

use rlburn_core::{End, Error, Result, Samples, StateReader, StateWriter, Stateful};
use serde::{Deserialize, Serialize};

use crate::column_log::{ColumnLog, SpanV1};
use crate::frames::FrameLog;
use crate::layout::{Entry, Layout};
use crate::restoring::{MAX_COUNT, require};
use crate::returns::{Return, Returns};

/// From this many steps on, what a ring buffer holds shows better than a preview does what more steps will take.
const TELLING_STEPS: usize = 1000;

/// A step, with its observations as numbers in the [`FrameLog`].
#[derive(Clone, Copy, Serialize, Deserialize)]
struct RecordV1 {
    observation: u64,
    next_observation: u64,
    reward: f32,
    end: Option<End>,
}

/// The last `capacity` steps of one environment, numbered from the first that was ever pushed.
pub(crate) struct RingBuffer {
    capacity: usize,
    pub(crate) returns: Returns,
    /// Step `i` is at `i % capacity`, here and in `actions`. Both grow until the ring is full.
    records: Vec<RecordV1>,
    actions: Vec<u8>,
    action_bytes: usize,
    /// The frames of the first observed array.
    frames: FrameLog,
    /// The other observed arrays.
    columns: Vec<ColumnLog>,
    pushed: u64,
    /// The number of the first step of the episode that is still going on.
    episode_start: u64,
}

impl RingBuffer {
    pub(crate) fn new(layout: &Layout, capacity: usize, returns: Returns, compressed: bool) -> Self {
        let stacks = layout.stacks();
        Self {
            capacity,
            returns,
            records: Vec::new(),
            actions: Vec::new(),
            action_bytes: layout.action_bytes(),
            frames: FrameLog::new(stacks[0], compressed),
            columns: stacks[1..].iter().map(|&stack| ColumnLog::new(stack, compressed)).collect(),
            pushed: 0,
            episode_start: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    /// The steps that are in the ring.
    pub(crate) fn held(&self) -> Range<u64> {
        self.pushed - self.len() as u64..self.pushed
    }

    /// The steps whose whole return is known: n steps are in, or their episode has ended.
    pub(crate) fn sampleable(&self) -> Range<u64> {
        let waiting = (self.pushed - self.episode_start).min(self.returns.n_step as u64 - 1);
        self.held().start..self.pushed - waiting
    }

    pub(crate) fn slot(&self, step: u64) -> usize {
        (step % self.capacity as u64) as usize
    }

    pub(crate) fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        let slot = self.slot(self.pushed);
        let previous = (self.episode_start < self.pushed).then(|| self.slot(self.pushed - 1));
        let store = |frames: &mut FrameLog, place: usize| -> Result<SpanV1> {
            let now = frames.push(&entry.now[place])?;
            let next = if entry.end == Some(End::Terminated) { now } else { frames.push(&entry.next[place])? };
            Ok(SpanV1 { now, next })
        };

        let first = store(&mut self.frames, 0)?;
        let mut has_gap = previous.is_some_and(|previous| self.records[previous].next_observation != first.now);
        for (column, place) in self.columns.iter_mut().zip(1..) {
            let span = store(&mut column.frames, place)?;
            has_gap |= previous.is_some_and(|previous| column.spans[previous].next != span.now);
            write_to_ring(&mut column.spans, slot, &[span]);
        }
        // No return may cross a gap, such as an environment that started afresh when a run was resumed.
        if let Some(previous) = previous.filter(|_| has_gap) {
            self.records[previous].end = Some(End::Truncated);
            self.episode_start = self.pushed;
        }

        let Entry { reward, end, .. } = *entry;
        let record = RecordV1 { observation: first.now, next_observation: first.next, reward, end };
        write_to_ring(&mut self.records, slot, &[record]);
        write_to_ring(&mut self.actions, slot, &entry.action);
        self.pushed += 1;
        if end.is_some() {
            self.episode_start = self.pushed;
        }

        let oldest = self.slot(self.held().start);
        self.frames.drop_before(self.records[oldest].observation);
        self.columns.iter_mut().for_each(|column| column.frames.drop_before(column.spans[oldest].now));
        Ok(())
    }

    /// The return from a sampleable step on. `returns` may have no more steps than the ring's own.
    pub(crate) fn return_from(&self, step: u64, returns: Returns) -> Return {
        let future = (step..self.pushed).map(|step| self.records[self.slot(step)]);
        returns.of(future.map(|record| (record.reward, record.end)))
    }

    pub(crate) fn action(&self, step: u64) -> &[u8] {
        &self.actions[self.slot(step) * self.action_bytes..][..self.action_bytes]
    }

    pub(crate) fn reward(&self, step: u64) -> f32 {
        self.records[self.slot(step)].reward
    }

    /// Whether its episode ends with this step.
    pub(crate) fn ends(&self, step: u64) -> bool {
        self.records[self.slot(step)].end.is_some()
    }

    /// The frames of the observed array at this `place`.
    fn frames(&self, place: usize) -> &FrameLog {
        place.checked_sub(1).map_or(&self.frames, |column| &self.columns[column].frames)
    }

    /// Where a step's items are among those frames.
    #[inline]
    fn span(&self, place: usize, step: u64) -> SpanV1 {
        let slot = self.slot(step);
        match place.checked_sub(1) {
            Some(column) => self.columns[column].spans[slot],
            None => SpanV1 { now: self.records[slot].observation, next: self.records[slot].next_observation },
        }
    }

    /// Writes the observed array at this `place` as it was before each of a run of steps, and after the last.
    pub(crate) fn observe_each(&self, place: usize, steps: Range<u64>, items: &mut [&mut [u8]]) -> Result<()> {
        let last = self.span(place, steps.end - 1).next;
        let numbers = steps.map(|step| self.span(place, step).now).chain([last]);
        self.frames(place).read_each(numbers.zip(items.iter_mut().map(|item| &mut **item)))
    }

    /// Writes the observed array at this `place` as it was before and after a run of steps.
    pub(crate) fn observe(&self, place: usize, steps: Range<u64>, before: &mut [u8], after: &mut [u8]) -> Result<()> {
        let first = self.span(place, steps.start).now;
        let last = self.span(place, steps.end - 1).next;
        self.frames(place).read_pair((first, before), (last, after))
    }

    /// How many of the next `steps` steps will take new memory, rather than an older step's.
    pub(crate) fn room_for(&self, steps: u64) -> u64 {
        steps.min((self.capacity - self.len()) as u64)
    }

    /// The memory that a step takes. Until many are held, compression is judged by some `typical` observations.
    pub(crate) fn bytes_per_step(&self, typical: &[u8]) -> u64 {
        let bytes = match self.len() {
            held @ TELLING_STEPS.. => self.bytes() / held,
            _ => {
                size_of::<RecordV1>()
                    + self.action_bytes
                    + self.frames.bytes_per_frame(typical)
                    + self.columns.iter().map(ColumnLog::bytes_per_step).sum::<usize>()
            }
        };
        bytes as u64
    }

    pub(crate) fn capacity(&self) -> u64 {
        self.capacity as u64
    }

    pub(crate) fn bytes(&self) -> usize {
        let columns: usize = self.columns.iter().map(ColumnLog::bytes).sum();
        size_of_val(&self.records[..]) + self.actions.len() + self.frames.bytes() + columns
    }
}

pub(crate) fn check_envs(envs: usize, samples: &Samples) -> Result<()> {
    if samples.envs() == envs {
        return Ok(());
    }
    Err(Error::Invalid(format!("replay was built for {envs} environments, but was given {}", samples.envs())))
}

/// Puts `entry` in a slot of a ring that grows until it is full.
pub(crate) fn write_to_ring<T: Copy>(ring: &mut Vec<T>, slot: usize, entry: &[T]) {
    match ring.get_mut(slot * entry.len()..(slot + 1) * entry.len()) {
        Some(old) => old.copy_from_slice(entry),
        None => ring.extend_from_slice(entry),
    }
}

#[derive(Serialize, Deserialize)]
struct RingBufferV1 {
    pushed: u64,
    episode_start: u64,
}

impl RingBuffer {
    pub(crate) fn check_restored(&self, layout: &Layout) -> Result<()> {
        let is_counted = self.pushed < MAX_COUNT && self.len() as u64 == self.pushed.min(self.capacity());
        require(is_counted && self.episode_start <= self.pushed, "counts of steps")?;
        require(self.actions.len() == self.len() * self.action_bytes, "steps and actions")?;
        require(layout.has_actions(&self.actions), "actions and their space")?;
        require(self.columns.iter().all(|column| column.spans.len() == self.len()), "steps and columns")?;
        for place in 0..=self.columns.len() {
            let numbers = self.held().map(|step| self.span(place, step)).flat_map(|span| [span.now, span.next]);
            let is_held = numbers.clone().all(|number| self.frames(place).held().contains(&number));
            require(is_held && numbers.is_sorted(), "steps and frames")?;
        }
        Ok(())
    }
}

/// Call `check_restored` after `restore`.
impl Stateful for RingBuffer {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.settings(&self.returns)?;
        state.value(&self.capacity)?;
        state.value(&RingBufferV1 { pushed: self.pushed, episode_start: self.episode_start })?;
        state.list(&self.records)?;
        state.bytes(&self.actions)?;
        self.frames.save(state)?;
        self.columns.iter().try_for_each(|column| column.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.settings("algo", &self.returns)?;
        state.expect("the number of steps kept of each environment", &self.capacity)?;
        RingBufferV1 { pushed: self.pushed, episode_start: self.episode_start } = state.value()?;
        (self.records, self.actions) = (state.list()?, state.bytes()?);
        self.frames.restore(state)?;
        self.columns.iter_mut().try_for_each(|column| column.restore(state))
    }
}
