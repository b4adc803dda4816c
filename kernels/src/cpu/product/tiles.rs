//! The dense product, in tiles of sums that stay in registers.

use super::{Finish, Mode, Start, greatest, strided};
use crate::cpu::buffer::Buffer;
use crate::cpu::simd::{Kernel, Simd};
use crate::cpu::vector::Vector;

/// Rows in a tile of sums. With `TILE_VECTORS` across, the tile fills the registers.
const TILE_ROWS: usize = 6;

/// Rows in a tile that is one vector wide. With fewer sums than this, each multiply-add would wait for the last.
const NARROW_TILE_ROWS: usize = 8;

/// So many floats of the right factor are used for all rows before the next are touched: half a first-level cache.
const BLOCK_FLOATS: usize = 6144;

/// Floats in a cache line.
const LINE_FLOATS: usize = 16;

/// Rows that lie this many floats apart, as a wide dense layer's do, are not foreseen by the processor and are fetched
/// ahead. For a convolution, whose weights stay in the cache, that would only cost.
const FAR_STRIDE: usize = 256;

/// The matrix whose element `(r, k)` is `values[rows[r] + depth[k]]`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Gathered<'a> {
    pub(in crate::cpu) values: &'a [f32],
    pub(in crate::cpu) rows: &'a [usize],
    pub(in crate::cpu) depth: &'a [usize],
}

/// The matrix whose element `(k, c)` is `values[k · stride + c]`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Strided<'a> {
    pub(in crate::cpu) values: &'a [f32],
    pub(in crate::cpu) stride: usize,
    pub(in crate::cpu) columns: usize,
}

impl<'a> Strided<'a> {
    pub(in crate::cpu) fn dense(values: &'a [f32], columns: usize) -> Self {
        Self { values, stride: columns, columns }
    }
}

/// `left · right`, whose element `(r, c)` goes to `output[output_rows[r] + c]`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Product<'a> {
    pub(in crate::cpu) left: Gathered<'a>,
    pub(in crate::cpu) right: Strided<'a>,
    pub(in crate::cpu) output_rows: &'a [usize],
    pub(in crate::cpu) mode: Mode<'a>,
}

impl Product<'_> {
    /// Panics if any element is out of bounds, or if there is no term to sum.
    pub(in crate::cpu) fn write(self, simd: Simd, output: &mut [f32]) {
        let Self { left, right, output_rows, mode } = self;
        let [last_row, last_depth, last_output] = greatest(simd, [left.rows, left.depth, output_rows]);
        assert!(last_row + last_depth < left.values.len() && left.rows.len() == output_rows.len());
        assert!(!left.depth.is_empty() && (left.depth.len() - 1) * right.stride + right.columns <= right.values.len());
        assert!(last_output + right.columns <= output.len() && mode.covers(right.columns));
        simd.run(Checked { product: self, output });
    }
}

/// A product whose bounds hold.
struct Checked<'a> {
    product: Product<'a>,
    output: &'a mut [f32],
}

impl Kernel for Checked<'_> {
    type Output = ();

    unsafe fn run<V: Vector>(self) {
        let Self { product, output } = self;
        let whole = product.right.columns / V::LANES * V::LANES;
        // SAFETY: the caller vouches for the instructions, and `write` has checked the bounds of these columns.
        unsafe {
            whole_vectors::<V>(&product, whole, output.as_mut_ptr());
            if whole < product.right.columns {
                last_columns::<V>(&product, whole, output);
            }
        }
    }
}

/// Computes the columns from `first` on, which are fewer than a vector, in copies that are a vector wide.
///
/// # Safety
/// The processor must have `V`'s instructions, and the product's left factor must be in bounds.
unsafe fn last_columns<V: Vector>(product: &Product<'_>, first: usize, output: &mut [f32]) {
    let Product { left, right, output_rows, mode } = *product;
    let width = right.columns - first;
    let mut padded = Buffer::zeros((left.depth.len() + 1) * V::LANES);
    let (padded_bias, padded_right) = padded.split_at_mut(V::LANES);
    for (row, padded) in padded_right.chunks_exact_mut(V::LANES).enumerate() {
        copy_few(&right.values[row * right.stride + first..][..width], padded);
    }
    let (mut sums, sum_rows) = (Buffer::any(left.rows.len() * V::LANES), strided(left.rows.len(), V::LANES));
    let mut padded_mode = if mode.finish == Finish::Add { Mode::STORE } else { mode };
    match mode.start {
        Start::Zero => {}
        Start::Bias(bias) => {
            copy_few(&bias[first..][..width], padded_bias);
            padded_mode.start = Start::Bias(padded_bias);
        }
        Start::Output => {
            let rows = sums.chunks_exact_mut(V::LANES).zip(output_rows);
            rows.for_each(|(sums, row)| copy_few(&output[row + first..][..width], sums));
        }
    }
    let right = Strided::dense(padded_right, V::LANES);
    let padded = Product { left, right, output_rows: &sum_rows, mode: padded_mode };
    // SAFETY: the copies were made to the sizes that this product needs.
    unsafe { whole_vectors::<V>(&padded, V::LANES, sums.as_mut_ptr()) };
    for (sums, row) in sums.chunks_exact(V::LANES).zip(output_rows) {
        for (output, sum) in output[row + first..][..width].iter_mut().zip(sums) {
            *output = if mode.finish == Finish::Add { *output + sum } else { *sum };
        }
    }
}

