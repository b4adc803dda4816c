//! Holes in the logs: actions that the judged policy π takes in some states, and the behaviour policy μ never does
//! there.
//!
//! At an observation that was seen often, μ is the count of each action. Elsewhere a fitted model proposes where holes
//! may be, and steps that it was not fitted to must bear that out. So a poor fit costs missed holes, not false alarms.

use rand::seq::SliceRandom;
use rlburn_core::{Result, Seed, Space};
use rlburn_models::Device;
use rlburn_replay::Dataset;

use super::behavior::{BehaviorInputs, BehaviorModel};

/// The probability that chance alone leaves some count at 0, in logs that have no hole.
const SIGNIFICANCE: f64 = 0.01;

/// The model proposes an action where μ̂ / π is below what ε-greedy exploration with this ε would give it.
const PROPOSING_EPSILON: f64 = 0.2;

/// Proposals are a hole if the logs take them less often than exploration with this ε would.
const CONFIRMING_EPSILON: f64 = 0.02;

/// The bounds on how often a uniform policy would have taken the proposals, for it to count that the logs never do.
const MIN_EVIDENCE: f64 = 15.0;
const MAX_EVIDENCE: f64 = 75.0;

/// An action that was open to π at a logged step.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub(super) step: usize,
    pub(super) action: usize,
    /// π of it.
    probability: f64,
}

/// How much the holes in some logs matter to π.
pub(super) struct Holes {
    /// The fraction of the whole episodes in which π, shown their observations, would take an action in a hole.
    pub(super) episode_fraction: f64,
    /// The choice in a hole that π is surest of.
    pub(super) example: Choice,
}

/// Logged steps, and what π would do at each.
pub(super) struct Coverage<'a> {
    data: &'a Dataset,
    /// The action of each step.
    taken: &'a [i64],
    /// π of each distinct observation: `[N, A]`.
    probabilities: &'a [f32],
    actions: usize,
}

impl<'a> Coverage<'a> {
    pub(super) fn new(data: &'a Dataset, probabilities: &'a [f32]) -> Result<Self> {
        let actions = probabilities.len() / data.distinct_observations();
        Ok(Self { data, taken: data.actions().values().as_slice()?, probabilities, actions })
    }

    /// Gives nothing if it finds no hole.
    pub(super) fn holes(&self, device: &Device, seed: Seed) -> Result<Option<Holes>> {
        let (mut choices, rare_steps) = self.counted_holes();
        choices.extend(self.modelled_holes(rare_steps, device, seed)?);

        let mut in_hole = vec![0.0; self.taken.len()];
        choices.iter().for_each(|choice| in_hole[choice.step] += choice.probability);
        let episodes = self.data.episodes();
        let stays_out = |steps: &[f64]| steps.iter().map(|probability| 1.0 - probability).product::<f64>();
        let entered: f64 = episodes.iter().map(|range| 1.0 - stays_out(&in_hole[range.clone()])).sum();
        let example = choices.into_iter().min_by(|one, other| other.probability.total_cmp(&one.probability));
        Ok(example.map(|example| Holes { episode_fraction: entered / episodes.len() as f64, example }))
    }

    /// The choices that were never taken at an observation seen often, and the steps at all other observations.
    fn counted_holes(&self) -> (Vec<Choice>, Vec<usize>) {
        let mut visits = vec![0u32; self.data.distinct_observations()];
        let mut is_taken = vec![false; self.probabilities.len()];
        for (step, &action) in self.data.steps().iter().zip(self.taken) {
            visits[step.observation] += 1;
            is_taken[step.observation * self.actions + action as usize] = true;
        }
        // A count whose mean is c is 0 with a probability below e⁻ᶜ, and this allows for how many counts there are.
        let min_expected = (is_taken.len() as f64 / SIGNIFICANCE).ln();
        let min_visits = match self.data.spec().observation {
            Space::Discrete { .. } if self.data.spec().columns().is_empty() => min_expected,
            // Q carries over from similar observations, so it is no hole that a uniform policy could have left.
            _ => min_expected * self.actions as f64,
        };

        let mut holes = Vec::new();
        let mut rare_steps = Vec::new();
        for (index, step) in self.data.steps().iter().enumerate() {
            let visits = f64::from(visits[step.observation]);
            if visits < min_visits {
                rare_steps.push(index);
                continue;
            }
            let untaken =
                self.choices(index).filter(|choice| !is_taken[step.observation * self.actions + choice.action]);
            holes.extend(untaken.filter(|choice| visits * choice.probability >= min_expected));
        }
        (holes, rare_steps)
    }

    /// The longest run of a model's most confident proposals that π would take often, and the logs all but never do.
    fn modelled_holes(&self, steps: Vec<usize>, device: &Device, seed: Seed) -> Result<Vec<Choice>> {
        let actions = self.actions as f64;
        if (steps.len() as f64) < MIN_EVIDENCE * actions {
            return Ok(Vec::new());
        }
        let mut proposals = self.proposals(steps, device, seed)?;
        // A policy that explores a little samples many proposals, of which a short run may be untaken by chance.
        let proposed: f64 = proposals.iter().map(|choice| choice.probability).sum();
        let min_surplus = (proposed / 4.0).clamp(MIN_EVIDENCE * actions, MAX_EVIDENCE * actions);
        // How often π would take the run so far, less what the steps that did take it make up for.
        let mut surplus = 0.0;
        let mut confirmed = 0;
        for (index, choice) in proposals.iter().enumerate() {
            surplus += choice.probability;
            if self.taken[choice.step] as usize == choice.action {
                surplus -= actions / CONFIRMING_EPSILON;
            }
            if surplus >= min_surplus {
                confirmed = index + 1;
            }
        }
        proposals.truncate(confirmed);
        Ok(proposals)
    }

    /// The choices with a low μ̂ / π, the lowest first. Each half of the steps is judged by a model of the other half.
    fn proposals(&self, mut steps: Vec<usize>, device: &Device, seed: Seed) -> Result<Vec<Choice>> {
        steps.shuffle(&mut seed.derive("halves").rng());
        let (first, second) = steps.split_at(steps.len() / 2);
        let inputs = BehaviorInputs::new(self.data, self.probabilities, device)?;
        let max_ratio = PROPOSING_EPSILON / self.actions as f64;
        let mut proposals = Vec::new();
        for (fold, (fitted, held_out)) in [(first, second), (second, first)].into_iter().enumerate() {
            let model = BehaviorModel::fit(&inputs, fitted, seed.nth(fold))?;
            model.predict(held_out, |step, behavior| {
                let ratios =
                    self.choices(step).map(|choice| (f64::from(behavior[choice.action]) / choice.probability, choice));
                proposals.extend(ratios.filter(|(ratio, _)| *ratio < max_ratio));
            })?;
        }
        proposals.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        Ok(proposals.into_iter().map(|(_, choice)| choice).collect())
    }

    /// The actions that π might take at a step.
    fn choices(&self, step: usize) -> impl Iterator<Item = Choice> {
        let row = &self.probabilities[self.data.steps()[step].observation * self.actions..][..self.actions];
        let choices =
            row.iter().enumerate().map(move |(action, &own)| Choice { step, action, probability: own.into() });
        choices.filter(|choice| choice.probability > 0.0)
    }
}
