//! When a network is reset, so that it stays able to learn (Nikishin et al. 2022; D'Oro et al. 2023).

use std::ops::Range;

use super::OffPolicyConfig;

impl OffPolicyConfig {
    /// Whether a reset falls after the first of these steps, and up to their end.
    pub(super) fn resets_within(&self, steps: Range<u64>) -> bool {
        let resets_by = |step: u64| step.min(self.reset_until.unwrap_or(step)).checked_div(self.reset_every);
        resets_by(steps.start) < resets_by(steps.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reset_falls_between_two_updates_and_none_after_the_last() {
        let resets = |config: OffPolicyConfig| {
            Vec::from_iter((0..100).step_by(4).filter(|&step| config.resets_within(step..step + 4)))
        };
        assert_eq!(resets(OffPolicyConfig::default()), [0; 0]);
        assert_eq!(resets(OffPolicyConfig::default().reset_every(30)), [28, 56, 88]);
        assert_eq!(resets(OffPolicyConfig::default().reset_every(30).reset_until(Some(60))), [28, 56]);
    }
}
