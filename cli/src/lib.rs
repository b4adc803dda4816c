//! The `rlburn` command: arguments in, text out. It also runs sweeps, and writes reports and videos.
//!
//! This crate does not know how a pipeline is composed. A binary of your own can be the same command, with the parts of
//! a [`Registry`](rlburn::Registry):
//!
//! ```no_run
//! use rlburn::envs::{CartPole, TimeLimit};
//!
//! fn main() -> std::process::ExitCode {
//!     let long_pole = |_: &()| TimeLimit::new(CartPole::default(), 5000);
//!     let registry = rlburn::Registry::new().with_env("long-pole", long_pole);
//!     rlburn_cli::Program::from(registry).main()
//! }
//! ```

#![forbid(unsafe_code)]

mod arguments;
mod atari_benchmarks;
mod commands;
mod files;
mod launcher;
mod npy;
mod program;
mod progress;
mod video;

use std::io::{Write, stderr};

pub use program::Program;

/// Prints a line on standard error. If that is closed, there is nobody to tell.
fn say(line: &str) {
    let _ = writeln!(stderr(), "{line}");
}
