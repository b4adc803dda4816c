//! The replay buffer: one lane for each environment, and the drawing of samples from them.

use std::ops::Range;

use rand::RngExt;
use rayon::prelude::*;
use rlburn_core::settings::within;
use rlburn_core::{
    EnvSpec, Error, Result, Rng, Samples, Seed, Space, StateReader, StateWriter, Stateful, Transition, Values, settings,
};

use crate::lane::Lane;
use crate::{Batch, Returns};

/// Observations of fewer bytes are copied faster than they can be handed to another thread.
const PARALLEL_FROM_BYTES: usize = 4096;

settings! {
    /// What replay keeps.
    pub struct ReplayConfig {
        /// Transitions kept, over all environments. It is rounded up so that each has an equal share.
        size: usize = 1_000_000,
        /// Whether to keep frames compressed with LZ4, which loses nothing.
        compress: bool = false,
    }
}

impl ReplayConfig {
    /// Checks the settings, and makes an empty buffer for `envs` environments. It takes memory as it fills.
    pub fn init(&self, spec: &EnvSpec, envs: usize, returns: Returns, seed: Seed) -> Result<Replay> {
        returns.check()?;
        within("sampler.envs", envs, 1..=1 << 16)?;
        within("replay.size", self.size, 1..=1 << 30)?;
        let capacity = self.size.div_ceil(envs);
        if capacity < returns.n_step {
            let least = format!("{} step(s) of each of {envs} environment(s)", returns.n_step);
            return Err(Error::setting("replay.size", format!("must hold {least}, but is {}", self.size)));
        }
        if spec.observation.elements() == 0 {
            return Err(Error::Invalid(format!("replay cannot keep {}, which are empty", spec.observation)));
        }
        let lanes = (0..envs).map(|_| Lane::new(spec, capacity, returns, self.compress)).collect();
        Ok(Replay { spec: spec.clone(), capacity, lanes, rng: seed.derive("replay").rng(), draws: Vec::new() })
    }
}

/// The latest transitions of several environments, built by [`ReplayConfig::init`].
pub struct Replay {
    spec: EnvSpec,
    /// Of each lane.
    capacity: usize,
    lanes: Vec<Lane>,
    rng: Rng,
    /// The lane and the steps of each sample in the batch that is being filled.
    draws: Vec<(usize, Range<u64>)>,
}

impl Replay {
    /// Adds every step of a sampler's batch.
    pub fn append(&mut self, samples: &Samples) -> Result<()> {
        if samples.envs() != self.lanes.len() {
            let (own, given) = (self.lanes.len(), samples.envs());
            return Err(Error::Invalid(format!("replay was built for {own} environments, but was given {given}")));
        }
        (0..samples.steps()).try_for_each(|item| self.push(item % samples.envs(), samples.transition(item)))
    }

    /// Adds the next step of environment number `env`.
    ///
    /// A step that does not start from the previous step's `next_observation` starts a new episode, and the previous
    /// one counts as truncated.
    pub fn push(&mut self, env: usize, transition: Transition<'_>) -> Result<()> {
        check_member("observation", transition.observation, &self.spec.observation)?;
        check_member("next observation", transition.next_observation, &self.spec.observation)?;
        check_member("action", transition.action, &self.spec.action)?;
        let envs = self.lanes.len();
        let unknown = || Error::Invalid(format!("replay has {envs} environments, so none with the number {env}"));
        self.lanes.get_mut(env).ok_or_else(unknown)?.push(transition)
    }

    /// The number of transitions held.
    pub fn len(&self) -> usize {
        self.lanes.iter().map(Lane::len).sum()
    }

    /// Whether no transition is held.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether some transition's whole return is known, so that [`sample`](Self::sample) has something to draw.
    pub fn can_sample(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.drawable().is_empty())
    }

    /// The memory that the transitions take.
    pub fn bytes(&self) -> usize {
        self.lanes.iter().map(Lane::bytes).sum()
    }

    /// Blank room for `len` samples.
    pub fn batch(&self, len: usize) -> Batch {
        Batch::new(&self.spec, len)
    }

    /// Fills `batch` with samples, drawn uniformly and with replacement.
    pub fn sample(&mut self, batch: &mut Batch) -> Result<()> {
        self.check_room(batch)?;
        let longest = self.lanes.iter().map(|lane| lane.drawable().end - lane.drawable().start).max().unwrap_or(0);
        if longest == 0 {
            return Err(Error::Invalid("replay has no transition whose whole return is known yet".into()));
        }
        self.draws.clear();
        for index in 0..batch.reward.len() {
            let (lane, step) = self.draw(longest);
            let found = self.lanes[lane].return_from(step);
            (batch.reward[index], batch.discount[index]) = (found.reward, found.discount);
            batch.action.item_mut(index).into_bytes().copy_from_slice(self.lanes[lane].action(step));
            self.draws.push((lane, step..step + found.steps as u64));
        }
        self.gather_observations(batch)
    }

    /// Draws from a grid of lanes × `longest` steps until it hits a drawable one, so that short lanes get no more than
    /// their share.
    fn draw(&mut self, longest: u64) -> (usize, u64) {
        loop {
            let lane = self.rng.random_range(0..self.lanes.len());
            let drawable = self.lanes[lane].drawable();
            let step = drawable.start + self.rng.random_range(0..longest);
            if step < drawable.end {
                return (lane, step);
            }
        }
    }

    fn gather_observations(&self, batch: &mut Batch) -> Result<()> {
        let size = batch.observation.item(0).as_bytes().len();
        let before = batch.observation.values_mut().into_bytes();
        let after = batch.next_observation.values_mut().into_bytes();
        let observe = |((lane, steps), (before, after)): (&(usize, Range<u64>), (&mut [u8], &mut [u8]))| {
            self.lanes[*lane].observe(steps.clone(), before, after)
        };
        if size < PARALLEL_FROM_BYTES {
            self.draws.iter().zip(before.chunks_mut(size).zip(after.chunks_mut(size))).try_for_each(observe)
        } else {
            self.draws.par_iter().zip(before.par_chunks_mut(size).zip(after.par_chunks_mut(size))).try_for_each(observe)
        }
    }

    fn check_room(&self, batch: &Batch) -> Result<()> {
        let len = batch.reward.len();
        let lens = [batch.discount.len(), batch.observation.len(), batch.action.len(), batch.next_observation.len()];
        if len == 0 || lens != [len; 4] {
            return Err(Error::Invalid("a batch needs room for at least one sample, in all its arrays alike".into()));
        }
        check_member("batch's observation", batch.observation.item(0), &self.spec.observation)?;
        check_member("batch's next observation", batch.next_observation.item(0), &self.spec.observation)?;
        check_member("batch's action", batch.action.item(0), &self.spec.action)
    }
}

fn check_member(what: &str, values: Values<'_>, space: &Space) -> Result<()> {
    let len = values.as_bytes().len() / values.dtype().size();
    if (values.dtype(), len) == (space.dtype(), space.elements()) {
        return Ok(());
    }
    Err(Error::Invalid(format!("replay keeps {space}, but the {what} has {len} {:?} values", values.dtype())))
}

impl Stateful for Replay {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("replay", 1)?;
        state.value(&(self.lanes.len(), self.capacity))?;
        state.value(&self.rng)?;
        self.lanes.iter().try_for_each(|lane| lane.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("replay", 1)?;
        state.expect("replay's shape (environments, steps of each)", &(self.lanes.len(), self.capacity))?;
        self.rng = state.value()?;
        self.lanes.iter_mut().try_for_each(|lane| lane.restore(state))
    }
}