/// For a handful of floats this beats a call to `memcpy`, which a loop of unknown length would become.
#[inline(always)]
fn copy_few(source: &[f32], target: &mut [f32]) {
    for (index, target) in target.iter_mut().enumerate() {
        match source.get(index) {
            Some(value) => *target = *value,
            None => break,
        }
    }
}

/// Computes the first `columns`, a whole number of vectors, tile by tile.
///
/// # Safety
/// The processor must have `V`'s instructions, and the product must be in bounds for these columns.
unsafe fn whole_vectors<V: Vector>(product: &Product<'_>, columns: usize, output: *mut f32) {
    let Product { left, right, output_rows, mode } = *product;
    let panel = V::TILE_VECTORS * V::LANES;
    let blocks = left.depth.len().div_ceil(BLOCK_FLOATS / panel.min(columns).max(1));
    let block_len = left.depth.len().div_ceil(blocks);
    for (block, depth) in left.depth.chunks(block_len).enumerate() {
        for column in (0..columns).step_by(panel) {
            let panel = Panel {
                left: Gathered { depth, ..left },
                right: right.values[block * block_len * right.stride + column..].as_ptr(),
                right_stride: right.stride,
                output: output.wrapping_add(column),
                output_rows,
                mode: mode.of_part(block, left.depth.len().div_ceil(block_len)).of_columns(column),
            };
            // SAFETY: the panel is a part of the product.
            unsafe {
                match (((columns - column) / V::LANES).min(V::TILE_VECTORS), right.stride >= FAR_STRIDE) {
                    (1, _) => panel.run::<V, 1, false>(),
                    (2, false) => panel.run::<V, 2, false>(),
                    (2, true) => panel.run::<V, 2, true>(),
                    (3, _) => panel.run::<V, 3, false>(),
                    (_, false) => panel.run::<V, 4, false>(),
                    (_, true) => panel.run::<V, 4, true>(),
                }
            }
        }
    }
}

/// One block of depth and a few vectors of columns, for all rows.
struct Panel<'a> {
    left: Gathered<'a>,
    right: *const f32,
    right_stride: usize,
    output: *mut f32,
    output_rows: &'a [usize],
    mode: Mode<'a>,
}

impl Panel<'_> {
    /// # Safety
    /// The processor must have `V`'s instructions, and the panel must be in bounds for `VECTORS` vectors of columns.
    unsafe fn run<V: Vector, const VECTORS: usize, const FETCH: bool>(&self) {
        let (rows, mut row) = (self.left.rows.len(), 0);
        while row < rows {
            // A low tile has too few sums to keep the multipliers busy, so the last two share the remainder.
            let count = match rows - row {
                left if VECTORS == 1 && left >= NARROW_TILE_ROWS + 4 => NARROW_TILE_ROWS,
                left @ ..=TILE_ROWS => left,
                left @ ..10 => left.div_ceil(2),
                _ => TILE_ROWS,
            };
            macro_rules! tile_of {
                ($rows:expr) => {
                    // SAFETY: the tile is a part of the panel.
                    unsafe {
                        V::enable(
                            #[inline(always)]
                            || self.tile::<V, { $rows }, VECTORS, FETCH>(row),
                        )
                    }
                };
            }
            match count {
                1 => tile_of!(1),
                2 => tile_of!(2),
                3 => tile_of!(3),
                4 => tile_of!(4),
                5 => tile_of!(5),
                NARROW_TILE_ROWS if VECTORS == 1 => tile_of!(NARROW_TILE_ROWS),
                _ => tile_of!(TILE_ROWS),
            }
            row += count;
        }
    }

    /// Computes `ROWS` rows from `first` on, with every sum in a register.
    ///
    /// # Safety
    /// As for `run`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)] // The indices are what the compiler unrolls into register names.
    unsafe fn tile<V: Vector, const ROWS: usize, const VECTORS: usize, const FETCH: bool>(&self, first: usize) {
        let (left_rows, output_rows) = (&self.left.rows[first..][..ROWS], &self.output_rows[first..][..ROWS]);
        let (output, mode) = (self.output, self.mode);
        // SAFETY: every address is that of an element of the panel.
        unsafe {
            let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
            let mut lefts = [self.left.values.as_ptr(); ROWS];
            for row in 0..ROWS {
                lefts[row] = lefts[row].add(left_rows[row]);
                sums[row] = mode.start(output.add(output_rows[row]));
                for line in (0..VECTORS * V::LANES).step_by(LINE_FLOATS).filter(|_| FETCH) {
                    V::prefetch(output.add(output_rows[row] + line));
                }
            }

            // Each tile fetches one line of each row of the next block of depth.
            let line = first.div_ceil(TILE_ROWS) * LINE_FLOATS % (VECTORS * V::LANES);
            let (mut right, ahead) = (self.right, self.left.depth.len() * self.right_stride + line);
            for &offset in self.left.depth {
                if FETCH {
                    V::prefetch(right.wrapping_add(ahead));
                }
                let mut factors = [V::splat(0.0); VECTORS];
                for vector in 0..VECTORS {
                    factors[vector] = V::load(right.add(vector * V::LANES));
                }
                for row in 0..ROWS {
                    let left = V::splat(*lefts[row].add(offset));
                    for vector in 0..VECTORS {
                        sums[row][vector] = left.mul_add(factors[vector], sums[row][vector]);
                    }
                }
                right = right.wrapping_add(self.right_stride);
            }

            for row in 0..ROWS {
                mode.finish(sums[row], output.add(output_rows[row]));
            }
        }
    }
}
