//! Minibatches of single transitions.

use rlburn_agents::{Agent, OffPolicyAgent};
use rlburn_core::{Columns, Dtype, EnvSpec, Result, Samples, Space, Values};
use rlburn_models::{AnyTensor, Device, Observation, Tensor, Upload};
use rlburn_replay::{Batch, Replay, SampleId};

use super::check_is_feed_forward;
use crate::equations::td_target;
use crate::{ReplayBuffer, Sampled};

/// `N` samples from replay, on a device. The target of each is `reward + discount · value(next_observation)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Minibatch {
    /// `[N, ...]`, with any further parts and action mask.
    pub observation: Observation,
    /// `[N, 1]` indices or, for continuous actions, `[N, D]` numbers that run from −1 to 1 between their bounds.
    pub action: Tensor<2>,
    /// `[N, 1]`: the discounted sum of the rewards of up to n steps.
    pub reward: Tensor<2>,
    /// `[N, 1]`: 0 if the episode terminated within those steps, or else γ to their number.
    pub discount: Tensor<2>,
    /// `[N, ...]`
    pub next_observation: Observation,
    /// What replay kept of the policy's columns.
    columns: Vec<(&'static str, Tensor<2>)>,
    next_columns: Vec<(&'static str, Tensor<2>)>,
}

impl Minibatch {
    /// Copies a batch to the device of `agent`, which [observes](Agent::observe_with) it.
    pub fn for_agent(batch: &Batch, agent: &impl Agent) -> Result<Self> {
        Upload::together(agent.device(), |upload| Self::observed_by(agent, batch, upload))
    }

    fn observed_by(agent: &impl Agent, batch: &Batch, upload: &mut Upload) -> Result<Self> {
        let now = agent.observe_in(upload, batch.observation.values(), batch.columns.view())?;
        let next = agent.observe_in(upload, batch.next_observation.values(), batch.next_columns.view())?;
        Self::around([now, next], batch, agent.spec(), upload)?.with_columns(batch, agent.spec(), upload)
    }

    /// Copies a batch from environments like `spec` to the device. [`for_agent`](Self::for_agent) also suits agents
    /// that normalise their observations.
    pub fn new(batch: &Batch, spec: &EnvSpec, device: &Device) -> Result<Self> {
        Upload::together(device, |upload| {
            let now = Observation::upload(spec, batch.observation.values(), batch.columns.view(), upload)?;
            let next = Observation::upload(spec, batch.next_observation.values(), batch.next_columns.view(), upload)?;
            Self::around([now, next], batch, spec, upload)?.with_columns(batch, spec, upload)
        })
    }

    /// Observations that have been made already, and the rest of `batch` but for the policy's columns.
    pub(super) fn around(
        [observation, next_observation]: [Observation; 2],
        batch: &Batch,
        spec: &EnvSpec,
        upload: &mut Upload,
    ) -> Result<Self> {
        let shape = [batch.reward.len(), 1];
        Ok(Self {
            observation,
            action: action_tensor(batch.action.values(), &spec.action, upload)?,
            reward: upload.tensor(&batch.reward, shape),
            discount: upload.tensor(&batch.discount, shape),
            next_observation,
            columns: Vec::new(),
            next_columns: Vec::new(),
        })
    }

    fn with_columns(self, batch: &Batch, spec: &EnvSpec, upload: &mut Upload) -> Result<Self> {
        let columns = recorded(&batch.columns, spec, batch.reward.len(), upload)?;
        let next_columns = recorded(&batch.next_columns, spec, batch.reward.len(), upload)?;
        Ok(Self { columns, next_columns, ..self })
    }

    /// Its tensors but for the policy's columns, for a graph to look at.
    pub(crate) fn tensors(&self) -> Vec<AnyTensor> {
        let steps = [&self.action, &self.reward, &self.discount].map(|column| AnyTensor::new(column.clone()));
        [self.observation.tensors(), self.next_observation.tensors(), steps.into()].concat()
    }

    /// `[N, width]`: what the agent recorded under `name` as it acted, if the loss has [asked](crate::Loss::columns)
    /// for it.
    pub fn column(&self, name: &str) -> Option<Tensor<2>> {
        self.columns.iter().find(|(own, _)| *own == name).map(|(_, values)| values.clone())
    }

    /// `[N, width]`: what the agent recorded under `name` at the next observation. It never sees an episode's last, so
    /// there this repeats the last value that it recorded.
    pub fn next_column(&self, name: &str) -> Option<Tensor<2>> {
        self.next_columns.iter().find(|(own, _)| *own == name).map(|(_, values)| values.clone())
    }

    /// From the values of all discrete actions, `[N, A]`, to that of the one taken: `[N, 1]`.
    pub fn of_action(&self, values: Tensor<2>) -> Tensor<2> {
        values.gather(1, self.action.clone().int())
    }

    /// `reward + discount · next_value`: `[N, 1]`.
    pub fn target(&self, next_value: Tensor<2>) -> Tensor<2> {
        td_target(self.reward.clone(), self.discount.clone(), next_value)
    }
}

/// The policy's columns among those of a batch from environments like `spec`, as floats.
fn recorded(
    columns: &Columns,
    spec: &EnvSpec,
    rows: usize,
    upload: &mut Upload,
) -> Result<Vec<(&'static str, Tensor<2>)>> {
    let is_recorded = |name: &str| spec.columns().iter().all(|column| column.name != name);
    let as_tensor = |(name, values): (&'static str, Values<'_>)| {
        let floats: Vec<f32> = match values.dtype() {
            Dtype::I64 => values.as_slice::<i64>()?.iter().map(|&index| index as f32).collect(),
            Dtype::U8 => values.as_bytes().iter().copied().map(f32::from).collect(),
            _ => values.as_slice()?.to_vec(),
        };
        Ok((name, upload.tensor(&floats, [rows, floats.len() / rows])))
    };
    columns.view().iter().filter(|(name, _)| is_recorded(name)).map(as_tensor).collect()
}

/// `[N, width]`: members of `space`, as a [`Minibatch`] has them.
pub(crate) fn action_tensor(actions: Values<'_>, space: &Space, upload: &mut Upload) -> Result<Tensor<2>> {
    let scaled = |(&value, (low, high)): (&f32, (&f32, &f32))| match high - low {
        span if span.is_finite() => 2.0 * (value - low) / span - 1.0,
        _ => value,
    };
    let floats: Vec<f32> = match space {
        Space::Continuous { low, high } => {
            actions.as_slice()?.iter().zip(low.iter().zip(high).cycle()).map(scaled).collect()
        }
        _ => actions.as_slice::<i64>()?.iter().map(|&index| index as f32).collect(),
    };
    Ok(upload.tensor(&floats, [floats.len() / space.elements(), space.elements()]))
}

impl<A: OffPolicyAgent> ReplayBuffer<A> for Replay {
    type Minibatch = Minibatch;

    fn check(&self, agent: &A) -> Result<()> {
        check_is_feed_forward(agent)
    }

    fn bytes_to_come(&self, samples: &Samples, steps: u64) -> Option<u64> {
        Some(self.bytes_to_come(samples.inputs.observation.items(0..samples.envs()), steps))
    }

    fn bytes_when_full(&self, samples: &Samples) -> u64 {
        self.bytes_when_full(samples.inputs.observation.items(0..samples.envs()))
    }

    fn append(&mut self, _: &A, samples: &Samples) -> Result<()> {
        self.append(samples)
    }

    fn columns(&self) -> Vec<&'static str> {
        self.kept_columns().iter().map(|column| column.name).collect()
    }

    fn can_draw(&self) -> bool {
        self.can_sample()
    }

    fn draw(&mut self, agent: &mut A, len: usize, steps: u64, are_first: bool) -> Result<Sampled<Minibatch>> {
        let is_prioritized = self.is_prioritized();
        let batch = self.sample(len, steps)?;
        if are_first {
            agent.calibrate(batch.observation.values());
        }
        Upload::together(agent.device(), |upload| {
            let sampled = Sampled::new(Minibatch::observed_by(agent, batch, upload)?);
            Ok(sampled.weighted_in(upload, is_prioritized, &batch.weight, &batch.ids))
        })
    }

    fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.set_priorities(ids, priorities)
    }

    fn n_step(&self) -> usize {
        self.returns().n_step
    }
}
