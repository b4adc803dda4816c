//! The estimators, as pure functions of what is known of each step.

/// One step of a logged episode.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Step {
    /// k: the policy's probability of the action, over the behaviour policy's.
    pub(super) ratio: f64,
    pub(super) reward: f64,
    /// `V(s)`
    pub(super) value: f64,
    /// `Q(s, a)`
    pub(super) q: f64,
}

/// `Σ γᵗ rₜ`
pub(super) fn behavior_return(steps: &[Step], discount: f64) -> f64 {
    steps.iter().rfold(0.0, |later, step| step.reward + discount * later)
}

/// `X₀`, where `Xₜ = V(sₜ) + kₜ (rₜ + γ Xₜ₊₁ − Q(sₜ, aₜ))` (Jiang and Li 2016). After the last step, X is `last_value`.
pub(super) fn doubly_robust(steps: &[Step], last_value: f64, discount: f64) -> f64 {
    steps.iter().rfold(last_value, |later, step| step.value + step.ratio * (step.reward + discount * later - step.q))
}

/// For each step of an episode, its weight `ρₜ = k₀ ⋯ kₜ` and its term `γᵗ ρₜ rₜ`. They end with the first weight of 0.
pub(super) struct Weighted(Vec<(f64, f64)>);

impl Weighted {
    /// There must be a step.
    pub(super) fn new(steps: &[Step], discount: f64) -> Self {
        let terms = steps.iter().scan((1.0, 1.0), |(weight, factor): &mut (f64, f64), step| {
            (*weight != 0.0).then(|| {
                *weight *= step.ratio;
                (*weight, *weight * step.reward * std::mem::replace(factor, *factor * discount))
            })
        });
        Self(terms.collect())
    }

    pub(super) fn last_weight(&self) -> f64 {
        self.0[self.0.len() - 1].0
    }

    /// `Σ γᵗ ρₜ rₜ`
    pub(super) fn importance(&self) -> f64 {
        self.0.iter().map(|(_, term)| term).sum()
    }
}

/// `Σ γᵗ (ρₜ / wₜ) rₜ` for each episode, where `wₜ` is the mean of ρₜ over all of them, each counted `counts` times.
/// One that has finished keeps its last ρ. A step that no episode has weight at adds nothing. If a sum overflows, all
/// are NaN.
pub(super) fn weighted_importance(episodes: &[Weighted], counts: &[f64]) -> Vec<f64> {
    let longest = episodes.iter().map(|episode| episode.0.len()).max().unwrap_or(0);
    let (mut running, mut finishing) = (vec![0.0; longest], vec![0.0; longest + 1]);
    for (episode, count) in episodes.iter().zip(counts).filter(|(_, count)| **count > 0.0) {
        running.iter_mut().zip(&episode.0).for_each(|(sum, (weight, _))| *sum += count * weight);
        finishing[episode.0.len()] += count * episode.last_weight();
    }
    let (total, mut finished) = (counts.iter().sum::<f64>(), 0.0);
    for (sum, finishing) in running.iter_mut().zip(finishing) {
        finished += finishing;
        *sum = match (*sum + finished) / total {
            0.0 => f64::INFINITY,
            mean if mean.is_finite() => mean,
            _ => f64::NAN,
        };
    }
    let value = |episode: &Weighted| episode.0.iter().zip(&running).map(|((_, term), mean)| term / mean).sum();
    episodes.iter().zip(counts).map(|(episode, &count)| if count > 0.0 { value(episode) } else { 0.0 }).collect()
}

/// `(Σρ)² / Σρ²`, over the episodes' last weights.
pub(super) fn effective_sample_size(episodes: &[Weighted]) -> f64 {
    let largest = episodes.iter().map(Weighted::last_weight).fold(f64::MIN_POSITIVE, f64::max);
    let weights = episodes.iter().map(|episode| episode.last_weight() / largest);
    weights.clone().sum::<f64>().powi(2) / weights.map(|weight| weight * weight).sum::<f64>().max(f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(ratios: &[f64], rewards: &[f64]) -> Vec<Step> {
        ratios.iter().zip(rewards).map(|(&ratio, &reward)| Step { ratio, reward, ..Step::default() }).collect()
    }

    fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
        rlburn_core::Summary::of(values).mean
    }

    /// Averaging the weights of only those episodes that still run would give a WIS of 2.1.
    #[test]
    fn two_episodes_on_paper() {
        let episodes = [steps(&[2.0, 0.5], &[1.0, 2.0]), steps(&[0.5], &[4.0])];
        let weighted = episodes.each_ref().map(|steps| Weighted::new(steps, 0.5));
        assert_eq!(mean(episodes.iter().map(|steps| behavior_return(steps, 0.5))), 3.0);
        assert_eq!(mean(weighted.iter().map(Weighted::importance)), 2.5);
        assert!((mean(weighted_importance(&weighted, &[1.0; 2])) - 2.2667).abs() < 1e-4);
        assert_eq!(mean(episodes.iter().map(|steps| doubly_robust(steps, 0.0, 0.5))), 2.5);
        assert_eq!(effective_sample_size(&weighted), 1.8);

        let valued = [(0, 2.0), (1, 1.0)].map(|(index, q)| Step { value: 1.0, q, ..episodes[0][index] });
        assert_eq!([0.0, 4.0].map(|last_value| doubly_robust(&valued, last_value, 0.5)), [0.5, 1.5]);
    }

    #[test]
    fn the_behavior_policy_gets_its_own_return() {
        let episodes = [steps(&[1.0; 3], &[1.0, 2.0, 4.0]), steps(&[1.0], &[7.0])];
        let weighted = episodes.each_ref().map(|steps| Weighted::new(steps, 0.5));
        assert_eq!(weighted.each_ref().map(Weighted::importance), [3.0, 7.0]);
        assert_eq!(weighted_importance(&weighted, &[1.0; 2]), [3.0, 7.0]);
    }

    #[test]
    fn a_count_is_that_many_copies_and_no_weight_is_no_nan() {
        let weighted = |ratios: &[f64]| Weighted::new(&steps(ratios, &[1.0, 3.0, 9.0]), 0.5);
        let (one, other, huge) = ([2.0, 0.5, 0.0], [0.25, 0.0, 5.0], [1e200; 3]);
        let copies = weighted_importance(&[one, one, other].map(|own| weighted(&own)), &[1.0; 3]);
        let counted = weighted_importance(&[one, other, huge].map(|own| weighted(&own)), &[2.0, 1.0, 0.0]);
        assert!(counted[..2] == copies[1..] && (mean(copies) - 2.5).abs() < 1e-12);
        assert!(weighted_importance(&[weighted(&huge)], &[1.0])[0].is_nan());
        assert_eq!(effective_sample_size(&[weighted(&other)]), 0.0);
    }
}
