//! When updates come due.

/// The replay ratio, as a line from steps to updates. An update's `size` is the steps that it trains on.
pub(crate) struct Pace {
    warmup_steps: u64,
    replay_ratio: f64,
    /// The step at which the line leaves 0. It is unknown from the loss of replay to the next batch.
    pub(crate) start: Option<u64>,
}

impl Pace {
    pub(crate) fn new(warmup_steps: u64, replay_ratio: f64) -> Self {
        Self { warmup_steps, replay_ratio, start: Some(warmup_steps) }
    }

    /// If replay was lost, moves the line so that a whole warm-up follows these `steps` and `updates`.
    pub(crate) fn note_batch(&mut self, steps: u64, updates: u64, size: usize) {
        let start = || steps.saturating_add(self.warmup_steps).saturating_sub(self.steps_for(updates, size));
        self.start = self.start.or_else(|| Some(start()));
    }

    /// The updates that `steps` steps call for.
    pub(crate) fn updates_due(&self, steps: u64, size: usize) -> u64 {
        (self.replay_ratio * steps.saturating_sub(self.start.unwrap_or(steps)) as f64 / size as f64) as u64
    }

    /// The step at which update number `update`, from 1, comes due.
    pub(crate) fn due_at(&self, update: u64, size: usize) -> u64 {
        self.start.unwrap_or(0) + self.steps_for(update, size)
    }

    fn steps_for(&self, updates: u64, size: usize) -> u64 {
        (updates as f64 * size as f64 / self.replay_ratio).ceil() as u64
    }
}
