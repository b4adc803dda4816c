//! Losses and update rules, and [off-policy evaluation](Fqe).
//!
//! This crate knows nothing of environments, samplers or log files. A loss runs an agent's networks and joins
//! [`equations`], which are pure functions of tensors. What all
//! off-policy algorithms share (warm-up, replay ratio, priorities, clipping, target updates) is written once, in
//! [`OffPolicy`], and what the on-policy ones share (λ-returns, epochs, minibatches) in [`OnPolicy`].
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
mod averaged_dqn;
mod ceer;
mod continuous;
mod data_parallel;
mod dqn;
pub mod equations;
mod gradients;
mod loss;
mod max_sqn;
mod off_policy;
#[cfg(test)]
mod on_paper;
mod on_policy;
mod ope;
mod optimizer;
mod optimizer_state;
mod optimizers;
mod option_critic;
mod pace;
mod pending_metrics;
mod r2d1;
mod replay_buffer;
mod rms_prop;
mod sac_v;
mod shared_adam;
mod shared_optimizer;
mod sql;
mod standstill;
mod temperature;

pub use adam::{Adam, AdamConfig};
pub use algorithm::Algorithm;
pub use averaged_dqn::AveragedDqn;
pub use ceer::{Ceer, CeerConfig, GraphMinibatch};
pub use continuous::{Ddpg, Sac, Td3, Tqc};
pub use data_parallel::DataParallel;
pub use dqn::{Dqn, DqnConfig};
pub use loss::{Loss, Losses, huber, squared};
pub use max_sqn::MaxSqn;
pub use off_policy::{OffPolicy, OffPolicyConfig};
pub use on_policy::{OnPolicy, OnPolicyConfig, PolicyGradient, PolicyGradientConfig, Pqn, Rollout, RolloutLoss};
pub use ope::{Estimate, Estimates, EstimatorConfig, Fqe, FqeConfig, TargetPolicy, Unavailable};
pub use optimizer::Optimizer;
pub use optimizers::Optimizers;
pub use option_critic::{OptionBatch, OptionCritic, OptionCriticConfig, OptionReplay, OptionSteps};
pub use r2d1::{R2d1, R2d1Config, R2d1Replay, Segment, Sequences};
pub use replay_buffer::{LatentReplay, Minibatch, ReplayBuffer, Sampled};
pub use rms_prop::{RmsProp, RmsPropConfig};
pub use sac_v::SacV;
pub use shared_adam::SharedAdam;
pub use shared_optimizer::SharedOptimizer;
pub use sql::Sql;
// The names of release 0.1.0.
#[doc(hidden)]
pub use {
    data_parallel::DataParallel as Averaged, optimizers::Optimizers as Descent, r2d1::Segment as Stretch,
    replay_buffer::ReplayBuffer as Memory, replay_buffer::Sampled as Draw,
};
