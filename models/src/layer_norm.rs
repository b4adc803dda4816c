//! Layer normalisation (Ba et al. 2016).

use rlburn_core::{Error, Result};
use rlburn_kernels::layer_norm;

use crate::burn::module::{Module, Param};
use crate::init::MAX_WEIGHTS;
use crate::{Activation, Initializer, Tensor, burn};

/// PyTorch's `LayerNorm` over the last axis, with its ε of 10⁻⁵ and its keys, on the fast kernels.
///
/// After a [`Conv2d`](crate::Conv2d), the last axis is the channels, so each pixel is normalised by itself.
#[derive(Module, Debug)]
pub struct LayerNorm {
    weight: Param<Tensor<1>>,
    bias: Param<Tensor<1>>,
}

impl LayerNorm {
    /// A layer over `width` values, on the initializer's device. Its weights start at 1 and its biases at 0.
    pub fn new(width: usize, initializer: &Initializer) -> Result<Self> {
        if !(1..=MAX_WEIGHTS).contains(&width) {
            return Err(Error::Invalid(format!("a LayerNorm's width must be from 1 to {MAX_WEIGHTS}, but is {width}")));
        }
        Ok(Self { weight: initializer.filled([width], 1.0), bias: initializer.filled([width], 0.0) })
    }

    /// A layer over `width` values, if the initializer is for a network with layer normalisation.
    pub(crate) fn if_wanted(width: usize, initializer: &Initializer) -> Result<Option<Self>> {
        initializer.layer_norm.then(|| Self::new(width, initializer)).transpose()
    }

    /// Normalises `input` `[…, width]` along its last axis, and applies `activation`.
    pub fn forward<const D: usize>(&self, input: Tensor<D>, activation: Activation) -> Tensor<D> {
        let shape = input.dims();
        let rows = input.reshape([shape[..D - 1].iter().product(), shape[D - 1]]);
        layer_norm(rows, self.weight.val(), self.bias.val(), activation).reshape(shape)
    }
}
