//! Whole runs, small enough that their answers are known.

mod burn_layers;
mod cells;
mod distributions;
mod folders;
mod guards;
mod known_values;
mod on_policy;
mod own_loop;
mod repeatability;
mod resuming;
mod setup;
mod soft_values;
