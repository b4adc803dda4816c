//! Noticing that a schedule ends where learning stops. A run that is extended keeps its schedules, and many end at 0.

use std::ops::Range;

/// A warning, if the `setting` is 0 over the last of these `steps`. One that just reaches 0 as they end is no news.
pub(crate) fn warning(setting: &str, steps: Range<u64>, is_zero_at: impl Fn(u64) -> bool) -> Option<String> {
    let nearly_end = steps.end.saturating_sub(steps.end.div_ceil(100)).max(steps.start);
    if steps.is_empty() || !is_zero_at(nearly_end) || !is_zero_at(steps.end) {
        return None;
    }
    let mut earliest = 0;
    let mut first_zero = nearly_end;
    while earliest < first_zero {
        let middle = earliest.midpoint(first_zero);
        if is_zero_at(middle) { first_zero = middle } else { earliest = middle + 1 }
    }
    let wasted = steps.end - first_zero.max(steps.start);
    Some(format!(
        "`{setting}` has reached 0 by step {first_zero}, so the last {wasted} steps will teach next to nothing: give \
        it a schedule that lasts to step {}. A run keeps its schedules, so to go on from one, start another with its \
        weights (`train --load-all`)",
        steps.end
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_steps_well_past_the_zero_are_warned_of() {
        let of = |steps| warning("rate", steps, |step| step >= 1000);
        assert_eq!([of(0..1000), of(0..1005), of(2000..2000)], [None, None, None]);
        assert!(of(0..3000).unwrap().starts_with("`rate` has reached 0 by step 1000, so the last 2000 steps"));
        assert!(of(2500..3000).unwrap().starts_with("`rate` has reached 0 by step 1000, so the last 500 steps"));
    }
}
