//! A convolution's output.

use super::patches::{Layout, Reader};
use super::{Conv, Images};
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{Mode, Product, Strided, strided};
use crate::cpu::tasks;
use crate::cpu::transpose::transpose;

/// More tasks than threads even out images that cost more than others.
const TASKS_PER_THREAD: usize = 4;

impl Conv {
    pub(crate) fn forward(&self, images: Images<'_>, weight: &[f32], bias: &[f32]) -> Buffer {
        let (layout, output_rows) = (Layout::new(self, images), strided(self.positions(), self.outputs));
        let output_len = self.positions() * self.outputs;
        let convolve = |reader: &mut Reader<'_>, image: usize, output: &mut [f32]| {
            let (left, repeats) = reader.patches(image);
            let (right, mode) = (Strided::dense(weight, self.outputs), Mode::Layer { bias, relu: self.relu });
            Product { left, right, output_rows: &output_rows[..left.rows.len()], mode }.write(self.simd, output);
            // The distinct rows came first. Spreading them from the end overwrites none that is still needed.
            for (position, row) in repeats.iter().flat_map(|repeats| repeats.equal_to.iter().enumerate().rev()) {
                output.copy_within(row * self.outputs..(row + 1) * self.outputs, position * self.outputs);
            }
        };

        let mut output = Buffer::any(self.images * output_len);
        let per_task = self.images.div_ceil(TASKS_PER_THREAD * tasks::shares(self.cost())).max(1);
        tasks::run(self.cost(), output.chunks_mut(per_task * output_len).enumerate(), |(task, outputs)| {
            let mut reader = Reader::new(self, images, &layout);
            for (image, output) in (task * per_task..).zip(outputs.chunks_mut(output_len)) {
                if self.channels_first {
                    let mut channels_last = Buffer::any(output_len);
                    convolve(&mut reader, image, &mut channels_last);
                    transpose(self.simd, &channels_last, self.positions(), output);
                } else {
                    convolve(&mut reader, image, output);
                }
            }
        });
        output
    }
}
