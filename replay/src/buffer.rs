//! The replay of single transitions: one ring buffer for each environment, and the batches that are sampled from them.

use std::ops::Range;

use rayon::prelude::*;
use rlburn_core::{
    Array, Column, Columns, End, EnvSpec, Error, Result, Samples, Seed, StateReader, StateWriter, Stateful, Transition,
    Values,
};

use crate::augmentation::{Augmentation, Change};
use crate::index_sampler::IndexSampler;
use crate::layout::{self, Entry, Layout};
use crate::restoring::require;
use crate::ring_buffer::{RingBuffer, check_envs};
use crate::waiting::WaitingV1;
use crate::{Batch, ReplayConfig, Returns, SampleId, ScheduledReturns};

/// Observations of fewer bytes are copied faster than they can be handed to another thread.
const PARALLEL_FROM_BYTES: usize = 4096;

/// What rlpyt adds to `priority^α` in an importance weight.
const WEIGHT_OFFSET: f64 = 1e-6;

impl ReplayConfig {
    /// Checks the settings, and makes an empty buffer for `envs` environments. It takes memory as it fills.
    pub fn init(&self, spec: &EnvSpec, envs: usize, returns: Returns, seed: Seed) -> Result<Replay> {
        let capacity = self.capacity(spec, envs, returns, returns.n_step)?;
        let layout = Layout::of(spec);
        Ok(Replay {
            rings: (0..envs).map(|_| RingBuffer::new(&layout, capacity, returns, self.compress)).collect(),
            layout,
            is_compressed: self.compress,
            waiting: vec![None; envs],
            sampler: IndexSampler::new(self, envs, capacity, seed),
            batch: Batch::new(spec, 0),
            spans: Vec::new(),
            schedules: None,
            augmentation: Augmentation::new(self, &spec.observation)?,
        })
    }

    /// As [`init`](Self::init), with the γ and the n that hold when a batch is sampled. A transition can be sampled
    /// once its return is known for the greatest n.
    pub fn init_scheduled(
        &self,
        spec: &EnvSpec,
        envs: usize,
        returns: &ScheduledReturns,
        seed: Seed,
    ) -> Result<Replay> {
        Ok(Replay { schedules: Some(returns.clone()), ..self.init(spec, envs, returns.longest()?, seed)? })
    }
}

/// The latest transitions of several environments, built by [`ReplayConfig::init`].
///
/// It keeps all that an environment shows: the main observation, its further parts, and any action mask.
pub struct Replay {
    layout: Layout,
    is_compressed: bool,
    rings: Vec<RingBuffer>,
    /// If columns of the policy's are kept, each environment's last step, until the policy has seen what followed it.
    waiting: Vec<Option<WaitingV1>>,
    sampler: IndexSampler,
    /// The latest batch, and the steps of each of its samples.
    batch: Batch,
    spans: Vec<Range<u64>>,
    schedules: Option<ScheduledReturns>,
    augmentation: Option<Augmentation>,
}

impl Replay {
    /// Has an empty replay also keep one of the policy's columns, which a [`Batch`] then has for now and for next.
    ///
    /// A step is then stored only once the policy has taken the following one. The policy never sees an episode's last
    /// observation, so there the next value repeats the last that it recorded.
    pub fn keeping(self, column: Column) -> Result<Self> {
        if self.layout.observed_columns().iter().any(|own| own.name == column.name) || column.bytes() == 0 {
            return Err(Error::Invalid(format!(
                "replay cannot keep `{}`: it is empty, or its name is taken",
                column.name
            )));
        }
        self.with_layout(|layout| layout.recorded.push(column))
    }

    /// As `keeping`, in place of the main observation, which a batch then lacks.
    #[doc(hidden)]
    pub fn keeping_as_observation(self, column: Column) -> Result<Self> {
        self.sampler.config().check_does_not_augment("latents")?;
        self.keeping(column)?.with_layout(|layout| layout.keeps_main_observation = false)
    }

    /// Has an empty replay keep these columns of the policy's in place of the action, which is then blank in a batch.
    /// They are only among a batch's `columns`, so no step waits for the next.
    #[doc(hidden)]
    pub fn keeping_as_action(self, columns: Vec<Column>) -> Result<Self> {
        self.with_layout(|layout| layout.action_columns = columns)
    }

    fn with_layout(mut self, change: impl FnOnce(&mut Layout)) -> Result<Self> {
        if !self.is_empty() || self.waiting.iter().any(Option::is_some) {
            return Err(Error::Invalid("replay must be told what to keep before its first step".into()));
        }
        change(&mut self.layout);
        for ring in &mut self.rings {
            *ring = RingBuffer::new(&self.layout, ring.capacity() as usize, ring.returns, self.is_compressed);
        }
        let observed = self.layout.observed_columns();
        self.batch.columns = Columns::new(&[&observed[..], &self.layout.action_columns].concat(), 0);
        self.batch.next_columns = Columns::new(&observed, 0);
        if !self.layout.keeps_main_observation {
            self.batch.observation = Array::zeros(self.layout.spec.observation.dtype(), &[0], 0);
            self.batch.next_observation = self.batch.observation.clone();
        }
        Ok(self)
    }

