//! The binary, as a user calls it.

mod basics;
#[cfg(target_os = "linux")]
mod clusters;
mod folders;
mod foreign;
mod memory;
mod messages;
mod ope;
mod predict;
#[cfg(feature = "atari")]
mod pretrained;
mod reports;
mod resuming;
#[cfg(feature = "atari")]
mod rlpyt_snapshots;
mod settings;
mod shell;
mod sweeps;
mod videos;
