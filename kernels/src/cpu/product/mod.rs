//! The matrix products that every layer is made of, forwards and backwards.
//!
//! Rows of the factors and of the result are found through lists of offsets. A convolution thus reads its patches where
//! they lie, and swapping two lists transposes a factor for nothing.
//!
//! [`Product`] works in tiles, near the processor's peak. [`SparseProduct`] skips the zeros that a ReLU leaves. In
//! both, each element is one chain of multiply-adds in the order of depth (unless it finishes with `Add`), so they
//! agree to the bit, and a row's result does not depend on the other rows.

mod sparse;
mod tiles;

pub(super) use sparse::{Ahead, Listed, SparseProduct, pays_to_skip_zeros};
pub(super) use tiles::{Gathered, Product, Strided};

use super::simd::Simd;
use super::vector::Vector;

/// `0, stride, 2 · stride, …`
pub(super) fn strided(count: usize, stride: usize) -> Vec<usize> {
    (0..count).map(|index| index * stride).collect()
}

/// The greatest offset in each list.
fn greatest<const N: usize>(simd: Simd, lists: [&[usize]; N]) -> [usize; N] {
    simd.vectorize(
        #[inline(always)]
        || {
            let mut greatest = [0; N];
            for (greatest, list) in greatest.iter_mut().zip(lists) {
                *greatest = list.iter().copied().fold(0, usize::max);
            }
            greatest
        },
    )
}

/// What a row of sums starts from.
#[derive(Clone, Copy)]
pub(super) enum Start<'a> {
    Zero,
    Bias(&'a [f32]),
    /// What an earlier part of the same product left.
    Output,
}

/// What becomes of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Finish {
    Store,
    Relu,
    /// Added to the output, whose rows may then overlap.
    Add,
}

#[derive(Clone, Copy)]
pub(super) struct Mode<'a> {
    start: Start<'a>,
    finish: Finish,
}

impl<'a> Mode<'a> {
    pub(super) const STORE: Self = Self { start: Start::Zero, finish: Finish::Store };
    pub(super) const ADD: Self = Self { start: Start::Zero, finish: Finish::Add };

    pub(super) fn layer(bias: &'a [f32], relu: bool) -> Self {
        Self { start: Start::Bias(bias), finish: if relu { Finish::Relu } else { Finish::Store } }
    }

    /// The mode of number `part` of the `parts` into which the depth is cut.
    pub(super) fn of_part(self, part: usize, parts: usize) -> Self {
        let goes_on = self.finish != Finish::Add;
        Self {
            start: if goes_on && part > 0 { Start::Output } else { self.start },
            finish: if goes_on && part + 1 < parts { Finish::Store } else { self.finish },
        }
    }

    /// The mode of the columns from `first` on.
    pub(super) fn of_columns(self, first: usize) -> Self {
        if let Start::Bias(bias) = self.start { Self { start: Start::Bias(&bias[first..]), ..self } } else { self }
    }

    fn covers(self, columns: usize) -> bool {
        !matches!(self.start, Start::Bias(bias) if bias.len() < columns)
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and both the bias and `output` must hold `VECTORS` vectors.
    #[inline(always)]
    unsafe fn start<V: Vector, const VECTORS: usize>(self, output: *const f32) -> [V; VECTORS] {
        // SAFETY: the caller vouches for it all.
        unsafe {
            let mut sums = [V::splat(0.0); VECTORS];
            let source = match self.start {
                Start::Zero => return sums,
                Start::Bias(bias) => bias.as_ptr(),
                Start::Output => output,
            };
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum = V::load(source.add(vector * V::LANES));
            }
            sums
        }
    }

    /// # Safety
    /// As for `start`.
    #[inline(always)]
    unsafe fn finish<V: Vector, const VECTORS: usize>(self, sums: [V; VECTORS], output: *mut f32) {
        for (vector, sum) in sums.iter().enumerate() {
            // SAFETY: the caller vouches for it all.
            unsafe {
                let output = output.add(vector * V::LANES);
                match self.finish {
                    Finish::Store => sum.store(output),
                    Finish::Relu => sum.relu().store(output),
                    Finish::Add => V::load(output).add(*sum).store(output),
                }
            }
        }
    }
}
