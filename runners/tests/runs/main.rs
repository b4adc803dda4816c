//! Whole runs, small enough that their answers are known.

mod folders;
mod known_values;
mod repeatability;
mod setup;
