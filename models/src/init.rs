//! First weights.

use rand::RngExt;
use rand_distr::StandardNormal;
use rlburn_core::{Error, Result, Rng, Seed};
use serde::{Deserialize, Serialize};

use crate::burn::module::Param;
use crate::{Device, Nonlinearity, Precision, Simd, Tensor, tensor};

/// The most weights in one network: a gigabyte of them.
const MOST_WEIGHTS: usize = 1 << 28;

/// How a layer's first weights are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Init {
    /// PyTorch's default: weights and biases uniform within ±1/√fan-in.
    Pytorch,
    /// He et al. 2015: normal weights with a variance of 2/fan-in, and zero biases.
    Kaiming,
    /// Glorot and Bengio 2010: weights uniform within ±√(6 / (fan-in + fan-out)), and zero biases.
    Xavier,
}

/// Draws the layers of one network, in the order in which they are asked for.
#[derive(Clone, Debug)]
pub struct Initializer {
    init: Init,
    rng: Rng,
    device: Device,
    drawn: usize,
    pub(crate) precision: Precision,
    /// σ₀, while dense layers are to be noisy.
    pub(crate) noise_scale: Option<f32>,
    /// Whether layers are to be normalised before their activation.
    pub(crate) layer_norm: bool,
    pub(crate) activation: Nonlinearity,
}

impl Initializer {
    /// One seed gives the same weights on every device.
    pub fn new(init: Init, seed: Seed, device: &Device) -> Self {
        let (rng, device) = (seed.derive("weights").rng(), device.clone().without_autodiff());
        Self {
            init,
            rng,
            device,
            drawn: 0,
            precision: Precision::F32,
            noise_scale: None,
            layer_norm: false,
            activation: Nonlinearity::Relu,
        }
    }

    /// Has convolutions and hidden layers multiply in this precision, if the device can. Output layers keep to f32.
    pub fn with_precision(self, precision: Precision) -> Result<Self> {
        if precision.is_available(&self.device) {
            return Ok(Self { precision, ..self });
        }
        let lack = format!("needs a processor with AVX512-BF16, which this device ({}) lacks", Simd::current());
        Err(Error::setting("model.precision", format!("cannot be bf16: that {lack}; use f32")))
    }

    /// A weight whose last axis is the outputs, and its bias. Both are multiplied by `scale`.
    pub fn layer<const D: usize>(
        &mut self,
        shape: [usize; D],
        scale: f32,
    ) -> Result<(Param<Tensor<D>>, Param<Tensor<1>>)> {
        let len = self.count(&shape)?;
        let (outputs, fan_in) = (shape[D - 1], (len / shape[D - 1]) as f32);
        let fan_out = (len / shape[D.saturating_sub(2)]) as f32;
        let mut draw = |is_bias: bool| match self.init {
            Init::Pytorch => scale * self.rng.random_range(-1.0..1.0) / fan_in.sqrt(),
            Init::Kaiming | Init::Xavier if is_bias => 0.0,
            Init::Kaiming => scale * self.rng.sample::<f32, _>(StandardNormal) * (2.0 / fan_in).sqrt(),
            Init::Xavier => scale * self.rng.random_range(-1.0..1.0) * (6.0 / (fan_in + fan_out)).sqrt(),
        };
        let weight: Vec<f32> = (0..len).map(|_| draw(false)).collect();
        let bias: Vec<f32> = (0..outputs).map(|_| draw(true)).collect();
        let (weight, bias) = (tensor(&weight, shape, &self.device), tensor(&bias, [outputs], &self.device));
        Ok((Param::from_tensor(weight), Param::from_tensor(bias)))
    }

    /// A parameter that is uniform within ±`bound`, whatever the scheme.
    pub fn uniform<const D: usize>(&mut self, shape: [usize; D], bound: f32) -> Result<Param<Tensor<D>>> {
        let values: Vec<f32> = (0..self.count(&shape)?).map(|_| bound * self.rng.random_range(-1.0..1.0)).collect();
        Ok(Param::from_tensor(tensor(&values, shape, &self.device)))
    }

    /// A parameter that starts at `value`.
    pub fn filled<const D: usize>(&self, shape: [usize; D], value: f32) -> Param<Tensor<D>> {
        Param::from_tensor(tensor(&vec![value; shape.iter().product()], shape, &self.device))
    }

    /// The number of weights in one more tensor, unless that makes the network too large.
    fn count(&mut self, shape: &[usize]) -> Result<usize> {
        let len = shape.iter().fold(1, |len: usize, side| len.saturating_mul(*side));
        self.drawn = self.drawn.saturating_add(len);
        if len == 0 || self.drawn > MOST_WEIGHTS {
            let problem = if len == 0 { "is empty".into() } else { format!("takes it past {MOST_WEIGHTS} weights") };
            return Err(Error::Invalid(format!("the model cannot be built: a layer of shape {shape:?} {problem}")));
        }
        Ok(len)
    }
}
