//! Losses and update rules.
//!
//! This crate knows nothing of environments, samplers or log files. A loss is a pure function of tensors. What all
//! off-policy algorithms share (warm-up, replay ratio, priorities, clipping, target updates) is written once, in [`OffPolicy`].
//!
//! ```
//! use rlburn_algos::{AdamConfig, DqnConfig, OffPolicyConfig};
//! use rlburn_core::{EnvSpec, Seed, Space};
//! use rlburn_replay::{ReplayConfig, Returns};
//!
//! let spec = EnvSpec::new("robot", Space::symmetric(&[1.0; 3]), Space::Discrete { count: 2 });
//! let replay = ReplayConfig::default().init(&spec, 1, Returns::default().n_step(3), Seed::new(0))?;
//! let loss = DqnConfig::default().double(true).init()?;
//! let algorithm = OffPolicyConfig::default().init(loss, AdamConfig::default().init()?, replay)?;
//! assert!(algorithm.memory().is_empty());
//! # Ok::<(), rlburn_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod adam;
mod algorithm;
mod dqn;
mod loss;
mod memory;
mod off_policy;
mod optimizer;
mod pace;
mod r2d1;
mod readings;

pub use adam::{Adam, AdamConfig};
pub use algorithm::Algorithm;
pub use dqn::{Dqn, DqnConfig};
pub use loss::{Loss, Losses, huber};
pub use memory::{Draw, LatentReplay, Memory, Minibatch};
pub use off_policy::{OffPolicy, OffPolicyConfig};
pub use optimizer::Optimizer;
pub use r2d1::{R2d1, R2d1Config, R2d1Replay, Sequences, Stretch};
