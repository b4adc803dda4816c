//! Our layers on burn's CUDA backend.

use burn::backend::TensorMetadata;
use burn::tensor::Shape;
use burn_cubecl::Cube;

use super::layer::{Engine, Layer};
use crate::cpu::conv::Conv;
use crate::cuda::layers::GpuLayer;
use crate::cuda::{Queued, queued};
use crate::{Activation, ConvOptions};

impl Engine for Cube {
    fn forward(layer: &Layer, operands: &[Queued]) -> Queued {
        let (on_gpu, input, shape) = as_convolution(layer, operands);
        on_gpu.forward([input, operands[0].clone(), operands[1].clone()], shape)
    }

    fn backward(
        layer: &Layer,
        operands: &[Queued],
        [output, gradient]: [Queued; 2],
        [wants_weight, wants_bias, wants_input]: [bool; 3],
    ) -> [Option<Queued>; 3] {
        let ((on_gpu, input, _), weight) = (as_convolution(layer, operands), &operands[0]);
        let of_input =
            wants_input.then(|| on_gpu.input_gradient([weight.clone(), output.clone(), gradient.clone()], &input));
        let [of_weight, of_bias] = match wants_weight || wants_bias {
            true => on_gpu.weight_gradients([input, output, gradient], weight.shape()).map(Some),
            false => [None, None],
        };
        [of_weight, of_bias, of_input]
    }
}

/// Also gives its input, and the shape of its output.
fn as_convolution(layer: &Layer, operands: &[Queued]) -> (GpuLayer, Queued, Shape) {
    match *layer {
        Layer::Dense(dense) => {
            let options = ConvOptions::new(1, 0, if dense.relu { Activation::Relu } else { Activation::Identity });
            let (input, weight) = ([dense.rows, dense.inputs, 1, 1], [1, 1, dense.inputs, dense.outputs]);
            let conv = Conv::new(input, weight, [dense.outputs], options);
            (GpuLayer { conv, scaling: None }, operands[2].clone(), [dense.rows, dense.outputs].into())
        }
        Layer::Conv(conv) => (GpuLayer { conv, scaling: None }, operands[2].clone(), conv.output_shape().into()),
        Layer::Pixels(conv, ref pixels, scaling) => {
            let bytes = pixels.device_bytes().into_dispatch();
            let bytes = queued(&bytes).expect("the pixels are on another device than the weights").clone();
            (GpuLayer { conv, scaling: Some(scaling) }, bytes, conv.output_shape().into())
        }
        Layer::Lstm(_) | Layer::Norm(_) => unreachable!("on a GPU, these are made of burn's operations"),
    }
}
