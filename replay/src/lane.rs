//! The ring of one environment's steps.

use std::ops::Range;

use rlburn_core::{End, EnvSpec, Result, StateReader, StateWriter, Stateful, Transition};
use serde::{Deserialize, Serialize};

use crate::frames::FrameLog;
use crate::returns::{Return, Returns};

/// A step, with its observations as numbers in the [`FrameLog`].
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Record {
    observation: u64,
    next_observation: u64,
    reward: f32,
    end: Option<End>,
}

/// The last `capacity` steps of one environment, numbered from the first that was ever pushed.
pub(crate) struct Lane {
    capacity: usize,
    returns: Returns,
    /// Step `i` is at `i % capacity`, here and in `actions`. Both grow until the ring is full.
    records: Vec<Record>,
    actions: Vec<u8>,
    action_bytes: usize,
    frames: FrameLog,
    pushed: u64,
    /// The number of the first step of the episode that is still going on.
    episode_start: u64,
}

impl Lane {
    pub(crate) fn new(spec: &EnvSpec, capacity: usize, returns: Returns, compressed: bool) -> Self {
        Self {
            capacity,
            returns,
            records: Vec::new(),
            actions: Vec::new(),
            action_bytes: spec.action.elements() * spec.action.dtype().size(),
            frames: FrameLog::new(&spec.observation, compressed),
            pushed: 0,
            episode_start: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    /// The steps whose whole return is known: n steps are in, or their episode has ended.
    pub(crate) fn drawable(&self) -> Range<u64> {
        let waiting = (self.pushed - self.episode_start).min(self.returns.n_step as u64 - 1);
        self.pushed - self.len() as u64..self.pushed - waiting
    }

    fn slot(&self, step: u64) -> usize {
        (step % self.capacity as u64) as usize
    }

    pub(crate) fn push(&mut self, transition: Transition<'_>) -> Result<()> {
        let Transition { reward, end, .. } = transition;
        let observation = self.frames.push(transition.observation.as_bytes())?;
        self.cut_episode_unless_at(observation);
        let next_observation = match end {
            Some(End::Terminated) => observation,
            _ => self.frames.push(transition.next_observation.as_bytes())?,
        };

        let record = Record { observation, next_observation, reward, end };
        let slot = self.slot(self.pushed);
        if slot == self.records.len() {
            self.records.push(record);
            self.actions.extend_from_slice(transition.action.as_bytes());
        } else {
            self.records[slot] = record;
            self.actions[slot * self.action_bytes..][..self.action_bytes].copy_from_slice(transition.action.as_bytes());
        }
        self.pushed += 1;
        if end.is_some() {
            self.episode_start = self.pushed;
        }
        self.frames.drop_before(self.records[self.slot(self.drawable().start)].observation);
        Ok(())
    }

    /// No return may cross a gap, such as an environment that started afresh when a run was resumed.
    fn cut_episode_unless_at(&mut self, observation: u64) {
        if self.episode_start < self.pushed {
            let last = self.slot(self.pushed - 1);
            if self.records[last].next_observation != observation {
                self.records[last].end = Some(End::Truncated);
                self.episode_start = self.pushed;
            }
        }
    }

    /// The return from a drawable step on.
    pub(crate) fn return_from(&self, step: u64) -> Return {
        let future = (step..self.pushed).map(|step| self.records[self.slot(step)]);
        self.returns.of(future.map(|record| (record.reward, record.end)))
    }

    pub(crate) fn action(&self, step: u64) -> &[u8] {
        &self.actions[self.slot(step) * self.action_bytes..][..self.action_bytes]
    }

    /// Writes what was seen before and after a run of steps.
    pub(crate) fn observe(&self, steps: Range<u64>, before: &mut [u8], after: &mut [u8]) -> Result<()> {
        let (first, last) = (&self.records[self.slot(steps.start)], &self.records[self.slot(steps.end - 1)]);
        self.frames.read_pair((first.observation, before), (last.next_observation, after))
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.records[..]) + self.actions.len() + self.frames.bytes()
    }
}

/// Records are saved in blocks of this many, so that saving needs no second copy of them.
const RECORDS_PER_BLOCK: usize = 1 << 14;

impl Stateful for Lane {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&(self.pushed, self.episode_start))?;
        self.records.chunks(RECORDS_PER_BLOCK).try_for_each(|block| state.value(block))?;
        state.bytes(&self.actions)?;
        self.frames.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        (self.pushed, self.episode_start) = state.value()?;
        let len = self.pushed.min(self.capacity as u64) as usize;
        self.records.clear();
        for _ in 0..len.div_ceil(RECORDS_PER_BLOCK) {
            self.records.extend(state.value::<Vec<Record>>()?);
        }
        self.actions.resize(len * self.action_bytes, 0);
        state.bytes_into(&mut self.actions)?;
        self.frames.restore(state)
    }
}
