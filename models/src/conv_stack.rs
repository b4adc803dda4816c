//! The torso of a network that sees images.

use rlburn_core::{Error, Result};
use rlburn_kernels::{ConvOptions, conv, conv_pixels};

use crate::burn::module::{Module, Param};
use crate::{Activation, Entry, Initializer, Pixels, Scaling, Tensor, burn};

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

#[derive(Module, Debug)]
struct ConvLayer {
    /// `[kernel height, kernel width, inputs, outputs]`
    weight: Param<Tensor<4>>,
    bias: Param<Tensor<1>>,
    #[module(skip)]
    options: ConvOptions,
}

/// Convolutions with a ReLU after each, from bytes to flat features, on the fast kernels.
#[derive(Module, Debug)]
pub struct ConvStack {
    /// Never empty. Named as in rlpyt's `Conv2dModel`.
    conv: Vec<ConvLayer>,
    width: usize,
    /// The grey level that is shown as 0, if the input is centred.
    #[module(skip)]
    pub(crate) centre: Option<u8>,
}

impl ConvStack {
    /// Draws the layers for images of shape `[channels, height, width]`.
    pub fn new(image: [usize; 3], shapes: &[ConvShape], initializer: &mut Initializer) -> Result<Self> {
        let (mut conv, [mut inputs, mut height, mut width]) = (Vec::new(), image);
        for (index, &ConvShape { channels, kernel_size, stride, padding }) in shapes.iter().enumerate() {
            if stride == 0 || kernel_size > height.min(width) + 2 * padding {
                let layer = format!("convolution {} (kernel {kernel_size}, stride {stride})", index + 1);
                let advice = "change `model.kernel_sizes`, `model.strides` or `model.paddings`";
                return Err(Error::Invalid(format!("{layer} does not fit its input of {height}×{width}: {advice}")));
            }
            let (weight, bias) = initializer.layer([kernel_size, kernel_size, inputs, channels], 1.0)?;
            let mut options = ConvOptions::new(stride, padding, Activation::Relu);
            (options.channels_first, options.precision) = (index + 1 == shapes.len(), initializer.precision);
            conv.push(ConvLayer { weight, bias, options });
            [height, width] = [height, width].map(|side| (side + 2 * padding - kernel_size) / stride + 1);
            inputs = channels;
        }
        if conv.is_empty() {
            return Err(Error::Invalid("a stack of convolutions needs at least one".into()));
        }
        Ok(Self { conv, width: inputs * height * width, centre: None })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.width
    }

    /// `[N, width]`, flattened in PyTorch's order: channel, row, column.
    pub fn forward(&self, pixels: &Pixels) -> Tensor<2> {
        let centred = |offset| Scaling { offset, scale: CENTRED_GAIN * Scaling::UNIT.scale };
        let (first, scaling) = (&self.conv[0], self.centre.map_or(Scaling::UNIT, centred));
        let mut features = conv_pixels(pixels, scaling, first.weight.val(), first.bias.val(), first.options);
        for layer in &self.conv[1..] {
            features = conv(features, layer.weight.val(), layer.bias.val(), layer.options);
        }
        features.flatten(1, 3)
    }

    /// If the input is centred, centres it on the median of these pixels. In a game, that is the background.
    pub(crate) fn calibrate(&mut self, pixels: &[u8]) {
        if let (Some(centre), false) = (&mut self.centre, pixels.is_empty()) {
            *centre = *pixels.to_vec().select_nth_unstable(pixels.len() / 2).1;
        }
    }

    /// Rewrites the first layer, in PyTorch's layout, so that it gives the same output for plain pixels:
    /// `w · g(x − m) + b = (g w) · x + (b − g m Σw)`. That needs a first layer without padding.
    pub(crate) fn fold_centre(&self, weight: &mut Entry, bias: &mut Entry) {
        let Some(centre) = self.centre else { return };
        weight.values.iter_mut().for_each(|weight| *weight *= CENTRED_GAIN);
        for (filter, bias) in weight.values.chunks(weight.values.len() / bias.values.len()).zip(&mut bias.values) {
            *bias -= (f64::from(centre) / 255.0 * filter.iter().copied().map(f64::from).sum::<f64>()) as f32;
        }
    }
}
