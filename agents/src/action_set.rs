//! The kinds of action, as networks see them.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use rlburn_core::{Column, Dtype, EnvSpec, Error, Result, Rng, Space};
use rlburn_models::{Categorical, Gaussian, Noise, Tensor};

/// What a policy picks from. To a network, a choice is its index as a float, and each element of a continuous action
/// runs from −1 to 1 between the environment's bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ActionSet {
    /// This many actions. The parameters of a policy are their logits.
    Discrete(usize),
    /// Vectors of this length. The parameters of a policy are the means, and then each `ln σ`.
    Continuous(usize),
    /// Vectors whose elements have these numbers of choices. The parameters of a policy are the logits of each in turn.
    MultiDiscrete(&'static [usize]),
    /// Vectors of this many bits. A network gives one logit for each. The parameters of a policy are those of a
    /// multi-discrete one with two choices for each.
    MultiBinary(usize),
}

impl ActionSet {
    /// Refuses actions that are neither choices nor bounded.
    pub fn of(spec: &EnvSpec) -> Result<Self> {
        spec.action.check()?;
        match &spec.action {
            Space::Discrete { count } => Ok(Self::Discrete(*count)),
            Space::MultiDiscrete { counts } => Ok(Self::MultiDiscrete(intern(counts))),
            Space::MultiBinary { len } => Ok(Self::MultiBinary(*len)),
            Space::Continuous { low, high } => {
                let Some(index) = (0..low.len()).find(|&index| !(high[index] - low[index]).is_normal()) else {
                    return Ok(Self::Continuous(low.len()));
                };
                let (low, high) = (low[index], high[index]);
                let need =
                    if (high - low).is_finite() { "have bounds of some width" } else { "be discrete or bounded" };
                let found = format!("in {}, element {index} runs from {low} to {high}", spec.id);
                Err(Error::Invalid(format!("actions must {need}, but {found}")))
            }
            other => Err(Error::Invalid(format!("actions must be discrete or vectors, but {} takes {other}", spec.id))),
        }
    }

    /// The actions of `spec`, for an `agent` that cannot pick a vector of choices.
    pub(crate) fn discrete_or_continuous(spec: &EnvSpec, agent: &str) -> Result<Self> {
        let actions = Self::of(spec)?;
        if let Self::Discrete(_) | Self::Continuous(_) = actions {
            return Ok(actions);
        }
        Err(Error::Invalid(format!(
            "{agent} needs discrete or continuous actions, but {} takes {}",
            spec.id, spec.action
        )))
    }

    /// The number of actions, which must be discrete for `agent`.
    pub(crate) fn count(spec: &EnvSpec, agent: &str) -> Result<usize> {
        match spec.action {
            Space::Discrete { count } => Ok(count),
            _ => Err(Error::Invalid(format!("{agent} needs discrete actions, but {} takes {}", spec.id, spec.action))),
        }
    }

    /// The length of an action, which must be continuous for `agent`.
    pub(crate) fn length(spec: &EnvSpec, agent: &str) -> Result<usize> {
        match Self::of(spec)? {
            Self::Continuous(len) => Ok(len),
            _ => {
                Err(Error::Invalid(format!("{agent} needs continuous actions, but {} takes {}", spec.id, spec.action)))
            }
        }
    }

    /// What a network gives for one policy: a logit for each action, choice or bit, or a mean for each element.
    pub fn size(self) -> usize {
        match self {
            Self::Discrete(size) | Self::Continuous(size) | Self::MultiBinary(size) => size,
            Self::MultiDiscrete(counts) => counts.iter().sum(),
        }
    }

    /// The floats in one action.
    pub fn width(self) -> usize {
        match self {
            Self::Discrete(_) => 1,
            Self::Continuous(len) | Self::MultiBinary(len) => len,
            Self::MultiDiscrete(counts) => counts.len(),
        }
    }

