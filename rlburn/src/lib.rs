//! Deep reinforcement learning on burn: presets and settings in, a trained agent out.
//!
//! ```no_run
//! fn main() -> rlburn::Result<()> {
//!     rlburn::Experiment::preset("cartpole-dqn")?.set("run.seed", 3)?.train("runs/pole")?;
//!     let mut agent = rlburn::load("runs/pole")?;
//!     println!("{:?}", agent.act(&[0.0f32, 0.1, 0.0, -0.1])?);
//!     Ok(())
//! }
//! ```
//!
//! An [`Experiment`] trains, resumes and evaluates. A [`Registry`] adds your own environments, torsos, algorithms and
//! loggers to the built-in ones, and the [`prelude`] has what it takes to write them. The modules are the crates that
//! those are made of, for a pipeline that you compose by hand.
//!
//! This crate knows nothing of a command line, and prints only through a [`Console`](runners::Console) that it is
//! handed.

#![forbid(unsafe_code)]

mod agent_kinds;
mod algorithms;
#[cfg(test)]
mod damaged_state;
mod environment;
mod experiment;
mod inferred_settings;
mod loggers;
mod machine;
mod named;
mod onnx;
pub mod prelude;
mod presets;
mod recipe;
mod registry;
mod run;
mod sb3;
mod settings;
mod stage;
mod start;
mod tools;
mod torsos;
mod trained_agent;

pub use agent_kinds::{ConfiguredAgent, ConfiguredNetworks};
pub use experiment::{Experiment, load};
pub use rand;
pub use registry::Registry;
pub use rlburn_agents as agents;
pub use rlburn_algos as algos;
#[cfg(feature = "atari")]
pub use rlburn_atari as atari;
pub use rlburn_core as core;
pub use rlburn_core::{Error, Result};
pub use rlburn_envs as envs;
pub use rlburn_gym as gym;
pub use rlburn_models as models;
pub use rlburn_models::burn;
pub use rlburn_replay as replay;
pub use rlburn_runners as runners;
pub use rlburn_samplers as samplers;
pub use serde;
pub use settings::PartSettings;
pub use trained_agent::{Action, TrainedAgent};

/// What `rlburn-cli` of the same version stands on. It is no part of the public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::environment::is_built_in;
    pub use crate::environment::python::is_python;
    pub use crate::experiment::{Destination, EvaluationPlan, Trained, usual_folder};
    pub use crate::inferred_settings::{read_weights, weights_path};
    pub use crate::machine::Machine;
    pub use crate::onnx::export as export_onnx;
    pub use crate::recipe::{Recipe, deciding};
    pub use crate::settings::{Settings, by_name, parse_count, read_settings_text, read_text};
    pub use crate::tools::agreement::{Agreement, compare_with_cpu, networks_to_compare};
    pub use crate::tools::judgement::{Judgement, JudgementPlan};
    pub use crate::tools::prediction::{Predictor, PredictorKind};
    pub use crate::tools::workloads::{Timing, main_workloads, time_workload};
}

/// Declares the settings of a part of your own, with each default beside its field.
///
/// The struct reads from and writes to `serde`, refuses unknown keys, and has one chainable setter for each field.
///
/// ```
/// rlburn::settings! {
///     /// Settings of a corridor.
///     struct CorridorConfig {
///         /// Cells from end to end.
///         length: usize = 10,
///     }
/// }
/// assert_eq!(CorridorConfig::default().length(3).length, 3);
/// ```
#[macro_export]
macro_rules! settings {
    ($($definition:tt)*) => {
        $crate::core::settings! {
            @deriving [
                #[derive($crate::serde::Serialize, $crate::serde::Deserialize)]
                #[serde(crate = "::rlburn::serde")]
            ]
            $($definition)*
        }
    };
}
