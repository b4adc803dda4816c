//! The glue between burn's tensors and the kernels, which know only memory.

mod autodiff;
#[cfg(feature = "cuda")]
pub(crate) mod gpu;
mod host;
mod layer;
#[allow(unsafe_code)]
mod memory;
mod unary;

pub(crate) use host::{host_values, host_values_mut, is_host};
pub(crate) use layer::{Layer, LayerOps};
pub(crate) use unary::{Unary, UnaryOps};
