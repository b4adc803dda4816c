//! The blocks of `tiled`, with the same arguments, in bf16.

use super::Dense;
use crate::cpu::buffer::Buffer;
use crate::cpu::pairs;
use crate::cpu::product::{Gathered, Mode, Product, Strided, strided};
use crate::cpu::transpose::transpose;

/// Rows of the weight that are rounded at a time, so that their words are still in the cache when they are used.
const DEPTH: usize = 128;

pub(super) fn output(dense: &Dense, input: &[f32], weight: &[f32], mode: Mode<'_>, output: &mut [f32]) {
    let (rows, words) = (input.len() / dense.inputs, pairs::of_columns(dense.simd, input, dense.inputs));
    let columns = output.len() / rows;
    let (input_rows, output_rows) = (strided(rows, dense.inputs.div_ceil(2)), strided(rows, columns));
    let (mut block, taps) = (Buffer::any(DEPTH / 2 * columns), strided(DEPTH / 2, 1));
    for (part, first) in (0..dense.inputs).step_by(DEPTH).enumerate() {
        let depth = DEPTH.min(dense.inputs - first).div_ceil(2);
        let block = &mut block[..depth * columns];
        pairs::of_rows(dense.simd, weight[first * dense.outputs..].chunks(dense.outputs), columns, block);
        let product = Product {
            left: Gathered { values: &words[first / 2..], rows: &input_rows, depth: &taps[..depth] },
            right: Strided::dense(block, columns),
            output_rows: &output_rows,
            mode: mode.of_part(part, dense.inputs.div_ceil(DEPTH)),
        };
        product.write(dense.simd.paired(), output);
    }
}

pub(super) fn input_gradient(dense: &Dense, sums: &[f32], weight: &[f32], gradient: &mut [f32]) {
    let (rows, columns, depth) = (sums.len() / dense.outputs, weight.len() / dense.outputs, dense.outputs.div_ceil(2));
    let [sums, weight] = [sums, weight].map(|matrix| pairs::of_columns(dense.simd, matrix, dense.outputs));
    let mut transposed = Buffer::any(weight.len());
    transpose(dense.simd, Strided::dense(&weight, depth), &mut transposed);
    let product = Product {
        left: Gathered { values: &sums, rows: &strided(rows, depth), depth: &strided(depth, 1) },
        right: Strided::dense(&transposed, columns),
        output_rows: &strided(rows, columns),
        mode: Mode::STORE,
    };
    product.write(dense.simd.paired(), gradient);
}

/// The gradient of the sums, with its rows in pairs.
pub(super) fn sums(dense: &Dense, sums: &[f32]) -> Buffer {
    pairs::of_matrices(dense.simd, sums, [dense.rows, dense.outputs])
}

pub(super) fn weight_gradient(dense: &Dense, input: &[f32], sums: &[f32], gradient: &mut [f32]) {
    let (rows, depth) = (gradient.len() / dense.outputs, dense.rows.div_ceil(2));
    let mut words = Buffer::any(depth * rows);
    pairs::of_rows(dense.simd, input.chunks(dense.inputs), rows, &mut words);
    let product = Product {
        left: Gathered { values: &words, rows: &strided(rows, 1), depth: &strided(depth, rows) },
        right: Strided::dense(sums, dense.outputs),
        output_rows: &strided(rows, dense.outputs),
        mode: Mode::STORE,
    };
    product.write(dense.simd.paired(), gradient);
}
