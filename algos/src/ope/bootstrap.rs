//! Percentile intervals, from episodes that are resampled with replacement (Efron 1979).

use rand::RngExt;
use rayon::prelude::*;
use rlburn_core::Seed;

/// The central 95% of each of `K` statistics. These are shown how many times each of the `episodes` was sampled.
pub(super) fn intervals<const K: usize>(
    episodes: usize,
    resamples: usize,
    seed: Seed,
    statistics: impl Fn(&[f64]) -> [f64; K] + Sync,
) -> [[f64; 2]; K] {
    let resample = |index| {
        let (mut counts, mut rng) = (vec![0.0; episodes], seed.derive("bootstrap").nth(index).rng());
        (0..episodes).for_each(|_| counts[rng.random_range(0..episodes)] += 1.0);
        statistics(&counts)
    };
    let all: Vec<[f64; K]> = (0..resamples).into_par_iter().map(resample).collect();
    std::array::from_fn(|statistic| {
        let mut found = Vec::from_iter(all.iter().map(|each| each[statistic]));
        found.sort_unstable_by(f64::total_cmp);
        let outside = (resamples - 1) / 40;
        [found[outside], found[resamples - 1 - outside]]
    })
}

/// The mean of `values`, each counted `counts` times.
pub(super) fn counted_mean(values: &[f64], counts: &[f64]) -> f64 {
    values.iter().zip(counts).map(|(value, count)| value * count).sum::<f64>() / counts.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean of 400 values of ±1 has a standard error of 0.05. Their own standard deviation would give ±1, and 90%
    /// ±0.082.
    #[test]
    fn the_interval_of_a_mean_is_two_standard_errors_either_side() {
        let values = [1.0, -1.0].repeat(200);
        let [[low, high]] = intervals(400, 4000, Seed::new(0), |counts| [counted_mean(&values, counts)]);
        assert!((low + 0.098).abs() < 0.008 && (high - 0.098).abs() < 0.008, "{low} to {high}");
    }
}
