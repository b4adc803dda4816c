//! Asking a run to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rlburn_core::{Column, Error, Policy, PolicyInput, PolicyOutput, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// By the shell's custom, a program that a signal ends has this status, plus the signal's number.
const SIGNALLED: i32 = 128;

/// A request that a run save a checkpoint after its present batch, and stop. Clones share one request.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    is_requested: Arc<AtomicBool>,
    /// What the signal that asked calls for, or 0.
    exit_status: Arc<AtomicUsize>,
}

impl Stop {
    /// One that Ctrl-C and SIGTERM request, for the rest of the process's life. A second Ctrl-C ends it at once.
    pub fn on_signals() -> Result<Self> {
        let stop = Self::default();
        let failed = |cause| Error::Failed(format!("cannot listen for signals: {cause}"));
        // These run in the order in which they are registered, so only a later signal finds the flag set.
        flag::register_conditional_shutdown(SIGINT, SIGNALLED + SIGINT, stop.is_requested.clone()).map_err(failed)?;
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, stop.exit_status.clone(), (SIGNALLED + signal) as usize).map_err(failed)?;
            flag::register(signal, stop.is_requested.clone()).map_err(failed)?;
        }
        Ok(stop)
    }

    /// Makes the request.
    pub fn request(&self) {
        self.is_requested.store(true, Ordering::SeqCst);
    }

    /// Whether it has been made.
    pub fn is_requested(&self) -> bool {
        self.is_requested.load(Ordering::SeqCst)
    }

    /// 128 plus the number of the signal that made it, or 0 if none did.
    pub fn exit_status(&self) -> u8 {
        self.exit_status.load(Ordering::SeqCst) as u8
    }
}

/// A policy that fails once a stop is requested, which cuts an evaluation short.
pub(crate) struct UntilStopped<'a>(pub(crate) &'a mut dyn Policy, pub(crate) &'a Stop);

impl Policy for UntilStopped<'_> {
    fn columns(&self) -> Vec<Column> {
        self.0.columns()
    }

    fn step(&mut self, input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()> {
        if self.1.is_requested() { Err(Error::Failed("stopped".into())) } else { self.0.step(input, output) }
    }
}
