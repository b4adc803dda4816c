//! A convolution's gradients, from its patches.

use std::ops::Range;

use super::patches::{Layout, Pairing, Reader};
use super::{Conv, Images};
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{
    Ahead, Gathered, Listed, Mode, Product, SparseProduct, Strided, pays_to_skip_zeros, strided,
};
use crate::cpu::transpose::transpose;
use crate::cpu::{Gradients, Pass, pairs};

/// What all tasks of one backward pass read.
struct Shared<'a> {
    conv: &'a Conv,
    layout: Layout,
    /// Whether to skip the gradients that the ReLU stopped. The tasks then sum the weight's gradient transposed.
    skips_zeros: bool,
    /// `[kernel height, outputs, kernel width × channels]`, if the input's gradient is wanted. In bf16, outputs are
    /// paired.
    transposed_weight: Buffer,
    /// Offsets `0, outputs, …`, enough for each position and for each row of the weight.
    rows: Vec<usize>,
}

impl Conv {
    pub(super) fn direct_backward(&self, images: Images<'_>, pass: Pass<'_>) -> Gradients {
        let shared = Shared::new(self, images, pass);
        let together = if self.bf16 { 2 } else { 1 };
        let mut gradients = self.gradients_by_tasks(pass, |own, weight, bias, inputs| {
            let mut reader = Reader::new(self, images, &shared.layout);
            let mut inputs = inputs.chunks_mut(self.image_len());
            for images in own.clone().step_by(together).map(|start| start..own.end.min(start + together)) {
                let sums: Vec<Buffer> = images.clone().map(|image| self.gradient_of_sums(pass, image, bias)).collect();
                sums.iter().zip(&mut inputs).for_each(|(sums, input)| shared.write_input_gradient(sums, input));
                if pass.wants_weight {
                    let mode = if images.start == own.start { Mode::STORE } else { Mode::ADD };
                    shared.weight_gradient(&mut reader, images, sums, mode, weight);
                }
            }
        });
        if shared.skips_zeros {
            gradients.weight = gradients.weight.map(|weight| self.transposed(&weight, self.patch_len()));
        }
        gradients
    }
}

impl<'a> Shared<'a> {
    fn new(conv: &'a Conv, images: Images<'_>, pass: Pass<'_>) -> Self {
        let mut transposed_weight = Buffer::any(if pass.wants_input { pass.weight.len() } else { 0 });
        let kernel_row = pass.weight.len() / conv.kernel[0];
        for (transposed, weight) in transposed_weight.chunks_mut(kernel_row).zip(pass.weight.chunks(kernel_row)) {
            transpose(conv.simd, Strided::dense(weight, conv.outputs), transposed);
        }
        if conv.bf16 {
            transposed_weight =
                pairs::of_matrices(conv.simd, &transposed_weight, [conv.outputs, kernel_row / conv.outputs]);
        }
        let can_skip = matches!(images, Images::Floats(_)) && conv.relu && !conv.bf16;
        let skips_zeros = can_skip && pays_to_skip_zeros(conv.simd, pass.output, kernel_row / conv.outputs);
        Self {
            conv,
            layout: Layout::new(conv, images, Pairing::Images),
            skips_zeros,
            transposed_weight,
            rows: conv.rows_of_outputs(),
        }
    }

    /// `patchesᵀ · sums`, or its transpose if zeros are skipped.
    fn weight_gradient(
        &self,
        reader: &mut Reader<'_>,
        images: Range<usize>,
        mut sums: Vec<Buffer>,
        mode: Mode<'_>,
        gradient: &mut [f32],
    ) {
        let (conv, (patches, repeats)) = (self.conv, reader.patches(images));
        if let Some(repeats) = repeats {
            sums.iter_mut().for_each(|sums| *sums = repeats.merge(conv, sums));
        }
        if conv.bf16 {
            let (mut words, len) = (Buffer::any(sums[0].len()), patches.rows.len() * conv.outputs);
            pairs::of_rows(conv.simd, sums.iter().map(|sums| &sums[..]), len, &mut words[..len]);
            sums[0] = words;
        }
        if !self.skips_zeros {
            let left = Gathered { values: patches.values, rows: patches.depth, depth: patches.rows };
            let (right, output_rows) = (Strided::dense(&sums[0], conv.outputs), &self.rows[..conv.patch_len()]);
            return Product { left, right, output_rows, mode }.write(conv.multiplier(), gradient);
        }
        let (sums, patch_row) = (conv.transposed(&sums[0], conv.outputs), conv.kernel[1] * conv.channels);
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
        let (conv, output_rows, mode) = (self.conv, &self.layout.origins, Mode::ADD);
        let words = conv.bf16.then(|| pairs::of_columns(conv.simd, sums, conv.outputs));
        let sums = words.as_deref().unwrap_or(sums);
        let terms = sums.len() / conv.positions();
        let rows = &strided(conv.positions(), terms);
        let (columns, image_row) = (conv.kernel[1] * conv.channels, conv.padded_size()[1] * conv.channels);
        let depth = strided(terms, if self.skips_zeros { columns } else { 1 });
        for (row, weight) in self.transposed_weight.chunks(terms * columns).enumerate() {
            let image = &mut image[row * image_row..];
            if self.skips_zeros {
                let (left, right) = (Listed { values: sums, rows }, Listed { values: weight, rows: &depth });
                SparseProduct { left, right, columns, output_rows, mode, ahead: Ahead::default() }
                    .write(conv.simd, image);
            } else {
                let (left, right) = (Gathered { values: sums, rows, depth: &depth }, Strided::dense(weight, columns));
                Product { left, right, output_rows, mode }.write(conv.multiplier(), image);
            }
        }
    }
}
