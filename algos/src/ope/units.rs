//! Units in which observations and values are near 1, so that one learning rate suits every data set.

use rlburn_core::{Result, Space, Values};
use rlburn_models::{Device, Observation};
use rlburn_replay::Dataset;

use super::batches;

#[derive(Clone, Debug)]
pub(super) struct Units {
    /// The mean and the inverse standard deviation of each element of a vector observation, or none.
    elements: Vec<(f32, f32)>,
    /// What an output of 1 is worth.
    pub(super) value: f32,
}

impl Units {
    pub(super) const PLAIN: Self = Self { elements: Vec::new(), value: 1.0 };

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
        Ok(Self { elements: elements_of(data)?, ..Self::PLAIN })
    }

    /// Members of `space` in these units, on a device.
    pub(super) fn observe(&self, space: &Space, observations: Values<'_>, device: &Device) -> Result<Observation> {
        if self.elements.is_empty() {
            return Observation::new(space, observations, device);
        }
        let pairs = observations.as_slice::<f32>()?.iter().zip(self.elements.iter().cycle());
        let standardised = Vec::from_iter(pairs.map(|(value, (mean, factor))| (value - mean) * factor));
        Observation::new(space, Values::new(&standardised), device)
    }
}

fn elements_of(data: &Dataset) -> Result<Vec<(f32, f32)>> {
    let (space, len) = (&data.spec().observation, data.distinct_observations());
    let Space::Continuous { .. } = space else { return Ok(Vec::new()) };
    // Deviations from the first observation, so that a large offset costs no digits.
    let first = data.observations(0..1).values().as_slice::<f32>()?.to_vec();
    let mut sums = vec![(0.0, 0.0); first.len()];
    for indices in batches(len, space) {
        for (value, element) in
            data.observations(indices).values().as_slice::<f32>()?.iter().zip((0..first.len()).cycle())
        {
            let deviation = f64::from(*value) - f64::from(first[element]);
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
