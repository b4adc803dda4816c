//! The backend extension: one operation that runs any of our layers.
#![allow(deprecated)] // The generated dispatch names ndarray, which burn has deprecated.

#[cfg(feature = "ndarray")]
use burn::backend::NdArray;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Flex, backend_extension};

use super::host::Host;
use crate::cpu::conv::{Conv, Images};
use crate::cpu::dense::Dense;
use crate::cpu::lstm::Lstm;
use crate::cpu::{Gradients, Pass};
use crate::{Pixels, Scaling};

/// A layer, with the sizes of one call.
#[derive(Clone, Debug)]
pub(crate) enum Layer {
    Dense(Dense),
    Conv(Conv),
    Pixels(Conv, Pixels, Scaling),
    Lstm(Lstm),
}

#[backend_extension(Autodiff, Flex, NdArray: cfg(feature = "ndarray"))]
pub(crate) trait LayerOps: Backend {
    fn layer(
        weight: FloatTensor<Self>,
        bias: FloatTensor<Self>,
        input: FloatTensor<Self>,
        layer: Layer,
    ) -> FloatTensor<Self>;

    /// A layer that holds its own input.
    fn first_layer(weight: FloatTensor<Self>, bias: FloatTensor<Self>, layer: Layer) -> FloatTensor<Self>;
}

macro_rules! run_on_host {
    ($backend:ty) => {
        impl LayerOps for $backend {
            fn layer(
                weight: FloatTensor<Self>,
                bias: FloatTensor<Self>,
                input: FloatTensor<Self>,
                layer: Layer,
            ) -> FloatTensor<Self> {
                layer.forward::<Self>(&[weight, bias, input])
            }

            fn first_layer(weight: FloatTensor<Self>, bias: FloatTensor<Self>, layer: Layer) -> FloatTensor<Self> {
                layer.forward::<Self>(&[weight, bias])
            }
        }
    };
}

run_on_host!(Flex);
#[cfg(feature = "ndarray")]
run_on_host!(NdArray);

impl Layer {
    /// `operands` are the weight, the bias and, unless the layer holds it, the input.
    pub(super) fn forward<B: Host>(&self, operands: &[FloatTensor<B>]) -> FloatTensor<B> {
        let (weight, bias) = (B::values(&operands[0]), B::values(&operands[1]));
        let input = operands.get(2).map(B::values).unwrap_or_default();
        match self {
            Self::Dense(dense) => B::tensor(dense.forward(&input, &weight, &bias), [dense.rows, dense.outputs].into()),
            Self::Conv(conv) | Self::Pixels(conv, ..) => {
                B::tensor(conv.forward(self.images(&input), &weight, &bias), conv.output_shape().into())
            }
            Self::Lstm(lstm) => B::tensor(lstm.forward(&input, &weight, &bias), lstm.output_shape().into()),
        }
    }

    pub(super) fn backward(&self, input: &[f32], pass: Pass<'_>) -> Gradients {
        match self {
            Self::Dense(dense) => dense.backward(input, pass),
            Self::Conv(conv) | Self::Pixels(conv, ..) => conv.backward(self.images(input), pass),
            Self::Lstm(lstm) => lstm.backward(input, pass),
        }
    }

    fn images<'a>(&'a self, input: &'a [f32]) -> Images<'a> {
        match self {
            Self::Pixels(_, pixels, scaling) => Images::Bytes(pixels.host_bytes(), *scaling),
            _ => Images::Floats(input),
        }
    }
}
