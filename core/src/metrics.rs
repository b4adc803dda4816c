//! Numbers gathered between two rows of the log.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, StateReader, StateWriter, Stateful};

/// The most values of one list that are kept for its median.
const MAX_KEPT: usize = 4096;

/// Named lists of values, such as the loss of each update, and warnings for the user.
///
/// Its memory is bounded: the median of a list of over 4,096 values is that of an evenly spaced sample of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics {
    lists: Vec<(String, ListV1)>,
    warnings: Vec<String>,
}

impl Metrics {
    /// Empty lists under these names, in this order.
    pub fn new(names: &[&str]) -> Self {
        Self { lists: names.iter().map(|&name| (name.into(), ListV1::default())).collect(), warnings: Vec::new() }
    }

    /// Adds values to the list `name`, which is made if it is new.
    pub fn record(&mut self, name: &str, values: impl IntoIterator<Item = f32>) {
        let index = self.lists.iter().position(|(own, _)| own == name).unwrap_or_else(|| {
            self.lists.push((name.into(), ListV1::default()));
            self.lists.len() - 1
        });
        values.into_iter().for_each(|value| self.lists[index].1.push(value));
    }

    /// Moves here the values and warnings of `other`, whose lists must have no more than 4,096 values each.
    pub fn absorb(&mut self, other: Self) {
        other.lists.into_iter().for_each(|(name, list)| self.record(&name, list.kept));
        self.warnings.extend(other.warnings);
    }

    /// Adds a sentence for the user to read.
    pub fn warn(&mut self, text: &str) {
        self.warnings.push(text.into());
    }

    /// The warnings since the last call. A runner takes them after every batch, so they are not saved.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// Summarises each list and empties it.
    pub fn take_summaries(&mut self) -> Vec<(String, Summary)> {
        self.lists.iter_mut().map(|(name, list)| (name.clone(), std::mem::take(list).summary())).collect()
    }
}

/// Running moments (Welford 1962), and every `2^halvings`-th value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct ListV1 {
    count: u64,
    mean: f64,
    squared_deviations: f64,
    range: Option<(f32, f32)>,
    halvings: u32,
    kept: Vec<f32>,
}

impl ListV1 {
    fn push(&mut self, value: f32) {
        if self.count == (MAX_KEPT as u64) << self.halvings {
            (self.kept, self.halvings) = (self.kept.iter().copied().step_by(2).collect(), self.halvings + 1);
        }
        if self.count.trailing_zeros() >= self.halvings {
            self.kept.push(value);
        }
        self.count += 1;
        let deviation = f64::from(value) - self.mean;
        self.mean += deviation / self.count as f64;
        self.squared_deviations += deviation * (f64::from(value) - self.mean);
        self.range = Some(self.range.map_or((value, value), |(min, max)| (min.min(value), max.max(value))));
    }

    fn summary(self) -> Summary {
        let sample = Summary::of(self.kept.into_iter().map(f64::from));
        let std = (self.squared_deviations / self.count as f64).sqrt();
        self.range.map_or(sample, |(min, max)| Summary {
            mean: self.mean,
            std,
            min: min.into(),
            max: max.into(),
            ..sample
        })
    }
}

impl Stateful for Metrics {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("metrics", 1)?;
        state.value(&self.lists)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("metrics", 1)?;
        self.lists = state.value()?;
        match self.lists.iter().find(|(_, list)| list.halvings >= 48 || list.count > (MAX_KEPT as u64) << list.halvings)
        {
            Some((name, _)) => Err(Error::State(format!("the count of the metric `{name}` is impossible"))),
            None => Ok(()),
        }
    }
}

/// Five statistics of a list of values. All are NaN if it is empty.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The arithmetic mean.
    pub mean: f64,
    /// The population standard deviation.
    pub std: f64,
    /// The middle value, or the mean of the middle two.
    pub median: f64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
}

impl Summary {
    /// Summarises `values`.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        if values.is_empty() {
            values.push(f64::NAN);
        }
        values.sort_unstable_by(f64::total_cmp);
        let count = values.len();
        let mean = values.iter().sum::<f64>() / count as f64;
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count as f64;
        let median = (values[(count - 1) / 2] + values[count / 2]) / 2.0;
        Self { mean, std: variance.sqrt(), median, min: values[0], max: values[count - 1] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_standard_deviation_is_the_populations_not_the_samples() {
        let summary = Summary::of([9.0, 2.0, 4.0, 4.0, 5.0, 4.0, 5.0, 7.0]);
        assert_eq!(summary, Summary { mean: 5.0, std: 2.0, median: 4.5, min: 2.0, max: 9.0 });
    }

    #[test]
    fn a_long_list_keeps_its_statistics_and_not_its_values() {
        let (mut metrics, values) = (Metrics::default(), (0..1_000_001).map(|value| value as f32));
        metrics.record("count", values.clone());
        assert!(metrics.lists[0].1.kept.len() <= MAX_KEPT);
        let (found, exact) = (metrics.take_summaries()[0].1, Summary::of(values.map(f64::from)));
        assert!((found.mean - exact.mean).abs() < 1e-3 && (found.std - exact.std).abs() < 1e-3);
        assert!((found.median - exact.median).abs() < 256.0 && (found.min, found.max) == (0.0, 1e6));
    }

    #[test]
    fn a_taken_list_keeps_its_name_and_reads_nan() {
        let mut metrics = Metrics::new(&["loss"]);
        metrics.record("loss", [1.0, 3.0]);
        assert_eq!(metrics.take_summaries()[0].1.mean, 2.0);
        let (name, summary) = metrics.take_summaries().remove(0);
        assert!(name == "loss" && summary.mean.is_nan() && summary.max.is_nan());
    }
}
