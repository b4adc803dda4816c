//! A convolution, as one product per image: `[positions, patch] · [patch, outputs]`.

mod backward;
mod batches;
mod forward;
mod patches;
mod repeats;
mod winograd;

use super::buffer::Buffer;
use super::product::strided;
use super::simd::Simd;
use super::{Gradients, Pass};
use crate::{Activation, ConvOptions, Precision, Scaling};

/// The input of a convolution.
#[derive(Clone, Copy)]
pub(crate) enum Images<'a> {
    /// `[N, height, width, channels]`
    Floats(&'a [f32]),
    /// `[N, channels, height, width]`
    Bytes(&'a [u8], Scaling),
}

/// The sizes of one call. Pairs are a height and a width.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conv {
    simd: Simd,
    pub(crate) images: usize,
    pub(crate) channels: usize,
    pub(crate) size: [usize; 2],
    pub(crate) kernel: [usize; 2],
    pub(crate) stride: usize,
    pub(crate) padding: usize,
    pub(crate) outputs: usize,
    pub(crate) relu: bool,
    pub(crate) channels_first: bool,
    bf16: bool,
}

impl Conv {
    /// `input` is `[N, channels, height, width]`, whatever its layout.
    pub(crate) fn new(input: [usize; 4], weight: [usize; 4], bias: [usize; 1], options: ConvOptions) -> Self {
        let ([images, channels, height, width], [kernel_height, kernel_width, inputs, outputs]) = (input, weight);
        let ConvOptions { stride, padding, activation, channels_first, precision } = options;
        let (size, kernel, relu) = ([height, width], [kernel_height, kernel_width], activation == Activation::Relu);
        let (simd, bf16) = (Simd::current(), precision == Precision::Bf16);
        let conv = Self { simd, images, channels, size, kernel, stride, padding, outputs, relu, channels_first, bf16 };
        let fits = (0..2).all(|axis| size[axis] > 0 && kernel[axis] <= conv.padded_size()[axis]);
        let matches = channels == inputs && bias == [outputs] && stride > 0 && !weight.contains(&0);
        assert!(fits && matches, "the weight {weight:?} and bias {bias:?} do not fit {conv:?}");
        conv
    }

    pub(crate) fn forward(&self, images: Images<'_>, weight: &[f32], bias: &[f32]) -> Buffer {
        match images {
            Images::Floats(input) if self.suits_winograd() => self.winograd_forward(input, weight, bias),
            _ => self.direct_forward(images, weight, bias),
        }
    }

    pub(crate) fn backward(&self, images: Images<'_>, pass: Pass<'_>) -> Gradients {
        match images {
            Images::Floats(input) if self.suits_winograd() => self.winograd_backward(input, pass),
            _ => self.direct_backward(images, pass),
        }
    }

    pub(crate) fn output_shape(&self) -> [usize; 4] {
        let [height, width] = self.output_size();
        if self.channels_first {
            [self.images, self.outputs, height, width]
        } else {
            [self.images, height, width, self.outputs]
        }
    }

    fn padded_size(&self) -> [usize; 2] {
        self.size.map(|side| side + 2 * self.padding)
    }

    fn output_size(&self) -> [usize; 2] {
        [0, 1].map(|axis| (self.padded_size()[axis] - self.kernel[axis]) / self.stride + 1)
    }

    /// Patches in an image.
    pub(crate) fn positions(&self) -> usize {
        self.output_size().iter().product()
    }

    /// Values in a patch.
    pub(crate) fn patch_len(&self) -> usize {
        self.kernel[0] * self.kernel[1] * self.channels
    }

    /// Values in an image.
    fn image_len(&self) -> usize {
        self.size[0] * self.size[1] * self.channels
    }

    fn padded_len(&self) -> usize {
        self.padded_size().iter().product::<usize>() * self.channels
    }

    /// Where each row of a channels-last image starts within the padded one.
    fn padded_rows(&self) -> impl Iterator<Item = usize> {
        let (width, padding, channels) = (self.padded_size()[1], self.padding, self.channels);
        (0..self.size[0]).map(move |row| ((row + padding) * width + padding) * channels)
    }

    /// Offsets `0, outputs, …`, enough for each position and for each row of the weight.
    fn rows_of_outputs(&self) -> Vec<usize> {
        strided(self.positions().max(self.patch_len()), self.outputs)
    }

    /// The instruction set of its products.
    fn multiplier(&self) -> Simd {
        if self.bf16 { self.simd.paired() } else { self.simd }
    }

    fn cost(&self) -> usize {
        self.images * self.positions() * self.patch_len() * self.outputs
    }
}
