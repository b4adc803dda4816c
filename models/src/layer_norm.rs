//! Layer normalisation (Ba et al. 2016), as it comes before an activation function.

use rlburn_kernels::layer_norm_relu;

use crate::burn::module::{Module, Param};
use crate::{Initializer, Nonlinearity, Tensor, burn};

/// PyTorch's default, which the kernel has too.
const EPSILON: f32 = 1e-5;

/// PyTorch's `LayerNorm`, under its names.
#[derive(Module, Debug)]
pub(crate) struct LayerNorm {
    weight: Param<Tensor<1>>,
    bias: Param<Tensor<1>>,
}

impl LayerNorm {
    /// One over `width` values, if the initializer is to make any.
    pub(crate) fn if_wanted(width: usize, initializer: &Initializer) -> Option<Self> {
        let filled = |value| initializer.filled([width], value);
        initializer.layer_norm.then(|| Self { weight: filled(1.0), bias: filled(0.0) })
    }

    /// Normalises along the last axis, and applies the `activation`.
    pub(crate) fn forward<const D: usize>(&self, sums: Tensor<D>, activation: Nonlinearity) -> Tensor<D> {
        let shape = sums.dims();
        let rows = sums.reshape([shape[..D - 1].iter().product(), shape[D - 1]]);
        if activation == Nonlinearity::Relu {
            return layer_norm_relu(rows, self.weight.val(), self.bias.val()).reshape(shape);
        }
        let centred = rows.clone() - rows.mean_dim(1);
        let std = (centred.clone().square().mean_dim(1) + EPSILON).sqrt();
        activation.finish(centred / std * self.weight.val().unsqueeze() + self.bias.val().unsqueeze()).reshape(shape)
    }
}
