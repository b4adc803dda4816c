//! The crate as a user's program sees it.

mod any_environment;
mod columns;
mod experiments;
mod logs;
mod own_algorithms;
mod sb3_updates;
mod tasks;
mod torsos;
mod trials;
