//! Devices, and fast operations that join burn as a backend extension.
//!
//! This crate knows nothing about reinforcement learning. Each operation takes and gives burn tensors, and has
//! gradients. On burn's two CPU backends it runs our kernels, on rayon's current thread pool, with results that do not
//! depend on the number of threads. With the feature `cuda`, they have kernels for NVIDIA GPUs too. On other devices
//! they are burn's own operations. As with those, tensors of the wrong shape are a bug in the caller, and panic.
//!
//! ```
//! use rlburn_kernels::{Activation, dense, device, tensor, values};
//!
//! let cpu = device("cpu")?;
//! let input = tensor(&[1.0, 2.0], [1, 2], &cpu);
//! let weight = tensor(&[1.0, -1.0, 1.0, -1.0], [2, 2], &cpu);
//! assert_eq!(values(dense(input, weight, None, Activation::Relu)), [3.0, 0.0]);
//! # Ok::<(), rlburn_kernels::DeviceError>(())
//! ```

mod activation;
mod backend;
#[allow(unsafe_code)]
mod cpu;
#[cfg(any(feature = "cuda", test))]
mod cuda;
mod devices;
mod graph;
mod layers;
mod losses;
mod normalization;
mod options;
mod pixels;
mod pooling;
mod quantiles;
mod recurrent;
mod scaling;
mod tensors;
mod transfers;
mod updates;

pub use activation::Activation;
pub use burn;
pub use cpu::simd::Simd;
pub use devices::{DeviceError, device};
pub use layers::{conv, conv_pixels, dense};
pub use normalization::layer_norm_relu;
pub use options::{ConvOptions, DenseOptions, Precision};
pub use pixels::Pixels;
pub use recurrent::lstm;
pub use scaling::Scaling;
pub use tensors::{AnyTensor, tensor, values, values_together};
pub use updates::{AdamStep, Moments, blend, global_norm};
// These serve rlburn's own layers and optimizers, and may change in any release.
#[doc(hidden)]
pub use {
    cpu::optimizers::RmsPropFactors,
    devices::{after_queued_work, beside_other_work, is_gpu},
    graph::{Graph, Repetition},
    losses::{TdLoss, weighted_mean},
    normalization::layer_norm,
    pooling::max_pool,
    quantiles::quantile_huber_terms,
    transfers::{Download, Upload},
    updates::{RmsPropAverages, RmsPropStep, Stepped, blend_all},
};
