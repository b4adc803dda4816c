//! From a fitted Q and a data set to each estimator's results.

mod warnings;

use std::fmt;

use rlburn_core::settings::within;
use rlburn_core::{End, Error, Result, Seed, Summary, settings};
use rlburn_models::FeedForward;
use rlburn_replay::Dataset;

use super::bootstrap::{counted_mean, intervals};
use super::coverage::Coverage;
use super::estimators::{Step, Weighted, behavior_return, doubly_robust, effective_sample_size, weighted_importance};
use super::{Fqe, expectations, for_all_observations};

settings! {
    /// How sure the estimates' intervals are.
    pub struct EstimatorConfig {
        /// The times that the episodes are resampled.
        resamples: usize = 2000,
    }
}

/// One estimator's value of the policy.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean over episodes: RLlib's `v_target`.
    pub value: f64,
    /// Where its 95% bootstrap interval starts. That covers the sampling error in which episodes were logged, given the
    /// fitted Q. It leaves out FQE's own error.
    pub low: f64,
    /// Where that ends.
    pub high: f64,
    /// The population standard deviation over episodes, which is no standard error.
    pub std: f64,
    /// The value, less the behaviour policy's.
    pub delta: f64,
    /// The value over the behaviour policy's, if that is above 0.
    pub gain: Option<f64>,
}

/// Why an estimator gives nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unavailable {
    /// Some step has no behaviour probability.
    NoProbabilities,
    /// Its importance weights are too large for a float.
    Overflow,
    /// FQE has made no pass.
    NotFitted,
}

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoProbabilities => "it needs `action_prob` or `action_logp` for every step",
            Self::Overflow => "its importance weights overflow",
            Self::NotFitted => "FQE has made no pass",
        })
    }
}

impl std::error::Error for Unavailable {}

/// What logged episodes say of a policy's discounted return.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimates {
    /// The whole episodes that these are taken over.
    pub episodes: usize,
    /// Their own discounted returns. The mean is RLlib's `v_behavior`.
    pub behavior: Summary,
    /// DM: `V(s₀)`.
    pub direct: Result<Estimate, Unavailable>,
    /// DR: that, corrected by the importance-weighted errors of Q.
    pub doubly_robust: Result<Estimate, Unavailable>,
    /// IS: each reward under the weight of the steps up to it.
    pub importance: Result<Estimate, Unavailable>,
    /// WIS: the same, with each step's weights over their mean.
    pub weighted_importance: Result<Estimate, Unavailable>,
    /// How many episodes of the policy itself the weighted ones are worth, if there are weights.
    pub effective_sample_size: Option<f64>,
    /// Reasons to distrust these, in sentences.
    pub warnings: Vec<String>,
}

