//! A run's counters, and the rows of the log that are made from them.

mod stored;

use std::collections::VecDeque;

use rlburn_algos::Algorithm;
use rlburn_core::{Episode, Metrics, Samples, Summary};
use serde::{Deserialize, Serialize};
pub(crate) use stored::CountersV1;

use crate::Row;

/// Adds what the environments logged in a batch to an algorithm's `metrics`, which take it to the next row and into
/// checkpoints.
pub(crate) fn record_env_metrics(samples: &Samples, metrics: &mut Metrics) {
    for (name, values) in &samples.metrics {
        metrics.record(&format!("Env/{name}"), values.iter().copied());
    }
}

/// Everything that only grows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CountsV1 {
    pub(crate) batches: u64,
    pub(crate) steps: u64,
    pub(crate) episodes: u64,
    pub(crate) updates: u64,
    pub(crate) samples_trained_on: u64,
    pub(crate) train_seconds: f64,
    pub(crate) eval_seconds: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) now: CountsV1,
    pub(crate) at_last_row: CountsV1,
    /// The latest episodes of training.
    window: VecDeque<Episode>,
    pub(crate) recent_score: Option<f64>,
    /// The episodes of the last row, if rows describe evaluations.
    pub(crate) evaluation: Option<Vec<Episode>>,
    best_score: Option<f64>,
}

impl Counters {
    /// Call `keep_latest` afterwards.
    pub(crate) fn count_batch(&mut self, steps: usize, episodes: &[Episode]) {
        self.now.batches += 1;
        self.now.steps += steps as u64;
        self.now.episodes += episodes.len() as u64;
        self.window.extend(episodes);
        self.recent_score.take_if(|_| !episodes.is_empty());
    }

    pub(crate) fn count_updates<A>(&mut self, algorithm: &(impl Algorithm<A> + ?Sized)) {
        self.now.updates = algorithm.updates();
        self.now.samples_trained_on = algorithm.samples_trained_on();
    }

    /// Forgets all but the latest `episodes`, and scores those.
    pub(crate) fn keep_latest(&mut self, episodes: usize) {
        if self.recent_score.is_none() && !self.window.is_empty() {
            self.window.drain(..self.window.len().saturating_sub(episodes));
            self.recent_score =
                Some(self.window.iter().map(|episode| episode.score).sum::<f64>() / self.window.len() as f64);
        }
    }

    /// Whether no earlier row had a higher score.
    pub(crate) fn is_best_so_far(&mut self, row: &Row) -> bool {
        let score = row.get("GameScoreAverage").filter(|score| score.is_finite());
        let is_best = score >= self.best_score;
        if is_best {
            self.best_score = score;
        }
        is_best
    }

    /// The row of rlpyt's `MinibatchRl` or, if there is an evaluation, of its `MinibatchRlEval`.
    pub(crate) fn take_row(&mut self, metrics: Vec<(String, Summary)>) -> Row {
        let evaluation = self.evaluation.as_deref();
        let now = self.now;
        let before = std::mem::replace(&mut self.at_last_row, self.now);
        let steps = (now.steps - before.steps) as f64;
        let seconds = now.train_seconds - before.train_seconds;
        let window = &*self.window.make_contiguous();
        let length = |episodes: &[Episode]| episodes.iter().map(|episode| episode.length).sum::<u64>() as f64;

        let mut row = Row { steps: now.steps, columns: Vec::new() };
        match evaluation {
            None => row.add_diagnostics([
                ("NewCompletedTrajs", (now.episodes - before.episodes) as f64),
                ("StepsInTrajWindow", length(window)),
            ]),
            Some(episodes) => row.add_diagnostics([
                ("StepsInEval", length(episodes)),
                ("TrajsInEval", episodes.len() as f64),
                ("CumEvalTime", now.eval_seconds),
                ("CumTrainTime", now.train_seconds),
            ]),
        }
        row.add_diagnostics([
            ("Iteration", now.batches.saturating_sub(1) as f64),
            ("CumTime (s)", now.train_seconds + now.eval_seconds),
            ("CumSteps", now.steps as f64),
            ("CumCompletedTrajs", now.episodes as f64),
            ("CumUpdates", now.updates as f64),
            ("StepsPerSecond", steps / seconds),
            ("UpdatesPerSecond", (now.updates - before.updates) as f64 / seconds),
            ("ReplayRatio", (now.samples_trained_on - before.samples_trained_on) as f64 / steps),
            ("CumReplayRatio", now.samples_trained_on as f64 / now.steps as f64),
        ]);
        row.add_episodes(evaluation.unwrap_or(window));
        metrics.into_iter().for_each(|(name, summary)| row.add_summary(&name, summary));
        if evaluation.is_some() {
            row.add_summary("TrainGameScore", Summary::of(window.iter().map(|episode| episode.score)));
        }
        row
    }
}
