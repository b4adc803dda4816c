//! The matrix product that every layer is made of, forwards and backwards.
//!
//! Its left factor is gathered through two lists of offsets, and its rows are scattered through a third. A convolution
//! thus reads its patches where they lie, and swapping the two lists transposes the factor for nothing.

use super::buffer::Buffer;
use super::simd::{Kernel, Simd};
use super::vector::Vector;

/// Rows in a tile of sums. With `TILE_VECTORS` across, the tile fills the registers.
const TILE_ROWS: usize = 6;

/// So many floats of the right factor are used for all rows before the next are touched: half a first-level cache.
const BLOCK_FLOATS: usize = 6144;

/// `0, stride, 2 · stride, …`
pub(super) fn strided(count: usize, stride: usize) -> Vec<usize> {
    (0..count).map(|index| index * stride).collect()
}

/// The matrix whose element `(r, k)` is `values[rows[r] + depth[k]]`.
#[derive(Clone, Copy)]
pub(super) struct Gathered<'a> {
    pub(super) values: &'a [f32],
    pub(super) rows: &'a [usize],
    pub(super) depth: &'a [usize],
}

/// The matrix whose element `(k, c)` is `values[k · stride + c]`.
#[derive(Clone, Copy)]
pub(super) struct Strided<'a> {
    pub(super) values: &'a [f32],
    pub(super) stride: usize,
    pub(super) columns: usize,
}

impl<'a> Strided<'a> {
    pub(super) fn dense(values: &'a [f32], columns: usize) -> Self {
        Self { values, stride: columns, columns }
    }
}

/// What becomes of the sums.
#[derive(Clone, Copy)]
pub(super) enum Mode<'a> {
    /// `output = sums`
    Store,
    /// `output += sums`. Rows of the output may overlap.
    Add,
    /// `output = bias + sums`, through a ReLU if asked.
    Layer { bias: &'a [f32], relu: bool },
}

/// `left · right`, whose element `(r, c)` goes to `output[output_rows[r] + c]`.
///
/// Unless the mode is `Add`, each element is one chain of multiply-adds in the order of `depth`, whatever else is
/// computed beside it.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub(super) left: Gathered<'a>,
    pub(super) right: Strided<'a>,
    pub(super) output_rows: &'a [usize],
    pub(super) mode: Mode<'a>,
}

impl Product<'_> {
    /// Panics if any element is out of bounds, or if there is no term to sum.
    pub(super) fn write(self, simd: Simd, output: &mut [f32]) {
        let Self { left, right, output_rows, mode } = self;
        let last = |offsets: &[usize]| offsets.iter().copied().fold(0, usize::max);
        let (last_row, last_depth, last_output) = simd.vectorize(
            #[inline(always)]
            || (last(left.rows), last(left.depth), last(output_rows)),
        );
        assert!(last_row + last_depth < left.values.len() && left.rows.len() == output_rows.len());
        assert!(!left.depth.is_empty() && (left.depth.len() - 1) * right.stride + right.columns <= right.values.len());
        assert!(last_output + right.columns <= output.len());
        assert!(!matches!(mode, Mode::Layer { bias, .. } if bias.len() < right.columns));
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
    let padded_mode = match mode {
        Mode::Layer { bias, relu } => {
            copy_few(&bias[first..][..width], padded_bias);
            Mode::Layer { bias: padded_bias, relu }
        }
        Mode::Store | Mode::Add => Mode::Store,
    };
    let (mut sums, sum_rows) = (Buffer::any(left.rows.len() * V::LANES), strided(left.rows.len(), V::LANES));
    let padded =
        Product { left, right: Strided::dense(padded_right, V::LANES), output_rows: &sum_rows, mode: padded_mode };
    // SAFETY: the copies were made to the sizes that this product needs.
    unsafe { whole_vectors::<V>(&padded, V::LANES, sums.as_mut_ptr()) };
    for (sums, row) in sums.chunks_exact(V::LANES).zip(output_rows) {
        for (output, sum) in output[row + first..][..width].iter_mut().zip(sums) {
            *output = if matches!(mode, Mode::Add) { *output + sum } else { *sum };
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
        let is_last = (block + 1) * block_len >= left.depth.len();
        for column in (0..columns).step_by(panel) {
            let start = match mode {
                Mode::Store | Mode::Layer { .. } if block > 0 => Start::Output,
                Mode::Layer { bias, .. } => Start::Bias(bias[column..].as_ptr()),
                Mode::Store | Mode::Add => Start::Zero,
            };
            let finish = match mode {
                Mode::Add => Finish::Add,
                Mode::Layer { relu: true, .. } if is_last => Finish::Relu,
                Mode::Store | Mode::Layer { .. } => Finish::Store,
            };
            let panel = Panel {
                left: Gathered { depth, ..left },
                right: right.values[block * block_len * right.stride + column..].as_ptr(),
                right_stride: right.stride,
                output: output.wrapping_add(column),
                output_rows,
                start,
                finish,
            };
            // SAFETY: the panel is a part of the product.
            unsafe {
                match ((columns - column) / V::LANES).min(V::TILE_VECTORS) {
                    1 => panel.run::<V, 1>(),
                    2 => panel.run::<V, 2>(),
                    3 => panel.run::<V, 3>(),
                    _ => panel.run::<V, 4>(),
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Start {
    Zero,
    Bias(*const f32),
    /// What an earlier block left.
    Output,
}

#[derive(Clone, Copy)]
enum Finish {
    Store,
    Relu,
    Add,
}

/// One block of depth and a few vectors of columns, for all rows.
struct Panel<'a> {
    left: Gathered<'a>,
    right: *const f32,
    right_stride: usize,
    output: *mut f32,
    output_rows: &'a [usize],
    start: Start,
    finish: Finish,
}

impl Panel<'_> {
    /// # Safety
    /// The processor must have `V`'s instructions, and the panel must be in bounds for `VECTORS` vectors of columns.
    unsafe fn run<V: Vector, const VECTORS: usize>(&self) {
        let (rows, mut row) = (self.left.rows.len(), 0);
        while row < rows {
            // A low tile has too few sums to keep the multipliers busy, so the last two share the remainder.
            let count = match rows - row {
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
                            || self.tile::<V, { $rows }, VECTORS>(row),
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
    unsafe fn tile<V: Vector, const ROWS: usize, const VECTORS: usize>(&self, first: usize) {
        let (left_rows, output_rows) = (&self.left.rows[first..][..ROWS], &self.output_rows[first..][..ROWS]);
        // SAFETY: every address is that of an element of the panel.
        unsafe {
            let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
            let mut lefts = [self.left.values.as_ptr(); ROWS];
            for row in 0..ROWS {
                lefts[row] = lefts[row].add(left_rows[row]);
                let start = match self.start {
                    Start::Zero => continue,
                    Start::Bias(bias) => bias,
                    Start::Output => self.output.add(output_rows[row]),
                };
                for vector in 0..VECTORS {
                    sums[row][vector] = V::load(start.add(vector * V::LANES));
                }
            }

            let mut right = self.right;
            for &offset in self.left.depth {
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

            let (output, finish) = (self.output, self.finish);
            for row in 0..ROWS {
                let output = output.add(output_rows[row]);
                for vector in 0..VECTORS {
                    let (sum, output) = (sums[row][vector], output.add(vector * V::LANES));
                    match finish {
                        Finish::Store => sum.store(output),
                        Finish::Relu => sum.relu().store(output),
                        Finish::Add => V::load(output).add(sum).store(output),
                    }
                }
            }
        }
    }
}