impl EstimatorConfig {
    /// Judges the policy of `fqe`, at its γ, by the whole episodes of `data`. Without any training, it gives IS and
    /// WIS.
    ///
    /// After a time limit, DM and DR go on with V of the last observation. The others count only the rewards that were
    /// logged.
    pub fn estimate<N: FeedForward>(&self, fqe: &mut Fqe<'_, N>, data: &Dataset, seed: Seed) -> Result<Estimates> {
        self.check(data)?;
        let (probabilities, q) = (fqe.probabilities(data)?, for_all_observations(data, |inputs| fqe.q(inputs))?);
        let (count, discount) = (fqe.policy.actions, fqe.config.discount);
        let (values, actions) = (expectations(&probabilities, &q, count), data.actions().values().as_slice::<i64>()?);
        let step = |(step, &action): (&rlburn_replay::LoggedStep, &i64)| Step {
            ratio: f64::from(probabilities[step.observation * count + action as usize])
                / step.probability.unwrap_or(1.0),
            reward: step.reward,
            value: values[step.observation].into(),
            q: q[step.observation * count + action as usize].into(),
        };
        let steps: Vec<Step> = data.steps().iter().zip(actions).map(step).collect();
        let episodes = || data.episodes().iter().map(|range| (&steps[range.clone()], data.steps()[range.end - 1]));

        let behavior = Summary::of(episodes().map(|(steps, _)| behavior_return(steps, discount)));
        let weighted = Vec::from_iter(episodes().map(|(steps, _)| Weighted::new(steps, discount)));
        let direct = Vec::from_iter(episodes().map(|(steps, _)| steps[0].value));
        let robust = Vec::from_iter(episodes().map(|(steps, last)| {
            let last_value = if last.end == Some(End::Truncated) { values[last.next_observation] } else { 0.0 };
            doubly_robust(steps, last_value.into(), discount)
        }));
        let plain = Vec::from_iter(weighted.iter().map(Weighted::importance));
        let normalised = weighted_importance(&weighted, &vec![1.0; weighted.len()]);
        let intervals = intervals(weighted.len(), self.resamples, seed, |counts| {
            [&direct, &robust, &plain, &weighted_importance(&weighted, counts)].map(|each| counted_mean(each, counts))
        });

        let is_logged =
            |range: &std::ops::Range<usize>| data.steps()[range.clone()].iter().all(|step| step.probability.is_some());
        let has_weights = data.episodes().iter().all(is_logged).then_some(()).ok_or(Unavailable::NoProbabilities);
        let is_fitted = fqe.fit.mean_values.first().map(drop).ok_or(Unavailable::NotFitted);
        let mut estimates = Estimates {
            episodes: weighted.len(),
            behavior,
            direct: is_fitted.and(Estimate::new(&direct, intervals[0], behavior.mean)),
            doubly_robust: has_weights.and(is_fitted).and(Estimate::new(&robust, intervals[1], behavior.mean)),
            importance: has_weights.and(Estimate::new(&plain, intervals[2], behavior.mean)),
            weighted_importance: has_weights.and(Estimate::new(&normalised, intervals[3], behavior.mean)),
            effective_sample_size: has_weights
                .ok()
                .map(|()| effective_sample_size(&weighted))
                .filter(|size| size.is_finite()),
            warnings: Vec::new(),
        };
        let uncovered = match warnings::uncovered_actions(data, &probabilities, actions, has_weights.is_ok()) {
            None => {
                let holes = Coverage::new(data, &probabilities)?.holes(&fqe.device, seed.derive("coverage"))?;
                holes.and_then(|holes| warnings::holes(data, &holes))
            }
            everywhere => everywhere,
        };
        estimates.warnings = [
            warnings::unsettled(fqe, data, &estimates),
            warnings::few_effective_episodes(&estimates),
            uncovered,
            warnings::time_limits(data, discount),
            warnings::few_episodes(&estimates),
        ]
        .into_iter()
        .flatten()
        .collect();
        Ok(estimates)
    }

    /// Refuses what `estimate` would, so that this is known before any training.
    pub fn check(&self, data: &Dataset) -> Result<()> {
        within("ope.resamples", self.resamples, 1..=1_000_000)?;
        if data.episodes().is_empty() {
            let (unfinished, headless) = (data.unfinished_episodes(), data.episodes_without_start());
            let problem = format!("{unfinished} are unfinished, and {headless} lack their start");
            return Err(Error::Invalid(format!("the data has no whole episode: {problem}")));
        }
        Ok(())
    }
}

impl Estimate {
    fn new(of_episodes: &[f64], [low, high]: [f64; 2], behavior: f64) -> Result<Self, Unavailable> {
        let Summary { mean: value, std, .. } = Summary::of(of_episodes.iter().copied());
        let estimate =
            Self { value, low, high, std, delta: value - behavior, gain: (behavior > 0.0).then(|| value / behavior) };
        if [value, low, high, std].iter().all(|number| number.is_finite()) {
            Ok(estimate)
        } else {
            Err(Unavailable::Overflow)
        }
    }
}
