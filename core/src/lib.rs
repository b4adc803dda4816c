//! The words that every other rlburn crate shares: spaces, environments, policies, samples, schedules, seeds, metrics
//! and saved state.
//!
//! This crate knows nothing of burn or of files. Arrays are always laid out `[T, B, ...]`: time, then environment.
//!
//! ```
//! use rlburn_core::{Schedule, Seed};
//!
//! let epsilon = Schedule::linear((0, 1.0), (1000, 0.1));
//! assert_eq!(epsilon.at(2000), 0.1);
//!
//! // One seed gives each part a random stream of its own.
//! let seed = Seed::new(7);
//! assert_ne!(seed.derive("env").nth(0).rng(), seed.derive("env").nth(1).rng());
//! ```
#![forbid(unsafe_code)]

mod array;
mod column_writer;
mod columns;
mod env;
mod env_spec;
mod error;
mod interquartile;
mod metrics;
mod picture;
mod policy;
mod ranks;
mod samples;
mod schedule;
mod seed;
pub mod settings;
mod space;
mod state;
mod vec_env;

pub use array::{Array, Dtype, Element, Values, ValuesMut};
pub use column_writer::ColumnWriter;
pub use columns::{Column, Columns, ColumnsRef};
pub use env::{End, Env, Episode, Step};
pub use env_spec::EnvSpec;
pub use error::{Error, Result};
pub use interquartile::InterquartileMean;
pub use metrics::{Metrics, Summary};
pub use picture::Picture;
pub use policy::{Inputs, Policy, PolicyInput, PolicyOutput};
// The names of release 0.1.0.
#[doc(hidden)]
pub use ranks::ProcessGroup as Link;
pub use ranks::{ProcessGroup, Ranks};
pub use samples::{Samples, Transition};
pub use schedule::Schedule;
pub use seed::{Rng, Seed};
pub use space::Space;
pub use state::{StateReader, StateWriter, Stateful};
pub use vec_env::{VecEnv, VecOutput};
