//! Showing how far some long work has come.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::say;

/// The time between two reports, on a bar and in lines.
const BAR_PERIOD: Duration = Duration::from_millis(100);
const LINE_PERIOD: Duration = Duration::from_secs(10);

/// A bar on a terminal, and otherwise a line now and then. The bar is cleared when this is dropped.
pub(crate) struct Progress {
    bar: ProgressBar,
    last_shown: Instant,
}

impl Progress {
    pub(crate) fn new(total: u64) -> Self {
        let style =
            ProgressStyle::with_template("{wide_bar} {msg} | {eta} left").unwrap_or(ProgressStyle::default_bar());
        Self { bar: ProgressBar::new(total).with_style(style), last_shown: Instant::now() }
    }

    /// Calls `describe` only if a report is due.
    pub(crate) fn show(&mut self, done: u64, describe: impl FnOnce() -> String) {
        if self.last_shown.elapsed() < if self.bar.is_hidden() { LINE_PERIOD } else { BAR_PERIOD } {
            return;
        }
        self.last_shown = Instant::now();
        self.bar.set_position(done);
        if self.bar.is_hidden() { say(&describe()) } else { self.bar.set_message(describe()) }
    }
}
