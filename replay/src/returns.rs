//! n-step returns.

use rlburn_core::settings::within;
use rlburn_core::{End, Result, Schedule, settings};

settings! {
    /// How far a sample looks ahead.
    #[derive(Copy)]
    pub struct Returns {
        /// γ: what a reward is worth one step earlier.
        discount: f64 = 0.99,
        /// The rewards that are summed before a value is bootstrapped.
        n_step: usize = 1,
    }
}

settings! {
    /// [`Returns`] that change with the environment steps.
    pub struct ScheduledReturns {
        /// γ
        discount: Schedule = Schedule::constant(0.99),
        /// n, which is rounded to the nearest whole number.
        n_step: Schedule = Schedule::constant(1.0),
    }
}

impl From<Returns> for ScheduledReturns {
    fn from(returns: Returns) -> Self {
        Self { discount: Schedule::constant(returns.discount), n_step: Schedule::constant(returns.n_step as f64) }
    }
}

impl ScheduledReturns {
    /// Checks the settings. Gives the last γ, and the most steps that a return ever has.
    pub(crate) fn longest(&self) -> Result<Returns> {
        self.discount.check("algo.discount", 1.0)?;
        within("algo.n_step", self.n_step.least(), 1.0..)?;
        self.n_step.check("algo.n_step", 1000.0)?;
        Ok(Returns::new(self.discount.last(), self.n_step.greatest().round() as usize))
    }

    pub(crate) fn at(&self, steps: u64) -> Returns {
        Returns::new(self.discount.at(steps), self.n_step.at(steps).round() as usize)
    }
}

/// The return from one step on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Return {
    pub(crate) reward: f32,
    pub(crate) discount: f32,
    pub(crate) steps: usize,
}

impl Returns {
    /// Sums the rewards of `n_step` steps under `discount` (γ).
    pub fn new(discount: f64, n_step: usize) -> Self {
        Self { discount, n_step }
    }

    pub(crate) fn check(self) -> Result<()> {
        within("algo.discount", self.discount, 0.0..=1.0)?;
        within("algo.n_step", self.n_step, 1..=1000)
    }

    /// `Σ γᵏ rₖ` over the first n of these rewards, stopping at an episode's end.
    pub(crate) fn of(self, future: impl Iterator<Item = (f32, Option<End>)>) -> Return {
        let mut sum = 0.0;
        let mut discount = 1.0;
        let mut steps = 0;
        for (reward, end) in future.take(self.n_step) {
            sum += discount * f64::from(reward);
            discount = if end == Some(End::Terminated) { 0.0 } else { discount * self.discount };
            steps += 1;
            if end.is_some() {
                break;
            }
        }
        Return { reward: sum as f32, discount: discount as f32, steps }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The 100 belongs to the next episode.
    #[test]
    fn a_return_stops_at_an_end_and_bootstraps_only_from_a_truncation() {
        let until = |end| Returns::new(0.5, 3).of([(1.0, None), (2.0, end), (100.0, None), (1e4, None)].into_iter());
        assert_eq!(until(Some(End::Truncated)), Return { reward: 2.0, discount: 0.25, steps: 2 });
        assert_eq!(until(Some(End::Terminated)), Return { reward: 2.0, discount: 0.0, steps: 2 });
        assert_eq!(until(None), Return { reward: 27.0, discount: 0.125, steps: 3 });
    }
}
