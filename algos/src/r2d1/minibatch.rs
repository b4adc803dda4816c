//! Minibatches of sequences.

use std::ops::Range;

use rlburn_core::{EnvSpec, Result};
use rlburn_models::burn::tensor::{Int, TensorData};
use rlburn_models::{Device, History, Observation, QInput, QOutput, Tensor, tensor};
use rlburn_replay::SequenceBatch;

use crate::replay_buffer::transitions::action_tensor;

/// `N` sequences from replay, on a device. Time comes first: step `t` of sequence `i` is item `t·N + i`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sequences {
    /// `[N, S]`: the recurrent state that was acted with at their start.
    state: Tensor<2>,
    /// The burn-in, if there is one, and `[N, 1]` zeros where an episode ended within it.
    warm_up: Option<(Segment, Tensor<2>)>,
    /// The `T` steps that are trained on.
    pub training: Segment,
    /// The n steps after those.
    pub lookahead: Segment,
    /// `[T, N]`: 1 where a step counts, and else 0.
    pub valid: Tensor<2>,
    /// `[T·N, 1]`: indices.
    pub action: Tensor<2>,
    /// `[T·N, 1]`: the discounted sum of the rewards of up to n steps.
    pub reward: Tensor<2>,
    /// `[T·N, 1]`: 0 if the episode terminated within those steps, or else γ to their number.
    pub discount: Tensor<2>,
    /// `[T·N]`: the item that followed those steps, in `training` and `lookahead` together.
    pub bootstrap_item: Tensor<1, Int>,
}

/// Some consecutive steps of all sequences.
#[derive(Clone, Debug)]
#[doc(alias = "Stretch")]
pub struct Segment {
    observation: Observation,
    history: History,
}

impl Segment {
    /// Has `network` go through these steps from `state`. Gives its Q at each, and its state after the last.
    pub fn run(&self, state: Tensor<2>, network: impl FnOnce(QInput<'_>) -> QOutput) -> (Tensor<2>, Tensor<2>) {
        let output = network(QInput::after(&self.history.with_state(state.clone()), &self.observation));
        (output.q, output.state.unwrap_or(state))
    }
}

impl Sequences {
    /// Copies a batch to the device.
    pub fn new(batch: &SequenceBatch, spec: &EnvSpec, device: &Device) -> Result<Self> {
        let len = batch.weight.len();
        let trained = batch.valid.len();
        let state = tensor(&batch.state, [len, batch.state.len() / len], device);
        let segment = |items: Range<usize>| -> Result<Segment> {
            let prev_action = batch.prev_action.items(items.clone());
            let prev_reward = &batch.prev_reward[items.clone()];
            Ok(Segment {
                observation: Observation::of(
                    spec,
                    batch.observation.items(items.clone()),
                    batch.columns.items(items),
                    device,
                )?,
                history: History::new(prev_action, prev_reward, Observation::width(&spec.action), state.clone())?,
            })
        };
        let ones_where = |flags: &[bool], wanted: bool, columns: usize| {
            let ones: Vec<f32> = flags.iter().map(|&flag| f32::from(flag == wanted)).collect();
            tensor(&ones, [flags.len() / columns, columns], device)
        };
        let start = batch.burn_in_steps * len;
        let items = batch.bootstrap_row.iter().enumerate().map(|(item, row)| (row * len + item % len) as i32);
        Ok(Self {
            warm_up: if start > 0 { Some((segment(0..start)?, ones_where(&batch.restarts, false, 1))) } else { None },
            training: segment(start..start + trained)?,
            lookahead: segment(start + trained..batch.prev_reward.len())?,
            valid: ones_where(&batch.valid, true, len),
            action: action_tensor(batch.action.values(), &spec.action, device)?,
            reward: tensor(&batch.reward, [trained, 1], device),
            discount: tensor(&batch.discount, [trained, 1], device),
            bootstrap_item: Tensor::from_data(TensorData::new(items.collect::<Vec<_>>(), [trained]), device),
            state,
        })
    }

    /// The state of `network` at the start of `training`: the stored one, brought up to date over the burn-in, or zeros
    /// if an episode ended within that.
    pub fn burn_in(&self, network: impl FnOnce(QInput<'_>) -> QOutput) -> Tensor<2> {
        match &self.warm_up {
            Some((steps, goes_on)) => steps.run(self.state.clone(), network).1 * goes_on.clone(),
            None => self.state.clone(),
        }
    }
}
