//! The kernels, on slices. All multiplications go through the matrix products in `product`.
//!
//! Work is cut into tasks by its shape alone wherever the cut decides the order of a sum, so results do not depend on
//! the number of threads.

pub(crate) mod activation;
pub(crate) mod buffer;
pub(crate) mod conv;
pub(crate) mod dense;
pub(crate) mod elementwise;
mod exponential;
pub(crate) mod lstm;
pub(crate) mod norm;
pub(crate) mod optimizers;
mod pairs;
pub(crate) mod pool;
mod product;
pub(crate) mod quantiles;
pub(crate) mod simd;
pub(crate) mod tasks;
mod transpose;
mod vector;

use buffer::Buffer;

/// What a layer's backward pass is given, beside its input.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub(crate) weight: &'a [f32],
    pub(crate) bias: &'a [f32],
    pub(crate) output: &'a [f32],
    pub(crate) output_gradient: &'a [f32],
    pub(crate) wants_weight: bool,
    pub(crate) wants_input: bool,
}

/// What it finds, as far as it was wanted.
pub(crate) struct Gradients {
    pub(crate) weight: Option<Buffer>,
    pub(crate) bias: Buffer,
    pub(crate) input: Option<Buffer>,
}
