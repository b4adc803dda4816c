//! Units in which observations and values are near 1, so that one learning rate suits every data set.

use rlburn_core::{Array, EnvSpec, Inputs, Result, Space};
use rlburn_models::{Device, Observation};
use rlburn_replay::Dataset;

use super::batches;

#[derive(Clone, Debug)]
pub(super) struct Units {
    /// For each continuous part of the observation, or for none.
    parts: Vec<Standardizer>,
    /// What an output of 1 is worth.
    pub(super) value: f32,
}

/// The main observation has no name.
type PartName = Option<&'static str>;

#[derive(Clone, Debug)]
struct Standardizer {
    part: PartName,
    /// The mean and the inverse standard deviation of each element.
    elements: Vec<(f32, f32)>,
}

impl Units {
    pub(super) const PLAIN: Self = Self { parts: Vec::new(), value: 1.0 };

    pub(super) fn of(data: &Dataset, discount: f64) -> Result<Self> {
        let (mut later, mut squares) = (0.0, 0.0);
        for (index, step) in data.steps().iter().enumerate().rev() {
            let goes_on = step.end.is_none()
                && data.steps().get(index + 1).is_some_and(|next| next.observation == step.next_observation);
            later = step.reward + if goes_on { discount * later } else { 0.0 };
            squares += later * later;
        }
        let value = Some((squares / data.steps().len() as f64).sqrt() as f32).filter(|root| root.is_normal());
        Ok(Self { value: value.unwrap_or(1.0), ..Self::of_observations(data)? })
    }

    /// Units that standardise the data's observations, and leave values as they are.
    pub(super) fn of_observations(data: &Dataset) -> Result<Self> {
        let spec = data.spec();
        let further = spec.parts.iter().map(|(name, space)| (Some(*name), space));
        let all = [(None, &spec.observation)].into_iter().chain(further);
        let continuous = all.filter(|(_, space)| matches!(space, Space::Continuous { .. }));
        let parts = continuous.map(|(part, _)| elements_of(data, part).map(|elements| Standardizer { part, elements }));
        Ok(Self { parts: parts.collect::<Result<_>>()?, ..Self::PLAIN })
    }

    /// Observations of environments like `spec` in these units, on a device.
    pub(super) fn observe(&self, spec: &EnvSpec, mut inputs: Inputs, device: &Device) -> Result<Observation> {
        for Standardizer { part, elements } in &self.parts {
            let values = array_of(&mut inputs, *part).values_mut().into_slice::<f32>()?;
            for (value, (mean, factor)) in values.iter_mut().zip(elements.iter().cycle()) {
                *value = (*value - mean) * factor;
            }
        }
        Observation::of(spec, inputs.observation.values(), inputs.columns.view(), device)
    }
}

fn array_of(inputs: &mut Inputs, part: PartName) -> &mut Array {
    part.and_then(|name| inputs.columns.get_mut(name)).unwrap_or(&mut inputs.observation)
}

fn elements_of(data: &Dataset, part: PartName) -> Result<Vec<(f32, f32)>> {
    let len = data.distinct_observations();
    let floats = |indices| array_of(&mut data.inputs(indices), part).values().as_slice::<f32>().map(<[_]>::to_vec);
    // Deviations from the first observation, so that a large offset costs no digits.
    let first = floats(0..1)?;
    let mut sums = vec![(0.0, 0.0); first.len()];
    for indices in batches(len, data.spec()) {
        for (value, element) in floats(indices)?.into_iter().zip((0..first.len()).cycle()) {
            let deviation = f64::from(value) - f64::from(first[element]);
            sums[element] = (sums[element].0 + deviation, sums[element].1 + deviation * deviation);
        }
    }
    let unit = |((sum, squares), first): ((f64, f64), f32)| {
        let mean = sum / len as f64;
        let factor = (squares / len as f64 - mean * mean).sqrt().recip() as f32;
        (first + mean as f32, if factor.is_normal() { factor } else { 1.0 })
    };
    Ok(sums.into_iter().zip(first).map(unit).collect())
}
