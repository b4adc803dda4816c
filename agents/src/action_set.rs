//! The two kinds of action, as networks see them.

use rlburn_core::{Column, Dtype, EnvSpec, Error, Result, Rng, Space};
use rlburn_models::{Categorical, Gaussian, Noise, Tensor};

/// What a policy picks from. To a network, a discrete action is its index as a float, and each element of a continuous
/// one runs from −1 to 1 between the environment's bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ActionSet {
    /// This many actions. The parameters of a policy are their logits.
    Discrete(usize),
    /// Vectors of this length. The parameters of a policy are the means, and then each `ln σ`.
    Continuous(usize),
}

impl ActionSet {
    /// Refuses actions that are neither discrete nor bounded.
    pub fn of(spec: &EnvSpec) -> Result<Self> {
        spec.action.check()?;
        match &spec.action {
            Space::Discrete { count } => Ok(Self::Discrete(*count)),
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

    /// The number of actions, which must be discrete for `agent`.
    pub(crate) fn count(spec: &EnvSpec, agent: &str) -> Result<usize> {
        match spec.action {
            Space::Discrete { count } => Ok(count),
            _ => Err(Error::Invalid(format!("{agent} needs discrete actions, but {} takes {}", spec.id, spec.action))),
        }
    }

    /// The number of actions, or the length of one.
    pub fn size(self) -> usize {
        match self {
            Self::Discrete(size) | Self::Continuous(size) => size,
        }
    }

    /// The floats in one action.
    pub fn width(self) -> usize {
        if let Self::Continuous(len) = self { len } else { 1 }
    }

    /// Where an agent records the parameters of its policy: `logits` `[A]` or `gaussian` `[2, D]`.
    pub fn policy_column(self) -> Column {
        match self {
            Self::Discrete(count) => Column::new("logits", Dtype::F32, &[count]),
            Self::Continuous(len) => Column::new("gaussian", Dtype::F32, &[2, len]),
        }
    }

    /// `ln π(action)` and the entropy of π, both `[N, 1]`, for the policies with these `parameters`.
    pub fn evaluate(self, parameters: Tensor<2>, action: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        match self {
            Self::Discrete(_) => {
                let policy = Categorical::new(parameters);
                (policy.log_probability(action), policy.entropy())
            }
            Self::Continuous(_) => {
                let policy = Gaussian::new(parameters);
                (policy.log_probability(action), policy.entropy())
            }
        }
    }

    /// One action of the policy with these `parameters`: a draw or, without a stream to draw from, the likeliest.
    pub fn pick(self, parameters: &[f32], mut rng: Option<&mut Rng>) -> Vec<f32> {
        let mut noise = |kind: Noise| rng.as_mut().map_or(0.0, |rng| kind.draw(rng));
        match self {
            Self::Discrete(_) => vec![best(parameters.iter().map(|logit| logit + noise(Noise::Gumbel))) as f32],
            Self::Continuous(len) => {
                (0..len).map(|index| parameters[index] + parameters[len + index].exp() * noise(Noise::Normal)).collect()
            }
        }
    }

    /// `[N, A]`: the chance that [`pick`](Self::pick) gives each discrete action, for each row of `parameters`.
    pub fn probabilities(self, parameters: &[f32], draws: bool) -> Option<Vec<f32>> {
        let Self::Discrete(count) = self else { return None };
        let of_row = |logits: &[f32]| {
            let best = best(logits.iter().copied());
            let weight =
                |action: usize| if draws { (logits[action] - logits[best]).exp() } else { f32::from(action == best) };
            let total: f32 = (0..count).map(weight).sum();
            Vec::from_iter((0..count).map(|action| weight(action) / total))
        };
        Some(parameters.chunks(count).flat_map(of_row).collect())
    }
}

/// The index of the largest value. A tie goes to the lowest.
pub(crate) fn best(values: impl IntoIterator<Item = f32>) -> usize {
    let better = |best: (usize, f32), next: (usize, f32)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().reduce(better).map_or(0, |(index, _)| index)
}
