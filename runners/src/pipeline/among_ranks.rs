//! One rank's sampler, as a part of all ranks' environments.

use rlburn_core::{Column, Policy, PolicyInput, PolicyOutput, Ranks, Result, Samples};
use rlburn_samplers::Sampler;

/// Collects a batch, and shows `policy` the environments' numbers and the clock as they are over all `ranks`.
pub(super) fn collect(
    sampler: &mut dyn Sampler,
    policy: &mut dyn Policy,
    ranks: &Ranks,
    steps: u64,
    samples: &mut Samples,
) -> Result<()> {
    sampler.collect(&mut AmongRanks { policy, ranks, start: steps }, steps, samples)
}

struct AmongRanks<'a> {
    policy: &'a mut dyn Policy,
    ranks: &'a Ranks,
    /// The run's steps before this batch.
    start: u64,
}

impl Policy for AmongRanks<'_> {
    fn columns(&self) -> Vec<Column> {
        self.policy.columns()
    }

    fn remembers(&self) -> Option<&'static str> {
        self.policy.remembers()
    }

    fn step(&mut self, mut input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()> {
        let before = self.ranks.rank() * input.total_envs;
        let count = self.ranks.count();
        (input.envs, input.total_envs) = (before + input.envs.start..before + input.envs.end, count * input.total_envs);
        input.steps += input.steps.saturating_sub(self.start) * (count as u64 - 1);
        self.policy.step(input, output)
    }
}
