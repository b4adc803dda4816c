//! The `[T, B]` batch that goes from a sampler to an algorithm.

use crate::{Array, Column, Columns, ColumnsRef, End, EnvSpec, Episode, Error, Inputs, Result, Values};

/// `T` steps of `B` environments. Step `t` of environment `b` is item `t·B + b` of every array.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Samples {
    /// `[T + 1, B]`: what the policy was shown. The extra row is what it will be shown next.
    pub inputs: Inputs,
    /// `[T, B]`
    pub action: Array,
    /// `[T, B]`
    pub reward: Vec<f32>,
    /// `[T, B]`: whether the episode ended with this step. If so, the next row starts another.
    pub end: Vec<Option<End>>,
    /// `[T, B]`: whether the environment stood still, waiting for the batch to end. Such an item is blank, and
    /// terminated.
    pub idle: Vec<bool>,
    /// `[T, B]` for each of the policy's columns, in its order. [`Samples::column`] finds one by name.
    pub columns: Vec<Array>,
    /// The episodes that were finished during this batch.
    pub episodes: Vec<Episode>,
    /// The values that the environments gave during this batch, for each of [`EnvSpec::metrics`].
    pub metrics: Vec<(&'static str, Vec<f32>)>,
    envs: usize,
    column_names: Vec<&'static str>,
    /// The items that were truncated, and the last observation of each.
    truncated: Vec<usize>,
    last_observations: Array,
    last_columns: Columns,
}

/// One step of one environment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transition<'a> {
    /// What was seen.
    pub observation: Values<'a>,
    /// What was done.
    pub action: Values<'a>,
    /// What the learner got.
    pub reward: f32,
    /// Whether the episode ended here.
    pub end: Option<End>,
    /// What followed: after a truncation, the real last observation. After a termination it means nothing.
    pub next_observation: Values<'a>,
    /// What the environment gave beside the observation: its further parts, and any action mask.
    pub columns: ColumnsRef<'a>,
    /// What it gave beside the next observation.
    pub next_columns: ColumnsRef<'a>,
    /// What the policy recorded beside the action.
    pub recorded: ColumnsRef<'a>,
}

impl<'a> Transition<'a> {
    /// A step with no columns. The arguments come in the order in which they happened.
    pub fn new(
        observation: Values<'a>,
        action: Values<'a>,
        reward: f32,
        end: Option<End>,
        next_observation: Values<'a>,
    ) -> Self {
        let none = ColumnsRef::default();
        Self { observation, action, reward, end, next_observation, columns: none, next_columns: none, recorded: none }
    }
}

impl Samples {
    /// Blank room for `horizon` (T) steps of `envs` (B) environments.
    pub fn new(spec: &EnvSpec, columns: &[Column], horizon: usize, envs: usize) -> Self {
        let len = horizon * envs;
        Self {
            inputs: Inputs::new(spec, len + envs),
            action: spec.action.zeros(len),
            reward: vec![0.0; len],
            end: vec![None; len],
            idle: vec![false; len],
            columns: columns.iter().map(|column| column.zeros(len)).collect(),
            episodes: Vec::new(),
            metrics: spec.metrics.iter().map(|&name| (name, Vec::new())).collect(),
            envs,
            column_names: columns.iter().map(|column| column.name).collect(),
            truncated: Vec::new(),
            last_observations: spec.observation.zeros(0),
            last_columns: Columns::new(&spec.columns(), 0),
        }
    }

    /// B
    pub fn envs(&self) -> usize {
        self.envs
    }

    /// T × B
    pub fn steps(&self) -> usize {
        self.reward.len()
    }

    /// The policy's column of this name.
    pub fn column(&self, name: &str) -> Option<&Array> {
        self.column_names.iter().position(|&own| own == name).map(|index| &self.columns[index])
    }

    /// All values of the policy's column of this name, which must be there, and of f32.
    pub fn floats(&self, name: &str) -> Result<&[f32]> {
        let missing = || Error::Invalid(format!("these samples lack the column `{name}`, so they are another agent's"));
        self.column(name).ok_or_else(missing)?.values().as_slice()
    }

    /// The step at item `t·B + b`.
    pub fn transition(&self, item: usize) -> Transition<'_> {
        let (next_observation, next_columns) = match self.truncated.binary_search(&item) {
            Ok(index) => (self.last_observations.item(index), self.last_columns.item(index)),
            Err(_) => (self.inputs.observation.item(item + self.envs), self.inputs.columns.item(item + self.envs)),
        };
        Transition {
            observation: self.inputs.observation.item(item),
            action: self.action.item(item),
            reward: self.reward[item],
            end: self.end[item],
            next_observation,
            columns: self.inputs.columns.item(item),
            next_columns,
            recorded: ColumnsRef::new(&self.column_names, &self.columns, item..item + 1),
        }
    }

    /// Forgets the finished episodes, the metrics and the truncations, so that the memory can take the next batch.
    pub fn clear(&mut self) {
        self.episodes.clear();
        self.metrics.iter_mut().for_each(|(_, values)| values.clear());
        self.truncated.clear();
        self.last_columns.resize(0);
        self.last_observations.resize(0);
    }

    /// Keeps the last observation of the episode that was truncated at `item`. Items must come in rising order.
    pub fn keep_last_observation(&mut self, item: usize, observation: Values<'_>) -> Result<()> {
        let index = self.truncated.len();
        self.truncated.push(item);
        self.last_observations.resize(index + 1);
        self.last_columns.resize(index + 1);
        self.last_observations.item_mut(index).copy_from(observation)
    }

    /// Keeps what the environment gave beside the observation that was last [kept](Self::keep_last_observation).
    pub fn keep_last_columns(&mut self, columns: ColumnsRef<'_>) -> Result<()> {
        let no_observation = || Error::Invalid("a last observation must be kept before its columns".into());
        self.last_columns.copy_from(self.truncated.len().checked_sub(1).ok_or_else(no_observation)?, columns)
    }
}
