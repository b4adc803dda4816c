//! The crate as a user's program sees it.

mod any_environment;
mod columns;
mod continuous;
mod dqn_family;
mod dqn_losses;
mod experiments;
mod impala_updates;
mod logs;
mod outside;
mod own_algorithms;
mod recurrent;
mod sb3_updates;
mod tasks;
mod torsos;
mod trials;
