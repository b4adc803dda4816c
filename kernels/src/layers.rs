//! Dense and convolution layers, with the bias and the activation fused.

use burn::backend::Dispatch;
use burn::tensor::{Device, Tensor, activation, module, ops};

use crate::backend::{Layer, LayerOps, has_kernels, is_host};
use crate::cpu::conv::Conv;
use crate::cpu::dense::Dense;
use crate::{Pixels, Scaling, Simd};

/// What a layer does to its sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// Nothing.
    Identity,
    /// `max(x, 0)`
    Relu,
}

impl Activation {
    fn apply<const D: usize>(self, sums: Tensor<D>) -> Tensor<D> {
        match self {
            Self::Identity => sums,
            Self::Relu => activation::relu(sums),
        }
    }
}

/// The numbers that a layer multiplies. Weights, sums and gradients are always f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// 24 significant bits.
    F32,
    /// Both factors of each product are first rounded to 8 significant bits, forwards and backwards. Check with
    /// [`Precision::is_available`] that this is fast.
    Bf16,
}

impl Precision {
    /// Whether the device has instructions for it. If not, a CPU imitates them slowly, and other devices use f32.
    pub fn is_available(self, device: &Device) -> bool {
        self == Self::F32 || is_host(device) && Simd::current().has_bf16()
    }
}

/// How a dense layer computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DenseOptions {
    /// Applied after the bias.
    pub activation: Activation,
    /// Of the factors.
    pub precision: Precision,
}

/// In f32.
impl From<Activation> for DenseOptions {
    fn from(activation: Activation) -> Self {
        Self { activation, precision: Precision::F32 }
    }
}

/// `activation(input · weight + bias)`, for `input` `[N, in]`, `weight` `[in, out]` and `bias` `[out]`.
pub fn dense(
    input: Tensor<2>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
    options: impl Into<DenseOptions>,
) -> Tensor<2> {
    let (device, DenseOptions { activation, precision }) = (weight.device(), options.into());
    if !has_kernels(&device) {
        return activation.apply(module::linear(input, weight, bias));
    }
    let ([rows, width], [inputs, outputs]) = (input.dims(), weight.dims());
    let bias = bias.unwrap_or_else(|| Tensor::zeros([outputs], &device.without_autodiff()));
    assert_eq!((width, bias.dims()), (inputs, [outputs]), "the input and bias do not fit a {inputs}×{outputs} weight");
    let (relu, bf16) = (activation == Activation::Relu, precision == Precision::Bf16);
    let layer = Layer::Dense(Dense { simd: Simd::current(), rows, inputs, outputs, relu, bf16 });
    Tensor::from_dispatch(Dispatch::layer(weight.into_dispatch(), bias.into_dispatch(), input.into_dispatch(), layer))
}

/// How a convolution moves, and what it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConvOptions {
    /// Pixels between two patches, along both axes.
    pub stride: usize,
    /// Zeros around the image, on each side.
    pub padding: usize,
    /// Applied after the bias.
    pub activation: Activation,
    /// Whether the output is `[N, out, height, width]`, as in PyTorch, rather than `[N, height, width, out]`.
    pub channels_first: bool,
    /// Of the factors.
    pub precision: Precision,
}

impl ConvOptions {
    /// A convolution in f32 whose output is channels-last, ready for the next one.
    pub fn new(stride: usize, padding: usize, activation: Activation) -> Self {
        Self { stride, padding, activation, channels_first: false, precision: Precision::F32 }
    }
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
    Tensor::from_dispatch(Dispatch::layer(weight.into_dispatch(), bias.into_dispatch(), input.into_dispatch(), layer))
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
    Tensor::from_dispatch(Dispatch::first_layer(weight.into_dispatch(), bias.into_dispatch(), layer))
}

/// `input` is `[N, in, height, width]`.
fn burn_conv(input: Tensor<4>, weight: Tensor<4>, bias: Tensor<1>, options: ConvOptions) -> Tensor<4> {
    let movement = ops::ConvOptions::new([options.stride; 2], [options.padding; 2], [1; 2], 1);
    let output = options.activation.apply(module::conv2d(input, weight.permute([3, 2, 0, 1]), Some(bias), movement));
    if options.channels_first { output } else { output.permute([0, 2, 3, 1]) }
}