    /// The columns of the policy's that it [keeps](Self::keeping).
    #[doc(hidden)]
    pub fn kept_columns(&self) -> &[Column] {
        &self.layout.recorded
    }

    /// Adds every step of a sampler's batch.
    pub fn append(&mut self, samples: &Samples) -> Result<()> {
        self.append_with(samples, |_| Ok(None))
    }

    /// As `append`. For a step that was truncated, `record_last` may give what the policy would have recorded next.
    #[doc(hidden)]
    pub fn append_with(
        &mut self,
        samples: &Samples,
        mut record_last: impl FnMut(Transition<'_>) -> Result<Option<Columns>>,
    ) -> Result<()> {
        check_envs(self.rings.len(), samples)?;
        for item in (0..samples.steps()).filter(|&item| !samples.idle[item]) {
            let env = item % samples.envs();
            let transition = samples.transition(item);
            // An episode that started afresh without ending has lost what followed its last step.
            self.waiting[env].take_if(|_| samples.inputs.first[item]);
            let last = if transition.end == Some(End::Truncated) { record_last(transition)? } else { None };
            let mut entry = self.layout.entry(transition)?;
            if let Some(last) = &last {
                for (place, column) in self.layout.recorded_places().zip(&self.layout.recorded) {
                    entry.next[place] = layout::item(column, last.view())?.into();
                }
            }
            self.push_entry(env, entry)?;
        }
        Ok(())
    }

    /// Adds the next step of environment number `env`.
    ///
    /// A step that does not start from the previous step's `next_observation` starts a new episode, and the previous
    /// one counts as truncated.
    pub fn push(&mut self, env: usize, transition: Transition<'_>) -> Result<()> {
        let entry = self.layout.entry(transition)?;
        let envs = self.rings.len();
        if env >= envs {
            return Err(Error::Invalid(format!("replay has {envs} environments, so none with the number {env}")));
        }
        self.push_entry(env, entry)
    }

    fn push_entry(&mut self, env: usize, entry: Entry<'_>) -> Result<()> {
        if let Some(previous) = self.waiting[env].take() {
            self.store(env, &previous.complete(&entry, &self.layout))?;
        }
        if entry.end.is_some() || self.layout.recorded.is_empty() {
            return self.store(env, &entry);
        }
        self.waiting[env] = Some(WaitingV1::new(entry));
        Ok(())
    }

    fn store(&mut self, env: usize, entry: &Entry<'_>) -> Result<()> {
        self.rings[env].push(entry)?;
        self.sampler.advance(env, self.rings[env].sampleable());
        Ok(())
    }

    /// The number of transitions held.
    pub fn len(&self) -> usize {
        self.rings.iter().map(RingBuffer::len).sum()
    }

    /// Whether no transition is held.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How far its samples look ahead. With schedules, that is the last γ and the greatest n.
    pub fn returns(&self) -> Returns {
        self.rings[0].returns
    }

    fn return_settings(&self) -> ScheduledReturns {
        self.schedules.clone().unwrap_or_else(|| self.returns().into())
    }

    /// Whether transitions are sampled by their priority.
    pub fn is_prioritized(&self) -> bool {
        self.sampler.is_prioritized()
    }

    /// Whether some transition's whole return is known, so that [`sample`](Self::sample) has something to give.
    pub fn can_sample(&self) -> bool {
        self.sampler.can_pick()
    }

    /// The memory that the transitions take.
    pub fn bytes(&self) -> usize {
        self.rings.iter().map(RingBuffer::bytes).sum()
    }

    /// The memory that it will take when it is full. Compression is judged by some `typical` observations.
    pub fn bytes_when_full(&self, typical: Values<'_>) -> u64 {
        let first = &self.rings[0];
        self.rings.len() as u64 * first.capacity() * first.bytes_per_step(typical.as_bytes()) + self.sampler.bytes()
    }

    /// The further memory that it will take in the next `steps` steps. Until it holds many, compression is judged by
    /// some `typical` observations.
    pub fn bytes_to_come(&self, typical: Values<'_>, steps: u64) -> u64 {
        let room: u64 = self.rings.iter().map(|ring| ring.room_for(steps.div_ceil(self.rings.len() as u64))).sum();
        room * self.rings[0].bytes_per_step(typical.as_bytes()) + self.sampler.bytes_to_come()
    }

    /// Samples `len` transitions, with replacement. `steps` is the clock of its schedules.
    pub fn sample(&mut self, len: usize, steps: u64) -> Result<&Batch> {
        self.batch.resize(len);
        self.sampler.pick(&mut self.batch.ids, &mut self.batch.weight, WEIGHT_OFFSET, steps)?;
        let mut changes = Vec::new();
        if let Some(augmentation) = self.augmentation {
            changes.resize_with(len, || [(); 2].map(|()| augmentation.sample(self.sampler.rng())));
        }
        self.gather(self.schedules.as_ref().map_or(self.returns(), |schedules| schedules.at(steps)), &changes)
    }

    /// The last `counts[env]` transitions of each environment, or as many as there are, whose whole return is known.
    pub fn latest(&mut self, counts: &[usize]) -> Result<&Batch> {
        let of_ring = |(env, (own, &count)): (usize, (&RingBuffer, &usize))| {
            own.sampleable().rev().take(count).map(move |number| SampleId { env, number })
        };
        self.batch.ids = self.rings.iter().zip(counts).enumerate().flat_map(of_ring).collect();
        self.batch.resize(self.batch.ids.len());
        self.batch.weight.fill(1.0);
        self.gather(self.returns(), &[])
    }

    /// Fills the batch with the samples that it names. Any `changes` are to each sample's observation and to its next.
    fn gather(&mut self, returns: Returns, changes: &[[Change; 2]]) -> Result<&Batch> {
        let batch = &mut self.batch;
        self.spans.clear();
        for index in 0..batch.ids.len() {
            let SampleId { env, number: step } = batch.ids[index];
            let found = self.rings[env].return_from(step, returns);
            (batch.reward[index], batch.discount[index]) = (found.reward, found.discount);
            write_action(&self.layout, self.rings[env].action(step), index, batch);
            self.spans.push(step..step + found.steps as u64);
        }
        self.gather_observations(changes)?;
        Ok(&self.batch)
    }

    fn gather_observations(&mut self, changes: &[[Change; 2]]) -> Result<()> {
        let Batch { observation, next_observation, columns, next_columns, ids, .. } = &mut self.batch;
        let main = self.layout.keeps_main_observation.then_some((observation, next_observation));
        let observed = main.into_iter().chain(columns.arrays_mut().iter_mut().zip(next_columns.arrays_mut()));
        for (place, (before, after)) in observed.enumerate() {
            let before = before.values_mut().into_bytes();
            let after = after.values_mut().into_bytes();
            let size = (before.len() / ids.len().max(1)).max(1);
            let observe = |(index, (before, after)): (usize, (&mut [u8], &mut [u8]))| {
                self.rings[ids[index].env].observe(place, self.spans[index].clone(), before, after)?;
                if let (0, Some(augmentation), Some(changes)) = (place, self.augmentation, changes.get(index)) {
                    augmentation.apply(changes[0], before);
                    augmentation.apply(changes[1], after);
                }
                Ok(())
            };
            if size < PARALLEL_FROM_BYTES {
                before.chunks_mut(size).zip(after.chunks_mut(size)).enumerate().try_for_each(observe)?;
            } else {
                before.par_chunks_mut(size).zip(after.par_chunks_mut(size)).enumerate().try_for_each(observe)?;
            }
        }
        Ok(())
    }

    /// Sets the priorities of transitions that were sampled earlier, as far as they are still held. One that is
    /// negative or not finite is an error, and nothing changes.
    pub fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.sampler.set_priorities(ids, priorities)
    }
}

