//! Fitted Q Evaluation (Le, Voloshin and Yue 2019).

use rand::seq::SliceRandom;
use rlburn_core::settings::{positive, within};
use rlburn_core::{End, EnvSpec, Error, Inputs, Result, Rng, Schedule, Seed, Space, Summary, Values, settings};
use rlburn_models::{
    Device, FeedForward, Init, Learnable, ModelConfig, Observation, PlainModel, Role, Tensor, soft_update, tensor,
    values,
};
use rlburn_replay::Dataset;

use super::units::Units;
use super::{TargetPolicy, expectations, for_all_observations};
use crate::{Adam, AdamConfig, Optimizer};

/// The clock of the learning rate's schedule runs from 0 to this in each call of `train`.
const TICKS: u64 = 1 << 20;

const MAX_PASSES: usize = 10_000_000;

settings! {
    /// How the Q of a fixed policy is fitted to logged steps.
    pub struct FqeConfig {
        /// γ
        discount: f64 = 0.99,
        /// Passes over the data in one call of `train`, each of which is at most one Bellman backup. If unset, it is
        /// `10 / (1 − γ)` over `polyak`, and at least 200. For a γ of 1, the longest episode stands for `1 / (1 − γ)`.
        passes: Option<usize> = None,
        /// Steps in one update. If unset, it is a 32nd of the data, from 32 to 2,048 vectors or 256 images.
        minibatch_size: Option<usize> = None,
        /// Adam's.
        learning_rate: f64 = 1e-3,
        /// Whether that falls to 0 within each call of `train`, so that the last passes add little noise.
        anneal: bool = true,
        /// Gradients are scaled down to this norm.
        max_gradient_norm: f64 = 100.0,
        /// Training stops after a pass whose loss is below this. That shows a fit to one target, and not convergence.
        min_loss: f64 = 0.0,
        /// How far the target moves towards Q after each pass. 1 copies it.
        polyak: f64 = 1.0,
        /// Whether next values are held within what the logged rewards could sum to, so that Q cannot run away.
        bound_values: bool = true,
        /// Whether the network works in units that give the first data's vector observations and returns a size of 1.
        standardize: bool = true,
    }
}

impl FqeConfig {
    /// A network that suits these observations: RLlib's three layers of 32, or small convolutions and one layer of 128.
    /// Its layers are normalised, which keeps its guesses tame where the logs are thin.
    pub fn model(observation: &Space) -> ModelConfig {
        let model = ModelConfig::default().init(Init::Xavier).layer_norm(true);
        let with_convs = |channels: &[usize], kernel_sizes: &[usize], strides: &[usize]| {
            let model = model.clone().channels(channels.into()).kernel_sizes(kernel_sizes.into());
            model.strides(strides.into()).paddings(vec![0; channels.len()]).hidden_sizes(vec![128])
        };
        match *observation {
            Space::Image { height: 36.., width: 36.., .. } => with_convs(&[16, 32], &[8, 4], &[4, 2]),
            Space::Image { height, width, .. } => with_convs(&[16], &[height.min(width).min(3)], &[1]),
            _ => model.hidden_sizes(vec![32; 3]),
        }
    }

    /// The [`model`](Self::model) that suits the smallest image among all parts of an observation, if there is one.
    #[doc(hidden)]
    pub fn model_for(spec: &EnvSpec) -> ModelConfig {
        let shorter_side = |image: &&Space| image.shape()[1..].iter().min().copied();
        Self::model(spec.images().min_by_key(shorter_side).unwrap_or(&spec.observation))
    }

