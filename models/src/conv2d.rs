//! One convolution layer.

use rlburn_core::{Error, Result};
use rlburn_kernels::{ConvOptions, conv, conv_pixels};

use crate::burn::module::{Module, Param};
use crate::layout::OwnLayout;
use crate::spectral_norm::SpectralNorm;
use crate::{Activation, Initializer, LayerNorm, Pixels, Precision, Scaling, Tensor, burn};

/// PyTorch's `Conv2d` with a square kernel, on the fast kernels. Weights files have it in PyTorch's layout.
///
/// Images are channels-last between layers: `[N, height, width, channels]`. To flatten them in PyTorch's order, so that
/// the weights of a following [`Linear`](crate::Linear) mean the same there, first move the channels to the front:
///
/// ```
/// use rlburn_core::Seed;
/// use rlburn_models::{Activation, Conv2d, Init, Initializer, MaxPool2d, Pixels, Tensor, device};
///
/// let cpu = device("cpu")?;
/// let initializer = &mut Initializer::new(Init::Orthogonal, Seed::new(0), &cpu);
/// let stem = Conv2d::new(3, 16, 3, initializer)?.with_padding(1);
/// let pool = MaxPool2d::new(3, 2, 1)?;
/// let branch = Conv2d::new(16, 16, 3, initializer)?.with_padding(1);
///
/// let pixels = Pixels::new(&[128; 3 * 8 * 8], [1, 3, 8, 8], &cpu);
/// let skip = pool.forward(stem.forward_pixels(&pixels, Activation::Relu));
/// let features = branch.forward(skip.clone(), Activation::Identity) + skip;
/// assert_eq!(features.dims(), [1, 4, 4, 16]);
/// let flat: Tensor<2> = features.permute([0, 3, 1, 2]).flatten(1, 3);
/// assert_eq!(flat.dims(), [1, 256]);
/// # Ok::<(), rlburn_core::Error>(())
/// ```
#[derive(Module, Debug)]
pub struct Conv2d {
    layout: OwnLayout,
    /// `[kernel height, kernel width, inputs, outputs]`
    weight: Param<Tensor<4>>,
    bias: Param<Tensor<1>>,
    /// What a `ConvStack` puts before the activation. It is a field here, since files have its keys under this layer's.
    norm: Option<LayerNorm>,
    spectral_norm: Option<SpectralNorm>,
    stride: usize,
    padding: usize,
    #[module(skip)]
    precision: Precision,
}

/// What a convolution reads.
#[allow(clippy::large_enum_variant)] // It lives for one call.
pub(crate) enum ConvInput<'a> {
    Pixels(&'a Pixels, Scaling),
    /// `[N, height, width, channels]`
    Features(Tensor<4>),
}

/// The options of one call.
#[derive(Clone, Copy)]
pub(crate) struct ConvPass {
    pub(crate) activation: Activation,
    /// Whether the output is `[N, channels, height, width]`.
    pub(crate) channels_first: bool,
    /// Whether the weight and the bias get no gradient.
    pub(crate) frozen: bool,
}

impl From<Activation> for ConvPass {
    fn from(activation: Activation) -> Self {
        Self { activation, channels_first: false, frozen: false }
    }
}

impl Conv2d {
    /// Initialises a layer from `inputs` to `outputs` channels, with a stride of 1 and no padding.
    ///
    /// It multiplies in the initializer's precision. Its [orthogonal](crate::Init::Orthogonal) gain is √2.
    pub fn new(inputs: usize, outputs: usize, kernel_size: usize, initializer: &mut Initializer) -> Result<Self> {
        for (name, size) in [("input channels", inputs), ("output channels", outputs), ("kernel size", kernel_size)] {
            at_least_one(name, size)?;
        }
        let shape = [kernel_size, kernel_size, inputs, outputs];
        let (weight, bias) = initializer.layer(shape, initializer.hidden_gain())?;
        Ok(Self {
            layout: OwnLayout,
            weight,
            bias,
            norm: None,
            spectral_norm: None,
            stride: 1,
            padding: 0,
            precision: initializer.precision,
        })
    }

    /// Sets the pixels between two patches. A stride of 0 is an error.
    pub fn with_stride(self, stride: usize) -> Result<Self> {
        at_least_one("stride", stride)?;
        Ok(Self { stride, ..self })
    }

    /// Sets the zeros on each side of its input.
    #[must_use]
    pub fn with_padding(self, padding: usize) -> Self {
        Self { padding, ..self }
    }

    pub(crate) fn with_norm(self, norm: Option<LayerNorm>) -> Self {
        Self { norm, ..self }
    }

    pub(crate) fn with_spectral_norm(self, initializer: &mut Initializer) -> Result<Self> {
        Ok(Self { spectral_norm: Some(SpectralNorm::new(self.weight.val(), initializer)?), ..self })
    }

    /// Convolves `input` `[N, height, width, inputs]`, and applies `activation`. The output is channels-last too, and
    /// each side becomes `(side + 2 · padding − kernel_size) / stride + 1`, rounded down.
    ///
    /// # Panics
    /// If the input has another number of channels, or is smaller than the kernel even with its padding.
    pub fn forward(&self, input: Tensor<4>, activation: Activation) -> Tensor<4> {
        self.convolve(ConvInput::Features(input), activation.into())
    }

    /// As [`forward`](Self::forward), for a first layer: it reads `pixels` `[N, inputs, height, width]` as bytes,
    /// scaled to lie from 0 to 1. The output is channels-last.
    pub fn forward_pixels(&self, pixels: &Pixels, activation: Activation) -> Tensor<4> {
        self.convolve(ConvInput::Pixels(pixels, Scaling::UNIT), activation.into())
    }

    pub(crate) fn convolve(&self, input: ConvInput<'_>, pass: ConvPass) -> Tensor<4> {
        let mut weight = self.weight.val();
        let mut bias = self.bias.val();
        if pass.frozen {
            weight = weight.without_autodiff();
            bias = bias.without_autodiff();
        }
        if let Some(spectral_norm) = &self.spectral_norm {
            weight = spectral_norm.forward(weight);
        }
        let mut options = ConvOptions::new(self.stride, self.padding, Activation::Identity);
        options.precision = self.precision;
        if self.norm.is_none() {
            options.activation = pass.activation;
            options.channels_first = pass.channels_first;
        }
        let output = match input {
            ConvInput::Pixels(pixels, scaling) => conv_pixels(pixels, scaling, weight, bias, options),
            ConvInput::Features(features) => conv(features, weight, bias, options),
        };
        let Some(norm) = &self.norm else { return output };
        let output = norm.forward(output, pass.activation);
        if pass.channels_first { output.permute([0, 3, 1, 2]) } else { output }
    }
}

fn at_least_one(name: &str, size: usize) -> Result<()> {
    if size == 0 { Err(Error::Invalid(format!("a Conv2d's {name} must be at least 1, not 0"))) } else { Ok(()) }
}
