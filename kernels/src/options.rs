//! The options of dense and convolution layers.

use burn::tensor::Device;

use crate::backend::is_host;
use crate::{Activation, Simd};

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
    /// The function that is applied after the bias.
    pub activation: Activation,
    /// The precision of the factors of each product.
    pub precision: Precision,
}

/// A layer with this activation, in f32.
impl From<Activation> for DenseOptions {
    fn from(activation: Activation) -> Self {
        Self { activation, precision: Precision::F32 }
    }
}

/// How a convolution moves, and what it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConvOptions {
    /// Pixels between two patches, along both axes.
    pub stride: usize,
    /// Zeros around the image, on each side.
    pub padding: usize,
    /// The function that is applied after the bias.
    pub activation: Activation,
    /// Whether the output is `[N, out, height, width]`, as in PyTorch, rather than `[N, height, width, out]`.
    pub channels_first: bool,
    /// The precision of the factors of each product.
    pub precision: Precision,
}

impl ConvOptions {
    /// A convolution in f32 whose output is channels-last, ready for the next one.
    pub fn new(stride: usize, padding: usize, activation: Activation) -> Self {
        Self { stride, padding, activation, channels_first: false, precision: Precision::F32 }
    }
}