    /// Checks the settings, and initialises Q with `build`. The target starts as a copy.
    pub fn init<'a, N: FeedForward>(
        &self,
        policy: TargetPolicy<'a>,
        build: impl FnOnce(Role, Seed) -> Result<N>,
        seed: Seed,
    ) -> Result<Fqe<'a, N>> {
        within("fqe.discount", self.discount, 0.0..=1.0)?;
        within("fqe.passes", self.passes.unwrap_or(0), 0..=MAX_PASSES)?;
        within("fqe.minibatch_size", self.minibatch_size.unwrap_or(1), 1..)?;
        positive("fqe.learning_rate", self.learning_rate, 10.0)?;
        positive("fqe.max_gradient_norm", self.max_gradient_norm, f64::INFINITY)?;
        within("fqe.min_loss", self.min_loss, 0.0..)?;
        positive("fqe.polyak", self.polyak, 1.0)?;
        let rate =
            Schedule::linear((0, self.learning_rate), (TICKS, if self.anneal { 0.0 } else { self.learning_rate }));
        let adam = AdamConfig::default().learning_rate(rate).epsilon(1e-8).max_gradient_norm(self.max_gradient_norm);
        let online = Learnable::seeded(build(Role::valuing(policy.actions), seed.derive("fqe"))?, seed.derive("fqe"));
        let device = online.devices().pop().ok_or_else(|| Error::Invalid("the network has no parameters".into()))?;
        Ok(Fqe {
            config: self.clone(),
            policy,
            target: N::clone(&online),
            online,
            adam: adam.init()?,
            units: Units::PLAIN,
            rng: seed.derive("minibatches").rng(),
            device: device.without_autodiff(),
            fit: Fit::default(),
        })
    }
}

/// Q for a policy π, fitted by `mean (r + γ Σ π(a|s′) Q̄(s′, a) − Q(s, a))²`. Built by [`FqeConfig::init`].
///
/// A termination has no second term, and a time limit has. Q, its target Q̄ and Adam last from one `train` to the next.
///
/// ```
/// use rlburn_algos::{EstimatorConfig, FqeConfig, TargetPolicy};
/// use rlburn_core::{End, EnvSpec, Seed, Space, Values};
/// use rlburn_replay::{Dataset, LoggedColumns};
///
/// // A bandit whose two arms pay 1 and 0, and which was logged with each as likely as the other.
/// let spec = EnvSpec::new("bandit", Space::Discrete { count: 1 }, Space::Discrete { count: 2 });
/// let (states, ends) = (Values::new(&[0i64; 2]), [Some(End::Terminated); 2]);
/// let columns = LoggedColumns::new(states, Values::new(&[0i64, 1]), &[1.0, 0.0], &ends, states);
/// let data = Dataset::from_columns(&spec, columns.with_probabilities(&[0.5; 2]))?;
///
/// let policy = TargetPolicy::new(&spec, |states| Ok([0.8, 0.2].repeat(states.as_slice::<i64>()?.len())))?;
/// let (model, cpu) = (FqeConfig::model(&spec.observation), rlburn_models::device("cpu")?);
/// let mut fqe = FqeConfig::default().init(policy, model.builder(&spec.observation, &cpu), Seed::new(0))?;
/// fqe.train(&data)?;
/// let estimates = EstimatorConfig::default().estimate(&mut fqe, &data, Seed::new(0))?;
/// assert!((estimates.direct?.value - 0.8).abs() < 0.01 && (estimates.importance?.value - 0.8).abs() < 1e-6);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Fqe<'a, N = PlainModel> {
    pub(super) config: FqeConfig,
    pub(super) policy: TargetPolicy<'a>,
    online: Learnable<N>,
    target: N,
    adam: Adam,
    units: Units,
    rng: Rng,
    pub(super) device: Device,
    pub(super) fit: Fit,
}

/// How training has gone so far.
#[derive(Default)]
pub(super) struct Fit {
    /// For each pass, the mean of V̄ over the observations.
    pub(super) mean_values: Vec<f64>,
    pub(super) stopped_early: bool,
}