    /// The number of choices of each element. Continuous actions have none.
    fn choices(self) -> impl Iterator<Item = usize> {
        let (count, elements, counts) = match self {
            Self::Discrete(count) => (count, 1, &[][..]),
            Self::MultiBinary(len) => (2, len, &[][..]),
            Self::MultiDiscrete(counts) => (0, 0, counts),
            Self::Continuous(_) => (0, 0, &[][..]),
        };
        std::iter::repeat_n(count, elements).chain(counts.iter().copied())
    }

    /// Where an agent records the parameters of its policy: `logits` `[A]` or `gaussian` `[2, D]`.
    pub fn policy_column(self) -> Column {
        match self {
            Self::Continuous(len) => Column::new("gaussian", Dtype::F32, &[2, len]),
            _ => Column::new("logits", Dtype::F32, &[self.choices().sum()]),
        }
    }

    /// The logit of every choice, from a network's `outputs` `[N, size]`. That of a bit's 0 is 0.
    pub(crate) fn logits(self, outputs: Tensor<2>) -> Tensor<2> {
        let Self::MultiBinary(len) = self else { return outputs };
        let [rows, _] = outputs.dims();
        let of_one = outputs.reshape([rows, len, 1]);
        Tensor::cat(vec![of_one.zeros_like(), of_one], 2).reshape([rows, 2 * len])
    }

    /// `ln π(action)` and the entropy of π, both `[N, 1]`, for the policies with these `parameters`.
    pub fn evaluate(self, parameters: Tensor<2>, action: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        let of_choice = |logits, action| {
            let policy = Categorical::new(logits);
            (policy.log_probability(action), policy.entropy())
        };
        let [rows, _] = parameters.dims();
        // The elements of a vector are independent, so their logarithms and entropies add up.
        let total = |each: Tensor<2>| each.reshape([rows, self.width()]).sum_dim(1);
        match self {
            Self::Discrete(_) => of_choice(parameters, action),
            Self::Continuous(_) => {
                let policy = Gaussian::new(parameters);
                (policy.log_probability(action), policy.entropy())
            }
            Self::MultiBinary(len) => {
                let (log_probabilities, entropies) =
                    of_choice(parameters.reshape([rows * len, 2]), action.reshape([rows * len, 1]));
                (total(log_probabilities), total(entropies))
            }
            Self::MultiDiscrete(counts) => {
                let mut start = 0;
                let of_element = |(element, &count): (usize, &usize)| {
                    let logits = parameters.clone().narrow(1, start, count);
                    start += count;
                    of_choice(logits, action.clone().narrow(1, element, 1))
                };
                let (log_probabilities, entropies) = counts.iter().enumerate().map(of_element).unzip();
                (total(Tensor::cat(log_probabilities, 1)), total(Tensor::cat(entropies, 1)))
            }
        }
    }

    /// `ln π(action)` alone, `[N, 1]`, for the policies with these `parameters`.
    pub fn log_probability(self, parameters: Tensor<2>, action: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Discrete(_) => Categorical::new(parameters).log_probability(action),
            Self::Continuous(_) => Gaussian::new(parameters).log_probability(action),
            Self::MultiDiscrete(_) | Self::MultiBinary(_) => self.evaluate(parameters, action).0,
        }
    }

    /// One action of the policy with these `parameters`: a sample or, without a random stream, the likeliest.
    pub fn pick(self, parameters: &[f32], mut rng: Option<&mut Rng>) -> Vec<f32> {
        let mut noise = |kind: Noise| rng.as_mut().map_or(0.0, |rng| kind.sample(rng));
        if let Self::Continuous(len) = self {
            let element = |index: usize| parameters[index] + parameters[len + index].exp() * noise(Noise::Normal);
            return (0..len).map(element).collect();
        }
        let mut logits = parameters.iter();
        let element = |count| argmax(logits.by_ref().take(count).map(|logit| logit + noise(Noise::Gumbel))) as f32;
        self.choices().map(element).collect()
    }

    /// `[N, A]`: the probability that [`pick`](Self::pick) gives each discrete action, for each row of `parameters`.
    pub fn probabilities(self, parameters: &[f32], samples: bool) -> Option<Vec<f32>> {
        let Self::Discrete(count) = self else { return None };
        let of_row = |logits: &[f32]| {
            let best = argmax(logits.iter().copied());
            let weight =
                |action: usize| if samples { (logits[action] - logits[best]).exp() } else { f32::from(action == best) };
            let total: f32 = (0..count).map(weight).sum();
            Vec::from_iter((0..count).map(|action| weight(action) / total))
        };
        Some(parameters.chunks(count).flat_map(of_row).collect())
    }
}

