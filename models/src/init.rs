//! Initial weights.

use std::f32::consts::SQRT_2;

use rand::RngExt;
use rand_distr::StandardNormal;
use rlburn_core::{Error, Result, Rng, Seed};
use serde::{Deserialize, Serialize};

use crate::burn::module::Param;
use crate::orthogonal::orthogonal;
use crate::{Activation, Device, Precision, Simd, Tensor, tensor};

/// The most weights in one network: a gigabyte of them.
pub(crate) const MAX_WEIGHTS: usize = 1 << 28;

/// How a layer's weights are initialised.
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
    /// Saxe et al. 2014, as `torch.nn.init.orthogonal_`: the `[outputs, fan-in]` matrix has orthonormal rows or
    /// columns, whichever are fewer, times a gain. Biases are zero.
    ///
    /// The gains are those usual in PPO: √2 for a [`Conv2d`](crate::Conv2d) and for the hidden layers of an
    /// [`Mlp`](crate::Mlp), whatever the activation, and `scale` for an output layer or any other
    /// [`Linear`](crate::Linear).
    Orthogonal,
}

/// Initialises the layers of one network, in the order in which they are asked for.
#[derive(Clone, Debug)]
pub struct Initializer {
    init: Init,
    rng: Rng,
    device: Device,
    /// How many it has initialised.
    weights: usize,
    pub(crate) precision: Precision,
    /// σ₀, while dense layers are to be noisy.
    pub(crate) noise_scale: Option<f32>,
    /// Whether layers are to be normalised before their activation.
    pub(crate) layer_norm: bool,
    pub(crate) activation: Activation,
}

impl Initializer {
    /// One seed gives the same weights on every device.
    pub fn new(init: Init, seed: Seed, device: &Device) -> Self {
        Self {
            init,
            rng: seed.derive("weights").rng(),
            device: device.clone().without_autodiff(),
            weights: 0,
            precision: Precision::F32,
            noise_scale: None,
            layer_norm: false,
            activation: Activation::Relu,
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

    /// Where the layers are made, for any of burn's own beside them.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A weight whose last axis is the outputs, and its bias. Both are multiplied by `scale`.
    pub fn layer<const D: usize>(
        &mut self,
        shape: [usize; D],
        scale: f32,
    ) -> Result<(Param<Tensor<D>>, Param<Tensor<1>>)> {
        let len = self.count(&shape)?;
        let outputs = shape[D - 1];
        let fan_in = len / outputs;
        let fan_out = len / shape[D.saturating_sub(2)];
        let rng = &mut self.rng;
        let pytorch = |rng: &mut Rng| scale * rng.random_range(-1.0..1.0) / (fan_in as f32).sqrt();
        let kaiming = |rng: &mut Rng| scale * rng.sample::<f32, _>(StandardNormal) * (2.0 / fan_in as f32).sqrt();
        let xavier_bound = (6.0 / (fan_in as f32 + fan_out as f32)).sqrt();
        let weight: Vec<f32> = match self.init {
            Init::Pytorch => (0..len).map(|_| pytorch(rng)).collect(),
            Init::Kaiming => (0..len).map(|_| kaiming(rng)).collect(),
            Init::Xavier => (0..len).map(|_| scale * rng.random_range(-1.0..1.0) * xavier_bound).collect(),
            Init::Orthogonal => orthogonal(fan_in, outputs, scale, rng),
        };
        let bias: Vec<f32> = match self.init {
            Init::Pytorch => (0..outputs).map(|_| pytorch(rng)).collect(),
            Init::Kaiming | Init::Xavier | Init::Orthogonal => vec![0.0; outputs],
        };
        let weight = Param::from_tensor(tensor(&weight, shape, &self.device));
        let bias = Param::from_tensor(tensor(&bias, [outputs], &self.device));
        Ok((weight, bias))
    }

    /// The `scale` of a convolution or a hidden layer.
    pub(crate) fn hidden_gain(&self) -> f32 {
        if self.init == Init::Orthogonal { SQRT_2 } else { 1.0 }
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
        self.weights = self.weights.saturating_add(len);
        if len == 0 || self.weights > MAX_WEIGHTS {
            let problem = if len == 0 { "is empty".into() } else { format!("takes it past {MAX_WEIGHTS} weights") };
            return Err(Error::Invalid(format!("the model cannot be built: a layer of shape {shape:?} {problem}")));
        }
        Ok(len)
    }
}
