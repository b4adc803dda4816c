//! The policy that every other should beat.

use rlburn_core::{EnvSpec, Policy, PolicyInput, PolicyOutput, Result, Rng, Seed, Space};

/// Picks every action uniformly at random, among those that are legal.
#[derive(Clone, Debug)]
pub struct RandomPolicy {
    actions: Space,
    rng: Rng,
}

impl RandomPolicy {
    /// A policy for environments like `spec`.
    pub fn new(spec: &EnvSpec, seed: Seed) -> Self {
        Self { actions: spec.action.clone(), rng: seed.derive("random policy").rng() }
    }
}

impl Policy for RandomPolicy {
    fn step(&mut self, input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()> {
        let mask_of = |index| input.columns.action_mask(index);
        if let (Some(probabilities), Space::Discrete { count }) = (output.probabilities, &self.actions) {
            for index in 0..input.envs.len() {
                let is_legal = |action: usize| mask_of(index).is_none_or(|mask| mask[action] != 0);
                let legal = (0..*count).filter(|&action| is_legal(action)).count() as f32;
                probabilities.extend((0..*count).map(|action| f32::from(is_legal(action)) / legal));
            }
        }
        let mut actions = output.action.split(input.envs.len()).enumerate();
        actions.try_for_each(|(index, action)| self.actions.sample_legal(mask_of(index), &mut self.rng, action))
    }
}
