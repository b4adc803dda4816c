//! The replay of single transitions: one lane for each environment, and the batches that are drawn from them.

use std::ops::Range;

use rayon::prelude::*;
use rlburn_core::{EnvSpec, Error, Result, Samples, Seed, StateReader, StateWriter, Stateful, Transition, Values};

use crate::lane::{Lane, check_envs, check_transition};
use crate::picker::Picker;
use crate::{Batch, ReplayConfig, Returns, SampleId};

/// Observations of fewer bytes are copied faster than they can be handed to another thread.
const PARALLEL_FROM_BYTES: usize = 4096;

/// What rlpyt adds to `priority^α` in an importance weight.
const WEIGHT_OFFSET: f64 = 1e-6;

impl ReplayConfig {
    /// Checks the settings, and makes an empty buffer for `envs` environments. It takes memory as it fills.
    pub fn init(&self, spec: &EnvSpec, envs: usize, returns: Returns, seed: Seed) -> Result<Replay> {
        let capacity = self.capacity(spec, envs, returns, returns.n_step)?;
        Ok(Replay {
            spec: spec.clone(),
            lanes: (0..envs).map(|_| Lane::new(spec, capacity, returns, self.compress)).collect(),
            picker: Picker::new(self, envs, capacity, seed),
            batch: Batch::new(spec, 0),
            spans: Vec::new(),
        })
    }
}

/// The latest transitions of several environments, built by [`ReplayConfig::init`].
pub struct Replay {
    spec: EnvSpec,
    lanes: Vec<Lane>,
    picker: Picker,
    /// The latest batch, and the steps of each of its samples.
    batch: Batch,
    spans: Vec<Range<u64>>,
}

impl Replay {
    /// Adds every step of a sampler's batch.
    pub fn append(&mut self, samples: &Samples) -> Result<()> {
        check_envs(self.lanes.len(), samples)?;
        let mut items = (0..samples.steps()).filter(|&item| !samples.idle[item]);
        items.try_for_each(|item| self.push(item % samples.envs(), samples.transition(item)))
    }

    /// Adds the next step of environment number `env`.
    ///
    /// A step that does not start from the previous step's `next_observation` starts a new episode, and the previous
    /// one counts as truncated.
    pub fn push(&mut self, env: usize, transition: Transition<'_>) -> Result<()> {
        check_transition(&self.spec, transition)?;
        let envs = self.lanes.len();
        let unknown = || Error::Invalid(format!("replay has {envs} environments, so none with the number {env}"));
        let lane = self.lanes.get_mut(env).ok_or_else(unknown)?;
        lane.push(transition)?;
        self.picker.advance(env, lane.drawable());
        Ok(())
    }

    /// The number of transitions held.
    pub fn len(&self) -> usize {
        self.lanes.iter().map(Lane::len).sum()
    }

    /// Whether no transition is held.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How far its samples look ahead.
    pub fn returns(&self) -> Returns {
        self.lanes[0].returns
    }

    /// Whether samples are drawn by their priority.
    pub fn is_prioritized(&self) -> bool {
        self.picker.is_prioritized()
    }

    /// Whether some transition's whole return is known, so that [`sample`](Self::sample) has something to draw.
    pub fn can_sample(&self) -> bool {
        self.picker.can_pick()
    }

    /// The memory that the transitions take.
    pub fn bytes(&self) -> usize {
        self.lanes.iter().map(Lane::bytes).sum()
    }

    /// The memory that it will take when it is full. Compression is judged by some `typical` observations.
    pub fn bytes_when_full(&self, typical: Values<'_>) -> u64 {
        let first = &self.lanes[0];
        self.lanes.len() as u64 * first.capacity() * first.bytes_per_step(typical.as_bytes()) + self.picker.bytes()
    }

    /// The further memory that it will take in the next `steps` steps. Until it holds many, compression is judged by some
    /// `typical` observations.
    pub fn bytes_to_come(&self, typical: Values<'_>, steps: u64) -> u64 {
        let room: u64 = self.lanes.iter().map(|lane| lane.room_for(steps.div_ceil(self.lanes.len() as u64))).sum();
        room * self.lanes[0].bytes_per_step(typical.as_bytes()) + self.picker.bytes_to_come()
    }

    /// Draws `len` samples, with replacement. `steps` is the clock of the importance exponent.
    pub fn sample(&mut self, len: usize, steps: u64) -> Result<&Batch> {
        self.batch.resize(len);
        self.picker.pick(&mut self.batch.ids, &mut self.batch.weight, WEIGHT_OFFSET, steps)?;
        self.gather()
    }

    /// The last `counts[env]` transitions of each environment, or as many as there are, whose whole return is known.
    pub fn latest(&mut self, counts: &[usize]) -> Result<&Batch> {
        let of_lane = |(lane, (own, &count)): (usize, (&Lane, &usize))| {
            own.drawable().rev().take(count).map(move |number| SampleId { lane, number })
        };
        self.batch.ids = self.lanes.iter().zip(counts).enumerate().flat_map(of_lane).collect();
        self.batch.resize(self.batch.ids.len());
        self.batch.weight.fill(1.0);
        self.gather()
    }

    /// Fills the batch with the samples that it names.
    fn gather(&mut self) -> Result<&Batch> {
        let batch = &mut self.batch;
        self.spans.clear();
        for (index, &SampleId { lane, number: step }) in batch.ids.iter().enumerate() {
            let found = self.lanes[lane].return_from(step);
            (batch.reward[index], batch.discount[index]) = (found.reward, found.discount);
            batch.action.item_mut(index).into_bytes().copy_from_slice(self.lanes[lane].action(step));
            self.spans.push(step..step + found.steps as u64);
        }
        self.gather_observations()?;
        Ok(&self.batch)
    }

    fn gather_observations(&mut self) -> Result<()> {
        let size = self.spec.observation.bytes();
        let Batch { observation, next_observation, ids, .. } = &mut self.batch;
        let (before, after) = (observation.values_mut().into_bytes(), next_observation.values_mut().into_bytes());
        let observe = |(index, (before, after)): (usize, (&mut [u8], &mut [u8]))| {
            self.lanes[ids[index].lane].observe(self.spans[index].clone(), before, after)
        };
        if size < PARALLEL_FROM_BYTES {
            before.chunks_mut(size).zip(after.chunks_mut(size)).enumerate().try_for_each(observe)
        } else {
            before.par_chunks_mut(size).zip(after.par_chunks_mut(size)).enumerate().try_for_each(observe)
        }
    }

    /// Sets the priorities of samples that were drawn earlier, as far as they are still held. One that is negative or
    /// not finite is an error, and nothing changes.
    pub fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.picker.set_priorities(ids, priorities)
    }
}

impl Stateful for Replay {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("replay", 1)?;
        self.picker.save(state)?;
        self.lanes.iter().try_for_each(|lane| lane.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("replay", 1)?;
        self.picker.restore(state)?;
        self.lanes.iter_mut().try_for_each(|lane| lane.restore(state))?;
        self.picker.check_restored(self.lanes.iter().map(Lane::drawable))
    }
}
