//! The binary, as a user calls it.

mod basics;
mod ope;
#[cfg(feature = "atari")]
mod pretrained;
mod resuming;
#[cfg(feature = "atari")]
mod rlpyt_snapshots;
mod shell;
mod sweeps;
