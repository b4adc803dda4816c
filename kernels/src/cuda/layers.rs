//! Dense and convolution layers on a GPU: which products they are, and how each is cut up.

use burn::backend::TensorMetadata;
use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;

use super::launch::{Kernel, Queued, THREADS, empty, enqueue, word};
use crate::Scaling;
use crate::cpu::conv::Conv;

const SOURCE: &str = concat!(include_str!("product.cu"), include_str!("layer.cu"));

/// The terms of each sum that a block takes at a time.
const TILE_DEPTH: usize = 16;

/// About what keeps a large GPU busy. It is the same on every GPU, and so is the order of each sum.
const WANTED_BLOCKS: usize = 264;

/// A sum is not cut into parts shorter than this.
const MIN_SPAN: usize = 96;

/// A convolution, and how it reads its input if that is bytes.
#[derive(Clone, Copy)]
pub(crate) struct GpuLayer {
    pub(crate) conv: Conv,
    pub(crate) scaling: Option<Scaling>,
}

impl GpuLayer {
    pub(crate) fn forward(self, [input, weight, bias]: [Queued; 3], shape: Shape) -> Queued {
        let Self { conv, .. } = self;
        let sizes = [conv.images * conv.positions(), conv.outputs, conv.patch_len()];
        let [output] = self.multiply("forward", sizes, [input, weight, bias], [shape]);
        output
    }

    /// The gradients of the weight and of the bias.
    pub(crate) fn weight_gradients(self, [input, output, gradient]: [Queued; 3], shape: Shape) -> [Queued; 2] {
        let Self { conv, .. } = self;
        let sizes = [conv.patch_len() + 1, conv.outputs, conv.images * conv.positions()];
        self.multiply("weight_gradient", sizes, [input, output, gradient], [shape, [conv.outputs].into()])
    }

    pub(crate) fn input_gradient(self, [weight, output, gradient]: [Queued; 3], input: &Queued) -> Queued {
        let Conv { images, channels, size, kernel, stride, padding, outputs, .. } = self.conv;
        let cells: usize = size.iter().map(|side| (side + padding).div_ceil(stride)).product();
        let patches: usize = kernel.iter().map(|side| side.div_ceil(stride)).product();
        let sizes = [images * cells, stride * stride * channels, patches * outputs];
        let [gradient] = self.multiply("input_gradient", sizes, [weight, output, gradient], [input.shape()]);
        gradient
    }

    fn multiply<const N: usize>(
        self,
        entry: &'static str,
        [rows, columns, depth]: [usize; 3],
        factors: [Queued; 3],
        shapes: [Shape; N],
    ) -> [Queued; N] {
        let tile = [rows.next_power_of_two().clamp(32, 64), columns.next_power_of_two().clamp(16, 64)];
        let tiles = rows.div_ceil(tile[0]) * columns.div_ceil(tile[1]);
        let wanted_parts = (WANTED_BLOCKS / tiles.max(1)).min(depth / MIN_SPAN).max(1);
        let span = depth.max(1).div_ceil(wanted_parts).next_multiple_of(TILE_DEPTH);
        let parts = depth.max(1).div_ceil(span);
        let Scaling { offset, scale } = self.scaling.unwrap_or(Scaling::UNIT);
        let words = move |is_adding_parts: bool| {
            let sizes = [rows, columns, depth, span, parts, is_adding_parts.into()].map(word);
            [&sizes[..], &[f32::from(offset), scale].map(f32::to_bits)].concat()
        };
        enqueue(entry, factors.into(), shapes, move |factors: &[CubeTensor], results| {
            // A sum of one part needs no room for parts, so any pointer will do.
            let room = if parts > 1 { empty(&factors[0], [parts, rows, columns].into()) } else { results[0].clone() };
            let (kernel, writes) = (self.kernel(entry, tile), [&results[..], &[room]].concat());
            kernel.clone().launch([tiles, parts], factors, &writes, &words(false));
            if parts > 1 {
                kernel.launch([(rows * columns).div_ceil(THREADS), 1], factors, &writes, &words(true));
            }
        })
    }

    fn kernel(self, entry: &'static str, tile: [usize; 2]) -> Kernel {
        let Conv { channels, size, kernel, stride, padding, outputs, relu, channels_first, .. } = self.conv;
        let constants = vec![
            ("TILE_ROWS", tile[0]),
            ("TILE_COLUMNS", tile[1]),
            ("TILE_DEPTH", TILE_DEPTH),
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
        Kernel { entry, source: SOURCE, constants }
    }
}
