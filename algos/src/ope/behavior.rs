//! A model of the behaviour policy, which is fitted to the logged actions as a classifier.

use rand::seq::IndexedRandom;
use rlburn_core::{Result, Schedule, Seed};
use rlburn_models::{Categorical, Device, FeedForward, Learnable, ModelBuilder, PlainModel, Role, tensor, values};
use rlburn_replay::Dataset;

use super::units::Units;
use super::{FqeConfig, batches};
use crate::{AdamConfig, Optimizer};

/// A fit makes this many passes, within the bounds on its updates. By default FQE makes at least 200.
const PASSES: usize = 16;
const MIN_UPDATES: usize = 80;
const MAX_UPDATES: usize = 600;

/// The precision of a Gaussian prior on each weight, so that weight decay fades as the steps grow in number.
const PRIOR_PRECISION: f64 = 4.0;

/// What the model is shown of each logged step.
pub(super) struct BehaviorInputs<'a> {
    data: &'a Dataset,
    /// π of each distinct observation: `[N, A]`.
    target: &'a [f32],
    actions: usize,
    units: Units,
    device: &'a Device,
}

impl<'a> BehaviorInputs<'a> {
    pub(super) fn new(data: &'a Dataset, target: &'a [f32], device: &'a Device) -> Result<Self> {
        let actions = target.len() / data.distinct_observations();
        Ok(Self { data, target, actions, units: Units::of_observations(data)?, device })
    }

    /// μ̂ at the steps with these indices, as `network` has it.
    fn behavior(&self, network: &PlainModel, steps: &[usize]) -> Result<Categorical> {
        let indices = steps.iter().map(|&step| self.data.steps()[step].observation);
        let observation = self.units.observe(self.data.spec(), self.data.inputs(indices.clone()), self.device)?;
        let target = indices.flat_map(|index| &self.target[index * self.actions..][..self.actions]);
        let target = Vec::from_iter(target.copied());
        let target = tensor(&target, [steps.len(), self.actions], self.device);
        let outputs = network.forward(&observation, None);
        let preferences = outputs.clone().narrow(1, 0, self.actions);
        let agreement = outputs.narrow(1, self.actions, 1);
        Ok(Categorical::new(observation.mask(preferences + agreement * target)))
    }
}

/// `μ̂(·|s) = softmax(f(s) + g(s) π(·|s))`. By g, it can avoid π's choice in a region, whatever that is.
///
/// f and g share one hidden layer: a deeper or normalised network learns the noise in the actions first.
pub(super) struct BehaviorModel<'a> {
    inputs: &'a BehaviorInputs<'a>,
    network: Learnable<PlainModel>,
}

impl<'a> BehaviorModel<'a> {
    /// Minimises `−mean ln μ̂(aₜ|sₜ)` over the steps with these indices, of which there must be some.
    pub(super) fn fit(inputs: &'a BehaviorInputs<'a>, steps: &[usize], seed: Seed) -> Result<Self> {
        let spec = inputs.data.spec();
        let model = ModelBuilder::new(FqeConfig::model_for(spec).layer_norm(false).hidden_sizes(vec![64]));
        let role = Role::new(inputs.actions + 1);
        let mut network = Learnable::new(model.for_roles(spec, inputs.device)(role, seed.derive("network"))?);

        let is_image = spec.images().next().is_some();
        let minibatch_size = if is_image { 32 } else { 256 };
        let learning_rate = if is_image { 1e-3 } else { 2e-2 };
        let updates = (PASSES * steps.len() / minibatch_size).clamp(MIN_UPDATES, MAX_UPDATES) as u64;
        let mut adam = AdamConfig::default()
            .learning_rate(Schedule::linear((0, learning_rate), (updates, 0.0)))
            .epsilon(1e-8)
            .weight_decay(PRIOR_PRECISION / steps.len() as f64)
            .init()?;

        let actions = inputs.data.actions().values().as_slice::<i64>()?;
        let mut rng = seed.derive("minibatches").rng();
        for update in 0..updates {
            let minibatch = Vec::from_iter(steps.sample(&mut rng, minibatch_size).copied());
            let taken = Vec::from_iter(minibatch.iter().map(|&step| actions[step] as f32));
            let behavior = inputs.behavior(network.tracked(), &minibatch)?;
            let loss = -behavior.log_probability(tensor(&taken, [taken.len(), 1], inputs.device)).mean();
            let gradients = network.backward(&loss);
            network.change_parameters(|parameters| adam.step(parameters, &gradients, update))?;
        }
        Ok(Self { inputs, network })
    }

    /// Shows `visit` each of these steps, with μ̂ of every action at its observation.
    pub(super) fn predict(&self, steps: &[usize], mut visit: impl FnMut(usize, &[f32])) -> Result<()> {
        for range in batches(steps.len(), self.inputs.data.spec()) {
            let steps = &steps[range];
            let behavior = self.inputs.behavior(&self.network, steps)?;
            let probabilities = values(behavior.log_probabilities().exp());
            steps.iter().zip(probabilities.chunks(self.inputs.actions)).for_each(|(&step, row)| visit(step, row));
        }
        Ok(())
    }
}
