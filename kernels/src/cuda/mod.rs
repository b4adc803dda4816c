//! The kernels for NVIDIA GPUs, in CUDA C++, and how each is launched. Nothing here knows burn.
//!
//! A network of this size leaves a GPU waiting for launches, so each kernel fuses what it can. Nothing is autotuned: a
//! run starts in seconds, and sums have a fixed order.

pub(crate) mod kernel;
pub(crate) mod layer;
pub(crate) mod losses;
pub(crate) mod lstm;
pub(crate) mod norm;
pub(crate) mod probe;
mod product;
#[cfg(test)]
mod tests;
pub(crate) mod unary;
pub(crate) mod updates;
