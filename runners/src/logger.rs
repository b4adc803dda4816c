//! What a run reports, and to whom.

use rlburn_core::{Episode, Result, Summary};

/// Is told how a run goes. Every method does nothing by default.
pub trait Logger: Send {
    /// Called after every batch, so it must be quick.
    fn progress(&mut self, _progress: &Progress) {}

    /// A row of the log. All rows of a run have the same columns.
    fn row(&mut self, _row: &Row) -> Result<()> {
        Ok(())
    }

    /// The episodes of an evaluation that was made after `steps` steps.
    fn evaluation(&mut self, _steps: u64, _episodes: &[Episode]) -> Result<()> {
        Ok(())
    }

    /// The run goes on from a checkpoint of this step. What was reported of later steps will be reported again.
    fn resumed(&mut self, _steps: u64) -> Result<()> {
        Ok(())
    }

    /// A sentence for a person to read.
    fn note(&mut self, _text: &str) -> Result<()> {
        Ok(())
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Environment steps taken.
    pub steps: u64,
    /// The steps at which the run ends.
    pub total_steps: u64,
    /// Updates so far.
    pub updates: u64,
    /// Seconds spent sampling and learning.
    pub seconds: f64,
    /// The mean score of the latest episodes in training, once one has ended.
    pub score: Option<f64>,
}

/// One row of the log, under rlpyt's column names. A metric that does not exist yet is NaN.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// Environment steps taken.
    pub steps: u64,
    /// Each column's name and value.
    pub columns: Vec<(String, f64)>,
}

/// The endings of the five columns of a [`Summary`].
pub(crate) const STATISTICS: [&str; 5] = ["Average", "Std", "Median", "Min", "Max"];

impl Row {
    /// The value in the column of this name.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.columns.iter().find(|(own, _)| own == name).map(|(_, value)| *value)
    }

    pub(crate) fn add_diagnostics<const N: usize>(&mut self, diagnostics: [(&str, f64); N]) {
        self.columns.extend(diagnostics.map(|(name, value)| (format!("Diagnostics/{name}"), value)));
    }

    pub(crate) fn add_summary(&mut self, name: &str, summary: Summary) {
        let values = [summary.mean, summary.std, summary.median, summary.min, summary.max];
        self.columns.extend(STATISTICS.iter().map(|statistic| format!("{name}{statistic}")).zip(values));
    }

    pub(crate) fn add_episodes(&mut self, episodes: &[Episode]) {
        let mut add =
            |name, metric: fn(&Episode) -> f64| self.add_summary(name, Summary::of(episodes.iter().map(metric)));
        add("Length", |episode| episode.length as f64);
        add("Return", |episode| episode.total_reward);
        add("NonzeroRewards", |episode| episode.nonzero_rewards as f64);
        add("DiscountedReturn", |episode| episode.discounted_reward);
        add("GameScore", |episode| episode.score);
    }
}

/// An evaluation in a sentence.
pub(crate) fn describe_evaluation(steps: u64, episodes: &[Episode]) -> String {
    let Summary { mean, std, min, max, .. } = Summary::of(episodes.iter().map(|episode| episode.score));
    format!(
        "evaluation at step {steps}: mean score {mean:.2} ± {std:.2} over {} episodes ({min:.2} to {max:.2})",
        episodes.len()
    )
}
