//! Scaling rewards as Stable-Baselines3's `VecNormalize` does.

use rlburn_core::{Ranks, Result, Samples, StateReader, StateWriter, Stateful};
use serde::{Deserialize, Serialize};

/// The running variance of the discounted sum of each episode's rewards so far.
#[derive(Debug)]
pub(super) struct RewardNormalizer {
    /// That sum, for each environment.
    sums: Vec<f64>,
    mean: f64,
    variance: f64,
    count: f64,
}

impl RewardNormalizer {
    pub(super) fn new() -> Self {
        Self { sums: Vec::new(), mean: 0.0, variance: 1.0, count: 1e-4 }
    }

    /// `[T, B]`: each reward over the standard deviation that the sums had, on all `ranks`, when it came.
    pub(super) fn normalize(&mut self, samples: &Samples, discount: f64, ranks: &Ranks) -> Result<Vec<f32>> {
        let of_ranks = ranks.gather(self.sums_by_row(samples, discount))?;
        let mut normalized = Vec::with_capacity(samples.steps());
        for (row, rewards) in samples.reward.chunks(samples.envs()).enumerate() {
            of_ranks.iter().flat_map(|rows| &rows[row]).for_each(|&sum| self.note(sum));
            let std = (self.variance + 1e-8).sqrt();
            normalized.extend(rewards.iter().map(|&reward| (f64::from(reward) / std) as f32));
        }
        Ok(normalized)
    }

    /// For each row of the batch, the sums of the environments that took a step.
    fn sums_by_row(&mut self, samples: &Samples, discount: f64) -> Vec<Vec<f64>> {
        let envs = samples.envs();
        self.sums.resize(envs, 0.0);
        let mut rows = vec![Vec::new(); samples.steps() / envs];
        for item in (0..samples.steps()).filter(|&item| !samples.idle[item]) {
            let sum = &mut self.sums[item % envs];
            *sum = discount * *sum + f64::from(samples.reward[item]);
            rows[item / envs].push(*sum);
            if samples.end[item].is_some() {
                *sum = 0.0;
            }
        }
        rows
    }

    /// Welford's update.
    fn note(&mut self, sum: f64) {
        self.count += 1.0;
        let shift = sum - self.mean;
        self.mean += shift / self.count;
        self.variance += (shift * (sum - self.mean) - self.variance) / self.count;
    }
}

#[derive(Serialize, Deserialize)]
struct RewardNormalizerV1 {
    sums: Vec<f64>,
    mean: f64,
    variance: f64,
    count: f64,
}

impl Stateful for RewardNormalizer {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("reward_normalizer", 1)?;
        let Self { mean, variance, count, .. } = *self;
        state.value(&RewardNormalizerV1 { sums: self.sums.clone(), mean, variance, count })
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("reward_normalizer", 1)?;
        let RewardNormalizerV1 { sums, mean, variance, count } = state.value()?;
        *self = Self { sums, mean, variance, count };
        Ok(())
    }
}
