//! The loop that joins a sampler, an agent and an algorithm; its logs, its folder and its checkpoints.
//!
//! This crate knows no one algorithm or environment. It prints only through a [`Console`] that it is handed.
//!
//! ```
//! use rlburn_agents::{DqnAgent, EpsilonGreedyConfig};
//! use rlburn_algos::{AdamConfig, DqnConfig, OffPolicyConfig};
//! use rlburn_core::Seed;
//! use rlburn_models::{ModelConfig, device};
//! use rlburn_replay::{ReplayConfig, Returns};
//! use rlburn_runners::RunConfig;
//! use rlburn_samplers::{Sampler, SamplerConfig};
//!
//! let seed = Seed::new(0);
//! let sampler = SamplerConfig::default().init(|_| rlburn_envs::make("cartpole"), seed)?;
//! let model = ModelConfig::default().init_q(sampler.spec(), seed, &device("cpu")?)?;
//! let agent = DqnAgent::new(model, &EpsilonGreedyConfig::default(), sampler.spec(), seed)?;
//! let replay = ReplayConfig::default().init(sampler.spec(), sampler.envs(), Returns::default(), seed)?;
//! let loss = DqnConfig::default().init()?;
//! let adam = AdamConfig::default().init()?;
//! let algorithm = OffPolicyConfig::default().warmup_steps(100).init(loss, adam, replay)?;
//!
//! let outcome = RunConfig::default().steps(500).init(sampler, agent, algorithm)?.train()?;
//! assert_eq!((outcome.steps, outcome.updates), (500, 100));
//! # Ok::<(), rlburn_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod checkpoint;
mod console;
mod counters;
mod folder;
mod journal;
mod logger;
mod memory;
#[cfg(feature = "mpi")]
mod mpi;
mod pipeline;
mod run_log;
mod runner;
mod stop;
mod tensorboard;
mod whole_file;

pub use checkpoint::{read_checkpoint, write_checkpoint};
pub use console::Console;
pub use folder::{RunFolder, RunState, Status};
pub use logger::{Logger, Progress, Row};
pub use memory::MemoryEstimate;
#[cfg(feature = "mpi")]
pub use mpi::Mpi;
pub use run_log::RunLog;
pub use runner::{Flow, Outcome, RunConfig, Runner};
pub use stop::Stop;
pub use whole_file::write_whole;
