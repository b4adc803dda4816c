//! Dense and convolution layers, with the bias and a ReLU fused. Any other activation is a pass of its own.

use burn::backend::Dispatch;
use burn::tensor::{Tensor, module, ops};

use crate::backend::{Layer, LayerOps};
use crate::cpu::conv::Conv;
use crate::cpu::dense::Dense;
use crate::devices::has_kernels;
use crate::{Activation, ConvOptions, DenseOptions, Pixels, Precision, Scaling, Simd};

/// `activation(input · weight + bias)`, for `input` `[N, in]`, `weight` `[in, out]` and `bias` `[out]`.
pub fn dense(
    input: Tensor<2>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
    options: impl Into<DenseOptions>,
) -> Tensor<2> {
    let DenseOptions { activation, precision } = options.into();
    let device = weight.device();
    if !has_kernels(&device) {
        return activation.apply(module::linear(input, weight, bias));
    }
    let [rows, width] = input.dims();
    let [inputs, outputs] = weight.dims();
    let bias = bias.unwrap_or_else(|| Tensor::zeros([outputs], &device.without_autodiff()));
    assert_eq!((width, bias.dims()), (inputs, [outputs]), "the input and bias do not fit a {inputs}×{outputs} weight");
    let relu = activation == Activation::Relu;
    let bf16 = precision == Precision::Bf16;
    let layer = Layer::Dense(Dense { simd: Simd::current(), rows, inputs, outputs, relu, bf16 });
    let output = Dispatch::layer(weight.into_dispatch(), bias.into_dispatch(), input.into_dispatch(), layer);
    activation.after_kernel(Tensor::from_dispatch(output))
}

/// Convolves `input` `[N, height, width, in]` with `weight` `[kernel height, kernel width, in, out]`.
///
/// That layout is the one that the kernels read, so the weights are never repacked for a forward pass.
pub fn conv(input: Tensor<4>, weight: Tensor<4>, bias: Tensor<1>, options: ConvOptions) -> Tensor<4> {
    if !has_kernels(&weight.device()) {
        return burn_conv(input.permute([0, 3, 1, 2]), weight, bias, options);
    }
    let [images, height, width, channels] = input.dims();
    let layer = Layer::Conv(Conv::new([images, channels, height, width], weight.dims(), bias.dims(), options));
    let output = Dispatch::layer(weight.into_dispatch(), bias.into_dispatch(), input.into_dispatch(), layer);
    options.activation.after_kernel(Tensor::from_dispatch(output))
}

/// As [`conv`], for a first layer: it reads bytes, and gives them no gradient. Padding is added after the scaling.
pub fn conv_pixels(
    pixels: &Pixels,
    scaling: Scaling,
    weight: Tensor<4>,
    bias: Tensor<1>,
    options: ConvOptions,
) -> Tensor<4> {
    if !has_kernels(&weight.device()) {
        return burn_conv(pixels.to_floats(scaling), weight, bias, options);
    }
    let layer = Layer::Pixels(Conv::new(pixels.shape(), weight.dims(), bias.dims(), options), pixels.clone(), scaling);
    let output = Dispatch::first_layer(weight.into_dispatch(), bias.into_dispatch(), layer);
    options.activation.after_kernel(Tensor::from_dispatch(output))
}

/// `input` is `[N, in, height, width]`.
fn burn_conv(input: Tensor<4>, weight: Tensor<4>, bias: Tensor<1>, options: ConvOptions) -> Tensor<4> {
    let movement = ops::ConvOptions::new([options.stride; 2], [options.padding; 2], [1; 2], 1);
    let output = options.activation.apply(module::conv2d(input, weight.permute([3, 2, 0, 1]), Some(bias), movement));
    if options.channels_first { output } else { output.permute([0, 2, 3, 1]) }
}
