//! The activation function of convolutions and hidden layers.

use serde::{Deserialize, Serialize};

use crate::{Activation, Tensor};

/// The activation function that follows each convolution and hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Nonlinearity {
    /// `max(x, 0)`
    Relu,
    /// `tanh(x)`
    Tanh,
}

impl Nonlinearity {
    /// The part of it that a layer's kernel applies.
    pub(crate) fn fused(self) -> Activation {
        match self {
            Self::Relu => Activation::Relu,
            Self::Tanh => Activation::Identity,
        }
    }

    /// Applies the rest of it, to the output of a kernel that has applied [`fused`](Self::fused).
    pub(crate) fn finish<const D: usize>(self, output: Tensor<D>) -> Tensor<D> {
        match self {
            Self::Relu => output,
            Self::Tanh => output.tanh(),
        }
    }
}
