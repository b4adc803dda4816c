//! Signs that an estimate is not to be trusted.

use rlburn_core::{End, Summary};
use rlburn_models::FeedForward;
use rlburn_replay::Dataset;

use super::Estimates;
use crate::ope::Fqe;
use crate::ope::coverage::Holes;

/// Holes that fewer of the episodes lead to get no warning.
const MIN_EPISODE_FRACTION: f64 = 0.02;

/// The longest vector that a warning shows.
const MAX_SHOWN_ELEMENTS: usize = 16;

pub(super) fn unsettled<N: FeedForward>(fqe: &Fqe<'_, N>, data: &Dataset, estimates: &Estimates) -> Option<String> {
    let (values, horizon, direct) = (&fqe.fit.mean_values, fqe.horizon(data), estimates.direct.ok()?.value);
    let (passes, [min, max]) = (values.len(), fqe.possible_values(data));
    let (recent, slack) = (Summary::of(values[passes * 4 / 5..].iter().copied()), 0.05 * (max - min));
    let size =
        [recent.mean, estimates.behavior.mean, estimates.behavior.std].map(f64::abs).into_iter().fold(0.0, f64::max);
    let problem = if passes as f64 * fqe.config.polyak < 3.0 * horizon {
        let early = if fqe.fit.stopped_early { ", when its loss fell below `fqe.min_loss`" } else { "" };
        format!("it stopped after pass {passes}{early}, and each looks one step further of a horizon of {horizon:.0}")
    } else if slack == 0.0 {
        return None;
    } else if fqe.config.discount < 1.0 && !(min - slack..=max + slack).contains(&direct) {
        format!("its value lies outside {min:.4} to {max:.4}, which is all that these rewards allow")
    } else if recent.max - recent.min > 0.05 * size {
        format!(
            "in the last fifth of its passes, the mean value still ranged from {:.4} to {:.4}",
            recent.min, recent.max
        )
    } else {
        return fqe
            .fit
            .stopped_early
            .then(|| format!("FQE stopped after pass {passes}, when its loss fell below `fqe.min_loss`"));
    };
    Some(format!("FQE has not settled: {problem}. Try more `fqe.passes`; until then, distrust DM and DR"))
}

pub(super) fn few_effective_episodes(estimates: &Estimates) -> Option<String> {
    let (size, episodes) = (estimates.effective_sample_size?, estimates.episodes as f64);
    (size < (0.02 * episodes).clamp(10.0, 100.0).min(episodes / 2.0)).then(|| {
        format!(
            "the logs barely cover this policy: once weighted, their {episodes} episodes are worth {size:.1}. IS, WIS \
             and DR may be far off, even beyond their intervals"
        )
    })
}

/// Where the behaviour policy might take whatever the policy would, the ratios of their probabilities have a mean of 1.
pub(super) fn uncovered_actions(
    data: &Dataset,
    probabilities: &[f32],
    actions: &[i64],
    has_weights: bool,
) -> Option<String> {
    let (count, len) = (probabilities.len() / data.distinct_observations(), actions.len() as f64);
    let probability =
        |index: usize, action: usize| f64::from(probabilities[data.steps()[index].observation * count + action]);
    let ratio = |index: usize| Some(probability(index, actions[index] as usize) / data.steps()[index].probability?);
    let (ratios, mut is_logged) = (Summary::of((0..actions.len()).filter_map(ratio)), vec![false; count]);
    actions.iter().for_each(|&action| is_logged[action as usize] = true);
    let mean_probability = |action: &dyn Fn(usize) -> usize| {
        (0..actions.len()).map(|index| probability(index, action(index))).sum::<f64>() / len
    };

    let agreement = mean_probability(&|index| actions[index] as usize);
    let problem =
        if let Some(action) = (0..count).find(|&action| !is_logged[action] && mean_probability(&|_| action) > 0.01) {
            format!("it takes action {action}, which they never do")
        } else if has_weights && ratios.mean + 3.0 * ratios.std / len.sqrt() < 0.95 {
            format!(
                "about {:.0}% of its actions are ones that the behaviour policy would not take there",
                100.0 * (1.0 - ratios.mean)
            )
        } else if !has_weights && agreement < 0.5 / count as f64 {
            format!("it would take only {:.0}% of their actions", 100.0 * agreement)
        } else {
            return None;
        };
    Some(barely_covered(&problem))
}

pub(super) fn holes(data: &Dataset, Holes { episode_fraction, example }: &Holes) -> Option<String> {
    let seen = data.observations([data.steps()[example.step].observation].into_iter());
    let which = if data.spec().columns().is_empty() { "the" } else { "the main" };
    let place = match (seen.values().as_slice::<i64>(), seen.values().as_slice::<f32>()) {
        (Ok([index]), _) => format!(" at {which} observation {index}"),
        (_, Ok(vector)) if vector.len() <= MAX_SHOWN_ELEMENTS => format!(" at {which} observation {vector:?}"),
        _ => String::new(),
    };
    (*episode_fraction >= MIN_EPISODE_FRACTION).then(|| {
        barely_covered(&format!(
            "at least {:.0}% of their episodes reach a state where it takes an action that they all but never take \
             there, such as action {}{place}",
            100.0 * episode_fraction,
            example.action
        ))
    })
}

fn barely_covered(problem: &str) -> String {
    format!("the logs barely cover this policy: {problem}. What follows such an action is FQE's guess")
}

pub(super) fn time_limits(data: &Dataset, discount: f64) -> Option<String> {
    let cut = data.episodes().iter().filter(|range| data.steps()[range.end - 1].end == Some(End::Truncated));
    let fraction =
        cut.clone().map(|range| discount.powf(range.len() as f64)).sum::<f64>() / data.episodes().len() as f64;
    (fraction > 0.01).then(|| {
        format!(
            "a time limit cut off {} episodes, with {:.0}% of all discounted time still to come. DM and DR count that \
             time, and the logged return, IS and WIS do not",
            cut.count(),
            100.0 * fraction
        )
    })
}

pub(super) fn few_episodes(estimates: &Estimates) -> Option<String> {
    (estimates.episodes < 20)
        .then(|| format!("with so few episodes ({}), the intervals are too narrow", estimates.episodes))
}
