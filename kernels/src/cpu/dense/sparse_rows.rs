//! The blocks of `sparse`, with the same results, for many whole rows and a weight that stays in the cache.
//!
//! All panels of a row are then one product, so its zeros are found once.

use super::Dense;
use super::sparse::{DEPTH, LINE_FLOATS, copy_rows};
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{Ahead, Listed, Mode, SparseProduct, Strided, strided};
use crate::cpu::transpose::transpose;

pub(super) fn output(dense: &Dense, input: &[f32], weight: &[f32], mode: Mode<'_>, output: &mut [f32]) {
    multiply(dense, input, weight, dense.outputs, mode, output);
}

pub(super) fn input_gradient(dense: &Dense, sums: &[f32], weight: &[f32], gradient: &mut [f32]) {
    let mut transposed = Buffer::any(weight.len());
    transpose(dense.simd, Strided::dense(weight, dense.outputs), &mut transposed);
    multiply(dense, sums, &transposed, dense.inputs, Mode::STORE, gradient);
}

pub(super) fn weight_gradient(dense: &Dense, input: &[f32], sums: &[f32], gradient: &mut [f32]) {
    let rows = gradient.len() / dense.outputs;
    let mut transposed = Buffer::any(rows * dense.rows);
    transpose(dense.simd, Strided { values: input, stride: dense.inputs, columns: rows }, &mut transposed);
    multiply(dense, &transposed, sums, dense.outputs, Mode::STORE, gradient);
}

/// `left · right`, for dense matrices, of which `right` and `output` have this many `columns`.
fn multiply(dense: &Dense, left: &[f32], right: &[f32], columns: usize, mode: Mode<'_>, output: &mut [f32]) {
    let depth = right.len() / columns;
    let left_rows = strided(left.len() / depth, depth);
    let output_rows = strided(left_rows.len(), columns);
    // Rows that are an odd number of lines apart spread over all sets of the first-level cache.
    let stride = (columns.div_ceil(LINE_FLOATS) | 1) * LINE_FLOATS;
    let block_rows = strided(DEPTH, stride);
    let mut block = Buffer::any(DEPTH * stride);
    for (part, rows) in right.chunks(DEPTH * columns).enumerate() {
        copy_rows(dense, Strided::dense(rows, columns), &mut block, stride);
        let product = SparseProduct {
            left: Listed { values: &left[part * DEPTH..], rows: &left_rows },
            right: Listed { values: &block, rows: &block_rows[..rows.len() / columns] },
            columns,
            output_rows: &output_rows,
            mode: mode.of_part(part, depth.div_ceil(DEPTH)),
            ahead: Ahead::default(),
        };
        product.write(dense.simd, output);
    }
}
