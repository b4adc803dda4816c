//! The kernels for NVIDIA GPUs. They are CUDA C++, which burn's CUDA backend compiles and launches among its own.
//!
//! A network of this size leaves a GPU waiting for launches, so each layer is one or two of them, with the bias, the
//! ReLU and the scaling of pixels fused. Nothing is autotuned: a run starts in seconds, and sums have a fixed order.

mod launch;
pub(crate) mod layers;
#[allow(unsafe_code)]
mod probe;
pub(crate) mod updates;

pub(crate) use launch::{Queued, queued};
pub(crate) use probe::open;
