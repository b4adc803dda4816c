//! Minibatches of the steps that were just taken.

use rlburn_agents::Agent;
use rlburn_core::{Columns, ColumnsRef, Result, Samples, Values};
use rlburn_models::{Device, Observation, Tensor, Upload, tensor};

use super::sequences;
use crate::replay_buffer::transitions::action_tensor;

/// `N` steps of a sampler's batch, on a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rollout<'a> {
    /// `[N, ...]`, with any further parts and action mask.
    pub observation: Observation,
    /// `[N, width]`, as in [`Minibatch`](crate::Minibatch).
    pub action: Tensor<2>,
    /// `[N, 1]`: the λ-returns.
    pub returns: Tensor<2>,
    /// `[N]`: those, less the values that were acted with.
    pub advantages: Vec<f32>,
    samples: &'a Samples,
    items: &'a [usize],
}

impl<'a> Rollout<'a> {
    pub(super) fn new(
        agent: &impl Agent,
        samples: &'a Samples,
        items: &'a [usize],
        [values, returns]: [&[f32]; 2],
    ) -> Result<Self> {
        let mut action = agent.spec().action.zeros(items.len());
        items
            .iter()
            .enumerate()
            .try_for_each(|(index, &item)| action.item_mut(index).copy_from(samples.action.item(item)))?;
        Ok(Self {
            observation: gather(
                agent,
                items.iter().map(|&item| (samples.inputs.observation.item(item), samples.inputs.columns.item(item))),
            )?,
            action: action_tensor(action.values(), &agent.spec().action, &mut Upload::separately(agent.device()))?,
            returns: tensor(&Vec::from_iter(items.iter().map(|&item| returns[item])), [items.len(), 1], agent.device()),
            advantages: items.iter().map(|&item| returns[item] - values[item]).collect(),
            samples,
            items,
        })
    }

    /// What the agent recorded of these steps under `name`: `[N, width]`.
    pub fn column(&self, name: &str) -> Result<Tensor<2>> {
        column(self.samples, self.items, name, &self.returns.device())
    }

    /// Its `B` runs of consecutive steps of an episode: the recurrent state before each, `[B, S]`, and their lengths.
    pub(super) fn sequences(&self) -> Result<(Tensor<2>, Vec<usize>)> {
        let sequences = self.items.chunk_by(|&item, &next| sequences::follows(self.samples, item, next));
        let (starts, lengths): (Vec<usize>, _) = sequences.map(|sequence| (sequence[0], sequence.len())).unzip();
        Ok((column(self.samples, &starts, "state", &self.returns.device())?, lengths))
    }
}

/// What the agent recorded under `name` at these `items` of the batch: `[N, width]`.
pub(super) fn column(samples: &Samples, items: &[usize], name: &str, device: &Device) -> Result<Tensor<2>> {
    let all = samples.floats(name)?;
    let width = all.len() / samples.steps();
    let own: Vec<f32> = items.iter().flat_map(|item| &all[item * width..][..width]).copied().collect();
    Ok(tensor(&own, [items.len(), width], device))
}

/// Copies single observations and their columns to the agent's device, as one batch.
pub(super) fn gather<'a>(
    agent: &impl Agent,
    each: impl ExactSizeIterator<Item = (Values<'a>, ColumnsRef<'a>)>,
) -> Result<Observation> {
    let mut observations = agent.spec().observation.zeros(each.len());
    let mut all_columns = Columns::new(&agent.spec().columns(), each.len());
    for (index, (observation, columns)) in each.enumerate() {
        observations.item_mut(index).copy_from(observation)?;
        all_columns.copy_from(index, columns)?;
    }
    agent.observe_with(observations.values(), all_columns.view())
}
