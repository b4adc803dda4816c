//! Transposing a matrix.

use super::simd::{Kernel, Simd};
use super::vector::Vector;

/// Writes the transpose of `source`, which has `rows` rows, to `target`. Both are dense.
pub(super) fn transpose(simd: Simd, source: &[f32], rows: usize, target: &mut [f32]) {
    assert!(source.len() == target.len() && source.len().is_multiple_of(rows));
    simd.run(Transpose { source, rows, target });
}

struct Transpose<'a> {
    source: &'a [f32],
    rows: usize,
    target: &'a mut [f32],
}

impl Kernel for Transpose<'_> {
    type Output = ();

    unsafe fn run<V: Vector>(self) {
        let Self { source, rows, target } = self;
        let columns = source.len() / rows;
        if rows < 8 || columns < 8 {
            for (row, values) in source.chunks_exact(columns).enumerate() {
                target[row..].iter_mut().step_by(rows).zip(values).for_each(|(target, value)| *target = *value);
            }
            return;
        }
        // The last block of a side overlaps the one before it.
        let blocks = |len: usize| (0..len).step_by(8).map(move |start| start.min(len - 8));
        let (source, target) = (source.as_ptr(), target.as_mut_ptr());
        // SAFETY: each block lies within `rows` × `columns`, which is the length of both slices.
        unsafe {
            V::enable(
                #[inline(always)]
                || {
                    for row in blocks(rows) {
                        for column in blocks(columns) {
                            let (from, to) = (source.add(row * columns + column), target.add(column * rows + row));
                            V::transpose_8x8(from, columns, to, rows);
                        }
                    }
                },
            );
        }
    }
}
