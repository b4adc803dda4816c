//! Our layers and their gradients.

use burn::backend::TensorMetadata;
use burn::tensor::Shape;
use burn_cubecl::Cube;

use super::queue::{Queued, each, enqueue, queued};
use crate::backend::layer::{Engine, Layer};
use crate::backend::unary::{Unary, UnaryEngine};
use crate::cuda::layer::GpuLayer;
use crate::cuda::norm;
use crate::cuda::unary::GpuUnary;

impl Engine for Cube {
    fn forward(layer: &Layer, operands: &[Queued]) -> Queued {
        let mut inputs = vec![input_of(layer, operands), operands[0].clone(), operands[1].clone()];
        let [output] = each(match *layer {
            Layer::Norm(sizes) => enqueue("layer_norm", inputs, [operands[2].shape()], move |gpu, inputs| {
                vec![norm::forward(gpu, sizes, each(&inputs))]
            }),
            Layer::GpuLstm(lstm, ref state) => {
                inputs.push(state.clone());
                let shape = lstm.output_shape().into();
                enqueue("lstm", inputs, [shape], move |gpu, inputs| vec![lstm.forward(gpu, each(&inputs))])
            }
            _ => {
                let (conv, shape) = as_convolution(layer);
                enqueue("forward", inputs, [shape], move |gpu, inputs| vec![conv.forward(gpu, each(&inputs))])
            }
        });
        output
    }

    fn backward(
        layer: &Layer,
        operands: &[Queued],
        [output, gradient]: [Queued; 2],
        [wants_weight, wants_bias, wants_input]: [bool; 3],
    ) -> [Option<Queued>; 3] {
        let input = input_of(layer, operands);
        let [weight, bias] = each(operands.iter().cloned());
        let shapes = [weight.shape(), bias.shape(), input.shape()];
        let mut is_found = [true; 3];
        let found = match *layer {
            Layer::Norm(sizes) => {
                enqueue("layer_norm_backward", vec![input, weight, output, gradient], shapes, move |gpu, inputs| {
                    norm::backward(gpu, sizes, each(&inputs)).into()
                })
            }
            Layer::GpuLstm(lstm, ref state) => {
                let inputs = vec![input, weight, bias, state.clone(), output, gradient];
                enqueue("lstm_backward", inputs, shapes, move |gpu, inputs| lstm.backward(gpu, each(&inputs)).into())
            }
            _ => {
                let (conv, _) = as_convolution(layer);
                let wants_parameters = wants_weight || wants_bias;
                is_found = [wants_parameters, wants_parameters, wants_input];
                let shapes = shapes.into_iter().zip(is_found).filter_map(|(shape, is_found)| is_found.then_some(shape));
                enqueue("backward", vec![input, weight, output, gradient], shapes, move |gpu, inputs| {
                    conv.backward(gpu, each(&inputs), [wants_parameters, wants_input])
                })
            }
        };
        let mut found = found.into_iter();
        is_found.map(|is_found| if is_found { found.next() } else { None })
    }
}

fn input_of(layer: &Layer, operands: &[Queued]) -> Queued {
    let Layer::Pixels(_, pixels, _) = layer else { return operands[2].clone() };
    let bytes = pixels.device_bytes().into_dispatch();
    queued(&bytes).expect("the pixels are on another device than the weights").clone()
}

/// Also gives the shape of its output.
fn as_convolution(layer: &Layer) -> (GpuLayer, Shape) {
    match *layer {
        Layer::Dense(dense) => (dense.into(), [dense.rows, dense.outputs].into()),
        Layer::Conv(conv) => (GpuLayer { conv, scaling: None }, conv.output_shape().into()),
        Layer::Pixels(conv, _, scaling) => (GpuLayer { conv, scaling: Some(scaling) }, conv.output_shape().into()),
        _ => unreachable!("{layer:?} is no convolution"),
    }
}

impl UnaryEngine for Cube {
    fn apply(operation: Unary, input: &Queued) -> Queued {
        let (kernels, shape) = on_gpu(operation, input);
        let [output] =
            each(enqueue("unary", vec![input.clone()], [shape], |gpu, inputs| vec![kernels.forward(gpu, &inputs[0])]));
        output
    }

    fn input_gradient(operation: Unary, operands: [Queued; 3]) -> Queued {
        let (kernels, _) = on_gpu(operation, &operands[0]);
        let shape = operands[0].shape();
        let [gradient] = each(enqueue("unary_backward", operands.into(), [shape], |gpu, inputs| {
            vec![kernels.backward(gpu, each(&inputs))]
        }));
        gradient
    }
}

/// Also gives the shape of its output.
fn on_gpu(operation: Unary, input: &Queued) -> (GpuUnary, Shape) {
    match operation {
        Unary::Activation(function, _) => (GpuUnary::activation(function, input.shape().num_elements()), input.shape()),
        Unary::MaxPool(pool) => (GpuUnary::max_pool(pool), pool.output_shape().into()),
    }
}
