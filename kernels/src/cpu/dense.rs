//! A dense layer: `[rows, inputs] · [inputs, outputs]`.

use std::ops::Range;

use super::buffer::Buffer;
use super::product::{Gathered, Mode, Product, Strided, strided};
use super::simd::Simd;
use super::transpose::transpose;
use super::{Gradients, Pass, elementwise, tasks};

/// Rows of a batch in one task.
const ROW_BLOCK: usize = 192;

/// A task's columns are a multiple of this, the widest tile.
const COLUMN_BLOCK: usize = 64;

/// Rows of the weight's gradient in one task.
const INPUT_BLOCK: usize = 96;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dense {
    pub(crate) simd: Simd,
    pub(crate) rows: usize,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) relu: bool,
}

impl Dense {
    fn cost(&self) -> usize {
        self.rows * self.inputs * self.outputs
    }

    pub(crate) fn forward(&self, input: &[f32], weight: &[f32], bias: &[f32]) -> Buffer {
        let depth = strided(self.inputs, 1);
        let width = self.outputs.div_ceil(tasks::shares(self.cost())).next_multiple_of(COLUMN_BLOCK);
        self.by_blocks(self.outputs, width, |rows, columns, output| {
            let values = &input[rows.start * self.inputs..];
            let product = Product {
                left: Gathered { values, rows: &strided(rows.len(), self.inputs), depth: &depth },
                right: Strided { values: &weight[columns.start..], stride: self.outputs, columns: columns.len() },
                output_rows: &strided(rows.len(), columns.len()),
                mode: Mode::Layer { bias: &bias[columns], relu: self.relu },
            };
            product.write(self.simd, output);
        })
    }

    pub(crate) fn backward(&self, input: &[f32], pass: Pass<'_>) -> Gradients {
        let (mut sums, mut bias) = (Buffer::any(pass.output.len()), Buffer::zeros(self.outputs));
        self.simd.vectorize(
            #[inline(always)]
            || {
                elementwise::mask(pass.output_gradient, pass.output, self.relu, &mut sums);
                for row in sums.chunks_exact(self.outputs) {
                    elementwise::add(&mut bias, row);
                }
            },
        );
        Gradients {
            input: pass.wants_input.then(|| self.input_gradient(&sums, pass.weight)),
            weight: pass.wants_weight.then(|| self.weight_gradient(&sums, input)),
            bias,
        }
    }

    /// `sums · weightᵀ`, where `sums` is the gradient before the activation.
    fn input_gradient(&self, sums: &[f32], weight: &[f32]) -> Buffer {
        let depth = strided(self.outputs, 1);
        self.by_blocks(self.inputs, COLUMN_BLOCK, |rows, columns, gradient| {
            let weight = &weight[columns.start * self.outputs..columns.end * self.outputs];
            let mut transposed = Buffer::any(weight.len());
            transpose(self.simd, weight, columns.len(), &mut transposed);
            let values = &sums[rows.start * self.outputs..];
            let product = Product {
                left: Gathered { values, rows: &strided(rows.len(), self.outputs), depth: &depth },
                right: Strided::dense(&transposed, columns.len()),
                output_rows: &strided(rows.len(), columns.len()),
                mode: Mode::Store,
            };
            product.write(self.simd, gradient);
        })
    }

    /// `inputᵀ · sums`
    fn weight_gradient(&self, sums: &[f32], input: &[f32]) -> Buffer {
        if self.rows == 0 {
            return Buffer::zeros(self.inputs * self.outputs);
        }
        let mut gradient = Buffer::any(self.inputs * self.outputs);
        let (rows, output_rows) = (strided(INPUT_BLOCK, 1), strided(INPUT_BLOCK, self.outputs));
        let depth = strided(self.rows, self.inputs);
        tasks::run(self.cost(), gradient.chunks_mut(INPUT_BLOCK * self.outputs).enumerate(), |(block, gradient)| {
            let count = gradient.len() / self.outputs;
            let product = Product {
                left: Gathered { values: &input[block * INPUT_BLOCK..], rows: &rows[..count], depth: &depth },
                right: Strided::dense(sums, self.outputs),
                output_rows: &output_rows[..count],
                mode: Mode::Store,
            };
            product.write(self.simd, gradient);
        });
        gradient
    }

    /// Builds a `[rows, columns]` matrix in blocks of at most `width` columns. `work` fills one, as a dense matrix.
    fn by_blocks(
        &self,
        columns: usize,
        width: usize,
        work: impl Fn(Range<usize>, Range<usize>, &mut [f32]) + Sync,
    ) -> Buffer {
        let mut matrix = Buffer::any(self.rows * columns);
        tasks::run(self.cost(), matrix.chunks_mut(ROW_BLOCK * columns).enumerate(), |(index, band)| {
            let rows = index * ROW_BLOCK..index * ROW_BLOCK + band.len() / columns;
            if width >= columns {
                return work(rows, 0..columns, band);
            }
            let (mut blocks, block_len) = (Buffer::any(band.len()), rows.len() * width);
            tasks::run(self.cost(), blocks.chunks_mut(block_len).enumerate(), |(index, block)| {
                work(rows.clone(), index * width..columns.min((index + 1) * width), block);
            });
            for (index, block) in blocks.chunks(block_len).enumerate() {
                for (row, part) in band.chunks_mut(columns).zip(block.chunks(block.len() / rows.len())) {
                    row[index * width..][..part.len()].copy_from_slice(part);
                }
            }
        });
        matrix
    }
}
