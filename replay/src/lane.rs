//! The ring of one environment's steps.

use std::ops::Range;

use rlburn_core::{End, EnvSpec, Error, Result, Samples, Space, StateReader, StateWriter, Stateful, Transition};
use serde::{Deserialize, Serialize};

use crate::frames::FrameLog;
use crate::restoring::{MAX_COUNT, require};
use crate::returns::{Return, Returns};

/// From this many steps on, what a lane holds shows better than a preview does what more steps will take.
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
pub(crate) struct Lane {
    capacity: usize,
    pub(crate) returns: Returns,
    /// Step `i` is at `i % capacity`, here and in `actions`. Both grow until the ring is full.
    records: Vec<RecordV1>,
    actions: Vec<u8>,
    action_bytes: usize,
    action_space: Space,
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
            action_bytes: spec.action.bytes(),
            action_space: spec.action.clone(),
            frames: FrameLog::new(&spec.observation, compressed),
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
    pub(crate) fn drawable(&self) -> Range<u64> {
        let waiting = (self.pushed - self.episode_start).min(self.returns.n_step as u64 - 1);
        self.held().start..self.pushed - waiting
    }

    pub(crate) fn slot(&self, step: u64) -> usize {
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

        let record = RecordV1 { observation, next_observation, reward, end };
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

    pub(crate) fn reward(&self, step: u64) -> f32 {
        self.records[self.slot(step)].reward
    }

    /// Whether its episode ends with this step.
    pub(crate) fn ends(&self, step: u64) -> bool {
        self.records[self.slot(step)].end.is_some()
    }

    /// Writes what was seen before each of a run of steps, and after the last.
    pub(crate) fn observe_each(&self, steps: Range<u64>, observations: &mut [&mut [u8]]) -> Result<()> {
        let last = self.records[self.slot(steps.end - 1)].next_observation;
        let numbers = steps.map(|step| self.records[self.slot(step)].observation).chain([last]);
        self.frames.read_each(numbers.zip(observations.iter_mut().map(|observation| &mut **observation)))
    }

    /// Writes what was seen before and after a run of steps.
    pub(crate) fn observe(&self, steps: Range<u64>, before: &mut [u8], after: &mut [u8]) -> Result<()> {
        let (first, last) = (&self.records[self.slot(steps.start)], &self.records[self.slot(steps.end - 1)]);
        self.frames.read_each([(first.observation, before), (last.next_observation, after)])
    }

    /// How many of the next `steps` steps will take new memory, rather than an older step's.
    pub(crate) fn room_for(&self, steps: u64) -> u64 {
        steps.min((self.capacity - self.len()) as u64)
    }

    /// The memory that a step takes. Until many are held, compression is judged by some `typical` observations.
    pub(crate) fn bytes_per_step(&self, typical: &[u8]) -> u64 {
        let bytes = match self.len() {
            held @ TELLING_STEPS.. => self.bytes() / held,
            _ => size_of::<RecordV1>() + self.action_bytes + self.frames.bytes_per_frame(typical),
        };
        bytes as u64
    }

    pub(crate) fn capacity(&self) -> u64 {
        self.capacity as u64
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.records[..]) + self.actions.len() + self.frames.bytes()
    }
}

pub(crate) fn check_envs(lanes: usize, samples: &Samples) -> Result<()> {
    if samples.envs() == lanes {
        return Ok(());
    }
    Err(Error::Invalid(format!("replay was built for {lanes} environments, but was given {}", samples.envs())))
}

pub(crate) fn check_transition(spec: &EnvSpec, transition: Transition<'_>) -> Result<()> {
    for (what, values, space) in [
        ("observation", transition.observation, &spec.observation),
        ("next observation", transition.next_observation, &spec.observation),
        ("action", transition.action, &spec.action),
    ] {
        let (dtype, len) = (values.dtype(), values.as_bytes().len() / values.dtype().size());
        if (dtype, len) != (space.dtype(), space.elements()) {
            return Err(Error::Invalid(format!("replay keeps {space}, but the {what} has {len} {dtype:?} values")));
        }
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct LaneV1 {
    pushed: u64,
    episode_start: u64,
}

impl Lane {
    fn check_restored(&self) -> Result<()> {
        let is_counted = self.pushed < MAX_COUNT && self.len() as u64 == self.pushed.min(self.capacity());
        require(is_counted && self.episode_start <= self.pushed, "counts of steps")?;
        require(self.actions.len() == self.len() * self.action_bytes, "steps and actions")?;
        if let Space::Discrete { count } = self.action_space {
            let (actions, _) = self.actions.as_chunks();
            require(actions.iter().all(|&bytes| u64::from_ne_bytes(bytes) < count as u64), "actions and their space")?;
        }
        let records = self.held().map(|step| self.records[self.slot(step)]);
        let numbers = records.flat_map(|record| [record.observation, record.next_observation]);
        let is_held = numbers.clone().all(|number| self.frames.held().contains(&number));
        require(is_held && numbers.is_sorted(), "steps and frames")
    }
}

impl Stateful for Lane {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.settings(&self.returns)?;
        state.value(&self.capacity)?;
        state.value(&LaneV1 { pushed: self.pushed, episode_start: self.episode_start })?;
        state.list(&self.records)?;
        state.bytes(&self.actions)?;
        self.frames.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.settings("algo", &self.returns)?;
        state.expect("the number of steps kept of each environment", &self.capacity)?;
        LaneV1 { pushed: self.pushed, episode_start: self.episode_start } = state.value()?;
        (self.records, self.actions) = (state.list()?, state.bytes()?);
        self.frames.restore(state)?;
        self.check_restored()
    }
}
