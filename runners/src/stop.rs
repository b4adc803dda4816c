//! Asking a run to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use rlburn_core::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// By the shell's custom, a program that a signal ends has this status, plus the signal's number.
const SIGNALLED: i32 = 128;

/// Wrappers such as `timeout` deliver one Ctrl-C twice, and nobody presses it twice within this time.
const ECHO: Duration = Duration::from_millis(40);

/// A request that a run save a checkpoint after its present batch, and stop. Clones share one request.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    is_requested: Arc<AtomicBool>,
    /// What the signal that asked calls for, or 0.
    exit_status: Arc<AtomicUsize>,
}

impl Stop {
    /// One that Ctrl-C and SIGTERM request, for the rest of the process's life. A second Ctrl-C ends it at once.
    ///
    /// On Linux, so do SIGHUP and SIGXCPU, unless the process ignores them, as it does SIGHUP under `nohup`.
    pub fn on_signals() -> Result<Self> {
        let stop = Self::default();
        let failed = |cause| Error::Failed(format!("cannot listen for signals: {cause}"));
        let first = stop.clone();
        let is_past_echo = Arc::new(AtomicBool::new(false));
        flag::register_conditional_shutdown(SIGINT, SIGNALLED + SIGINT, is_past_echo.clone()).map_err(failed)?;
        let watch = move || {
            while !first.is_requested() {
                thread::sleep(ECHO);
            }
            thread::sleep(ECHO);
            is_past_echo.store(true, Ordering::SeqCst);
        };
        thread::Builder::new().spawn(watch).map_err(failed)?;
        for signal in [SIGINT, SIGTERM].into_iter().chain(further_signals()) {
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

/// The signals of a closed terminal and of a limit on CPU time, as far as they would end the process.
#[cfg(target_os = "linux")]
fn further_signals() -> Vec<i32> {
    use signal_hook::consts::{SIGHUP, SIGXCPU};

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    [SIGHUP, SIGXCPU].into_iter().filter(|signal| ignored.is_some_and(|mask| mask & 1 << (signal - 1) == 0)).collect()
}

/// Other systems do not tell safe code which signals it ignores.
#[cfg(not(target_os = "linux"))]
fn further_signals() -> Vec<i32> {
    Vec::new()
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use signal_hook::low_level::raise;

    use super::*;

    /// The signals go to a copy of this process.
    #[test]
    fn a_second_ctrl_c_ends_the_process_but_an_echo_of_the_first_does_not() {
        if std::env::var_os("IS_SIGNALLED").is_some() {
            let stop = Stop::on_signals().unwrap();
            raise(SIGINT).and_then(|()| raise(SIGINT)).unwrap();
            println!("asked to stop with {}", stop.exit_status());
            for _ in 0..1000 {
                thread::sleep(ECHO);
                raise(SIGINT).unwrap();
            }
            return;
        }
        let mut copy = Command::new(std::env::current_exe().unwrap());
        let output = copy.args(["a_second_ctrl_c", "--nocapture"]).env("IS_SIGNALLED", "1").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("asked to stop with 130"));
        assert_eq!(output.status.code(), Some(130));
    }
}
