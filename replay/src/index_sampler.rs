//! Choosing which samples to train on: uniformly, or by priority (Schaul et al. 2016).

use std::ops::Range;

use rand::RngExt;
use rlburn_core::{Error, Result, Rng, Seed, StateReader, StateWriter, Stateful};
use serde::{Deserialize, Serialize};

use crate::restoring::require;
use crate::sum_tree::SumTree;
use crate::{NewPriority, ReplayConfig};

/// Which item was sampled, so that its priority can be set once its error is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleId {
    pub(crate) env: usize,
    /// Among all the samples that its environment has ever had.
    pub(crate) number: u64,
}

/// Knows which items of each environment can be sampled, and nothing of what they hold.
pub(crate) struct IndexSampler {
    config: ReplayConfig,
    /// The most samples that an environment has at once.
    slots: usize,
    sampleable: Vec<Range<u64>>,
    rng: Rng,
    /// If replay is prioritized, `priority^α` for each slot of each environment, and 0 where nothing can be sampled.
    tree: Option<SumTree>,
    largest_priority: f64,
}

impl IndexSampler {
    pub(crate) fn new(config: &ReplayConfig, envs: usize, slots: usize, seed: Seed) -> Self {
        Self {
            config: config.clone(),
            slots,
            sampleable: vec![0..0; envs],
            rng: seed.derive("replay").rng(),
            tree: config.prioritized.then(|| SumTree::new(envs * slots)),
            largest_priority: config.default_priority,
        }
    }

    pub(crate) fn config(&self) -> &ReplayConfig {
        &self.config
    }

    /// The random stream that it samples from, and saves.
    pub(crate) fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    pub(crate) fn is_prioritized(&self) -> bool {
        self.tree.is_some()
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.tree.as_ref().map_or(0, SumTree::bytes)
    }

    /// The priorities take all their memory with the first sample.
    pub(crate) fn bytes_to_come(&self) -> u64 {
        self.tree.as_ref().filter(|tree| tree.leaves().is_empty()).map_or(0, SumTree::bytes)
    }

    pub(crate) fn can_pick(&self) -> bool {
        self.sampleable.iter().any(|numbers| !numbers.is_empty())
    }

    fn set(&mut self, id: SampleId, mass: f64) {
        if let Some(tree) = &mut self.tree {
            tree.set(id.env * self.slots + (id.number % self.slots as u64) as usize, mass);
        }
    }

    fn mass(&self, priority: f64) -> f64 {
        priority.max(self.config.least_priority).powf(self.config.priority_exponent)
    }

    /// Notes which of an environment's items can be sampled now, and gives the new ones. Neither end ever moves back.
    pub(crate) fn advance(&mut self, env: usize, sampleable: Range<u64>) -> Range<u64> {
        let before = std::mem::replace(&mut self.sampleable[env], sampleable.clone());
        let new = before.end.max(sampleable.start)..sampleable.end;
        if self.is_prioritized() {
            let mass = self.mass(match self.config.new_priority {
                NewPriority::Fixed => self.config.default_priority,
                NewPriority::Largest => self.largest_priority,
            });
            (before.start..sampleable.start).for_each(|number| self.set(SampleId { env, number }, 0.0));
            new.clone().for_each(|number| self.set(SampleId { env, number }, mass));
        }
        new
    }

