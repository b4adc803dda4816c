//! A convolution's output, from its patches.

use super::patches::{Layout, Pairing, Reader};
use super::{Conv, Images};
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{Ahead, Gathered, Listed, Mode, Product, SparseProduct, Strided, pays_to_skip_zeros};
use crate::cpu::transpose::transpose;
use crate::cpu::{pairs, tasks};

/// The most floats of the weight that one sparse product reads, so that they stay in the first-level cache.
const SPARSE_BLOCK_FLOATS: usize = 1 << 13;

/// What all tasks of one forward pass read.
struct Shared<'a> {
    conv: &'a Conv,
    weight: &'a [f32],
    mode: Mode<'a>,
    /// Offsets `0, outputs, …`, enough for each position and for each row of the weight.
    rows: Vec<usize>,
    skips_zeros: bool,
}

impl Conv {
    pub(super) fn direct_forward(&self, images: Images<'_>, weight: &[f32], bias: &[f32]) -> Buffer {
        let skips_zeros =
            !self.bf16 && matches!(images, Images::Floats(input) if pays_to_skip_zeros(self.simd, input, self.outputs));
        let words = self.bf16.then(|| pairs::of_matrices(self.simd, weight, [self.channels, self.outputs]));
        let shared = Shared {
            conv: self,
            weight: words.as_deref().unwrap_or(weight),
            mode: Mode::layer(bias, self.relu),
            rows: self.rows_of_outputs(),
            skips_zeros,
        };
        let (layout, output_len) = (Layout::new(self, images, Pairing::Channels), self.positions() * self.outputs);
        let mut output = Buffer::any(self.images * output_len);
        let per_task = self.images_per_forward_task();
        tasks::run(self.cost(), output.chunks_mut(per_task * output_len).enumerate(), |(task, outputs)| {
            let mut reader = Reader::new(self, images, &layout);
            for (image, output) in (task * per_task..).zip(outputs.chunks_mut(output_len)) {
                if self.channels_first {
                    let mut channels_last = Buffer::any(output_len);
                    shared.convolve(&mut reader, image, &mut channels_last);
                    transpose(self.simd, Strided::dense(&channels_last, self.outputs), output);
                } else {
                    shared.convolve(&mut reader, image, output);
                }
            }
        });
        output
    }
}

impl Shared<'_> {
    fn convolve(&self, reader: &mut Reader<'_>, image: usize, output: &mut [f32]) {
        let (outputs, (left, repeats)) = (self.conv.outputs, reader.patches(image..image + 1));
        if self.skips_zeros {
            return self.convolve_sparsely(left, output);
        }
        let (right, output_rows) = (Strided::dense(self.weight, outputs), &self.rows[..left.rows.len()]);
        Product { left, right, output_rows, mode: self.mode }.write(self.conv.multiplier(), output);
        if let Some(repeats) = repeats {
            repeats.spread(self.conv, output);
        }
    }

    /// A row of a patch of a channels-last image is contiguous, so the depth is cut there, and again if that is long.
    fn convolve_sparsely(&self, patches: Gathered<'_>, output: &mut [f32]) {
        let conv = self.conv;
        let patch_row = conv.kernel[1] * conv.channels;
        let cuts = (patch_row * conv.outputs.min(SparseProduct::panel(conv.simd))).div_ceil(SPARSE_BLOCK_FLOATS);
        let blocks = patches.depth.chunks(patch_row).flat_map(|taps| taps.chunks(patch_row.div_ceil(cuts)));
        let (parts, mut first) = (blocks.clone().count(), 0);
        for (part, taps) in blocks.enumerate() {
            let product = SparseProduct {
                left: Listed { values: &patches.values[taps[0]..], rows: patches.rows },
                right: Listed { values: self.weight, rows: &self.rows[first..first + taps.len()] },
                columns: conv.outputs,
                output_rows: &self.rows[..patches.rows.len()],
                mode: self.mode.of_part(part, parts),
                ahead: Ahead::default(),
            };
            product.write(conv.simd, output);
            first += taps.len();
        }
    }
}
