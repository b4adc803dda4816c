//! A convolution's gradients.

use super::patches::{Layout, Reader};
use super::{Conv, Images};
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{
    Ahead, Gathered, Listed, Mode, Product, SparseProduct, Strided, pays_to_skip_zeros, strided,
};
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
    /// Whether to skip the gradients that the ReLU stopped. The tasks then sum the weight's gradient transposed.
    skips_zeros: bool,
    /// `[kernel height, outputs, kernel width × channels]`, if the input's gradient is wanted.
    transposed_weight: Buffer,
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
        tasks::run(self.cost(), jobs.enumerate(), |(task, (part, inputs))| {
            let (weight, bias) = part.split_at_mut(weight_len);
            bias.fill(0.0);
            let (mut reader, first) = (Reader::new(self, images, &shared.layout), task * per_task);
            let mut inputs = inputs.into_iter().flat_map(|inputs| inputs.chunks_mut(self.image_len()));
            for image in first..self.images.min(first + per_task) {
                let sums = shared.gradient_of_sums(image, bias);
                if let Some(input) = inputs.next() {
                    shared.write_input_gradient(&sums, input);
                }
                if pass.wants_weight {
                    let mode = if image == first { Mode::STORE } else { Mode::ADD };
                    shared.weight_gradient(&mut reader, image, &sums, mode, weight);
                }
            }
        });

        let mut total = Buffer::zeros(weight_len + self.outputs);
        elementwise::add_parts(self.simd, &mut total, &parts);
        let (weight, bias) = total.split_at(weight_len);
        let weight = pass.wants_weight.then(|| {
            if shared.skips_zeros { shared.transposed(weight, self.patch_len()) } else { Buffer::copy_of(weight) }
        });
        Gradients { weight, bias: Buffer::copy_of(bias), input }
    }
}

impl<'a> Shared<'a> {
    fn new(conv: &'a Conv, images: Images<'_>, pass: Pass<'a>) -> Self {
        let mut transposed_weight = Buffer::any(if pass.wants_input { pass.weight.len() } else { 0 });
        let kernel_row = pass.weight.len() / conv.kernel[0];
        for (transposed, weight) in transposed_weight.chunks_mut(kernel_row).zip(pass.weight.chunks(kernel_row)) {
            transpose(conv.simd, Strided::dense(weight, conv.outputs), transposed);
        }
        let is_channels_last = matches!(images, Images::Floats(_));
        let skips_zeros =
            is_channels_last && conv.relu && pays_to_skip_zeros(conv.simd, pass.output, kernel_row / conv.outputs);
        Self {
            conv,
            pass,
            layout: Layout::new(conv, images),
            skips_zeros,
            transposed_weight,
            rows: conv.rows_of_outputs(),
        }
    }

    fn transposed(&self, matrix: &[f32], columns: usize) -> Buffer {
        let mut transposed = Buffer::any(matrix.len());
        transpose(self.conv.simd, Strided::dense(matrix, columns), &mut transposed);
        transposed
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
                    sums = self.transposed(&sums, conv.positions());
                }
                elementwise::add_rows(bias, &sums);
                sums
            },
        )
    }

    /// `patchesᵀ · sums`, or its transpose if zeros are skipped.
    fn weight_gradient(
        &self,
        reader: &mut Reader<'_>,
        image: usize,
        sums: &[f32],
        mode: Mode<'_>,
        gradient: &mut [f32],
    ) {
        let (conv, (patches, repeats)) = (self.conv, reader.patches(image));
        if !self.skips_zeros {
            let merged = repeats.map(|repeats| repeats.merge(conv, sums));
            let left = Gathered { values: patches.values, rows: patches.depth, depth: patches.rows };
            let right = Strided::dense(merged.as_deref().unwrap_or(sums), conv.outputs);
            return Product { left, right, output_rows: &self.rows[..conv.patch_len()], mode }
                .write(conv.simd, gradient);
        }
        let (sums, patch_row) = (self.transposed(sums, conv.outputs), conv.kernel[1] * conv.channels);
        let (sum_rows, output_rows) =
            (strided(conv.outputs, conv.positions()), strided(conv.outputs, conv.patch_len()));
        for column in (0..conv.patch_len()).step_by(patch_row) {
            let product = SparseProduct {
                left: Listed { values: &sums, rows: &sum_rows },
                right: Listed { values: &patches.values[patches.depth[column]..], rows: patches.rows },
                columns: patch_row,
                output_rows: &output_rows,
                mode,
                ahead: Ahead::default(),
            };
            product.write(conv.simd, &mut gradient[column..]);
        }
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
        let (conv, rows, output_rows, mode) =
            (self.conv, &self.rows[..self.conv.positions()], &self.layout.origins, Mode::ADD);
        let (columns, image_row) = (conv.kernel[1] * conv.channels, conv.padded_size()[1] * conv.channels);
        let depth = strided(conv.outputs, if self.skips_zeros { columns } else { 1 });
        for (row, weight) in self.transposed_weight.chunks(conv.outputs * columns).enumerate() {
            let image = &mut image[row * image_row..];
            if self.skips_zeros {
                let (left, right) = (Listed { values: sums, rows }, Listed { values: weight, rows: &depth });
                SparseProduct { left, right, columns, output_rows, mode, ahead: Ahead::default() }
                    .write(conv.simd, image);
            } else {
                let (left, right) = (Gathered { values: sums, rows, depth: &depth }, Strided::dense(weight, columns));
                Product { left, right, output_rows, mode }.write(conv.simd, image);
            }
        }
    }
}
