//! A run's counters in a checkpoint.

use rlburn_core::Episode;
use serde::{Deserialize, Serialize};

use super::{Counters, CountsV1};

#[derive(Serialize, Deserialize)]
pub(crate) struct CountersV1 {
    now: CountsV1,
    at_last_row: CountsV1,
    window: Vec<EpisodeV1>,
    recent_score: Option<f64>,
    evaluation: Option<Vec<EpisodeV1>>,
    best_score: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct EpisodeV1 {
    length: u64,
    score: f64,
    total_reward: f64,
    discounted_reward: f64,
    nonzero_rewards: u64,
}

impl From<&Counters> for CountersV1 {
    fn from(counters: &Counters) -> Self {
        Self {
            now: counters.now,
            at_last_row: counters.at_last_row,
            window: counters.window.iter().map(EpisodeV1::from).collect(),
            recent_score: counters.recent_score,
            evaluation: counters.evaluation.as_ref().map(|episodes| episodes.iter().map(EpisodeV1::from).collect()),
            best_score: counters.best_score,
        }
    }
}

impl From<CountersV1> for Counters {
    fn from(stored: CountersV1) -> Self {
        Self {
            now: stored.now,
            at_last_row: stored.at_last_row,
            window: stored.window.iter().map(EpisodeV1::episode).collect(),
            recent_score: stored.recent_score,
            evaluation: stored.evaluation.map(|episodes| episodes.iter().map(EpisodeV1::episode).collect()),
            best_score: stored.best_score,
        }
    }
}

impl From<&Episode> for EpisodeV1 {
    fn from(&Episode { length, score, total_reward, discounted_reward, nonzero_rewards, .. }: &Episode) -> Self {
        Self { length, score, total_reward, discounted_reward, nonzero_rewards }
    }
}

impl EpisodeV1 {
    fn episode(&self) -> Episode {
        let mut episode = Episode::default();
        episode.length = self.length;
        episode.score = self.score;
        episode.total_reward = self.total_reward;
        episode.discounted_reward = self.discounted_reward;
        episode.nonzero_rewards = self.nonzero_rewards;
        episode
    }
}