/// Copies a stored action, or the columns that stand in its place, to one sample of `batch`.
fn write_action(layout: &Layout, stored: &[u8], index: usize, batch: &mut Batch) {
    let columns = batch.columns.arrays_mut();
    let observed = columns.len() - layout.action_columns.len();
    match &mut columns[observed..] {
        [] => layout::scatter(stored, index, [&mut batch.action]),
        in_its_place => layout::scatter(stored, index, in_its_place),
    }
}

/// Version 1 has no waiting steps, and no schedules.
impl Stateful for Replay {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("replay", 2)?;
        self.sampler.save(state)?;
        self.rings.iter().try_for_each(|ring| ring.save(state))?;
        state.value(&self.waiting)?;
        state.settings(&self.return_settings())
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        let version = state.section("replay", 2)?;
        self.sampler.restore(state)?;
        for ring in &mut self.rings {
            ring.restore(state)?;
            ring.check_restored(&self.layout)?;
        }
        self.waiting = vec![None; self.rings.len()];
        if version > 1 {
            self.waiting = state.value()?;
            state.settings("algo", &self.return_settings())?;
        }
        let all_fit = self.waiting.iter().flatten().all(|step| step.fits(&self.layout));
        require(all_fit && self.waiting.len() == self.rings.len(), "waiting steps and environments")?;
        self.sampler.check_restored(self.rings.iter().map(RingBuffer::sampleable))
    }
}
