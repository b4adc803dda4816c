//! One dense layer, plain or noisy (Fortunato et al. 2018).

use rand::RngExt;
use rand_distr::StandardNormal;
use rlburn_core::{Result, Rng};
use rlburn_kernels::{DenseOptions, dense};

use crate::burn::module::{Module, Param};
use crate::layout::OwnLayout;
use crate::{Activation, Initializer, Precision, Tensor, burn, tensor};

/// One dense layer, on the fast kernels.
#[derive(Module, Debug)]
pub struct Linear {
    layout: OwnLayout,
    /// `[inputs, outputs]`
    weight: Param<Tensor<2>>,
    bias: Option<Param<Tensor<1>>>,
    /// In a noisy layer, the scale of the noise on each weight and on each bias.
    weight_sigma: Option<Param<Tensor<2>>>,
    bias_sigma: Option<Param<Tensor<1>>>,
    #[module(skip)]
    precision: Precision,
}

impl Linear {
    /// Initialises a layer, and multiplies its weights and biases by `scale`. It multiplies in f32, as an output layer
    /// should.
    ///
    /// With [`Init::Orthogonal`](crate::Init::Orthogonal), `scale` is the gain. PPO usually has √2 for a hidden layer,
    /// 1 for a value and 0.01 for a policy. [`Mlp::new`](crate::Mlp::new) builds hidden layers with the gain and the
    /// precision that the initializer has for them.
    pub fn new(inputs: usize, outputs: usize, scale: f32, initializer: &mut Initializer) -> Result<Self> {
        let (weight, bias) = initializer.layer([inputs, outputs], scale)?;
        Ok(Self::from_parameters(weight, bias, scale, initializer))
    }

    /// Initialises a hidden layer.
    pub(crate) fn hidden(inputs: usize, outputs: usize, initializer: &mut Initializer) -> Result<Self> {
        let (weight, bias) = initializer.layer([inputs, outputs], initializer.hidden_gain())?;
        Ok(Self { precision: initializer.precision, ..Self::from_parameters(weight, bias, 1.0, initializer) })
    }

    /// If the initializer makes noisy layers, the initial noise is multiplied by `scale`.
    fn from_parameters(
        weight: Param<Tensor<2>>,
        bias: Param<Tensor<1>>,
        scale: f32,
        initializer: &Initializer,
    ) -> Self {
        let [inputs, outputs] = weight.dims();
        let sigma = initializer.noise_scale.map(|sigma| scale * sigma / (inputs as f32).sqrt());
        Self {
            layout: OwnLayout,
            weight,
            bias: Some(bias),
            weight_sigma: sigma.map(|sigma| initializer.filled([inputs, outputs], sigma)),
            bias_sigma: sigma.map(|sigma| initializer.filled([outputs], sigma)),
            precision: Precision::F32,
        }
    }

    /// Removes the bias.
    #[must_use]
    pub(crate) fn without_bias(self) -> Self {
        Self { bias: None, bias_sigma: None, ..self }
    }

    /// `[N, inputs]` to `[N, outputs]`.
    pub fn forward(&self, input: Tensor<2>, activation: Activation) -> Tensor<2> {
        dense(input, self.weight.val(), self.bias.as_ref().map(Param::val), self.options(activation))
    }

    /// With factorised noise, `W = μ + σ ⊙ (ε_in ⊗ ε_out)`. It is never built: `xW = xμ + ((x ⊙ ε_in) σ) ⊙ ε_out`.
    pub(crate) fn forward_noisy(&self, input: Tensor<2>, activation: Activation, noise: &mut Option<Rng>) -> Tensor<2> {
        let (Some(sigma), Some(rng)) = (&self.weight_sigma, noise) else { return self.forward(input, activation) };
        let device = input.device().without_autodiff();
        let [input_noise, output_noise] = sigma.dims().map(|len| {
            let normals = (0..len).map(|_| rng.sample::<f32, _>(StandardNormal));
            tensor(&Vec::from_iter(normals.map(|normal| normal.abs().sqrt().copysign(normal))), [1, len], &device)
        });
        let bias_sigma = self.bias_sigma.as_ref().map(Param::val);
        let options = self.options(Activation::Identity);
        let deviation = dense(input.clone() * input_noise, sigma.val(), bias_sigma, options) * output_noise;
        activation.apply(self.forward(input, Activation::Identity) + deviation)
    }

    fn options(&self, activation: Activation) -> DenseOptions {
        let mut options = DenseOptions::from(activation);
        options.precision = self.precision;
        options
    }
}

#[cfg(test)]
mod tests {
    use rlburn_core::{Seed, Summary};

    use super::*;
    use crate::{Device, Init, values};

    /// With σ = 0.5/√4 and E|ε| = √(2/π), the variance is σ² E|ε| (1 + E|ε| Σx²). Plain normal noise would give 1.94.
    #[test]
    fn noise_has_the_factorised_variance_around_the_mean_weights() {
        let (cpu, mut noise) = (Device::flex(), Some(Seed::new(1).rng()));
        let mut initializer = Initializer::new(Init::Pytorch, Seed::new(0), &cpu);
        initializer.noise_scale = Some(0.5);
        let (layer, input) =
            (Linear::new(4, 1, 1.0, &mut initializer).unwrap(), tensor(&[1., 2., 3., 4.], [1, 4], &cpu));
        let pass =
            |noise: &mut _| f64::from(values(layer.forward_noisy(input.clone(), Activation::Identity, noise))[0]);
        let (mean, found) = (pass(&mut None), Summary::of((0..20_000).map(|_| pass(&mut noise))));
        let size = (2.0 / std::f64::consts::PI).sqrt();
        let variance = size * (1.0 + size * 30.0) / 16.0;
        assert!((found.mean - mean).abs() < 0.03 && (found.std.powi(2) / variance - 1.0).abs() < 0.04, "{found:?}");
    }
}
