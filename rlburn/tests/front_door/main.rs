//! The crate as a user's program sees it.

mod any_environment;
mod columns;
mod continuous;
mod experiments;
mod logs;
mod own_algorithms;
mod recurrent;
mod sb3_updates;
mod tasks;
mod torsos;
mod trials;
