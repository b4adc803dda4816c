//! Dense and convolution layers: one launch forwards, and one backwards.

use super::kernel::{Gpu, Kernel};
use super::product::Cut;
use crate::cpu::conv::Conv;
use crate::cpu::dense::Dense;
use crate::{Activation, ConvOptions, Scaling};

const SOURCE: &str = concat!(include_str!("product.cu"), include_str!("layer.cu"));

/// A convolution, and how it reads its input if that is bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GpuLayer {
    pub(crate) conv: Conv,
    pub(crate) scaling: Option<Scaling>,
}

impl From<Dense> for GpuLayer {
    fn from(Dense { rows, inputs, outputs, relu, .. }: Dense) -> Self {
        let options = ConvOptions::new(1, 0, if relu { Activation::Relu } else { Activation::Identity });
        Self { conv: Conv::new([rows, inputs, 1, 1], [1, 1, inputs, outputs], [outputs], options), scaling: None }
    }
}

impl GpuLayer {
    pub(crate) fn forward<G: Gpu>(self, gpu: &G, [input, weight, bias]: [&G::Buffer; 3]) -> G::Buffer {
        let patches = self.conv.images * self.conv.positions();
        let cut = Cut::new([patches, self.conv.outputs, self.conv.patch_len()]);
        let output = gpu.floats(patches * self.conv.outputs);
        let kernel = self.kernel("forward", &cut.constants());
        let words = [&self.scaling_words()[..], &cut.words()].concat();
        gpu.launch(kernel, cut.blocks(), &[input, weight, bias], &[&output, &gpu.scratch()], &words);
        output
    }

    /// The gradients of the weight and the bias if the first is `wanted`, and then that of the input if the second is.
    pub(crate) fn backward<G: Gpu>(
        self,
        gpu: &G,
        [input, weight, output, gradient]: [&G::Buffer; 4],
        [wants_weight, wants_input]: [bool; 2],
    ) -> Vec<G::Buffer> {
        let Conv { images, channels, size, outputs, .. } = self.conv;
        let patch_len = self.conv.patch_len();
        let of_weight = Cut::new([patch_len + 1, outputs, images * self.conv.positions()]).only_if(wants_weight);
        let of_input = Cut::new(self.sizes_of_input_gradient()).only_if(wants_input);
        let gradients = [
            wants_weight.then(|| gpu.floats(patch_len * outputs)),
            wants_weight.then(|| gpu.floats(outputs)),
            wants_input.then(|| gpu.floats(images * size[0] * size[1] * channels)),
        ];
        let tiles = [
            ("WEIGHT_TILE_ROWS", of_weight.tile_rows),
            ("WEIGHT_TILE_COLUMNS", of_weight.tile_columns),
            ("INPUT_TILE_ROWS", of_input.tile_rows),
            ("INPUT_TILE_COLUMNS", of_input.tile_columns),
        ];
        let scratch = gpu.scratch();
        // What is not wanted is not written, so any pointer will do for it.
        let writes = Vec::from_iter(gradients.iter().map(|own| own.as_ref().unwrap_or(&scratch)).chain([&scratch]));
        let words = [&self.scaling_words()[..], &of_weight.words(), &of_input.words()].concat();
        let blocks = of_weight.blocks() + of_input.blocks();
        gpu.launch(self.kernel("backward", &tiles), blocks, &[input, weight, output, gradient], &writes, &words);
        gradients.into_iter().flatten().collect()
    }

    /// `layer.cu` says what its rows, columns and terms are.
    fn sizes_of_input_gradient(self) -> [usize; 3] {
        let Conv { images, channels, size, kernel, stride, padding, outputs, .. } = self.conv;
        let cells: usize = size.iter().map(|side| (side + padding).div_ceil(stride)).product();
        let patches: usize = kernel.iter().map(|side| side.div_ceil(stride)).product();
        [images * cells, stride * stride * channels, patches * outputs]
    }

    fn scaling_words(self) -> [u32; 2] {
        let Scaling { offset, scale } = self.scaling.unwrap_or(Scaling::UNIT);
        [f32::from(offset), scale].map(f32::to_bits)
    }

    fn kernel(self, entry: &'static str, tiles: &[(&'static str, usize)]) -> Kernel {
        let Conv { channels, size, kernel, stride, padding, outputs, relu, channels_first, .. } = self.conv;
        let shape = [
            ("CHANNELS", channels),
            ("HEIGHT", size[0]),
            ("WIDTH", size[1]),
            ("KERNEL_HEIGHT", kernel[0]),
            ("KERNEL_WIDTH", kernel[1]),
            ("STRIDE", stride),
            ("PADDING", padding),
            ("OUTPUTS", outputs),
            ("RELU", relu.into()),
            ("CHANNELS_FIRST", channels_first.into()),
            ("BYTES", self.scaling.is_some().into()),
        ];
        Kernel::new(entry, SOURCE, &[&shape, tiles].concat())
    }
}
