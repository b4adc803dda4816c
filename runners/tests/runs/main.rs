//! Whole runs, small enough that their answers are known.

mod cells;
mod folders;
mod known_values;
mod repeatability;
mod resuming;
mod setup;
