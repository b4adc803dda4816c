//! Transposing a matrix.

use super::product::Strided;
use super::simd::{Kernel, Simd};
use super::vector::Vector;

/// Fills `target`, which is dense, with the transpose of as many rows of `source` as that takes.
pub(super) fn transpose(simd: Simd, source: Strided<'_>, target: &mut [f32]) {
    let rows = target.len() / source.columns;
    assert!(rows > 0 && rows * source.columns == target.len());
    assert!((rows - 1) * source.stride + source.columns <= source.values.len());
    simd.run(Transpose { source, rows, target });
}

struct Transpose<'a> {
    source: Strided<'a>,
    rows: usize,
    target: &'a mut [f32],
}

impl Kernel for Transpose<'_> {
    type Output = ();

    unsafe fn run<V: Vector>(self) {
        let Self { source: Strided { values, stride, columns }, rows, target } = self;
        if rows < 8 || columns < 8 {
            for (column, target) in target.chunks_exact_mut(rows).enumerate() {
                target.iter_mut().enumerate().for_each(|(row, target)| *target = values[row * stride + column]);
            }
            return;
        }
        // The last block of a side overlaps the one before it.
        let blocks = |len: usize| (0..len).step_by(8).map(move |start| start.min(len - 8));
        let (source, target) = (values.as_ptr(), target.as_mut_ptr());
        // SAFETY: each block lies within `rows` × `columns`, which `transpose` has checked against both slices.
        unsafe {
            V::enable(
                #[inline(always)]
                || {
                    for row in blocks(rows) {
                        for column in blocks(columns) {
                            let (from, to) = (source.add(row * stride + column), target.add(column * rows + row));
                            V::transpose_8x8(from, stride, to, rows);
                        }
                    }
                },
            );
        }
    }
}
