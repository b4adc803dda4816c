//! The torso of a network that sees images.

use rlburn_core::{Error, Result};

use crate::burn::module::Module;
use crate::conv2d::{ConvInput, ConvPass};
use crate::{Activation, Conv2d, Initializer, LayerNorm, Pixels, Scaling, StateDict, Tensor, burn};

/// A centred pixel is this many times as large as a plain one, because most are then 0.
const CENTRED_GAIN: f32 = 4.0;

/// The sizes of one square convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvShape {
    /// Output channels.
    pub channels: usize,
    /// The side of a patch.
    pub kernel_size: usize,
    /// Pixels between two patches.
    pub stride: usize,
    /// Zeros on each side.
    pub padding: usize,
}

impl ConvShape {
    /// The height and width of its output, unless it does not fit an input of this `size`.
    pub(crate) fn output_size(self, size: [usize; 2]) -> Option<[usize; 2]> {
        let side =
            |side: usize| Some((side + 2 * self.padding).checked_sub(self.kernel_size)?.checked_div(self.stride)? + 1);
        Some([side(size[0])?, side(size[1])?])
    }
}

/// Convolutions with an activation after each, from bytes to flat features, on the fast kernels.
#[derive(Module, Debug)]
pub struct ConvStack {
    /// Never empty. Named as in rlpyt's `Conv2dModel`.
    conv: Vec<Conv2d>,
    #[module(skip)]
    pub(crate) activation: Activation,
    #[module(skip)]
    output_shape: [usize; 3],
    /// Whether its weights get no gradient.
    pub(crate) frozen: bool,
    /// The grey level that is shown as 0, if the input is centred.
    #[module(skip)]
    pub(crate) centre: Option<u8>,
    /// What pixels are divided by.
    #[module(skip)]
    pub(crate) pixel_divisor: f32,
}

impl ConvStack {
    /// Initialises the layers for images of shape `[channels, height, width]`.
    pub fn new(image: [usize; 3], shapes: &[ConvShape], initializer: &mut Initializer) -> Result<Self> {
        let mut conv = Vec::new();
        let [mut inputs, mut height, mut width] = image;
        for (index, &shape @ ConvShape { channels, kernel_size, stride, padding }) in shapes.iter().enumerate() {
            let Some(output_size) = shape.output_size([height, width]) else {
                let layer = format!("convolution {} (kernel {kernel_size}, stride {stride})", index + 1);
                let advice = "change `model.kernel_sizes`, `model.strides` or `model.paddings`";
                return Err(Error::Invalid(format!("{layer} does not fit its input of {height}×{width}: {advice}")));
            };
            let layer = Conv2d::new(inputs, channels, kernel_size, initializer)?;
            let norm = LayerNorm::if_wanted(channels, initializer)?;
            conv.push(layer.with_stride(stride)?.with_padding(padding).with_norm(norm));
            inputs = channels;
            [height, width] = output_size;
        }
        if conv.is_empty() {
            return Err(Error::Invalid("a stack of convolutions needs at least one".into()));
        }
        Ok(Self {
            conv,
            activation: initializer.activation,
            output_shape: [inputs, height, width],
            frozen: false,
            centre: None,
            pixel_divisor: 255.0,
        })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.output_shape.iter().product()
    }

    /// `[channels, height, width]` of the features before they are flattened.
    pub fn output_shape(&self) -> [usize; 3] {
        self.output_shape
    }

    /// `[N, width]`, flattened in PyTorch's order: channel, row, column.
    pub fn forward(&self, pixels: &Pixels) -> Tensor<2> {
        let plain = Scaling { offset: 0, scale: self.pixel_divisor.recip() };
        let centred = |offset| Scaling { offset, scale: CENTRED_GAIN * plain.scale };
        let scaling = self.centre.map_or(plain, centred);
        let pass = |index: usize| ConvPass {
            activation: self.activation,
            channels_first: index + 1 == self.conv.len(),
            frozen: self.frozen,
        };
        let mut features = self.conv[0].convolve(ConvInput::Pixels(pixels, scaling), pass(0));
        for (index, layer) in self.conv.iter().enumerate().skip(1) {
            features = layer.convolve(ConvInput::Features(features), pass(index));
        }
        features.flatten(1, 3)
    }

    /// Rewrites the first layer, with which `tensors` start, so that it gives the same output for plain pixels:
    /// `w · g(x − m) + b = (g w) · x + (b − g m Σw)`. That needs a first layer without padding.
    pub(crate) fn fold_centre(&self, tensors: &mut StateDict) {
        let (Some(centre), [weight, bias, ..]) = (self.centre, &mut tensors.entries[..]) else { return };
        weight.values.iter_mut().for_each(|weight| *weight *= CENTRED_GAIN);
        for (filter, bias) in weight.values.chunks(weight.values.len() / bias.values.len()).zip(&mut bias.values) {
            *bias -= (f64::from(centre) / f64::from(self.pixel_divisor)
                * filter.iter().copied().map(f64::from).sum::<f64>()) as f32;
        }
    }
}
