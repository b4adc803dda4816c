//! One block of each of a dense layer's three products. The size of a block is that of the slice that it fills.

use super::Dense;
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{Gathered, Mode, Product, Strided, strided};
use crate::cpu::transpose::transpose;

/// `input` has the block's rows, and `weight` starts at its first column.
pub(super) fn output(dense: &Dense, input: &[f32], weight: &[f32], mode: Mode<'_>, output: &mut [f32]) {
    let right = Strided { values: weight, stride: dense.outputs, columns: output.len() * dense.inputs / input.len() };
    multiply(dense, input, dense.inputs, right, mode, output);
}

/// `sums` has the block's rows, and `weight` has one row for each of its columns.
pub(super) fn input_gradient(dense: &Dense, sums: &[f32], weight: &[f32], gradient: &mut [f32]) {
    let mut transposed = Buffer::any(weight.len());
    transpose(dense.simd, Strided::dense(weight, dense.outputs), &mut transposed);
    multiply(
        dense,
        sums,
        dense.outputs,
        Strided::dense(&transposed, weight.len() / dense.outputs),
        Mode::STORE,
        gradient,
    );
}

/// `input` starts at the column that the block's first row stands for.
pub(super) fn weight_gradient(dense: &Dense, input: &[f32], sums: &[f32], gradient: &mut [f32]) {
    let rows = gradient.len() / dense.outputs;
    let product = Product {
        left: Gathered { values: input, rows: &strided(rows, 1), depth: &strided(dense.rows, dense.inputs) },
        right: Strided::dense(sums, dense.outputs),
        output_rows: &strided(rows, dense.outputs),
        mode: Mode::STORE,
    };
    product.write(dense.simd, gradient);
}

fn multiply(dense: &Dense, left: &[f32], depth: usize, right: Strided<'_>, mode: Mode<'_>, output: &mut [f32]) {
    let rows = left.len() / depth;
    let left = Gathered { values: left, rows: &strided(rows, depth), depth: &strided(depth, 1) };
    Product { left, right, output_rows: &strided(rows, right.columns), mode }.write(dense.simd, output);
}
