//! What replay hands to a loss.

use rlburn_core::{Array, Columns, EnvSpec};

use crate::SampleId;

/// `N` samples. The target of each is `reward + discount · value(next_observation)`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Batch {
    /// `[N, ...]`
    pub observation: Array,
    /// `[N, ...]`
    pub action: Array,
    /// `[N]`: the discounted sum of the rewards of up to n steps.
    pub reward: Vec<f32>,
    /// `[N]`: 0 if the episode terminated within those steps, or else γ to their number.
    pub discount: Vec<f32>,
    /// `[N, ...]`: what followed those steps. Where the discount is 0 it is valid, but means nothing.
    pub next_observation: Array,
    /// `[N]`: the importance weight of each sample, at most 1. In a uniform replay all are 1.
    pub weight: Vec<f32>,
    /// `[N]`: which samples these are.
    pub ids: Vec<SampleId>,
    /// `[N, ...]` each: the further parts of the observation, any action mask, and what replay
    /// [keeps](crate::Replay::keeping) of the policy's columns.
    pub columns: Columns,
    /// `[N, ...]` each: the same beside the next observation.
    pub next_columns: Columns,
}

impl Batch {
    /// Blank room for `len` samples.
    pub fn new(spec: &EnvSpec, len: usize) -> Self {
        Self {
            observation: spec.observation.zeros(len),
            action: spec.action.zeros(len),
            reward: vec![0.0; len],
            discount: vec![0.0; len],
            next_observation: spec.observation.zeros(len),
            weight: vec![1.0; len],
            ids: vec![SampleId::default(); len],
            columns: Columns::new(&spec.columns(), len),
            next_columns: Columns::new(&spec.columns(), len),
        }
    }

    pub(crate) fn resize(&mut self, len: usize) {
        [&mut self.observation, &mut self.action, &mut self.next_observation]
            .into_iter()
            .for_each(|array| array.resize(len));
        [&mut self.reward, &mut self.discount, &mut self.weight].into_iter().for_each(|list| list.resize(len, 0.0));
        self.ids.resize(len, SampleId::default());
        self.columns.resize(len);
        self.next_columns.resize(len);
    }
}