    /// Samples independently, and gives each item its importance weight `(priority^α + offset)^−β`, over the largest of
    /// these. `steps` is the clock of β.
    pub(crate) fn pick(&mut self, ids: &mut [SampleId], weights: &mut [f32], offset: f64, steps: u64) -> Result<()> {
        let longest = self.sampleable.iter().map(|numbers| numbers.end - numbers.start).max().unwrap_or(0);
        if longest == 0 {
            return Err(Error::Invalid("replay has no sample whose whole return is known yet".into()));
        }
        let Some(tree) = &self.tree else {
            ids.fill_with(|| self.pick_uniformly(longest));
            weights.fill(1.0);
            return Ok(());
        };
        let leaves: Vec<usize> = ids.iter().map(|_| tree.find(self.rng.random())).collect();
        let min_mass = leaves.iter().map(|&leaf| tree.get(leaf)).fold(f64::INFINITY, f64::min);
        let beta = self.config.importance_exponent.at(steps);
        let slots = self.slots as u64;
        for ((id, weight), leaf) in ids.iter_mut().zip(weights).zip(leaves) {
            let env = leaf / self.slots;
            let slot = (leaf % self.slots) as u64;
            let oldest = self.sampleable[env].start;
            *id = SampleId { env, number: oldest + (slot + slots - oldest % slots) % slots };
            *weight = ((min_mass + offset) / (tree.get(leaf) + offset)).powf(beta) as f32;
        }
        Ok(())
    }

    /// Samples from a grid of environments × `longest` items until it hits one that can be sampled, so that short
    /// environments get no more than their share.
    fn pick_uniformly(&mut self, longest: u64) -> SampleId {
        loop {
            let env = self.rng.random_range(0..self.sampleable.len());
            let number = self.sampleable[env].start + self.rng.random_range(0..longest);
            if number < self.sampleable[env].end {
                return SampleId { env, number };
            }
        }
    }

    /// Items that have been overwritten since they were sampled are passed over. After an error, nothing has changed.
    pub(crate) fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        if ids.len() != priorities.len() {
            return Err(Error::Invalid(format!(
                "{} priorities were given for {} samples",
                priorities.len(),
                ids.len()
            )));
        }
        if let Some(bad) = priorities.iter().find(|priority| !(0.0..f32::INFINITY).contains(*priority)) {
            return Err(Error::Failed(format!("a priority must be finite and not negative, but one is {bad}")));
        }
        for (&id, &priority) in ids.iter().zip(priorities) {
            if self.sampleable.get(id.env).is_some_and(|numbers| numbers.contains(&id.number)) {
                self.largest_priority = self.largest_priority.max(priority.into());
                self.set(id, self.mass(priority.into()));
            }
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct IndexSamplerV1 {
    sampleable: Vec<Range<u64>>,
    rng: Rng,
    largest_priority: f64,
}

impl IndexSampler {
    /// Checks that it offers just the samples that the restored environments have.
    pub(crate) fn check_restored(&self, sampleable: impl Iterator<Item = Range<u64>>) -> Result<()> {
        require(sampleable.eq(self.sampleable.iter().cloned()), "steps and samples")?;
        let Some(tree) = &self.tree else { return Ok(()) };
        let slots = self.slots as u64;
        let has_its_mass = |(leaf, mass): (usize, &f64)| {
            let numbers = &self.sampleable[leaf / self.slots];
            let place = ((leaf % self.slots) as u64 + slots - numbers.start % slots) % slots;
            if numbers.contains(&(numbers.start + place)) { *mass > 0.0 } else { *mass == 0.0 }
        };
        let is_whole = match tree.leaves() {
            [] => !self.can_pick(),
            masses => masses.iter().enumerate().all(has_its_mass) && tree.total().is_finite(),
        };
        require(is_whole && self.mass(self.largest_priority).is_finite(), "samples and priorities")
    }
}

impl Stateful for IndexSampler {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.settings(&self.config)?;
        state.value(&(self.sampleable.len(), self.slots))?;
        let largest_priority = self.largest_priority;
        state.value(&IndexSamplerV1 {
            sampleable: self.sampleable.clone(),
            rng: self.rng.clone(),
            largest_priority,
        })?;
        self.tree.iter().try_for_each(|tree| tree.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.settings("replay", &self.config)?;
        state.expect("replay's shape (environments, samples of each)", &(self.sampleable.len(), self.slots))?;
        IndexSamplerV1 { sampleable: self.sampleable, rng: self.rng, largest_priority: self.largest_priority } =
            state.value()?;
        self.tree.iter_mut().try_for_each(|tree| tree.restore(state))
    }
}
