//! Distributions of actions, for `N` observations at once. Noise is always handed in, from our own random streams.

use std::f32::consts::TAU;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use rlburn_core::Rng;

use crate::burn::tensor::IndexingUpdateOp;
use crate::burn::tensor::activation::{log_softmax, softmax};
use crate::{Device, Tensor, tensor};

/// The noise that a distribution is sampled with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Noise {
    /// Standard normal noise: a mean of 0 and a variance of 1.
    Normal,
    /// Standard Gumbel noise. The argmax of logits plus this noise is a sample from their softmax.
    Gumbel,
}

impl Noise {
    /// Samples one number.
    #[doc(alias = "draw")]
    pub fn sample(self, rng: &mut Rng) -> f32 {
        match self {
            Self::Normal => rng.sample(StandardNormal),
            Self::Gumbel => -rng.sample::<f64, _>(Exp1).max(f64::MIN_POSITIVE).ln() as f32,
        }
    }

    /// The name of [`sample`](Self::sample) in release 0.1.0.
    #[doc(hidden)]
    pub fn draw(self, rng: &mut Rng) -> f32 {
        self.sample(rng)
    }

    /// Samples a tensor of independent numbers.
    pub fn tensor(self, shape: [usize; 2], rng: &mut Rng, device: &Device) -> Tensor<2> {
        let noise: Vec<f32> = (0..shape[0] * shape[1]).map(|_| self.sample(rng)).collect();
        tensor(&noise, shape, &device.clone().without_autodiff())
    }
}

/// A distribution over `A` discrete actions.
#[derive(Clone, Debug)]
pub struct Categorical {
    /// `[N, A]`
    log_probabilities: Tensor<2>,
}

impl Categorical {
    /// `π = softmax(logits)`, for `logits` `[N, A]`.
    pub fn new(logits: Tensor<2>) -> Self {
        Self { log_probabilities: log_softmax(logits, 1) }
    }

    /// `ln π` of every action: `[N, A]`.
    pub fn log_probabilities(&self) -> Tensor<2> {
        self.log_probabilities.clone()
    }

    /// `ln π(action)`, for indices `[N, 1]`.
    pub fn log_probability(&self, action: Tensor<2>) -> Tensor<2> {
        self.log_probabilities().gather(1, action.int())
    }

    /// `Σ π · values`, for `values` `[N, A]`: `[N, 1]`.
    pub fn expectation(&self, values: Tensor<2>) -> Tensor<2> {
        (self.log_probabilities().exp() * values).sum_dim(1)
    }

    /// `−Σ π ln π`: `[N, 1]`.
    pub fn entropy(&self) -> Tensor<2> {
        -self.expectation(self.log_probabilities())
    }

    /// A one-hot sample `[N, A]` whose gradient is that of `softmax((ln π + noise) / temperature)` (Jang et al. 2017),
    /// and its `ln π` `[N, 1]`. The noise is [`Noise::Gumbel`].
    pub fn gumbel_sample(&self, noise: Tensor<2>, temperature: f32) -> (Tensor<2>, Tensor<2>) {
        let relaxed = softmax((self.log_probabilities() + noise) / temperature, 1);
        let constant = relaxed.clone().without_autodiff();
        let action = relaxed - constant.clone() + one_hot(constant.clone().argmax(1).float(), constant.dims()[1]);
        (action.clone(), (action * self.log_probabilities()).sum_dim(1))
    }
}

/// The one-hot encoding `[N, choices]` of indices `[N, 1]`.
pub fn one_hot(index: Tensor<2>, choices: usize) -> Tensor<2> {
    let zeros = Tensor::<2>::zeros([index.dims()[0], choices], &index.device());
    zeros.scatter(1, index.clone().int(), index.ones_like(), IndexingUpdateOp::Add)
}

/// `D` independent normal numbers.
#[derive(Clone, Debug)]
pub struct Gaussian {
    mean: Tensor<2>,
    log_std: Tensor<2>,
}

impl Gaussian {
    /// From `[N, 2D]`: each row is the means, and then the logarithms of the standard deviations.
    pub fn new(parameters: Tensor<2>) -> Self {
        let dimensions = parameters.dims()[1] / 2;
        Self {
            mean: parameters.clone().narrow(1, 0, dimensions),
            log_std: parameters.narrow(1, dimensions, dimensions),
        }
    }