/// The index of the largest value. A tie goes to the lowest.
pub(crate) fn argmax(values: impl IntoIterator<Item = f32>) -> usize {
    let better = |best: (usize, f32), next: (usize, f32)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().reduce(better).map_or(0, |(index, _)| index)
}

/// Keeps each distinct list once, until the process ends, so that an [`ActionSet`] can be `Copy`.
fn intern(counts: &[usize]) -> &'static [usize] {
    static LISTS: Mutex<BTreeSet<&'static [usize]>> = Mutex::new(BTreeSet::new());
    let mut lists = LISTS.lock().unwrap_or_else(PoisonError::into_inner);
    let interned = lists.get(counts).copied().unwrap_or_else(|| counts.to_vec().leak());
    lists.insert(interned);
    interned
}

#[cfg(test)]
mod tests {
    use rlburn_models::{Device, tensor, values};

    use super::*;

    /// Two rows, of which the second is a decoy.
    fn evaluate(actions: ActionSet, outputs: &[f32], action: &[f32]) -> [f32; 2] {
        let rows =
            |first: &[f32]| tensor(&[first, &vec![0.0; first.len()]].concat(), [2, first.len()], &Device::flex());
        let (log_probability, entropy) = actions.evaluate(actions.logits(rows(outputs)), rows(action));
        [values(log_probability)[0], values(entropy)[0]]
    }

    /// The entropy of (1/4, 3/4) is 0.5623, and that of (1/4, 1/4, 1/2) is 1.0397.
    #[test]
    fn the_elements_of_a_vector_of_choices_are_independent() {
        let [ln_2, ln_3] = [2f32.ln(), 3f32.ln()];
        let cases = [
            (evaluate(ActionSet::MultiDiscrete(&[2, 3]), &[0.0, ln_3, 0.0, 0.0, ln_2], &[1.0, 2.0]), [0.375, 1.6020]),
            (evaluate(ActionSet::MultiBinary(2), &[ln_3, -ln_3], &[1.0, 1.0]), [0.1875, 1.1246]),
        ];
        for ([log_probability, entropy], expected) in cases {
            assert!((log_probability.exp() - expected[0]).abs() < 1e-5 && (entropy - expected[1]).abs() < 1e-3);
        }
    }

    /// The standard normal density at 1 is 0.2420.
    #[test]
    fn an_actions_probability_is_given_for_every_kind_of_action() {
        let ln_3 = 3f32.ln();
        let row = |values: &[f32]| tensor(values, [1, values.len()], &Device::flex());
        for (actions, parameters, expected) in [
            (ActionSet::Discrete(2), [0.0, ln_3], 0.75),
            (ActionSet::MultiDiscrete(&[2]), [ln_3, 0.0], 0.25),
            (ActionSet::MultiBinary(1), [0.0, ln_3], 0.75),
            (ActionSet::Continuous(1), [0.0, 0.0], 0.2420),
        ] {
            let probability = values(actions.log_probability(row(&parameters), row(&[1.0])))[0].exp();
            assert!((probability - expected).abs() < 1e-4, "{actions:?}: {probability}");
        }
    }
}
