//! The product that skips the zeros of its left factor.
//!
//! It keeps one wide row of sums in registers, and walks the set bits of that row's mask. Every multiply-add needs a
//! load, so it pays only while the right factor is in the first-level cache and enough is skipped.

use super::{Mode, greatest};
use crate::cpu::simd::{Kernel, Simd};
use crate::cpu::vector::Vector;

/// Vectors in a row of sums.
const MAX_VECTORS: usize = 8;

/// What finding a term costs, as measured, in multiply-adds of one vector.
const TERM_OVERHEAD: usize = 5;

/// Whether to skip zeros when `values` are the left factor, or show where its zeros are, and the result is `columns`
/// wide. It looks at a fixed sample, so the answer depends on the data alone.
pub(in crate::cpu) fn pays_to_skip_zeros(simd: Simd, values: &[f32], columns: usize) -> bool {
    let vectors = (columns / simd.lanes()).min(MAX_VECTORS);
    if !columns.is_multiple_of(simd.lanes()) || vectors < 2 {
        return false;
    }
    // Runs of two cache lines, an odd number of runs apart, so that all channels are seen.
    let runs = values.chunks(32).step_by((values.len() / 32 / 16) | 1);
    let (seen, nonzero) = runs.fold((0, 0), |(seen, nonzero), run| {
        (seen + run.len(), nonzero + run.iter().filter(|value| **value != 0.0).count())
    });
    nonzero * (vectors + TERM_OVERHEAD) < seen * vectors
}

/// The matrix whose element `(r, c)` is `values[rows[r] + c]`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Listed<'a> {
    pub(in crate::cpu) values: &'a [f32],
    pub(in crate::cpu) rows: &'a [usize],
}

/// Memory that will be needed next. Asking for it row by row hides the wait behind the arithmetic.
#[derive(Clone, Copy, Default)]
pub(in crate::cpu) struct Ahead<'a> {
    pub(in crate::cpu) values: &'a [f32],
    /// An offset into each cache line. They need not be in bounds.
    pub(in crate::cpu) lines: &'a [usize],
}

/// `left · right`, whose element `(r, c)` goes to `output[output_rows[r] + c]`. The depth is `right`'s number of rows.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct SparseProduct<'a> {
    pub(in crate::cpu) left: Listed<'a>,
    pub(in crate::cpu) right: Listed<'a>,
    /// A whole number of vectors.
    pub(in crate::cpu) columns: usize,
    pub(in crate::cpu) output_rows: &'a [usize],
    pub(in crate::cpu) mode: Mode<'a>,
    pub(in crate::cpu) ahead: Ahead<'a>,
}

impl SparseProduct<'_> {
    /// The columns that one pass covers.
    pub(in crate::cpu) fn panel(simd: Simd) -> usize {
        MAX_VECTORS * simd.lanes()
    }

    /// Panics if any element is out of bounds.
    pub(in crate::cpu) fn write(self, simd: Simd, output: &mut [f32]) {
        let Self { left, right, columns, output_rows, mode, .. } = self;
        let [last_left, last_right, last_output] = greatest(simd, [left.rows, right.rows, output_rows]);
        assert!(last_left + right.rows.len() <= left.values.len() && left.rows.len() == output_rows.len());
        assert!(last_right + columns <= right.values.len() && last_output + columns <= output.len());
        assert!(columns.is_multiple_of(simd.lanes()) && mode.covers(columns));
        if columns > 0 && !left.rows.is_empty() && !right.rows.is_empty() {
            simd.run(Checked { product: self, output });
        }
    }
}

/// A product whose bounds hold.
struct Checked<'a> {
    product: SparseProduct<'a>,
    output: &'a mut [f32],
}

