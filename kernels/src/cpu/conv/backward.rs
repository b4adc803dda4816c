//! A convolution's gradients.

use super::patches::{Layout, Reader};
use super::{Conv, Images};
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{Gathered, Mode, Product, Strided, strided};
use crate::cpu::transpose::transpose;
use crate::cpu::{Gradients, Pass, elementwise, tasks};

/// Each task sums the weight's gradient over its own images. These two fix how many, whatever the threads.
const LEAST_IMAGES_PER_TASK: usize = 4;
const MOST_TASKS: usize = 32;

/// What all tasks of one backward pass read.
struct Shared<'a> {
    conv: &'a Conv,
    pass: Pass<'a>,
    layout: Layout,
    /// `[kernel height, outputs, kernel width × channels]`, if the input's gradient is wanted.
    transposed_weight: Buffer,
    /// Offsets `0, 1, …` of each output channel.
    channels: Vec<usize>,
    /// Offsets `0, outputs, …`, enough for each position and for each row of the weight.
    rows: Vec<usize>,
}

impl Conv {
    pub(crate) fn backward(&self, images: Images<'_>, pass: Pass<'_>) -> Gradients {
        let shared = Shared::new(self, images, pass);
        let per_task = self.images.div_ceil(MOST_TASKS).max(LEAST_IMAGES_PER_TASK);
        let weight_len = if pass.wants_weight { pass.weight.len() } else { 0 };
        let mut parts = Buffer::any(self.images.div_ceil(per_task) * (weight_len + self.outputs));
        let mut input = pass.wants_input.then(|| Buffer::any(self.images * self.image_len()));

        let mut inputs = input.as_mut().map(|input| input.chunks_mut(per_task * self.image_len()));
        let jobs =
            parts.chunks_mut(weight_len + self.outputs).map(|part| (part, inputs.as_mut().and_then(Iterator::next)));
        tasks::run(self.cost(), jobs.enumerate(), |(task, (part, mut inputs))| {
            part.fill(0.0);
            let (weight, bias) = part.split_at_mut(weight_len);
            let (mut reader, first) = (Reader::new(self, images, &shared.layout), task * per_task);
            for image in first..self.images.min(first + per_task) {
                let sums = shared.gradient_of_sums(image, bias);
                if let Some(inputs) = &mut inputs {
                    shared.write_input_gradient(
                        &sums,
                        &mut inputs[(image - first) * self.image_len()..][..self.image_len()],
                    );
                }
                if pass.wants_weight {
                    shared.add_weight_gradient(&mut reader, image, sums, weight);
                }
            }
        });

        let (mut weight, mut bias) = (Buffer::zeros(weight_len), Buffer::zeros(self.outputs));
        self.simd.vectorize(
            #[inline(always)]
            || {
                for part in parts.chunks(weight_len + self.outputs) {
                    elementwise::add(&mut weight, part);
                    elementwise::add(&mut bias, &part[weight_len..]);
                }
            },
        );
        Gradients { weight: pass.wants_weight.then_some(weight), bias, input }
    }
}

impl<'a> Shared<'a> {
    fn new(conv: &'a Conv, images: Images<'_>, pass: Pass<'a>) -> Self {
        let mut transposed_weight = Buffer::any(if pass.wants_input { pass.weight.len() } else { 0 });
        let kernel_row = pass.weight.len() / conv.kernel[0];
        for (transposed, weight) in transposed_weight.chunks_mut(kernel_row).zip(pass.weight.chunks(kernel_row)) {
            transpose(conv.simd, weight, kernel_row / conv.outputs, transposed);
        }
        let (channels, rows) =
            (strided(conv.outputs, 1), strided(conv.positions().max(conv.patch_len()), conv.outputs));
        Self { conv, pass, layout: Layout::new(conv, images), transposed_weight, channels, rows }
    }

    /// One image's gradient before the activation, `[positions, outputs]`. Its rows are added to `bias`.
    fn gradient_of_sums(&self, image: usize, bias: &mut [f32]) -> Buffer {
        let (conv, len) = (self.conv, self.conv.positions() * self.conv.outputs);
        let (gradient, output) = (&self.pass.output_gradient[image * len..], &self.pass.output[image * len..]);
        conv.simd.vectorize(
            #[inline(always)]
            || {
                let mut sums = Buffer::any(len);
                elementwise::mask(gradient, output, conv.relu, &mut sums);
                if conv.channels_first {
                    let channels_first = std::mem::replace(&mut sums, Buffer::any(len));
                    transpose(conv.simd, &channels_first, conv.outputs, &mut sums);
                }
                for row in sums.chunks_exact(conv.outputs) {
                    elementwise::add(bias, row);
                }
                sums
            },
        )
    }

    /// `gradient += patchesᵀ · sums`
    fn add_weight_gradient(&self, reader: &mut Reader<'_>, image: usize, mut sums: Buffer, gradient: &mut [f32]) {
        let (conv, (patches, repeats)) = (self.conv, reader.patches(image));
        if let Some(repeats) = repeats {
            // Equal patches share one row, which holds the sum of their gradients.
            let all = std::mem::replace(&mut sums, Buffer::zeros(conv.positions() * conv.outputs));
            let merged = &mut sums[..];
            conv.simd.vectorize(
                #[inline(always)]
                || {
                    for (row, distinct) in all.chunks_exact(conv.outputs).zip(&repeats.equal_to) {
                        elementwise::add(&mut merged[distinct * conv.outputs..], row);
                    }
                },
            );
        }
        let product = Product {
            left: Gathered { values: patches.values, rows: patches.depth, depth: patches.rows },
            right: Strided::dense(&sums, conv.outputs),
            output_rows: &self.rows[..conv.patch_len()],
            mode: Mode::Add,
        };
        product.write(conv.simd, gradient);
    }

    fn write_input_gradient(&self, sums: &[f32], gradient: &mut [f32]) {
        let conv = self.conv;
        if conv.padding == 0 {
            gradient.fill(0.0);
            return self.add_patch_gradients(sums, gradient);
        }
        let mut padded = Buffer::zeros(conv.padded_len());
        self.add_patch_gradients(sums, &mut padded);
        for (row, start) in gradient.chunks_mut(conv.size[1] * conv.channels).zip(conv.padded_rows()) {
            row.copy_from_slice(&padded[start..][..row.len()]);
        }
    }

    /// Adds `sums · weightᵀ` onto the patches of a padded image. One row of a patch is contiguous, and is one product.
    fn add_patch_gradients(&self, sums: &[f32], image: &mut [f32]) {
        let conv = self.conv;
        let (patch_row, image_row) = (conv.kernel[1] * conv.channels, conv.padded_size()[1] * conv.channels);
        for (row, weight) in self.transposed_weight.chunks(conv.outputs * patch_row).enumerate() {
            let product = Product {
                left: Gathered { values: sums, rows: &self.rows[..conv.positions()], depth: &self.channels },
                right: Strided::dense(weight, patch_row),
                output_rows: &self.layout.origins,
                mode: Mode::Add,
            };
            product.write(conv.simd, &mut image[row * image_row..]);
        }
    }
}
