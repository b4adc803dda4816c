//! Scaling values by their running mean and standard deviation.

use rlburn_core::settings::{Table, positive};
use rlburn_core::{EnvSpec, Error, Result, Samples, Space};

use crate::burn::module::{Module, Param};
use crate::layout::OwnLayout;
use crate::{Device, Network, Observation, Tensor, burn, tensor};

/// The standard deviation of a number that is uniform from 0 to 1, which a torso's output is given.
const TARGET_STD: f32 = 0.29;

/// The mean and variance of all values seen so far. They are parameters, so that they are saved and follow into a
/// target network, but they get no gradient.
#[derive(Module, Debug)]
pub struct Normalizer {
    layout: OwnLayout,
    mean: Param<Tensor<1>>,
    var: Param<Tensor<1>>,
    count: Param<Tensor<1>>,
    #[module(skip)]
    clip: f64,
}

impl Normalizer {
    /// The most standard deviations that a standardised value is from 0, unless [another](Self::set_clip) is set.
    pub const DEFAULT_CLIP: f64 = 10.0;

    /// What is added to a variance.
    #[doc(hidden)]
    pub const EPSILON: f32 = 1e-8;

    /// One for each of `width` columns or, if that is 1, for all values together.
    pub fn new(width: usize, device: &Device) -> Self {
        let filled =
            |(value, len)| Param::from_tensor(tensor(&vec![value; len], [len], &device.clone().without_autodiff()));
        let [mean, var, count] = [(0.0, width), (1.0, width), (0.0, 1)].map(filled);
        Self { layout: OwnLayout, mean, var, count, clip: Self::DEFAULT_CLIP }
    }

    /// Has standardised values clamped to ±`clip`, which may be infinite.
    pub fn set_clip(&mut self, clip: f64) -> Result<()> {
        positive("agent.observation_clip", clip, f64::INFINITY)?;
        // A file of weights cannot record an infinite setting.
        self.clip = clip.min(f32::MAX.into());
        Ok(())
    }

    /// One for each element of each continuous part of the observations of environments like `spec`.
    #[doc(hidden)]
    pub fn for_observations(spec: &EnvSpec, device: &Device) -> Result<Self> {
        let spaces = [&spec.observation].into_iter().chain(spec.parts.iter().map(|(_, space)| space));
        match spaces.filter(|space| is_continuous(space)).map(Space::elements).sum() {
            0 => {
                let problem = format!("needs vectors, but the observations are {}", spec.describe_observation());
                Err(Error::setting("agent.normalize_observations", problem))
            }
            width => Ok(Self::new(width, device)),
        }
    }

    /// The continuous parts of each observation that was acted on in `samples`, side by side.
    #[doc(hidden)]
    pub fn observed_values(spec: &EnvSpec, samples: &Samples) -> Result<Vec<f32>> {
        let mut values = Vec::new();
        for step in (0..samples.steps()).filter(|&item| !samples.idle[item]).map(|item| samples.transition(item)) {
            if is_continuous(&spec.observation) {
                values.extend_from_slice(step.observation.as_slice()?);
            }
            for (name, _) in spec.parts.iter().filter(|(_, space)| is_continuous(space)) {
                values.extend_from_slice(step.columns.require(name)?.as_slice()?);
            }
        }
        Ok(values)
    }

    /// Merges in rows of such values.
    #[doc(hidden)]
    pub fn note_values(&mut self, values: &[f32]) {
        let [width] = self.mean.dims();
        if !values.is_empty() {
            self.note(tensor(values, [values.len() / width, width], &self.mean.device()));
        }
    }

    /// The observations, with their continuous parts [standardised](Self::standardise).
    #[doc(hidden)]
    pub fn normalize(&self, observation: &Observation) -> Observation {
        observation.map_continuous(|vectors| self.standardise(vectors))
    }

    /// `clamp((x − mean) / √(var + 10⁻⁸), −clip, clip)`
    pub fn standardise(&self, input: Tensor<2>) -> Tensor<2> {
        let [mean, var] = [&self.mean, &self.var].map(|moment| moment.val().without_autodiff().unsqueeze());
        ((input - mean) / (var + Self::EPSILON).sqrt()).clamp(-self.clip, self.clip)
    }

    /// `clamp(0.29 x / √max(var, 10⁻⁶), 0, 10)`, as rlpyt/ul's `normalize_conv_out` has it.
    pub(crate) fn scale_latents(&self, input: Tensor<2>) -> Tensor<2> {
        let factor = self.var.val().without_autodiff().clamp_min(1e-6).sqrt().recip() * TARGET_STD;
        (input * factor.unsqueeze()).clamp(0.0, 10.0)
    }

    /// Merges in the moments of these rows (Chan et al. 1979).
    pub fn note(&mut self, values: Tensor<2>) {
        let [width] = self.mean.dims();
        let mean_of = |values: Tensor<2>| if width == 1 { values.mean() } else { values.mean_dim(0).reshape([width]) };
        let (len, mean) = ((values.shape().num_elements() / width) as f32, mean_of(values.clone()));
        let var = mean_of((values - mean.clone().unsqueeze()).square());
        let (count, shift) = (self.count.val() + len, mean - self.mean.val());
        let (new, old) = (count.clone().recip() * len, self.count.val() / count.clone());
        let var = (self.var.val() + shift.clone().square() * new.clone()) * old + var * new.clone();
        let mean = self.mean.val() + shift * new;
        for (own, value) in [(&mut self.mean, mean), (&mut self.var, var), (&mut self.count, count)] {
            *own = own.clone().map(|_| value);
        }
    }
}

impl Network for Normalizer {
    fn settings(&self) -> Table {
        Table::from_iter((self.clip != Self::DEFAULT_CLIP).then(|| ("observation_clip".into(), self.clip.into())))
    }
}

fn is_continuous(space: &Space) -> bool {
    matches!(space, Space::Continuous { .. })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values;

    /// The eight values have the variance 4. The mean of the two batches' variances would be 1.7.
    #[test]
    fn it_divides_by_the_standard_deviation_of_all_values_so_far() {
        let cpu = Device::flex();
        let mut normalizer = Normalizer::new(1, &cpu);
        normalizer.note(tensor(&[2., 4., 4., 4., 5., 5.], [2, 3], &cpu));
        normalizer.note(tensor(&[7., 9.], [1, 2], &cpu));
        let found = values(normalizer.scale_latents(tensor(&[20.0, 100.0], [1, 2], &cpu)));
        assert!((found[0] - 2.9).abs() < 1e-5 && found[1] == 10.0, "{found:?}");
    }

    /// The columns have the means 2 and 20, and the standard deviations 1 and 10.
    #[test]
    fn each_column_is_standardised_by_itself() {
        let cpu = Device::flex();
        let mut normalizer = Normalizer::new(2, &cpu);
        normalizer.note(tensor(&[1., 10., 1., 30., 3., 10.], [3, 2], &cpu));
        normalizer.note(tensor(&[3., 30.], [1, 2], &cpu));
        let found = values(normalizer.standardise(tensor(&[4.0, 0.0, 99.0, 20.0], [2, 2], &cpu)));
        assert!(
            found.iter().zip([2.0, -2.0, 10.0, 0.0]).all(|(found, expected)| (found - expected).abs() < 1e-5),
            "{found:?}"
        );
    }
}
