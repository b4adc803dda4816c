//! Gymnasium's environments, in Python worker processes.
//!
//! Each worker is a process that this crate starts, and serves several environments. So there is no GIL to share, and
//! no libpython to link. The Python is `RLBURN_PYTHON`, or else the `python3` on the path, and needs only `gymnasium`.
//! This crate knows nothing of burn.
//!
//! ```no_run
//! use rlburn_core::Seed;
//! use rlburn_gym::GymConfig;
//! use rlburn_samplers::SamplerConfig;
//!
//! let workers = GymConfig::default().init("LunarLander-v3")?.workers(2);
//! let sampler = SamplerConfig::default().envs(8).init(|index| Ok(workers.env(index)), Seed::new(0))?;
//! # Ok::<(), rlburn_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod config;
mod env;
mod interpreter;
mod layout;
mod link;
mod pool;
#[cfg(unix)]
mod process;
mod protocol;
mod record;
mod remote;
mod source;
mod vector;

pub use config::{Gym, GymConfig, Workers};
pub use env::GymEnv;

/// What `rlburn` and its Python package of the same version stand on. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::interpreter::Interpreter;
    pub use crate::layout::{Kind, Layout, Leaf, layout_of};
    pub use crate::link::Link;
    pub use crate::source::{Maker, Source};
    pub use crate::vector::GymVector;
}
