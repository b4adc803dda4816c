//! Environments, and what they report.

use serde::{Deserialize, Serialize};

use crate::{ColumnWriter, EnvSpec, Error, Picture, Result, Rng, Stateful, Values, ValuesMut};

/// A world to act in.
///
/// The caller owns the observation's memory and the random stream, so an environment needs no seed of its own.
pub trait Env: Stateful + Send {
    /// Its name and spaces, which never change.
    fn spec(&self) -> EnvSpec;

    /// Starts a new episode (in Atari, a whole game), and writes its first observation.
    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()>;

    /// Takes one action, and writes the observation that follows. Once [`Step::needs_reset`], call `reset`.
    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step>;

    /// Is told the action of the next `step` early, so that all environments of other processes can work at once. Says
    /// whether it is such a one.
    #[doc(hidden)]
    fn begin_step(&mut self, _action: Values<'_>) -> bool {
        false
    }

    /// Writes the further parts of the observation, the action mask and the metrics that its spec declares. If it
    /// declares any, this is called after every `reset` and `step`. A wrapper must pass the call on.
    fn write_columns(&self, _columns: &mut ColumnWriter) -> Result<()> {
        let cure = "implement `Env::write_columns`, in each wrapper too";
        Err(Error::Invalid(format!("its spec declares parts, an action mask or metrics, but it writes none: {cure}")))
    }

    /// Renders what a person would see now, if it can. All of one environment's frames have one size.
    #[doc(alias = "render")]
    fn picture(&self) -> Option<Picture> {
        None
    }
}

impl<E: Env + ?Sized> Env for Box<E> {
    fn spec(&self) -> EnvSpec {
        (**self).spec()
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        (**self).reset(rng, observation)
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        (**self).step(action, rng, observation)
    }

    fn begin_step(&mut self, action: Values<'_>) -> bool {
        (**self).begin_step(action)
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        (**self).write_columns(columns)
    }

    fn picture(&self) -> Option<Picture> {
        (**self).picture()
    }
}

/// The two ways in which an episode ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    /// There is no future.
    Terminated,
    /// There is a future, but a time limit cut it off. Values are bootstrapped from the last observation.
    Truncated,
}

/// What one action led to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// What the learner sees, perhaps clipped.
    pub reward: f32,
    /// The points really won, which logs and evaluation show.
    pub score: f32,
    /// Whether the learner's episode ended.
    pub end: Option<End>,
    /// Whether the game goes on though the episode ended, as when one of several lives is lost. The observation is then
    /// the first of the next episode.
    pub game_goes_on: bool,
}

impl Step {
    /// A step that ends nothing, and whose score is its reward.
    pub fn new(reward: f32) -> Self {
        Self { reward, score: reward, end: None, game_goes_on: false }
    }

    /// Sets a score that differs from the reward.
    #[must_use]
    pub fn with_score(self, score: f32) -> Self {
        Self { score, ..self }
    }

    /// Terminates the episode, and with it an Atari game, if `over`.
    #[must_use]
    pub fn terminated_if(self, over: bool) -> Self {
        if over { Self { end: Some(End::Terminated), game_goes_on: false, ..self } } else { self }
    }

    /// Truncates the episode, and with it an Atari game, if `out_of_time`. A termination on the same step stands.
    #[must_use]
    pub fn truncated_if(self, out_of_time: bool) -> Self {
        if out_of_time { Self { end: self.end.or(Some(End::Truncated)), game_goes_on: false, ..self } } else { self }
    }

    /// Terminates the learner's episode but not the game, if `lost`.
    #[must_use]
    pub fn life_lost_if(self, lost: bool) -> Self {
        if lost { Self { end: Some(End::Terminated), game_goes_on: !self.needs_reset(), ..self } } else { self }
    }

    /// Whether the environment must be reset: the episode ended, and not merely by a lost life.
    pub fn needs_reset(&self) -> bool {
        self.end.is_some() && !self.game_goes_on
    }
}

/// The statistics of one episode, from a reset to the next. In Atari that is a whole game, across all its lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Episode {
    /// Steps taken.
    pub length: u64,
    /// The real score.
    pub score: f64,
    /// The sum of the rewards that the learner saw.
    pub total_reward: f64,
    /// The discounted return: the sum of the rewards that the learner saw, each discounted from the reset.
    pub discounted_reward: f64,
    /// Steps whose reward was not zero.
    pub nonzero_rewards: u64,
}

impl Episode {
    /// Counts one more step.
    pub fn record(&mut self, step: &Step, discount: f64) {
        if step.reward != 0.0 {
            self.total_reward += f64::from(step.reward);
            self.discounted_reward += discount.powf(self.length as f64) * f64::from(step.reward);
            self.nonzero_rewards += 1;
        }
        self.score += f64::from(step.score);
        self.length += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_termination_on_the_last_allowed_step_is_not_a_truncation() {
        assert_eq!(Step::new(0.0).terminated_if(true).truncated_if(true).end, Some(End::Terminated));
        assert_eq!(Step::new(0.0).truncated_if(true).terminated_if(true).end, Some(End::Terminated));
    }

    #[test]
    fn a_lost_life_needs_a_reset_only_if_the_game_ends_too() {
        assert!(!Step::new(0.0).life_lost_if(true).needs_reset());
        assert!(Step::new(0.0).life_lost_if(true).truncated_if(true).needs_reset());
        assert!(Step::new(0.0).terminated_if(true).life_lost_if(true).needs_reset());
    }

    #[test]
    fn an_episode_keeps_score_and_reward_apart() {
        let mut episode = Episode::default();
        for step in [Step::new(1.0).with_score(7.0), Step::new(0.0), Step::new(1.0).with_score(7.0)] {
            episode.record(&step, 0.5);
        }
        let expected =
            Episode { length: 3, score: 14.0, total_reward: 2.0, discounted_reward: 1.25, nonzero_rewards: 2 };
        assert_eq!(episode, expected);
    }
}