    /// Clamps each `ln σ`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_log_std_within(self, min: f32, max: f32) -> Self {
        Self { log_std: self.log_std.clamp(min, max), ..self }
    }

    /// `[N, 2D]`, as [`new`](Self::new) takes them.
    #[doc(hidden)]
    pub fn parameters(self) -> Tensor<2> {
        Tensor::cat(vec![self.mean, self.log_std], 1)
    }

    /// The logarithm of the density at `action` `[N, D]`: `[N, 1]`.
    pub fn log_probability(&self, action: Tensor<2>) -> Tensor<2> {
        self.log_density((action - self.mean.clone()) / self.log_std.clone().exp()).sum_dim(1)
    }

    /// `Σ (ln σ + ½ ln 2πe)`: `[N, 1]`.
    pub fn entropy(&self) -> Tensor<2> {
        (self.log_std.clone() + 0.5 * (1.0 + TAU.ln())).sum_dim(1)
    }

    /// The sample `tanh(μ + σ · noise)` `[N, D]`, through which gradients flow, and the logarithm of its density
    /// `[N, 1]` (Haarnoja et al. 2018). The noise is [`Noise::Normal`].
    pub fn squashed_sample(&self, noise: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        self.squashed_sample_with(noise, f32::EPSILON)
    }

    /// As [`squashed_sample`](Self::squashed_sample), with `min_slope` added to the slope of the `tanh`.
    #[doc(hidden)]
    pub fn squashed_sample_with(&self, noise: Tensor<2>, min_slope: f32) -> (Tensor<2>, Tensor<2>) {
        let action = (self.mean.clone() + self.log_std.clone().exp() * noise.clone()).tanh();
        let slope = -action.clone().square() + 1.0 + min_slope;
        (action, (self.log_density(noise) - slope.log()).sum_dim(1))
    }

    /// The logarithm of the density of each dimension, at `μ + σ · deviation`.
    fn log_density(&self, deviation: Tensor<2>) -> Tensor<2> {
        deviation.square() * -0.5 - self.log_std.clone() - 0.5 * TAU.ln()
    }
}

#[cfg(test)]
mod tests {
    use rlburn_core::Seed;

    use super::*;
    use crate::values;

    fn row(row: &[f32]) -> Tensor<2> {
        tensor(row, [1, row.len()], &Device::flex().autodiff())
    }

    #[track_caller]
    fn assert_near(found: Tensor<2>, expected: &[f32]) {
        let found = values(found);
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4), "{found:?}");
    }

    /// Counting the Gaussian's density once for each dimension would give −3.6953.
    #[test]
    fn a_squashed_density_counts_each_dimension_once() {
        let (action, log_probability) = Gaussian::new(row(&[0.0; 4])).squashed_sample(row(&[0.5, 0.5]));
        assert_near(action, &[0.46212; 2]);
        assert_near(log_probability, &[-1.6074]);
    }

    #[test]
    fn a_gaussian_has_the_density_and_entropy_of_its_standard_deviation() {
        let gaussian = Gaussian::new(row(&[1.0, -1.0, 2f32.ln(), 0.0]));
        assert_near(gaussian.log_probability(row(&[3.0, -1.0])), &[-3.03102]);
        assert_near(gaussian.entropy(), &[3.53102]);
    }

    #[test]
    fn large_logits_stay_finite() {
        let categorical = Categorical::new(row(&[1000.0, 1000.0 + 3f32.ln()]));
        assert_near(categorical.entropy(), &[0.56234]);
        assert_near(categorical.log_probability(row(&[1.0])), &[0.75f32.ln()]);
        assert_near(Categorical::new(row(&[0.0, -1e4])).entropy(), &[0.0]);
    }

    /// The relaxed sample is (¼, ¾), whose second element has the slope ¼ · ¾ / τ.
    #[test]
    fn a_gumbel_sample_is_one_hot_with_the_gradient_of_the_softmax() {
        let logits = row(&[0.0, 0.0]).require_grad();
        let (action, log_probability) = Categorical::new(logits.clone()).gumbel_sample(row(&[0.0, 9f32.ln()]), 2.0);
        assert_eq!(values(action.clone()), [0.0, 1.0]);
        assert_near(log_probability, &[0.5f32.ln()]);
        assert_near(logits.grad(&(action * row(&[0.0, 1.0])).sum().backward()).unwrap(), &[-0.09375, 0.09375]);
    }

    #[test]
    fn gumbel_samples_follow_the_probabilities() {
        let (cpu, len) = (Device::flex(), 20_000);
        let categorical = Categorical::new(tensor(&[0.1f32, 0.2, 0.7].map(f32::ln).repeat(len), [len, 3], &cpu));
        let (action, _) = categorical.gumbel_sample(Noise::Gumbel.tensor([len, 3], &mut Seed::new(0).rng(), &cpu), 1.0);
        let fractions = values(action.mean_dim(0));
        assert!(
            fractions.iter().zip([0.1, 0.2, 0.7]).all(|(fraction, expected)| (fraction - expected).abs() < 0.01),
            "{fractions:?}"
        );
    }
}
