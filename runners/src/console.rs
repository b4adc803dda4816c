//! Showing a run on standard error.

use std::io::{IsTerminal, Write, stderr};

use indicatif::{FormattedDuration, ProgressBar, ProgressStyle};
use rlburn_core::{Episode, Result};

use crate::logger::describe_evaluation;
use crate::{Logger, Progress};

/// Seconds of training between two reports, on a bar and in lines.
const BAR_PERIOD: f64 = 0.5;
const LINE_PERIOD: f64 = 10.0;

/// A progress bar with the score, the speed and the time left. Where there is no terminal, it prints plain lines.
#[derive(Debug)]
pub struct Console {
    bar: Option<ProgressBar>,
    last_shown: Option<Progress>,
    /// Steps per second, smoothed. The warm-up is far faster than the rest, so the mean of the run would mislead.
    rate: Option<f64>,
}

impl Console {
    /// Nothing is shown until the run starts.
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {msg}").unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = stderr().is_terminal().then(|| ProgressBar::no_length().with_style(style));
        Self { bar, last_shown: None, rate: None }
    }

    fn print(&self, line: &str) {
        // A closed pipe is no reason to stop training.
        let print = || drop(writeln!(stderr(), "{line}"));
        self.bar.as_ref().map_or_else(print, |bar| bar.suspend(print));
    }

    fn describe(&mut self, now: &Progress, before: &Progress) -> String {
        let seconds = now.seconds - before.seconds;
        let steps = (now.steps - before.steps) as f64;
        let latest = if seconds > 0.0 { steps / seconds } else { now.steps as f64 / now.seconds };
        let fraction = (seconds / 3.0).min(1.0);
        let rate = *self.rate.insert(self.rate.map_or(latest, |rate| rate + fraction * (latest - rate)));
        let clock =
            |seconds: f64| FormattedDuration(std::time::Duration::try_from_secs_f64(seconds).unwrap_or_default());
        let elapsed = clock(now.seconds);
        let left = clock(now.total_steps.saturating_sub(now.steps) as f64 / rate);
        let score = now.score.map_or("-".into(), |score| format!("{score:.1}"));
        format!(
            "step {}/{} | score {score} | {rate:.0} steps/s | {elapsed} done, {left} left",
            now.steps, now.total_steps
        )
    }
}

impl Default for Console {
    fn default() -> Self {
        Self::new()
    }
}

impl Logger for Console {
    fn progress(&mut self, now: &Progress) {
        let before = *self.last_shown.get_or_insert(*now);
        let period = if self.bar.is_some() { BAR_PERIOD } else { LINE_PERIOD };
        let is_over = now.steps >= now.total_steps;
        if now.seconds - before.seconds < period && !is_over {
            return;
        }
        self.last_shown = Some(*now);
        let text = self.describe(now, &before);
        match &self.bar {
            Some(bar) if !is_over => {
                bar.update(|state| {
                    state.set_len(now.total_steps);
                    state.set_pos(now.steps);
                });
                bar.set_message(text);
            }
            _ => {
                self.bar.take().inspect(ProgressBar::finish_and_clear);
                self.print(&text);
            }
        }
    }

    fn evaluation(&mut self, steps: u64, episodes: &[Episode]) -> Result<()> {
        self.note(&describe_evaluation(steps, episodes))
    }

    fn note(&mut self, text: &str) -> Result<()> {
        self.print(text);
        Ok(())
    }
}
