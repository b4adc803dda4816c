//! Devices, and fast operations that join burn as a backend extension.
//!
//! This crate knows nothing about reinforcement learning. Each operation takes and gives burn tensors, and has
//! gradients. On burn's two CPU backends it runs our kernels, on rayon's current thread pool, with results that do not
//! depend on the number of threads. With the feature `cuda`, layers and Adam have kernels for NVIDIA GPUs too. All else
//! runs on burn's own operations. As with those, tensors of the wrong shape are a bug in the caller, and panic.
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

mod backend;
#[allow(unsafe_code)]
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod devices;
mod layers;
mod normalization;
mod pixels;
mod recurrent;
mod tensors;
mod updates;

pub use burn;
pub use cpu::simd::Simd;
pub use devices::{DeviceError, device};
pub use layers::{Activation, ConvOptions, DenseOptions, Precision, conv, conv_pixels, dense};
pub use normalization::layer_norm_relu;
pub use pixels::{Pixels, Scaling};
pub use recurrent::lstm;
pub use tensors::{AnyTensor, tensor, values, values_together};
pub use updates::{AdamStep, Moments, blend, global_norm};
