//! What the replay of sequences hands to a loss.

use rlburn_core::{Array, Columns, EnvSpec};

use crate::{SampleId, SequenceConfig};

/// `N` sequences, with time first: row `r` of sequence `i` is item `r·N + i`.
///
/// A network is shown `R = W + T + n` rows: `W` to burn in, `T` to train on, and `n` to bootstrap from. The first
/// episode that ends after the burn-in ends the sequence: the next row is its real last observation, and the rest are
/// blank.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SequenceBatch {
    /// W
    pub burn_in_steps: usize,
    /// `[R, N, ...]`
    pub observation: Array,
    /// `[R, N, ...]` each: the further parts of the observation, and any action mask.
    pub columns: Columns,
    /// `[R, N, ...]`, zero at an episode's start.
    pub prev_action: Array,
    /// `[R, N]`, zero at an episode's start.
    pub prev_reward: Vec<f32>,
    /// `[N, S]`: the recurrent state before the first row.
    pub state: Vec<f32>,
    /// `[N]`: whether an episode ended within the burn-in, so that the state after it must be cleared.
    pub restarts: Vec<bool>,
    /// `[T, N]`: whether a step counts. Where it does not, the four fields below are 0.
    pub valid: Vec<bool>,
    /// `[T, N, ...]`
    pub action: Array,
    /// `[T, N]`: the discounted sum of the rewards of up to n steps.
    pub reward: Vec<f32>,
    /// `[T, N]`: 0 if the episode terminated within those steps, or else γ to their number.
    pub discount: Vec<f32>,
    /// `[T, N]`: the row that followed those steps, counted from the end of the burn-in.
    pub bootstrap_row: Vec<usize>,
    /// `[N]`: the importance weight of each sequence, at most 1.
    pub weight: Vec<f32>,
    /// `[N]`: which sequences these are.
    pub ids: Vec<SampleId>,
}

impl SequenceBatch {
    /// Blank room for `len` sequences, with recurrent states of `state_size` floats.
    pub fn new(spec: &EnvSpec, shape: SequenceConfig, n_step: usize, state_size: usize, len: usize) -> Self {
        let SequenceConfig { burn_in_steps, sequence_steps, .. } = shape;
        let shown = (burn_in_steps + sequence_steps + n_step) * len;
        let trained = sequence_steps * len;
        Self {
            burn_in_steps,
            observation: spec.observation.zeros(shown),
            columns: Columns::new(&spec.columns(), shown),
            prev_action: spec.action.zeros(shown),
            prev_reward: vec![0.0; shown],
            state: vec![0.0; len * state_size],
            restarts: vec![false; len],
            valid: vec![false; trained],
            action: spec.action.zeros(trained),
            reward: vec![0.0; trained],
            discount: vec![0.0; trained],
            bootstrap_row: vec![0; trained],
            weight: vec![1.0; len],
            ids: vec![SampleId::default(); len],
        }
    }
}
