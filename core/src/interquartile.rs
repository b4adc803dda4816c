//! One statistic for the scores of several runs on several tasks (Agarwal et al. 2021).

use rand::RngExt;

use crate::Seed;

const RESAMPLES: usize = 2000;

/// The mean of the middle half of all scores, which a few outlying runs do not move.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct InterquartileMean {
    /// A quarter of the scores, rounded down, is left out at each end. With no scores it is NaN.
    pub value: f64,
    /// Its central 95% when each task's runs are resampled with replacement. There is none unless some task has two.
    pub interval: Option<[f64; 2]>,
}

impl InterquartileMean {
    /// `tasks` has the scores of each task's runs, on one scale.
    pub fn of(tasks: &[Vec<f64>], seed: Seed) -> Self {
        let mut rng = seed.derive("bootstrap").rng();
        let mut resample = || {
            let runs = tasks.iter().flat_map(|runs| std::iter::repeat_n(runs, runs.len()));
            middle_mean(runs.map(|runs| runs[rng.random_range(0..runs.len())]).collect())
        };
        let interval = tasks.iter().any(|runs| runs.len() > 1).then(|| {
            let mut found: Vec<f64> = (0..RESAMPLES).map(|_| resample()).collect();
            found.sort_unstable_by(f64::total_cmp);
            [found[RESAMPLES / 40], found[RESAMPLES - 1 - RESAMPLES / 40]]
        });
        Self { value: middle_mean(tasks.concat()), interval }
    }
}

fn middle_mean(mut scores: Vec<f64>) -> f64 {
    scores.sort_unstable_by(f64::total_cmp);
    let middle = &scores[scores.len() / 4..scores.len() - scores.len() / 4];
    middle.iter().sum::<f64>() / middle.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(tasks: &[Vec<f64>]) -> InterquartileMean {
        InterquartileMean::of(tasks, Seed::new(0))
    }

    /// The mean is 13.25, the median 3, and the mean of each task's middle 2.75.
    #[test]
    fn the_runs_of_all_tasks_are_trimmed_together() {
        assert_eq!(of(&[vec![0.0, 1.0, 2.0, 4.0], vec![95.0, 7.0, 1.0, -4.0]]).value, 2.0);
    }

    /// Sampling from all runs at once would mix the tasks, and give a wide interval.
    #[test]
    fn runs_are_resampled_within_their_task() {
        assert_eq!(of(&[vec![0.0; 4], vec![1.0; 4]]).interval, Some([0.5, 0.5]));
        assert_eq!(of(&[vec![0.0], vec![1.0]]).interval, None);
    }

    /// For n uniform scores from 0 to 1, its variance is 1 / 6n. That of their mean would give ±0.028.
    #[test]
    fn the_interval_is_two_standard_errors_either_side() {
        let [low, high] = of(&[Vec::from_iter((0..400).map(|run| f64::from(run) / 399.0))]).interval.unwrap();
        assert!((low - 0.46).abs() < 0.004 && (high - 0.54).abs() < 0.004, "{low} to {high}");
    }
}
