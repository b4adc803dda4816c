//! The binary, as a user calls it.

mod basics;
mod ope;
mod pictures;
#[cfg(feature = "atari")]
mod pretrained;
mod reports;
mod resuming;
#[cfg(feature = "atari")]
mod rlpyt_snapshots;
mod shell;
mod sweeps;
