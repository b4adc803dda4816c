//! Minibatches of sequences.

use std::ops::Range;

use rlburn_core::{EnvSpec, Result};
use rlburn_models::burn::tensor::Int;
use rlburn_models::{AnyTensor, Device, History, Observation, QInput, QOutput, Tensor, Upload};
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
    fn upload(
        batch: &SequenceBatch,
        items: Range<usize>,
        spec: &EnvSpec,
        state: &Tensor<2>,
        upload: &mut Upload,
    ) -> Result<Self> {
        let prev_action = batch.prev_action.items(items.clone());
        let prev_reward = &batch.prev_reward[items.clone()];
        let main = batch.observation.items(items.clone());
        Ok(Self {
            observation: Observation::upload(spec, main, batch.columns.items(items), upload)?,
            history: History::upload(
                prev_action,
                prev_reward,
                Observation::width(&spec.action),
                state.clone(),
                upload,
            )?,
        })
    }

    /// Has `network` go through these steps from `state`. Gives its Q at each, and its state after the last.
    pub fn run(&self, state: Tensor<2>, network: impl FnOnce(QInput<'_>) -> QOutput) -> (Tensor<2>, Tensor<2>) {
        let output = network(QInput::after(&self.history.with_state(state.clone()), &self.observation));
        (output.q, output.state.unwrap_or(state))
    }
}

impl Sequences {
    /// Copies a batch to the device.
    pub fn new(batch: &SequenceBatch, spec: &EnvSpec, device: &Device) -> Result<Self> {
        Upload::together(device, |upload| Self::upload(batch, spec, upload))
    }

    pub(super) fn upload(batch: &SequenceBatch, spec: &EnvSpec, upload: &mut Upload) -> Result<Self> {
        let len = batch.weight.len();
        let trained = batch.valid.len();
        let start = batch.burn_in_steps * len;
        let state = upload.tensor(&batch.state, [len, batch.state.len() / len]);
        let mut segment = |items| Segment::upload(batch, items, spec, &state, upload);
        let burn_in = (start > 0).then(|| segment(0..start)).transpose()?;
        let items = batch.bootstrap_row.iter().enumerate().map(|(item, row)| (row * len + item % len) as i32);
        Ok(Self {
            training: segment(start..start + trained)?,
            lookahead: segment(start + trained..batch.prev_reward.len())?,
            warm_up: burn_in.map(|steps| (steps, upload.tensor(&ones_where(&batch.restarts, false), [len, 1]))),
            valid: upload.tensor(&ones_where(&batch.valid, true), [trained / len, len]),
            action: action_tensor(batch.action.values(), &spec.action, upload)?,
            reward: upload.tensor(&batch.reward, [trained, 1]),
            discount: upload.tensor(&batch.discount, [trained, 1]),
            bootstrap_item: upload.indices(&Vec::from_iter(items)),
            state,
        })
    }

    /// Its tensors, for a graph to look at.
    pub(super) fn tensors(&self) -> Vec<AnyTensor> {
        let mut tensors = vec![&self.state, &self.valid, &self.action, &self.reward, &self.discount];
        let mut segments = vec![&self.training, &self.lookahead];
        if let Some((steps, goes_on)) = &self.warm_up {
            segments.push(steps);
            tensors.push(goes_on);
        }
        tensors.extend(segments.iter().map(|segment| &segment.history.previous));
        let observations = segments.iter().flat_map(|segment| segment.observation.tensors());
        let floats = tensors.into_iter().cloned().map(AnyTensor::new);
        floats.chain(observations).chain([AnyTensor::of_indices(self.bootstrap_item.clone())]).collect()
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

fn ones_where(flags: &[bool], wanted: bool) -> Vec<f32> {
    flags.iter().map(|&flag| f32::from(flag == wanted)).collect()
}