impl Kernel for Checked<'_> {
    type Output = ();

    unsafe fn run<V: Vector>(self) {
        let (mut product, output) = (self.product, self.output.as_mut_ptr());
        let vectors = product.columns / V::LANES;
        let per_panel = vectors.div_ceil(vectors.div_ceil(MAX_VECTORS));
        // SAFETY: the caller vouches for the instructions, and `write` has checked the bounds of every panel.
        unsafe {
            let masks = V::enable(
                #[inline(always)]
                || product.masks::<V>(),
            );
            for first in (0..vectors).step_by(per_panel) {
                macro_rules! panel_of {
                    ($vectors:expr) => {
                        V::enable(
                            #[inline(always)]
                            || product.write_panel::<V, { $vectors }>(&masks, first * V::LANES, output),
                        )
                    };
                }
                match per_panel.min(vectors - first) {
                    1 => panel_of!(1),
                    2 => panel_of!(2),
                    3 => panel_of!(3),
                    4 => panel_of!(4),
                    5 => panel_of!(5),
                    6 => panel_of!(6),
                    7 => panel_of!(7),
                    _ => panel_of!(MAX_VECTORS),
                }
                product.ahead = Ahead::default();
            }
        }
    }
}

impl SparseProduct<'_> {
    /// For each row of the left factor, one bit for each element, set unless that is 0.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions.
    #[inline(always)]
    unsafe fn masks<V: Vector>(&self) -> Vec<u64> {
        let depth = self.right.rows.len();
        let mut masks = Vec::with_capacity(self.left.rows.len() * depth.div_ceil(64));
        for &row in self.left.rows {
            for values in self.left.values[row..][..depth].chunks(64) {
                let mut mask = 0;
                if let Some(last) = values.len().checked_sub(V::LANES) {
                    // The last vector may overlap the one before it.
                    for vector in 0..64 / V::LANES {
                        let start = last.min(vector * V::LANES);
                        // SAFETY: the vector ends within `values`.
                        mask |= unsafe { V::load(values.as_ptr().add(start)).nonzero() } << start;
                    }
                } else {
                    values.iter().enumerate().for_each(|(bit, value)| mask |= u64::from(*value != 0.0) << bit);
                }
                masks.push(mask);
            }
        }
        masks
    }

    /// # Safety
    /// The processor must have `V`'s instructions, `masks` must be this product's, and `VECTORS` vectors of columns
    /// from `column` on must be in bounds.
    #[inline(always)]
    unsafe fn write_panel<V: Vector, const VECTORS: usize>(&self, masks: &[u64], column: usize, output: *mut f32) {
        let Self { left, right, output_rows, ahead, .. } = *self;
        let (mode, words) = (self.mode.of_columns(column), right.rows.len().div_ceil(64));
        let mut lines = ahead.lines.chunks(ahead.lines.len().div_ceil(left.rows.len()).max(1));
        for (masks, (&left_row, &output_row)) in masks.chunks_exact(words).zip(left.rows.iter().zip(output_rows)) {
            // SAFETY: a set bit is an index below the depth, so every address is that of an element of the panel.
            unsafe {
                for &line in lines.next().unwrap_or_default() {
                    V::prefetch(ahead.values.as_ptr().wrapping_add(line));
                }
                let (output, right_values) = (output.add(output_row + column), right.values.as_ptr().add(column));
                let mut sums = mode.start::<V, VECTORS>(output);
                for (word, &mask) in masks.iter().enumerate() {
                    let (factors, right_rows) =
                        (left.values.as_ptr().add(left_row + 64 * word), right.rows.as_ptr().add(64 * word));
                    let mut mask = mask;
                    while mask != 0 {
                        let bit = mask.trailing_zeros() as usize;
                        mask &= mask - 1;
                        let (factor, right) = (V::splat(*factors.add(bit)), right_values.add(*right_rows.add(bit)));
                        for (vector, sum) in sums.iter_mut().enumerate() {
                            *sum = factor.mul_add(V::load(right.add(vector * V::LANES)), *sum);
                        }
                    }
                }
                mode.finish(sums, output);
            }
        }
    }
}
