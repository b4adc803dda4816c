//! The two promises: programs that were written against a release keep working, and what it stored keeps opening.
//!
//! Each folder here was written by the release that it is named after, and must never change.

#[rustfmt::skip]
#[path = "0.1.0/api.rs"]
mod api_0_1_0;
#[cfg(feature = "atari")]
mod commands;
#[path = "../commands/shell.rs"]
#[allow(dead_code, reason = "the other tests use the rest")]
mod shell;
mod stored_runs;

use std::path::{Path, PathBuf};

/// The folder of each release.
fn releases() -> [PathBuf; 1] {
    ["0.1.0"].map(|version| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(version))
}
