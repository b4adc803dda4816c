//! The replay of sequences, for recurrent networks (Kapturowski et al. 2019).

mod batch;
mod sequence_ring;

use std::ops::Range;

pub use batch::SequenceBatch;
use rayon::prelude::*;
use rlburn_core::settings::within;
use rlburn_core::{EnvSpec, Error, Result, Samples, Seed, StateReader, StateWriter, Stateful, Values, settings};
use sequence_ring::SequenceRing;
pub use sequence_ring::TdInputs;

use crate::index_sampler::IndexSampler;
use crate::layout::Layout;
use crate::ring_buffer::{RingBuffer, check_envs};
use crate::{ReplayConfig, Returns, SampleId};

settings! {
    /// The shape of a sequence. The defaults are those of rlpyt's R2D1.
    #[derive(Copy)]
    pub struct SequenceConfig {
        /// Steps at its start, which only warm up the recurrent state.
        burn_in_steps: usize = 40,
        /// Steps after those, which are trained on.
        sequence_steps: usize = 80,
        /// Sequences start this many steps apart, from the recurrent state that was acted with. With 0 they start at
        /// any step, from zeros.
        state_interval: usize = 40,
    }
}

impl SequenceConfig {
    /// Steps between the starts of two sequences.
    fn stride(self) -> u64 {
        self.state_interval.max(1) as u64
    }
}

impl ReplayConfig {
    /// Checks the settings, and builds a replay of sequences of this `shape`. The other arguments are those of
    /// [`init`](Self::init).
    pub fn init_sequences(
        &self,
        spec: &EnvSpec,
        envs: usize,
        returns: Returns,
        shape: SequenceConfig,
        seed: Seed,
    ) -> Result<SequenceReplay> {
        self.check_does_not_augment("sequences")?;
        within("algo.burn_in_steps", shape.burn_in_steps, 0..=10_000)?;
        within("algo.sequence_steps", shape.sequence_steps, 1..=10_000)?;
        within("algo.state_interval", shape.state_interval, 0..=10_000)?;
        let rows = returns.n_step.saturating_add(shape.burn_in_steps + shape.sequence_steps);
        let capacity = self.capacity(spec, envs, returns, rows.saturating_add(shape.stride() as usize))?;
        let slots = capacity / shape.stride() as usize + 1;
        let layout = Layout::of(spec);
        let ring =
            |_| SequenceRing::new(RingBuffer::new(&layout, capacity, returns, self.compress), shape, rows, slots);
        Ok(SequenceReplay {
            rings: (0..envs).map(ring).collect(),
            layout,
            shape,
            n_step: returns.n_step,
            state_column: "state",
            value_column: "q",
            sampler: IndexSampler::new(self, envs, slots, seed),
            state_size: 0,
            batch: SequenceBatch::new(spec, shape, returns.n_step, 0, 0),
        })
    }
}

/// The latest steps of several environments, sampled as sequences. Built by [`ReplayConfig::init_sequences`].
///
/// It keeps all that an environment shows, the recurrent state that the policy recorded at the start of each
/// sequence, and what [`td_inputs`](Self::td_inputs) needs of its Q-values.
pub struct SequenceReplay {
    layout: Layout,
    state_column: &'static str,
    value_column: &'static str,
    shape: SequenceConfig,
    n_step: usize,
    rings: Vec<SequenceRing>,
    sampler: IndexSampler,
    /// Known from the first `append` on.
    state_size: usize,
    /// The latest batch.
    batch: SequenceBatch,
}

impl SequenceReplay {
    /// Names the columns of the policy's that it reads, which are otherwise `state` and `q`.
    ///
    /// It keeps `state` at the start of each sequence. If there is a column `values`, with an item for each action, it
    /// keeps that of the action taken and the largest, for [`td_inputs`](Self::td_inputs).
    #[doc(hidden)]
    #[must_use]
    pub fn keeping(self, state: &'static str, values: &'static str) -> Self {
        Self { state_column: state, value_column: values, ..self }
    }

    /// Adds every step of a sampler's batch, idle ones too. Gives the sequences that this completed.
    pub fn append(&mut self, samples: &Samples) -> Result<Vec<SampleId>> {
        check_envs(self.rings.len(), samples)?;
        for item in 0..samples.steps() {
            let step = samples.transition(item);
            let entry = self.layout.entry(step)?;
            let Some(state) = step.recorded.get(self.state_column) else {
                let name = self.state_column;
                return Err(Error::Invalid(format!("sequences need a recurrent policy, which records a `{name}`")));
            };
            let state = state.as_slice::<f32>()?;
            if ![0, state.len()].contains(&self.state_size) {
                let problem = format!("replay keeps states of size {}, not {}", self.state_size, state.len());
                return Err(Error::Invalid(problem));
            }
            self.state_size = state.len();
            let values = step.recorded.get(self.value_column).map_or(Ok(&[][..]), Values::as_slice)?;
            self.rings[item % samples.envs()].push(&entry, step.action, samples.idle[item], state, values)?;
        }
        let mut completed = Vec::new();
        for (env, ring) in self.rings.iter().enumerate() {
            completed.extend(self.sampler.advance(env, ring.sampleable()).map(|number| SampleId { env, number }));
        }
        Ok(completed)
    }

