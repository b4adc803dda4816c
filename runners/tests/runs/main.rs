//! Whole runs, small enough that their answers are known.

mod cells;
mod folders;
mod known_values;
mod on_policy;
mod repeatability;
mod resuming;
mod setup;
mod soft_values;
