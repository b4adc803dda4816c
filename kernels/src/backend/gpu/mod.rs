//! Our kernels on burn's CUDA backend, which compiles and launches them among its own.

#[allow(unsafe_code)]
pub(crate) mod graph;
mod layers;
pub(crate) mod losses;
#[allow(unsafe_code)]
mod pinned;
#[allow(unsafe_code)]
mod probe;
mod queue;
#[allow(unsafe_code)]
pub(crate) mod stream;
pub(crate) mod transfers;
pub(crate) mod updates;

pub(crate) use probe::open;
pub(crate) use queue::{Queued, gpu_of, integers, queued};