impl<N: FeedForward> Fqe<'_, N> {
    /// Makes its passes over `data`, and gives the mean loss of each, in the rewards' own units.
    pub fn train(&mut self, data: &Dataset) -> Result<Vec<f64>> {
        self.train_watched(data, |_| {})
    }

    /// As `train`, and shows `watcher` the loss of each pass as it ends.
    pub fn train_watched(&mut self, data: &Dataset, mut watcher: impl FnMut(f64)) -> Result<Vec<f64>> {
        let (probabilities, passes) = (self.probabilities(data)?, self.passes(data));
        if self.fit.mean_values.is_empty() && self.config.standardize && passes > 0 {
            self.units = Units::of(data, self.config.discount)?;
        }
        let is_bounded = self.config.bound_values && self.config.discount < 1.0;
        let [least, max_rows] =
            if is_bounded { self.possible_values(data) } else { [f64::NEG_INFINITY, f64::INFINITY] };
        let (mut order, mut losses) = (Vec::from_iter(0..data.steps().len()), Vec::new());
        for pass in 0..passes as u64 {
            // Q̄ stands still during a pass, so it sees each observation once.
            let next_q = for_all_observations(data, |inputs| self.q_of(&self.target, inputs))?;
            let mut next_values = expectations(&probabilities, &next_q, self.policy.actions);
            next_values.iter_mut().for_each(|value| *value = value.clamp(least as f32, max_rows as f32));
            self.fit
                .mean_values
                .push(next_values.iter().copied().map(f64::from).sum::<f64>() / next_values.len() as f64);
            order.shuffle(&mut self.rng);
            let loss = self.pass(data, &order, &next_values, pass * TICKS / passes as u64)?;
            if !loss.is_finite() {
                return Err(Error::Failed(format!("the loss of FQE is not finite ({loss}) in pass {}", pass + 1)));
            }
            losses.push(loss);
            watcher(loss);
            self.fit.stopped_early = loss < self.config.min_loss;
            if self.fit.stopped_early {
                break;
            }
            self.update_target(None)?;
        }
        Ok(losses)
    }

    /// The passes that `train` makes over `data`, unless it stops early.
    pub fn passes(&self, data: &Dataset) -> usize {
        let enough = || ((10.0 * self.horizon(data) / self.config.polyak).round() as usize).clamp(200, MAX_PASSES);
        self.config.passes.unwrap_or_else(enough)
    }

    /// The steps within which most of a value is earned.
    pub(super) fn horizon(&self, data: &Dataset) -> f64 {
        let longest = || data.steps().split_inclusive(|step| step.end.is_some()).map(<[_]>::len).max().unwrap_or(1);
        if self.config.discount < 1.0 { 1.0 / (1.0 - self.config.discount) } else { longest() as f64 }
    }

    /// The least and the most that rewards like those of `data` sum to within the horizon.
    pub(super) fn possible_values(&self, data: &Dataset) -> [f64; 2] {
        let rewards = Summary::of(data.steps().iter().map(|step| step.reward));
        [rewards.min.min(0.0), rewards.max.max(0.0)].map(|reward| reward * self.horizon(data))
    }

    /// One update for each minibatch of the steps in this `order`. Gives their mean loss.
    fn pass(&mut self, data: &Dataset, order: &[usize], next_values: &[f32], tick: u64) -> Result<f64> {
        let max_rows = if data.spec().images().next().is_some() { 256 } else { 2048 };
        let size = self.config.minibatch_size.unwrap_or((order.len() / 32).clamp(32, max_rows));
        let (steps, actions, unit) =
            (data.steps(), data.actions().values().as_slice::<i64>()?, f64::from(self.units.value));
        let mut losses = Vec::new();
        for minibatch in order.chunks(size) {
            // Both are 0 but for the action taken, which spares the graph a gather.
            let shape = [minibatch.len(), self.policy.actions];
            let [mut taken, mut targets] = [(); 2].map(|()| vec![0.0; shape[0] * shape[1]]);
            for (row, &index) in minibatch.iter().enumerate() {
                let (step, place) = (steps[index], row * shape[1] + actions[index] as usize);
                let discount = if step.end == Some(End::Terminated) { 0.0 } else { self.config.discount };
                let target = step.reward + discount * f64::from(next_values[step.next_observation]);
                (taken[place], targets[place]) = (1.0, (target / unit) as f32);
            }
            let observation = self.observe(data.inputs(minibatch.iter().map(|&index| steps[index].observation)))?;
            let q = self.online.tracked().forward(&observation, None);
            let errors = q * tensor(&taken, shape, &self.device) - tensor(&targets, shape, &self.device);
            let loss = errors.square().sum() / shape[0] as f32;
            let gradients = self.online.backward(&loss);
            self.online.change_parameters(|parameters| self.adam.step(parameters, &gradients, tick))?;
            losses.push(loss.without_autodiff());
        }
        let losses = values(Tensor::cat(losses, 0));
        Ok(unit * unit * losses.iter().copied().map(f64::from).sum::<f64>() / losses.len() as f64)
    }

    /// `Q̄ ← τQ + (1 − τ)Q̄`, where τ is `polyak` or, if that is `None`, the setting. 0 changes nothing.
    pub fn update_target(&mut self, polyak: Option<f64>) -> Result<()> {
        let polyak = polyak.unwrap_or(self.config.polyak);
        within("fqe.polyak", polyak, 0.0..=1.0).map(|()| soft_update(&mut self.target, &self.online, polyak))
    }

    /// `Q(s, a)` for `N` observations and as many actions.
    pub fn estimate_q(&self, observations: Values<'_>, actions: &[usize]) -> Result<Vec<f32>> {
        let (q, count) = (self.q(self.policy.inputs(observations)?)?, self.policy.actions);
        if actions.len() * count != q.len() || actions.iter().any(|&action| action >= count) {
            return Err(Error::Invalid(format!(
                "each of {} observations needs one action below {count}",
                q.len() / count
            )));
        }
        Ok(q.chunks(count).zip(actions).map(|(q, &action)| q[action]).collect())
    }

    /// `V(s) = Σ π(a|s) Q(s, a)` for `N` observations.
    pub fn estimate_v(&mut self, observations: Values<'_>) -> Result<Vec<f32>> {
        let inputs = self.policy.inputs(observations)?;
        let probabilities = self.policy.given(&inputs)?;
        Ok(expectations(&probabilities, &self.q(inputs)?, self.policy.actions))
    }

    /// `[N, A]`
    pub(super) fn q(&self, inputs: Inputs) -> Result<Vec<f32>> {
        self.q_of(&self.online, inputs)
    }

    /// π of each of the data's distinct observations: `[N, A]`.
    pub(super) fn probabilities(&mut self, data: &Dataset) -> Result<Vec<f32>> {
        let [own, logged] =
            [&self.policy.spec, data.spec()].map(|spec| format!("{} and {}", spec.describe_observation(), spec.action));
        if own != logged {
            return Err(Error::Invalid(format!("the policy is for {own}, but the data has {logged}")));
        }
        for_all_observations(data, |inputs| self.policy.given(&inputs))
    }

    fn q_of(&self, network: &N, inputs: Inputs) -> Result<Vec<f32>> {
        let mut q = values(network.forward(&self.observe(inputs)?, None));
        q.iter_mut().for_each(|q| *q *= self.units.value);
        Ok(q)
    }

    fn observe(&self, inputs: Inputs) -> Result<Observation> {
        self.units.observe(&self.policy.spec, inputs, &self.device)
    }
}

