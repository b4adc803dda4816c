//! The blocks of `tiled`, with the same arguments and the same results, for a left factor that is mostly zeros.
//!
//! The right factor goes through a small, contiguous copy, a panel wide and `DEPTH` deep. Rows of the weight itself are
//! often a power of two apart, and would evict each other from the first-level cache.

use super::Dense;
use crate::cpu::buffer::Buffer;
use crate::cpu::elementwise;
use crate::cpu::product::{Ahead, Listed, Mode, SparseProduct, Strided, strided};
use crate::cpu::transpose::transpose;

pub(super) const DEPTH: usize = 64;
pub(super) const LINE_FLOATS: usize = 16;

/// An offset into each cache line of a block of the weight.
fn lines(dense: &Dense, rows: usize, columns: usize) -> Vec<usize> {
    let mut lines = Vec::with_capacity(rows * columns.div_ceil(LINE_FLOATS));
    (0..rows)
        .for_each(|row| lines.extend((0..columns).step_by(LINE_FLOATS).map(|column| row * dense.outputs + column)));
    lines
}

/// Copies the rows of `source` to the starts of those of `target`, which are `stride` apart.
pub(super) fn copy_rows(dense: &Dense, source: Strided<'_>, target: &mut [f32], stride: usize) {
    dense.simd.vectorize(
        #[inline(always)]
        || {
            for (target, row) in target.chunks_exact_mut(stride).zip(source.values.chunks(source.stride)) {
                elementwise::copy(row, &mut target[..source.columns]);
            }
        },
    );
}

/// Copies the first columns of the rows of `source` into the rows of `target`.
fn copy_block(dense: &Dense, source: &[f32], width: usize, target: &mut [f32]) {
    copy_rows(dense, Strided { values: source, stride: dense.outputs, columns: width }, target, width);
}

pub(super) fn output(dense: &Dense, input: &[f32], weight: &[f32], mode: Mode<'_>, output: &mut [f32]) {
    let (rows, panel) = (input.len() / dense.inputs, SparseProduct::panel(dense.simd));
    let columns = output.len() / rows;
    let (input_rows, output_rows) = (strided(rows, dense.inputs), strided(rows, columns));
    let (mut block, lines) = (Buffer::any(DEPTH * panel), lines(dense, DEPTH, columns));
    for (part, first) in (0..dense.inputs).step_by(DEPTH).enumerate() {
        let (depth, weight) = (DEPTH.min(dense.inputs - first), &weight[first * dense.outputs..]);
        let mut portions = lines.chunks(lines.len().div_ceil(columns.div_ceil(panel)));
        for column in (0..columns).step_by(panel) {
            let width = panel.min(columns - column);
            copy_block(dense, &weight[column..], width, &mut block[..depth * width]);
            let next = weight.get(DEPTH * dense.outputs..).zip(portions.next());
            let product = SparseProduct {
                left: Listed { values: &input[first..], rows: &input_rows },
                right: Listed { values: &block, rows: &strided(depth, width) },
                columns: width,
                output_rows: &output_rows,
                mode: mode.of_part(part, dense.inputs.div_ceil(DEPTH)).of_columns(column),
                ahead: next.map(|(values, lines)| Ahead { values, lines }).unwrap_or_default(),
            };
            product.write(dense.simd, &mut output[column..]);
        }
    }
}

pub(super) fn input_gradient(dense: &Dense, sums: &[f32], weight: &[f32], gradient: &mut [f32]) {
    let (rows, columns, panel) =
        (sums.len() / dense.outputs, weight.len() / dense.outputs, SparseProduct::panel(dense.simd));
    let (sum_rows, output_rows) = (strided(rows, dense.outputs), strided(rows, columns));
    let (mut block, lines) = (Buffer::any(DEPTH * panel), lines(dense, panel.min(columns), DEPTH));
    for (column, weight) in (0..).step_by(panel).zip(weight.chunks(panel * dense.outputs)) {
        let width = weight.len() / dense.outputs;
        for (part, first) in (0..dense.outputs).step_by(DEPTH).enumerate() {
            let depth = DEPTH.min(dense.outputs - first);
            let source = Strided { values: &weight[first..], stride: dense.outputs, columns: depth };
            transpose(dense.simd, source, &mut block[..depth * width]);
            let is_last = first + depth == dense.outputs;
            let product = SparseProduct {
                left: Listed { values: &sums[first..], rows: &sum_rows },
                right: Listed { values: &block, rows: &strided(depth, width) },
                columns: width,
                output_rows: &output_rows,
                mode: Mode::STORE.of_part(part, dense.outputs.div_ceil(DEPTH)),
                ahead: if is_last {
                    Ahead::default()
                } else {
                    Ahead { values: &weight[first + depth..], lines: &lines }
                },
            };
            product.write(dense.simd, &mut gradient[column..]);
        }
    }
}

/// The gradient of the sums, cut into panels that are each contiguous.
pub(super) fn panels(dense: &Dense, sums: &[f32]) -> Buffer {
    let (mut panels, panel) = (Buffer::any(sums.len()), SparseProduct::panel(dense.simd));
    for (column, block) in (0..).step_by(panel).zip(panels.chunks_mut(dense.rows * panel)) {
        copy_block(dense, &sums[column..], block.len() / dense.rows, block);
    }
    panels
}

pub(super) fn weight_gradient(dense: &Dense, input: &[f32], panels: &[f32], gradient: &mut [f32]) {
    let (rows, panel) = (gradient.len() / dense.outputs, SparseProduct::panel(dense.simd));
    let mut transposed = Buffer::any(rows * dense.rows);
    transpose(dense.simd, Strided { values: input, stride: dense.inputs, columns: rows }, &mut transposed);
    let (input_rows, output_rows) = (strided(rows, dense.rows), strided(rows, dense.outputs));
    for (column, sums) in (0..).step_by(panel).zip(panels.chunks(dense.rows * panel)) {
        let width = sums.len() / dense.rows;
        for (part, block) in sums.chunks(DEPTH * width).enumerate() {
            let product = SparseProduct {
                left: Listed { values: &transposed[part * DEPTH..], rows: &input_rows },
                right: Listed { values: block, rows: &strided(block.len() / width, width) },
                columns: width,
                output_rows: &output_rows,
                mode: Mode::STORE.of_part(part, dense.rows.div_ceil(DEPTH)),
                ahead: Ahead::default(),
            };
            product.write(dense.simd, &mut gradient[column..]);
        }
    }
}
