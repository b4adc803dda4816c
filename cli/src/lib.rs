//! The `rlburn` command: settings and presets in, a composed pipeline out.
//!
//! This crate knows every other, and no mathematics. A binary of your own can be the same command:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     rlburn_cli::main()
//! }
//! ```
#![forbid(unsafe_code)]

mod agents;
mod arguments;
mod commands;
mod environment;
mod implied;
mod launcher;
mod methods;
mod npy;
mod presets;
mod recipe;
mod run;
mod settings;
mod start;

use std::io::{Write, stderr};
use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::Parser;

/// Runs the command in the process's arguments. A user's mistake gives the status 2, any other failure 1, and a run
/// that a signal stopped 128 plus its number.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let is_joint = matches!(arguments.command, Command::Train(_) | Command::Resume(_) | Command::Bench(_));
    launcher::run(is_joint, |seat| commands::run(&arguments, seat))
}

/// Prints a line on standard error. If that is closed, there is nobody to tell.
fn say(line: &str) {
    let _ = writeln!(stderr(), "{line}");
}
