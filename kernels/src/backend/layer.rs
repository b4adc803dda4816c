//! The backend extension: one operation that runs any of our layers.
#![allow(deprecated)] // The generated dispatch names ndarray, which burn has deprecated.

#[cfg(feature = "ndarray")]
use burn::backend::NdArray;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Flex, TensorMetadata, backend_extension};
#[cfg(feature = "cuda")]
use burn_cubecl::Cube;

use super::host::Host;
use crate::cpu::Pass;
use crate::cpu::conv::{Conv, Images};
use crate::cpu::dense::Dense;
use crate::cpu::lstm::Lstm;
use crate::cpu::norm::Norm;
use crate::{Pixels, Scaling};

/// A layer, with the sizes of one call.
#[derive(Clone, Debug)]
pub(crate) enum Layer {
    Dense(Dense),
    Conv(Conv),
    Pixels(Conv, Pixels, Scaling),
    Lstm(Lstm),
    /// With the state before its first step.
    #[cfg(feature = "cuda")]
    GpuLstm(crate::cuda::lstm::GpuLstm, super::gpu::Queued),
    Norm(Norm),
}

#[backend_extension(Autodiff, Flex, NdArray: cfg(feature = "ndarray"), Cube: cfg(feature = "cuda"))]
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

/// A backend that has kernels of ours. A layer's `operands` are the weight, the bias and, unless it holds it, the
/// input.
pub(super) trait Engine: Backend {
    fn forward(layer: &Layer, operands: &[FloatTensor<Self>]) -> FloatTensor<Self>;

    /// The gradients of the operands, at least as far as they are `wanted`, from the output and its gradient.
    fn backward(
        layer: &Layer,
        operands: &[FloatTensor<Self>],
        output: [FloatTensor<Self>; 2],
        wanted: [bool; 3],
    ) -> [Option<FloatTensor<Self>>; 3];
}

macro_rules! run_layers_on {
    ($backend:ty) => {
        impl LayerOps for $backend {
            fn layer(
                weight: FloatTensor<Self>,
                bias: FloatTensor<Self>,
                input: FloatTensor<Self>,
                layer: Layer,
            ) -> FloatTensor<Self> {
                Self::forward(&layer, &[weight, bias, input])
            }

            fn first_layer(weight: FloatTensor<Self>, bias: FloatTensor<Self>, layer: Layer) -> FloatTensor<Self> {
                Self::forward(&layer, &[weight, bias])
            }
        }
    };
}

run_layers_on!(Flex);
#[cfg(feature = "ndarray")]
run_layers_on!(NdArray);
#[cfg(feature = "cuda")]
run_layers_on!(Cube);

impl<B: Host> Engine for B {
    fn forward(layer: &Layer, operands: &[FloatTensor<B>]) -> FloatTensor<B> {
        let (weight, bias) = (B::values(&operands[0]), B::values(&operands[1]));
        let input = operands.get(2).map(B::values).unwrap_or_default();
        match layer {
            Layer::Dense(dense) => B::tensor(dense.forward(&input, &weight, &bias), [dense.rows, dense.outputs].into()),
            Layer::Conv(conv) | Layer::Pixels(conv, ..) => {
                B::tensor(conv.forward(layer.images(&input), &weight, &bias), conv.output_shape().into())
            }
            Layer::Lstm(lstm) => B::tensor(lstm.forward(&input, &weight, &bias), lstm.output_shape().into()),
            #[cfg(feature = "cuda")]
            Layer::GpuLstm(..) => unreachable!("the state is on another device than the weights"),
            Layer::Norm(norm) => B::tensor(norm.forward(&input, &weight, &bias), [norm.rows, norm.width].into()),
        }
    }

    fn backward(
        layer: &Layer,
        operands: &[FloatTensor<B>],
        [output, output_gradient]: [FloatTensor<B>; 2],
        [wants_weight, _, wants_input]: [bool; 3],
    ) -> [Option<FloatTensor<B>>; 3] {
        let pass = Pass {
            weight: &B::values(&operands[0]),
            bias: &B::values(&operands[1]),
            output: &B::values(&output),
            output_gradient: &B::values(&output_gradient),
            wants_weight,
            wants_input,
        };
        let input = operands.get(2).map(B::values).unwrap_or_default();
        let found = match layer {
            Layer::Dense(dense) => dense.backward(&input, pass),
            Layer::Conv(conv) | Layer::Pixels(conv, ..) => conv.backward(layer.images(&input), pass),
            Layer::Lstm(lstm) => lstm.backward(&input, pass),
            #[cfg(feature = "cuda")]
            Layer::GpuLstm(..) => unreachable!("the state is on another device than the weights"),
            Layer::Norm(norm) => norm.backward(&input, pass),
        };
        [(found.weight, 0), (Some(found.bias), 1), (found.input, 2)]
            .map(|(gradient, operand)| Some(B::tensor(gradient?, operands.get(operand)?.shape())))
    }
}

impl Layer {
    fn images<'a>(&'a self, input: &'a [f32]) -> Images<'a> {
        match self {
            Self::Pixels(_, pixels, scaling) => Images::Bytes(pixels.host_bytes(), *scaling),
            _ => Images::Floats(input),
        }
    }
}
