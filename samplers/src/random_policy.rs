//! The policy that every other should beat.

use rlburn_core::{EnvSpec, Policy, PolicyInput, PolicyOutput, Result, Rng, Seed, Space};

/// Picks every action uniformly at random.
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
        if let (Some(probabilities), Space::Discrete { count }) = (output.probabilities, &self.actions) {
            probabilities.resize(input.envs.len() * count, 1.0 / *count as f32);
        }
        output.action.split(input.envs.len()).try_for_each(|action| self.actions.sample(&mut self.rng, action))
    }
}
