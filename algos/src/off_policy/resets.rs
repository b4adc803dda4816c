//! When a network is reset, so that it stays able to learn (Nikishin et al. 2022; D'Oro et al. 2023).

use std::ops::Range;

/// A reset at each multiple of a period, up to some step.
pub(super) struct Resets {
    /// 0 makes none.
    period: u64,
    /// The last step at which the user allows one.
    until: Option<u64>,
    /// The step at which the run will end, if that is known.
    end_of_run: Option<u64>,
}

impl Resets {
    pub(super) fn new(period: u64, until: Option<u64>) -> Self {
        Self { period, until, end_of_run: None }
    }

    /// Notes the step at which the run will end. Gives a warning if there is then no reset at all.
    pub(super) fn plan(&mut self, end_of_run: u64) -> Option<&'static str> {
        self.end_of_run = Some(end_of_run);
        (self.period > 0 && !self.fall_within(0..end_of_run)).then_some(
            "`algo.reset_every` makes no reset: the first would come after `algo.reset_until` or, if that is not set, \
            leave less than a period in which to learn again",
        )
    }

    /// Whether one falls after the first of these steps, and up to their end.
    pub(super) fn fall_within(&self, steps: Range<u64>) -> bool {
        let resets_by = |step: u64| step.min(self.last_step()).checked_div(self.period);
        resets_by(steps.start) < resets_by(steps.end)
    }

    /// A reset wipes the policy. So by default, the last leaves a whole period in which to learn again, as in BBF.
    fn last_step(&self) -> u64 {
        let leaving_a_period = self.end_of_run.map(|end| end.saturating_sub(self.period));
        self.until.or(leaving_a_period).unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The updates, of one in every 4 steps, that a reset follows.
    fn updates_before(resets: &Resets) -> Vec<u64> {
        (0..100).step_by(4).filter(|&step| resets.fall_within(step..step + 4)).collect()
    }

    #[test]
    fn each_reset_falls_between_two_updates_and_none_after_the_last() {
        assert_eq!(updates_before(&Resets::new(0, None)), [0; 0]);
        assert_eq!(updates_before(&Resets::new(30, None)), [28, 56, 88]);
        assert_eq!(updates_before(&Resets::new(30, Some(60))), [28, 56]);
    }

    #[test]
    fn by_default_the_last_reset_leaves_a_whole_period() {
        for (period, until, expected, warns) in [
            (25, None, vec![24, 48, 72], false),
            (30, None, vec![28, 56], false),
            (30, Some(90), vec![28, 56, 88], false),
            (60, None, vec![], true),
            (0, None, vec![], false),
        ] {
            let mut resets = Resets::new(period, until);
            assert_eq!(resets.plan(100).is_some(), warns, "{period}");
            assert_eq!(updates_before(&resets), expected, "{period}");
        }
    }
}