#[cfg(test)]
mod tests {
    use rlburn_replay::LoggedColumns;

    use super::*;

    /// Of a network that has no hidden layer, so that a blend of weights is a blend of values.
    #[test]
    fn the_target_moves_by_the_fraction_given_and_an_explicit_zero_is_not_the_setting() {
        let spec = EnvSpec::new("any", Space::Discrete { count: 1 }, Space::Discrete { count: 1 });
        let zero = Values::new(&[0i64]);
        let data = Dataset::from_columns(&spec, LoggedColumns::new(zero, zero, &[1.0], &[None], zero)).unwrap();
        let (model, cpu) = (ModelConfig::default().hidden_sizes(vec![]), Device::flex());
        let config = FqeConfig::default().polyak(0.5).min_loss(1e9).learning_rate(0.5);
        let policy = TargetPolicy::new(&spec, |_| Ok(vec![1.0])).unwrap();
        let mut fqe = config.init(policy, model.builder(&spec.observation, &cpu), Seed::new(0)).unwrap();
        let first = fqe.q(data.inputs(0..1)).unwrap()[0];

        // The early stop comes before the target's move.
        assert_eq!(fqe.train(&data).unwrap().len(), 1);
        let gap = fqe.q(data.inputs(0..1)).unwrap()[0] - first;
        assert!((gap.abs() - 1.0).abs() < 1e-4);
        for (polyak, fraction) in [(Some(0.0), 0.0), (None, 0.5), (Some(0.2), 0.6), (Some(1.0), 1.0)] {
            fqe.update_target(polyak).unwrap();
            assert!((fqe.q_of(&fqe.target, data.inputs(0..1)).unwrap()[0] - first - fraction * gap).abs() < 1e-5);
        }
        assert!(fqe.update_target(Some(1.5)).is_err());
    }
}
