//! Stores experience, and samples it with n-step returns: uniformly or by priority, as transitions or as sequences.
//! Or it keeps it as a graph, and solves that. It also reads and writes logged data, as a [`Dataset`].
//!
//! This crate knows nothing of burn or of agents. A loss is never handed a done flag: each sample has a `discount`,
//! which is 0 after a termination, and otherwise γ to the number of steps really taken.
//!
//! ```
//! use rlburn_core::{End, EnvSpec, Seed, Space, Transition, Values};
//! use rlburn_replay::{ReplayConfig, Returns};
//!
//! let spec = EnvSpec::new("corridor", Space::symmetric(&[10.0]), Space::Discrete { count: 2 });
//! let mut replay = ReplayConfig::default().size(100).init(&spec, 1, Returns::new(0.5, 3), Seed::new(0))?;
//! let before = Values::new(&[0f32]);
//! let action = Values::new(&[1i64]);
//! let after = Values::new(&[1f32]);
//! replay.push(0, Transition::new(before, action, 2.0, Some(End::Truncated), after))?;
//!
//! let batch = replay.sample(1, 0)?;
//! assert_eq!((batch.reward[0], batch.discount[0]), (2.0, 0.5));
//! # Ok::<(), rlburn_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod augmentation;
mod batch;
mod buffer;
mod column_log;
mod config;
mod frames;
mod graph;
mod index_sampler;
mod layout;
mod logged;
mod pickle;
mod restoring;
mod returns;
mod ring_buffer;
mod sequences;
mod sum_tree;
mod waiting;

pub use batch::Batch;
pub use buffer::Replay;
pub use config::{NewPriority, ReplayConfig};
pub use graph::{GraphBatch, GraphReplay};
pub use index_sampler::SampleId;
pub use logged::{Dataset, DatasetConfig, DatasetWriter, LoggedColumns, LoggedStep};
pub use returns::{Returns, ScheduledReturns};
// The names of release 0.1.0.
#[doc(hidden)]
pub use sequences::TdInputs as Forecast;
pub use sequences::{SequenceBatch, SequenceConfig, SequenceReplay, TdInputs};

/// What `rlburn` of the same version stands on. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::pickle::{Object, read_pickle};
}
