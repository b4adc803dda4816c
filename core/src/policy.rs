//! Whatever picks actions, as a sampler sees it.

use std::ops::Range;

use crate::{
    Array, Column, Columns, ColumnsRef, EnvSpec, Error, Result, StateReader, StateWriter, Stateful, Values, ValuesMut,
};

/// Picks actions for a batch of environments at once.
pub trait Policy: Send {
    /// What `step` records beside each action, such as Q-values or a recurrent state.
    fn columns(&self) -> Vec<Column> {
        Vec::new()
    }

    /// What it carries from one step to the next, such as "a recurrent state", if anything.
    fn remembers(&self) -> Option<&'static str> {
        None
    }

    /// Writes one action, and one item of each column, for every environment of the input.
    fn step(&mut self, input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()>;
}

/// What a policy is shown, for `N` environments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PolicyInput<'a> {
    /// `[N, ...]`
    pub observation: Values<'a>,
    /// `[N, ...]` for each of [`EnvSpec::columns`]: the further parts of the observation, and any action mask.
    pub columns: ColumnsRef<'a>,
    /// `[N, ...]`, zero at an episode's start.
    pub prev_action: Values<'a>,
    /// `[N]`, zero at an episode's start.
    pub prev_reward: &'a [f32],
    /// `[N]`: whether an episode starts here, so that what the policy remembers of that environment must be cleared.
    pub first: &'a [bool],
    /// Which environments these are. A policy keys its per-environment state by these numbers.
    pub envs: Range<usize>,
    /// How many environments there are in all.
    pub total_envs: usize,
    /// The clock of every schedule: the environment steps collected so far.
    pub steps: u64,
    /// Whether the policy is being scored. An agent then acts as in evaluation, whatever mode it was left in.
    pub is_evaluation: bool,
}

/// Where a policy writes, for `N` environments.
#[derive(Debug)]
#[non_exhaustive]
pub struct PolicyOutput<'a> {
    /// `[N, ...]`
    pub action: ValuesMut<'a>,
    /// `[N, ...]` for each of [`Policy::columns`], in that order.
    pub columns: Vec<ValuesMut<'a>>,
    /// If they are wanted, a policy that can tell adds `[N, A]` to this empty list: the probability that each discrete
    /// action had.
    pub probabilities: Option<&'a mut Vec<f32>>,
}

impl<'a> PolicyOutput<'a> {
    /// Lends a run of items of each array.
    pub fn new(action: &'a mut Array, columns: &'a mut [Array], items: Range<usize>) -> Self {
        let columns = columns.iter_mut().map(|column| column.items_mut(items.clone())).collect();
        Self { action: action.items_mut(items), columns, probabilities: None }
    }

    /// Asks for the probability of each action too. The list is emptied.
    #[must_use]
    pub fn with_probabilities(self, probabilities: &'a mut Vec<f32>) -> Self {
        probabilities.clear();
        Self { probabilities: Some(probabilities), ..self }
    }
}

/// The memory behind a [`PolicyInput`], which describes the fields.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Inputs {
    /// `[N, ...]`
    pub observation: Array,
    /// `[N, ...]` for each of [`EnvSpec::columns`].
    pub columns: Columns,
    /// `[N, ...]`
    pub prev_action: Array,
    /// `[N]`
    pub prev_reward: Vec<f32>,
    /// `[N]`
    pub first: Vec<bool>,
}

impl Inputs {
    /// `len` episode starts, with blank observations in which every action is legal.
    pub fn new(spec: &EnvSpec, len: usize) -> Self {
        Self {
            observation: spec.observation.zeros(len),
            columns: Columns::new(&spec.columns(), len),
            prev_action: spec.action.zeros(len),
            prev_reward: vec![0.0; len],
            first: vec![true; len],
        }
    }

    /// Shows every item to a policy, as one environment each, after `steps` steps.
    pub fn view(&self, steps: u64) -> PolicyInput<'_> {
        PolicyInput {
            observation: self.observation.values(),
            columns: self.columns.view(),
            prev_action: self.prev_action.values(),
            prev_reward: &self.prev_reward,
            first: &self.first,
            envs: 0..self.first.len(),
            total_envs: self.first.len(),
            steps,
            is_evaluation: false,
        }
    }

    /// Copies all of `source` over the items from `start` on.
    pub fn copy_from(&mut self, start: usize, source: &Self) -> Result<()> {
        let items = start..start + source.first.len();
        self.observation.items_mut(items.clone()).copy_from(source.observation.values())?;
        self.columns.copy_from(start, source.columns.view())?;
        self.prev_action.items_mut(items.clone()).copy_from(source.prev_action.values())?;
        self.prev_reward[items.clone()].copy_from_slice(&source.prev_reward);
        self.first[items].copy_from_slice(&source.first);
        Ok(())
    }
}

impl Stateful for Inputs {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.observation.save(state)?;
        self.columns.save(state)?;
        self.prev_action.save(state)?;
        state.value(&self.prev_reward.iter().zip(&self.first).collect::<Vec<_>>())
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.observation.restore(state)?;
        self.columns.restore(state)?;
        self.prev_action.restore(state)?;
        let items: Vec<(f32, bool)> = state.value()?;
        if items.len() != self.first.len() {
            return Err(Error::State(format!("expected {} inputs, but found {}", self.first.len(), items.len())));
        }
        (self.prev_reward, self.first) = items.into_iter().unzip();
        Ok(())
    }
}
