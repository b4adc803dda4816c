//! The settings of a game.

use rlburn_core::settings;
use serde::{Deserialize, Serialize};

/// Whose frames to reproduce. Each takes the greater grey level of a step's last two screens, then resizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Preprocessing {
    /// Gymnasium's `AtariPreprocessing`: 84×84 by area. A game starts with 1 to `max_noops` idle frames.
    Gymnasium,
    /// rlpyt's `AtariEnv`: 104×80, by dropping the first and last row and halving. A game starts with 1 to
    /// `max_noops + 1` idle frames, and one more follows each lost life.
    Rlpyt,
    /// rlpyt/ul's `AtariEnv84`: 84×84, bilinear. Idle frames are as in `Rlpyt`.
    RlpytUl,
}

settings! {
    /// How a game is played and shown.
    pub struct AtariConfig {
        /// Whose frames to reproduce.
        preprocessing: Preprocessing = Preprocessing::Gymnasium,
        /// Emulator frames for which each action is held.
        frame_skip: usize = 4,
        /// Frames in an observation. Those from before the episode's start are black.
        frame_stack: usize = 4,
        /// The most idle frames at the start of a game, which make games differ.
        max_noops: usize = 30,
        /// The probability, at each emulator frame, that the previous action stays in force.
        sticky_probability: f64 = 0.0,
        /// Whether a lost life terminates the learner's episode. Scores are always of whole games.
        ///
        /// As in rlpyt, a life that takes the counter to 0 while play goes on (Donkey Kong, Bank Heist and others) ends
        /// no episode. In Gymnasium it does.
        episodic_lives: bool = false,
        /// Whether to press FIRE at the start, in games that have it. With Gymnasium's preprocessing it is held for one
        /// step, and pressed after each lost life too. With rlpyt's it is one frame, followed by one of UP.
        fire_on_reset: bool = false,
        /// Whether the learner sees only the sign of each step's points.
        clip_reward: bool = true,
        /// Whether to offer all 18 actions, not just those that the game uses.
        ///
        /// Skiing and Lost Luggage get 18 too, where Gymnasium gives 9. Their nine actions with FIRE act as NOOP.
        full_action_set: bool = false,
        /// The step at which a game is truncated. 27,000 steps of 4 frames are 30 minutes of play.
        step_limit: u64 = 27_000,
    }
}

impl AtariConfig {
    /// The defaults of the library that `preprocessing` comes from, with rewards clipped.
    pub fn like(preprocessing: Preprocessing) -> Self {
        let config = Self::default().preprocessing(preprocessing);
        match preprocessing {
            Preprocessing::Gymnasium => config,
            Preprocessing::Rlpyt => config.episodic_lives(true),
            Preprocessing::RlpytUl => config.fire_on_reset(true).sticky_probability(0.25),
        }
    }
}
