//! Logged steps as columns, and what each column may hold.

use rlburn_core::{ColumnsRef, End, EnvSpec, Space, Values};

/// A probability that was rounded may be this far above 1.
const ROUNDING: f64 = 1e-5;

/// `N` logged steps, as arrays. Errors call them by RLlib's names, which are given here.
#[derive(Clone, Copy, Debug)]
pub struct LoggedColumns<'a> {
    pub(super) observations: Values<'a>,
    pub(super) actions: Values<'a>,
    pub(super) rewards: &'a [f64],
    pub(super) ends: &'a [Option<End>],
    pub(super) next_observations: Values<'a>,
    pub(super) columns: ColumnsRef<'a>,
    pub(super) next_columns: ColumnsRef<'a>,
    pub(super) probabilities: Option<&'a [f64]>,
    pub(super) episode_ids: Option<&'a [u64]>,
    pub(super) times: Option<&'a [u64]>,
}

impl<'a> LoggedColumns<'a> {
    /// `obs`, `actions`, `rewards`, `dones` and `new_obs`. With no more than these, each end is followed by a new
    /// episode.
    pub fn new(
        observations: Values<'a>,
        actions: Values<'a>,
        rewards: &'a [f64],
        ends: &'a [Option<End>],
        next_observations: Values<'a>,
    ) -> Self {
        Self {
            observations,
            actions,
            rewards,
            ends,
            next_observations,
            columns: ColumnsRef::default(),
            next_columns: ColumnsRef::default(),
            probabilities: None,
            episode_ids: None,
            times: None,
        }
    }

    /// `obs_columns` and `new_obs_columns`: the further parts and the action mask, if the spec declares any.
    #[must_use]
    pub fn with_columns(self, columns: ColumnsRef<'a>, next_columns: ColumnsRef<'a>) -> Self {
        Self { columns, next_columns, ..self }
    }

    /// `action_prob`: the probability with which the behaviour policy took each action.
    #[must_use]
    pub fn with_probabilities(self, probabilities: &'a [f64]) -> Self {
        Self { probabilities: Some(probabilities), ..self }
    }

    /// `eps_id`: which episode each step is of. Episodes may then be interleaved.
    #[must_use]
    pub fn with_episode_ids(self, episode_ids: &'a [u64]) -> Self {
        Self { episode_ids: Some(episode_ids), ..self }
    }

    /// `t`: each step's place in its episode, from 0. With ids too, the steps may come in any order.
    #[must_use]
    pub fn with_times(self, times: &'a [u64]) -> Self {
        Self { times: Some(times), ..self }
    }

    pub(super) fn check(&self, spec: &EnvSpec) -> Result<(), String> {
        let len = self.rewards.len();
        check_members("actions", self.actions, &spec.action, len)?;
        check_members("obs", self.observations, &spec.observation, len)?;
        check_members("new_obs", self.next_observations, &spec.observation, len)?;
        let lens = [
            ("dones", Some(self.ends.len())),
            ("action_prob", self.probabilities.map(<[_]>::len)),
            ("eps_id", self.episode_ids.map(<[_]>::len)),
            ("t", self.times.map(<[_]>::len)),
        ];
        lens.into_iter().try_for_each(|(name, rows)| check_rows(name, rows.unwrap_or(len), len))?;
        check_each("rewards", self.rewards, 1, |reward| (*reward as f32).is_finite(), "a finite number")?;
        // That of a continuous action is a density.
        let max = if matches!(spec.action, Space::Discrete { .. }) { 1.0 + ROUNDING } else { f64::MAX };
        let is_probability = |probability: &f64| *probability > 0.0 && *probability <= max;
        check_each("action_prob", self.probabilities.unwrap_or(&[]), 1, is_probability, "a probability above 0")
    }
}

pub(super) fn check_rows(name: &str, rows: usize, rewards: usize) -> Result<(), String> {
    if rows == rewards { Ok(()) } else { Err(format!("column `{name}` has {rows} rows, but `rewards` has {rewards}")) }
}

/// Refuses the first of `values`, of which each row has `width`, that is not `wanted`.
pub(super) fn check_each<T: std::fmt::Debug>(
    name: &str,
    values: &[T],
    width: usize,
    is_valid: impl Fn(&T) -> bool,
    wanted: &str,
) -> Result<(), String> {
    let Some(place) = values.iter().position(|value| !is_valid(value)) else { return Ok(()) };
    Err(format!("column `{name}`, row {}: {:?} is not {wanted}", place / width + 1, values[place]))
}

pub(super) fn check_members(name: &str, values: Values<'_>, space: &Space, len: usize) -> Result<(), String> {
    let (dtype, count) = (values.dtype(), values.as_bytes().len() / values.dtype().size());
    if (dtype, count) != (space.dtype(), len * space.elements()) {
        let needed = format!("{} {:?}", len * space.elements(), space.dtype());
        return Err(format!("column `{name}` has {count} {dtype:?} values, but {len} rows of {space} need {needed}"));
    }
    match (space, values.as_slice::<i64>(), values.as_slice::<f32>()) {
        (&Space::Discrete { count }, Ok(indices), _) => {
            let wanted = format!("in the range of choices, which is 0 to {}", count - 1);
            check_each(name, indices, 1, |index| (0..count as i64).contains(index), &wanted)
        }
        (_, _, Ok(floats)) => check_each(name, floats, space.elements(), |value| value.is_finite(), "a finite number"),
        _ => space.check_members(values).map_err(|error| format!("in column `{name}`, {error}")),
    }
}