    /// The shape of its sequences.
    pub fn shape(&self) -> SequenceConfig {
        self.shape
    }

    /// Whether sequences are sampled by their priority.
    pub fn is_prioritized(&self) -> bool {
        self.sampler.is_prioritized()
    }

    /// Whether some sequence is complete, so that [`sample`](Self::sample) has something to give.
    pub fn can_sample(&self) -> bool {
        self.sampler.can_pick()
    }

    /// The memory that it will take when it is full of samples like these. Compression is judged by their first row.
    pub fn bytes_when_full(&self, samples: &Samples) -> u64 {
        self.bytes_of(self.rings.len() as u64 * self.rings[0].buffer().capacity(), samples) + self.sampler.bytes()
    }

    /// The bytes that `steps` more steps like these `samples` will add. See
    /// [`Replay::bytes_to_come`](crate::Replay::bytes_to_come).
    pub fn bytes_to_come(&self, samples: &Samples, steps: u64) -> u64 {
        let of_each = steps.div_ceil(self.rings.len() as u64);
        let room = self.rings.iter().map(|ring| ring.buffer().room_for(of_each)).sum();
        self.bytes_of(room, samples) + self.sampler.bytes_to_come()
    }

    fn bytes_of(&self, steps: u64, samples: &Samples) -> u64 {
        let typical = samples.inputs.observation.items(0..samples.envs()).as_bytes();
        let state_bytes = samples.column(self.state_column).map_or(0, |states| states.item(0).as_bytes().len());
        self.rings[0].bytes_of(steps, typical, state_bytes)
    }

    /// How far its samples look ahead.
    pub fn returns(&self) -> Returns {
        self.rings[0].buffer().returns
    }

    /// The inputs of the acting policy's TD errors in some `steps` of a sequence, counted from its start. It
    /// stops with the first episode that ends, and is empty if the sequence is no longer held.
    #[doc(alias = "forecasts")]
    pub fn td_inputs(&self, id: SampleId, steps: Range<usize>) -> Vec<TdInputs> {
        let ring = self.rings.get(id.env).filter(|ring| ring.sampleable().contains(&id.number));
        let end = steps.end.min(self.shape.burn_in_steps + self.shape.sequence_steps);
        ring.map_or(Vec::new(), |ring| ring.td_inputs(id.number, steps.start..end))
    }

    /// The name of [`td_inputs`](Self::td_inputs) in release 0.1.0.
    #[doc(hidden)]
    pub fn forecasts(&self, id: SampleId, steps: Range<usize>) -> Vec<TdInputs> {
        self.td_inputs(id, steps)
    }

    /// Samples `len` sequences, with replacement. `steps` is the clock of the importance exponent.
    pub fn sample(&mut self, len: usize, steps: u64) -> Result<&SequenceBatch> {
        if (self.batch.ids.len(), self.batch.state.len()) != (len, len * self.state_size) {
            self.batch = SequenceBatch::new(&self.layout.spec, self.shape, self.n_step, self.state_size, len);
        }
        let batch = &mut self.batch;
        self.sampler.pick(&mut batch.ids, &mut batch.weight, 0.0, steps)?;
        let ids = batch.ids.clone();
        ids.iter().enumerate().for_each(|(column, id)| self.rings[id.env].describe(id.number, column, batch));

        for (place, array) in [&mut batch.observation].into_iter().chain(batch.columns.arrays_mut()).enumerate() {
            let mut sequences: Vec<Vec<&mut [u8]>> = ids.iter().map(|_| Vec::new()).collect();
            let items = array.len();
            for (item, values) in array.values_mut().split(items).enumerate() {
                sequences[item % len].push(values.into_bytes());
            }
            let observe = |(id, rows): (&SampleId, _)| self.rings[id.env].observe(place, id.number, rows);
            ids.par_iter().zip(sequences).try_for_each(observe)?;
        }
        Ok(&self.batch)
    }

    /// Sets the priorities of sequences that were sampled earlier, as
    /// [`Replay::set_priorities`](crate::Replay::set_priorities) does.
    pub fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.sampler.set_priorities(ids, priorities)
    }
}

impl Stateful for SequenceReplay {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("sequence_replay", 1)?;
        state.settings(&self.shape)?;
        state.value(&self.state_size)?;
        self.sampler.save(state)?;
        self.rings.iter().try_for_each(|ring| ring.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("sequence_replay", 1)?;
        state.settings("algo", &self.shape)?;
        self.state_size = state.value()?;
        self.sampler.restore(state)?;
        for ring in &mut self.rings {
            ring.restore(state)?;
            ring.buffer().check_restored(&self.layout)?;
            ring.check_restored(self.state_size)?;
        }
        self.sampler.check_restored(self.rings.iter().map(SequenceRing::sampleable))
    }
}
