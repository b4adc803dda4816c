//! The `rlburn` command: settings and presets in, a composed pipeline out.
//!
//! This crate knows every other, and no mathematics. A binary of your own can be the same command, with
//! [more parts](Program):
//!
//! ```no_run
//! use rlburn_envs::{CartPole, TimeLimit};
//!
//! fn main() -> std::process::ExitCode {
//!     rlburn_cli::Program::new().with_env("long-pole", |_: &()| TimeLimit::new(CartPole::default(), 5000)).main()
//! }
//! ```
#![forbid(unsafe_code)]

mod agents;
mod arguments;
mod commands;
#[cfg(test)]
mod damaged_state;
mod environment;
mod files;
mod implied;
mod launcher;
mod methods;
mod npy;
mod presets;
mod program;
mod progress;
mod recipe;
mod run;
mod settings;
mod start;
mod values;
mod video;

use std::io::{Write, stderr};

pub use program::Program;

/// Prints a line on standard error. If that is closed, there is nobody to tell.
fn say(line: &str) {
    let _ = writeln!(stderr(), "{line}");
}
